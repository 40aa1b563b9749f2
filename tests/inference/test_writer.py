import json
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
import torch
import transformers as tf

from hf_storal import ModelError, load_pipeline, load_writer
from hf_storal.data.bundled import sample_pairs
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.inference.engine.sampling import Sampling, draw
from hf_storal.inference.open import blended, open_picker
from hf_storal.inference.pickers.blend_record import Bank, BlendRecord, Member
from hf_storal.inference.pickers.picker import Options, Picker, Scores
from hf_storal.inference.writer import CannotWrite, asking
from hf_storal.inference.writer.choosing import best_morals
from hf_storal.inference.writer.cleaning import clean
from hf_storal.inference.writer.facade import Writer
from hf_storal.inference.writer.generator import Brief, Drafts
from hf_storal.inference.writer.job import WritingJob
from hf_storal.inference.writer.tasks import TASKS, Writing
from hf_storal.models.layouts import Prompt
from tests import tiny_models
from tests.models.test_architectures import DECODERS, make
from tests.rows import write_jsonl

STORIES = [pair["story"][: 30 + 45 * at] for at, pair in enumerate(sample_pairs("en")[:4])]
FRENCH = "Un chien vit son image dans la rivière, voulut saisir cette autre proie, et perdit celle qu'il tenait."
HARE = "A hare laughed at a slow tortoise, slept under a hedge, and lost the race to the tortoise."


def short_writer(model, **options):
    return shortened(load_writer(model, ranker="overlap", **options))


def shortened(writer):
    writer.writing = replace(writer.writing, max_target_length=8)
    return writer


def briefs_of(stories, preface=""):
    return [Brief(story, TASKS["st2mo"].english, 8, preface=preface) for story in stories]


@pytest.mark.parametrize("model_type", ["t5", "gpt2", "llama", "mistral", "bloom", "mamba"])
def test_batched_drafts_are_those_of_a_plain_forward_pass(model_type, tiny_gpt2, tmp_path):
    if model_type == "t5":
        folder = tiny_models.make_t5(tmp_path, untied=True)
    else:
        folder = make(tmp_path, tf.AutoModelForCausalLM, model_type, DECODERS[model_type][0], tiny_gpt2)
    writer = short_writer(folder)
    drafter, model = writer.drafter, writer.model
    (every, endings), expected = writer.generator._allowed_and_endings, []
    briefs = briefs_of(STORIES[2:]) + briefs_of(STORIES[:2], "Read this. " * (model_type != "t5"))
    for brief in briefs:
        *context, first = drafter.context(brief).tokens
        ids = [first]
        while len(ids) <= 8 and (len(ids) == 1 or ids[-1] not in endings):
            inputs = [context, ids] if model.config.is_encoder_decoder else [context + ids]
            named = dict(zip(("input_ids", "decoder_input_ids"), (torch.tensor([x]) for x in inputs), strict=False))
            allowed = every[~torch.isin(every, endings) | (len(ids) > 3)]
            ids.append(int(allowed[model(**named).logits[0, -1, allowed].argmax()]))
        expected.append([drafter.layouts.tokenizer.decode(ids[1:], skip_special_tokens=True)])
    for _ in range(2):  # the second time, the preface is remembered
        assert [each.texts for each in writer.generator.generate(briefs, 1, 0, Sampling(temperature=0))] == expected


@pytest.mark.parametrize("name", ["tiny_t5", "tiny_gpt2"])
def test_a_seed_decides_a_storys_drafts_whatever_stands_beside_it(name, request, monkeypatch):
    writer, state = short_writer(request.getfixturevalue(name)), torch.get_rng_state()
    # So that drafts end at different steps.
    allowed, endings = writer.generator._allowed_and_endings[0], torch.tensor([writer.drafter.end, *range(200, 900)])
    monkeypatch.setitem(vars(writer.generator), "_allowed_and_endings", (allowed, endings))

    def generate(stories, *drawing):
        return [each.texts for each in writer.generator.generate(briefs_of(stories), *drawing)]

    together = generate(STORIES, 5, 1, Sampling())
    assert together == [generate([story], 5, 1, Sampling())[0] for story in STORIES]
    assert [drafts[:2] for drafts in together] == generate(STORIES, 2, 1, Sampling())
    assert together != generate(STORIES, 5, 2, Sampling())
    assert all(len(set(drafts)) == 5 for drafts in together) and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("sampling", "shares"),
    [
        (Sampling(), [0.1, 0.5, 0, 0.4]),
        (Sampling(top_k=2), [0, 5 / 9, 0, 4 / 9]),
        (Sampling(top_p=0.45), [0, 1, 0, 0]),
        (Sampling(temperature=0.5), [1 / 42, 25 / 42, 0, 16 / 42]),
    ],
)
def test_tokens_are_drawn_by_their_probabilities(sampling, shares):
    tokens = draw(torch.tensor([0.1, 0.5, 0, 0.4]).log().expand(1000, 4), sampling, torch.arange(1000) / 1000)
    assert (tokens.bincount(minlength=4) / 1000).tolist() == pytest.approx(shares, abs=0.002)


def test_a_model_that_wants_to_write_sentinels_cannot(tiny_longlm):
    writer = short_writer(tiny_longlm)
    wanted = torch.tensor([*writer.drafter.layouts.sentinels, writer.tokenizer.unk_token_id])
    with writer.model.lm_head.register_forward_hook(lambda _, __, logits: logits.index_fill(-1, wanted, 1e4)):
        morals = [item["moral"] for written in writer([*STORIES, "狐狸吃不到葡萄。"]) for item in written]
    assert len(morals) >= 5 and not re.search("extra_id|<unk>|⁇", " ".join(morals))


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        ('<extra_id_0> "never give up."</s>', "Never give up."),
        ("The moral of the story is that greed loses all.\n\nAnother line", "Greed loses all."),
        ("What is the moral of this story? Moral: be kind.", "Be kind."),
        ("Moral courage is rare.", "Moral courage is rare."),
        ('"Later" often means "never".', '"Later" often means "never".'),
        ("这 个 故 事 告 诉 我 们 , 做 人 要 诚 实 , 不 能 说 谎 。", "做人要诚实，不能说谎。"),
        ("这个故事说明了诚实的可贵。", "诚实的可贵。"),
        ("故事告诉我们了解自己很难。", "了解自己很难。"),
    ],
)
def test_no_prompt_or_sentinel_is_shown(raw, shown):
    task = TASKS["st2mo"]
    assert clean(raw, task.english if raw.isascii() else task.chinese, True) == shown


def test_repeats_and_retellings_go_and_the_rest_are_ranked():
    drafts = [
        "Be kind to all.",
        "The hare slept under a hedge.",
        "A slow worker can win.",
        "a slow worker can win",
        "Tortoise and hare: hedge, race, lost.",
        "骄兵必败。",
        "",
    ]
    best, only, none = best_morals([HARE] * 3, [drafts, drafts[1:2], [""]], lambda: open_picker("overlap"))
    assert [item["moral"] for item in best] == ["A slow worker can win.", "Be kind to all."]
    assert sum(item["score"] for item in best) == pytest.approx(1) and none.cause.endswith("it is empty")
    assert only.cause.endswith("it only retells the story")


def test_the_stock_pipeline_writes_as_ours_does(tiny_gpt2):
    stock = tf.pipeline("moral-writing", model=str(tiny_gpt2), ranker="overlap", seed=3, top_k=2)
    shortened(stock)
    assert stock(HARE) == short_writer(tiny_gpt2)([{"story": HARE}], seed=3, top_k=2)[0] != stock(HARE, seed=4)


def test_a_language_that_cannot_be_written_is_named(tmp_path):
    english = tiny_models.make_t5(tmp_path, [pair["story"] for pair in sample_pairs("en")])
    with pytest.raises(CannotWrite, match="row 2: .* no vocabulary for Chinese.*bank"):
        short_writer(english)([HARE, "狐狸吃不到葡萄。"])


def test_mistakes_are_named(tiny_bert, tiny_t5):
    with pytest.raises(ModelError, match="can't write; use an encoder-decoder"):
        load_writer(tiny_bert)
    writer = short_writer(tiny_t5)
    for inputs, options, cause in [
        ([HARE, " "], {}, "row 2: the story is empty"),
        ({"text": HARE}, {}, "under 'story'"),
        (HARE, {"num_samples": 10**6}, "from 1 to 64"),
        (HARE, {"seed": "x"}, "seed must be"),
        *((HARE, {"temperature": value}, "temperature") for value in (-1, float("inf"), "hot")),
        (HARE, {"num_beams": 2}, "no argument 'num_beams'"),
    ]:
        with pytest.raises(ModelError, match=cause):
            writer(inputs, **options)
    with pytest.raises(ModelError, match="8 tokens leaves no room for the story"):
        short_writer(tiny_t5, max_seq_length=8)(HARE)


@pytest.mark.parametrize(
    ("prompt", "raw", "shown"),
    [
        ("so", "so some persons say so.", "Some persons say so."),
        (" ", "be kind.", "Be kind."),
        ("it teaches us", "Kind. It teaches us", "Kind."),
        ("it teaches us", "It teaches useful things.", "It teaches useful things."),
        ("所以", "所以人之所以为人。", "人之所以为人。"),
    ],
)
def test_a_prompt_takes_no_words_out_of_a_moral(prompt, raw, shown):
    assert clean(raw, Prompt(prompt, prompt), True) == shown


def test_a_row_that_the_ranker_cannot_read_keeps_its_drafts(tiny_bert):
    drafts = [["Be kind to all.", "A slow worker can win."], ["Будь добр.", "Не спеши."]]
    stories = [HARE, "Заяц спал. " * 20]
    read, unread = best_morals(stories, drafts, lambda: open_picker(f"{tiny_bert}:embedding"))
    assert len(read) == 2 and "warning" not in read[0] and read[0]["score"] > 0.5
    assert [item["moral"] for item in unread] == drafts[1] and "unknown tokens" in unread[0]["warning"]


def test_a_storys_row_may_lack_parts_and_its_moral_stays_text(tiny_t5):
    writer = short_writer(tiny_t5, task="mo2st")
    table = pd.DataFrame([{"moral": "Be # one", "outline": None}, {"moral": "Go.", "beginning": "A fox ran."}])
    bare, begun = writer(table)
    assert bare == writer("Be # one") and begun[0]["story"].startswith("A fox ran. ")
    with pytest.raises(ModelError, match="row 1: the moral is empty"):
        writer({"moral": " ", "beginning": "A fox ran."})


def test_the_stock_pipeline_takes_a_tokenizers_name_and_a_model_in_training(tiny_t5):
    model = tf.AutoModelForSeq2SeqLM.from_pretrained(tiny_t5).train()
    stock = tf.pipeline("moral-writing", model=model, tokenizer=str(tiny_t5), ranker="overlap")
    shortened(stock)
    assert stock(HARE) == short_writer(tiny_t5)(HARE)


class Scripted:
    """A chat model that says what it is told to."""

    is_assistant = True

    def __init__(self, drafts, kind="story"):
        self.drafts, self.kind, self.briefs = drafts, kind, []

    def generate(self, briefs, count, seed, sampling, on_rows_done=None):
        self.briefs += briefs
        return [Drafts([self.kind] if brief.prompt == asking.ASK_KIND else self.drafts) for brief in briefs]

    def check_language(self, source):
        pass


class Indifferent(Picker):
    def score(self, questions):
        return [Scores([0] * len(question.candidates)) for question in questions]


def scripted(*args):
    return Writer(Scripted(*args), Writing(), Indifferent)


@pytest.mark.parametrize(
    ("story", "faulty", "cause"),
    [
        (HARE, "Never laugh at tortoises.", "names a character"),
        ("One day little Oskar lied, and was found out.", "Oskar should be honest.", "names a character"),
        ("The wolves came, and then the wolves ate.", "Never trust a wolf.", "names a character"),
        ("狐狸想吃葡萄，狐狸够不着，就说是酸的。", "不要学狐狸。", "names a character"),
        (HARE, "Those who laugh at others will", "breaks off"),
        ("狐狸想吃葡萄，够不着，就说是酸的。", "做人要honest。", "not in the story's language"),
        (FRENCH, "Whoever wants everything will surely lose the little that he has.", "not in the story's language"),
    ],
)
def test_a_faulty_draft_is_never_returned(story, faulty, cause):
    assert scripted([faulty])(story) == [] and cause in scripted([faulty]).write([story])[0].cause


def test_a_chat_models_moral_is_one_whole_sentence_and_pays_for_the_storys_props():
    drafts = ["Moral: Even Mr. Right should keep going. This shows that", "Sleep under no hedge."]
    assert [item["moral"] for item in scripted(drafts)(HARE)] == ["Even Mr. Right should keep going.", drafts[1]]


def test_a_moral_is_in_its_storys_script():
    writer = scripted(["骄傲会让人失败。"])
    morals = [own[0]["moral"] for own in writer(["兔子睡着了，输给了乌龟。", "兔子睡著了，輸給了烏龜。"])]
    assert morals == ["骄傲会让人失败。", "驕傲會讓人失敗。"]
    assert {brief.source for brief in writer.generator.briefs[2:]} == {"兔子睡着了，输给了乌龟。"}


@pytest.mark.parametrize(
    ("kind", "is_refused"),
    [(" instructions\n", True), ("Kind: **Facts**", True), (" story", False), ("A fable", False), ("", False)],
)
def test_a_text_that_is_no_story_gets_no_moral_and_keeps_its_row(kind, is_refused, tmp_path):
    writer, rows = scripted(["Be kind."], kind), write_jsonl(tmp_path / "texts.jsonl", [{"story": "Boil an egg."}])
    WritingJob(rows, tmp_path / "out.jsonl", "st2mo", {}, ReadOptions()).run(writer)
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert (row["moral"], "no story" in row.get("warning", "")) == (("", True) if is_refused else ("Be kind.", False))


def test_a_chat_models_preface_comes_before_a_story_that_is_cut(tiny_gpt2, tmp_path):
    folder = shutil.copytree(tiny_gpt2, tmp_path / "chat")
    (folder / "chat_template.jinja").write_text("{% for m in messages %}[{{ m.role }}]\n{{ m.content }}\n{% endfor %}")
    drafter = load_writer(folder, max_seq_length=96).drafter
    tokens, shared, was_cut = drafter.context(Brief(HARE * 9 + " The end.", Prompt("Why?", "So:"), 8, 1, "Read:\n"))
    before, rest = map(drafter.layouts.tokenizer.decode, (tokens[:shared], tokens[shared:]))
    assert was_cut and len(tokens) + 8 <= 96 and before == "[user]\nRead:\n"
    assert rest.endswith(" The end.\n\nWhy?\n[assistant]\nSo:")
    tokens = drafter.context(Brief("Why, a fox ran.", Prompt("Why?", "So:"), 8, 1, "Read:\n")).tokens
    assert drafter.layouts.tokenizer.decode(tokens).startswith("[user]\nRead:\nWhy, a fox ran.")


def test_a_chat_model_has_room_for_its_examples_and_a_story(tiny_gpt2, tmp_path):
    config = tf.AutoConfig.from_pretrained(tiny_gpt2, n_positions=4096)
    folder = shutil.copytree(tiny_gpt2, tmp_path / "chat")
    tf.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    (folder / "chat_template.jinja").write_text("{% for m in messages %}[{{ m.role }}]\n{{ m.content }}\n{% endfor %}")
    drafter = load_writer(folder).drafter
    assert not any(drafter.context(asking.moral_brief(story * 9)).was_cut for story in (HARE, "狐狸吃不到葡萄。"))


@pytest.mark.parametrize(("is_trained", "shown"), [(False, "Be kind."), (True, "Be kind. It pays.")])
def test_only_a_trained_model_writes_on_past_its_first_sentence(is_trained, shown):
    writer = Writer(Scripted(["Be kind. It pays."]), Writing(prompt="So:", is_trained=is_trained), Indifferent)
    assert writer(HARE)[0]["moral"] == shown


def test_the_stock_pipeline_shares_the_defaults_weights_unless_they_were_changed(tiny_gpt2, monkeypatch):
    monkeypatch.setattr("hf_storal.inference.writer.pipeline.default_member", lambda: Member(str(tiny_gpt2)))
    stock = tf.pipeline("moral-writing", model=str(tiny_gpt2), device=-1)
    assert stock.generator.engine is load_writer(tiny_gpt2, precision="auto", device="cpu").generator.engine
    own = tf.AutoModelForCausalLM.from_pretrained(tiny_gpt2)
    own.transformer.h[0].mlp.c_fc.weight.data += 0.01
    assert tf.pipeline("moral-writing", model=own, tokenizer=str(tiny_gpt2)).model is own


def test_a_blends_written_moral_brings_the_right_one_into_the_shortlist(tiny_gpt2, monkeypatch):
    asked = []
    monkeypatch.setattr(Writer, "gists", lambda _, own: asked.append(own) or ["Patience wins."] * len(own))
    bank = [*(f"Saying number {word}." for word in "abcdefgh"), "Patience always wins."]

    def best(writer):
        record = BlendRecord([Member("overlap"), Member(str(tiny_gpt2), "likelihood")], bank=Bank([1, 0], 2, writer))
        choose = load_pipeline(blended(Member("blend"), Options(), {"en": record, "zh": record}))
        return [own[0]["index"] for own in choose.suggest([HARE, "A snail got there."], bank)]

    assert best(1) == [8, 8] != best(None) and asked == [[HARE, "A snail got there."]]


def test_quick_members_may_only_shortlist(tiny_gpt2):
    bank, slow = ["A slow tortoise lost the race.", "Share."], Member(str(tiny_gpt2), "likelihood")

    def shares(only_shortlists):
        members = [Member(str(tiny_gpt2), "embedding"), Member("overlap"), slow]
        record = BlendRecord(members, bank=Bank([1, 100, 1], only_shortlists=only_shortlists))
        return blended(Member("blend"), Options(), {"en": record, "zh": record}).for_bank(bank)(HARE).probabilities

    alone = load_pipeline(tiny_gpt2).probabilities([HARE], [bank])[0]
    assert shares(True) == pytest.approx(alone, abs=1e-4) != shares(False)

"""What a model is asked: the row's question, with the letters that its candidates name, where an answer goes."""

import shutil
from dataclasses import replace

import pytest
import transformers as tf

from hf_storal import ModelError, Question, load_pipeline
from hf_storal.inference.identity import digest_of
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.inference.pickers.cached import key_of
from hf_storal.inference.pickers.network import Network
from hf_storal.models.rows import given_rows
from hf_storal.models.scorer_options import speak_of_each_other
from hf_storal.models.texts import ENDING
from hf_storal.models.vocabulary import Vocabulary

STORY, MORALS = "The fox lost his hat.", ["Be kind.", "Work hard."]
TURNS = "{% for m in messages %}[{{ m.role }}]{{ m.content }}\n{% endfor %}"
TEMPLATES = {
    "thinking": (TURNS + "{% if add_generation_prompt %}[assistant]<think>\n{% endif %}", "\n[assistant]"),
    "channel": (
        "{% for m in messages %}<|endoftext|>{{ m.role }}{% if m.role == 'assistant' %} final{% endif %}: "
        "{{ m.content }}{% endfor %}{% if add_generation_prompt %}<|endoftext|>assistant{% endif %}",
        "<|endoftext|>assistant final: ",
    ),
    "user_last": (
        "{{ raise_exception('no') if messages[-1].role != 'user' }}Q: {{ messages[-1].content }}\nA: ",
        "\nA: ",
    ),
    "unmarked": ("{% for m in messages %}{{ m.content }}{% endfor %}{{ '>' * add_generation_prompt }}", ">"),
}


def chat_model(tiny_gpt2, folder, template):
    shutil.copytree(tiny_gpt2, folder)
    (folder / "chat_template.jinja").write_text(template)
    return folder


def tokens_of(picker, question):
    """The context with the first candidate."""
    request = picker.scorer.requests(picker.lay_out(question)[0])[0]
    return [*request.context, *request.candidate]


def text_of(picker, question):
    return picker.layouts.tokenizer.decode(tokens_of(picker, question))


@pytest.mark.parametrize("scoring", ["likelihood", "options"])
@pytest.mark.parametrize("name", TEMPLATES)
def test_an_answer_stands_where_the_template_puts_one_in_the_tokenizers_own_tokens(name, scoring, tiny_gpt2, tmp_path):
    template, turn = TEMPLATES[name]
    picker = open_picker(chat_model(tiny_gpt2, tmp_path / "chat", template), scoring)
    text = text_of(picker, Question(STORY, MORALS))
    answers = [turn + "A", turn + "B"] if scoring == "options" else [f"{turn}The moral of the story is: Be kind."]
    assert text.endswith(tuple(answers)) and "think" not in text
    assert tokens_of(picker, Question(STORY, MORALS)) == picker.layouts.tokenizer.encode(text)


def test_a_models_text_about_itself_is_left_out_where_its_template_allows(tiny_gpt2, tmp_path):
    template = "{% if '/system_override' not in messages[0].content %}I am Smol. {% endif %}"
    template += TURNS.replace("in messages", "in messages if m.role != 'system'")
    text = text_of(open_picker(chat_model(tiny_gpt2, tmp_path / "chat", template)), Question(STORY, MORALS))
    assert text.startswith(f"[user]{STORY}")


@pytest.mark.parametrize("question", ["What did he lose?", ENDING])
@pytest.mark.parametrize("scoring", ["likelihood", "options"])
@pytest.mark.parametrize("model", ["tiny_t5", "tiny_gpt2", "chat"])
def test_a_plain_model_is_asked_the_rows_question_once(model, scoring, question, request, tiny_gpt2, tmp_path):
    folder = chat_model(tiny_gpt2, tmp_path / "chat", TURNS) if model == "chat" else request.getfixturevalue(model)
    story = STORY if question == ENDING else f"{STORY} {question}"
    text = text_of(open_picker(folder, scoring), Question(story, MORALS, question))
    assert text.count(question) == 1 and STORY in text and "moral" not in text


def test_a_trained_model_keeps_the_prompt_that_it_learnt(tiny_gpt2, tmp_path):
    backbone = Backbone(chat_model(tiny_gpt2, tmp_path / "chat", TEMPLATES["thinking"][0]))
    backbone.choice_model("likelihood").save_pretrained(tmp_path / "trained")
    backbone.processor("likelihood").save_pretrained(tmp_path / "trained")
    text = text_of(open_picker(tmp_path / "trained"), Question(f"{STORY} Why?", MORALS, "Why?"))
    assert text.startswith(f"[user]{STORY} Why?\n\nWhat is the moral of this story?\n[assistant]<think>\nThe moral")


def test_the_question_reaches_the_model_from_a_file_and_from_python(tiny_gpt2, cli, tmp_path, monkeypatch):
    asked, lay_out = [], Network.lay_out
    monkeypatch.setattr(Network, "lay_out", lambda self, row, **rest: asked.append(row) or lay_out(self, row, **rest))
    (tmp_path / "own.csv").write_text(f"story,question,A,B,answer\n{STORY},Why?,Be kind.,Work hard.,B\n")
    (tmp_path / "ends.csv").write_text(f"story,ending1,ending2,label\n{STORY},Be kind.,Work hard.,B\n")
    own = Question(f"{STORY} Why?", MORALS, "Why?")
    for name, wanted in {"own.csv": own, "ends.csv": Question(STORY, MORALS, ENDING)}.items():
        for command in ("predict", "evaluate"):
            asked.clear()
            cli(command, tiny_gpt2, tmp_path / name)
            assert asked[0] == wanted and {row.question for row in asked} == {wanted.question}
    load_pipeline(tiny_gpt2)(
        [{"story": story, "question": "Why?", "candidates": MORALS} for story in (STORY, own.story)]
    )
    assert asked[-2:] == [own, own] and key_of(own) != key_of(Question(own.story, MORALS))


@pytest.mark.parametrize(
    "text",
    [
        "Both A and B.",
        "A, B and C",
        "(a) and (c)",
        "Neither A nor B",
        "All of the above.",
        "none of these",
        "A和B都对",
        "以上都不对",
    ],
)
def test_candidates_that_name_each_other_keep_their_letters(text, tiny_gpt2):
    candidates = ["One.", "Two.", "Three.", "Four.", "Five.", text]
    asked = text_of(open_picker(tiny_gpt2, "options"), Question(STORY, candidates))
    assert "\n".join(f"({letter}) {each}" for letter, each in zip("ABCDEF", candidates, strict=True)) in asked


@pytest.mark.parametrize(
    "text",
    [
        *("A liar and a thief.", "Above all, be kind.", "All is well.", "Tom and I", "Put none above the law."),
        *("前车之鉴，后事之师。", "前途全靠自己。"),
    ],
)
def test_a_moral_names_no_other(text):
    assert not speak_of_each_other([text])


def test_a_chat_is_cut_at_the_storys_beginning(tiny_gpt2, tmp_path):
    folder = chat_model(tiny_gpt2, tmp_path / "chat", TEMPLATES["channel"][0])
    picker, question = load_pipeline(folder, max_seq_length=80).picker, Question("Long ago. " * 99 + STORY, MORALS)
    text = text_of(picker, question)
    assert text.startswith("<|endoftext|>user:") and STORY in text and picker.cuts(question)
    assert len(tf.AutoTokenizer.from_pretrained(folder).encode(text)) in range(76, 83)


def test_a_template_that_always_raises_is_named(tiny_gpt2, tmp_path):
    pipeline = load_pipeline(chat_model(tiny_gpt2, tmp_path / "chat", "{{ raise_exception('a system text, please') }}"))
    with pytest.raises(ModelError, match="chat template fails.*a system text, please"):
        pipeline({"story": STORY, "candidates": MORALS})


@pytest.mark.parametrize("tag", ["[INST]", "<\uff5cUser\uff5c>"])
def test_a_tag_that_is_not_marked_special_stays_text(tag, tiny_gpt2):
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_gpt2, chat_template=TURNS)
    tokenizer.add_tokens([tag])
    (ids,) = Vocabulary(tokenizer).encode([f"He wrote {tag} twice."])
    assert tokenizer.decode(ids) == f"He wrote {tag} twice." and tokenizer.added_tokens_decoder.keys().isdisjoint(ids)


def test_a_questions_number_is_no_question():
    (row,) = given_rows({"story": STORY, "question": "3", "candidates": MORALS})
    assert (row.story, row.question) == (STORY, "")


@pytest.mark.parametrize("is_pinned", [False, True])
def test_a_blend_that_pins_no_member_keeps_the_prompts_that_it_was_fitted_to(is_pinned, tiny_gpt2, tmp_path):
    member = Member(str(chat_model(tiny_gpt2, tmp_path / "chat", TURNS)), "options", 1.0, True)
    member = replace(member, digest=digest_of(member)) if is_pinned else member
    BlendRecord([member], 0.8).save(tmp_path / "blend.json", tmp_path)
    blend = open_picker(tmp_path)
    text = text_of(*blend.pickers(blend.record.members), Question(STORY, MORALS))
    assert ("Answer with the letter." in text, "Options:\n(A) " in text) == (is_pinned, not is_pinned)

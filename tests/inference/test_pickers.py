"""What every picker promises, and that one from outside the package is a model at every door."""

import json
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from hf_storal import Picker, Question, Scores, UserError, export_onnx, load_pipeline
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.open import open_picker
from hf_storal.inference.pickers.blend_record import BlendRecord, Cascade, Member
from hf_storal.inference.pickers.by_language import ByLanguage
from hf_storal.inference.pickers.cached import Cached
from hf_storal.inference.pickers.hinted import Hinted
from hf_storal.inference.pickers.picker import PICKERS, Options, RowError, score_each
from hf_storal.inference.retrieval import RetrievalIndex
from hf_storal.inference.writer.choosing import best_morals
from hf_storal.stages.kinds.blend import as_it_is_now
from tests.rows import choice_rows, read_jsonl, write_jsonl
from tests.toy_picker import LetterPairs

ROWS = [*choice_rows(5), *choice_rows(2, "zh")]
QUESTIONS = [*(Question(row["story"].strip(), row["candidates"]) for row in ROWS), Question("", ["be kind", "work"])]
LONG = Question("The fox ran far. " * 3000, ["be kind", "work"])
BANK = ["Be kind.", "Slow work wins.", "Never trust a fox."]
NAMES = "t5 decoder encoder embedding head words blend by_language onnx cached hinted probe outside".split()  # noqa: SIM905
READ_WHOLE_STORIES = {"words", "outside"}
WITHOUT_BANKS = {"decoder", "cached", "outside"}


@pytest.fixture(scope="module")
def openers(tiny_t5, tiny_gpt2, tiny_bert, tmp_path_factory):
    folder, backbone = tmp_path_factory.mktemp("pickers"), Backbone(tiny_bert)
    backbone.choice_model("pair").save_pretrained(folder / "head")
    backbone.processor("pair").save_pretrained(folder / "head")
    members = [Member(str(tiny_gpt2), scoring, 1.0, True) for scoring in ("likelihood", "options")]
    record = BlendRecord([*members, Member("overlap")], 0.5, "float32", Cascade([0, 0, 1], 0.3, 0.6))
    record.save(folder / "blend.json", folder)

    def onnx():
        pytest.importorskip("onnxruntime")
        export_onnx(tiny_bert, folder / "onnx", "embedding", max_seq_length=96)
        return open_picker(folder / "onnx")

    def hinted():
        index = RetrievalIndex.build([row["story"] for row in choice_rows(3, start=20)], BANK, str(tiny_bert), 1)
        return Hinted(open_picker(tiny_t5), index)

    return {
        "t5": lambda: open_picker(tiny_t5),
        "decoder": lambda: open_picker(f"{tiny_gpt2}:options"),
        "encoder": lambda: open_picker(tiny_bert),
        "embedding": lambda: open_picker(tiny_bert, "embedding", Options(max_seq_length=96)),
        "head": lambda: open_picker(folder / "head"),
        "words": lambda: open_picker("overlap"),
        "blend": lambda: open_picker(folder),
        "by_language": lambda: ByLanguage({"en": open_picker(tiny_t5), "zh": open_picker("overlap")}),
        "onnx": onnx,
        "cached": lambda: Cached(open_picker(tiny_t5), folder / "scores"),
        "hinted": hinted,
        "probe": lambda: open_picker(f"{tiny_gpt2}:probe"),
        "outside": lambda: open_picker("letter_pairs"),
    }


@pytest.fixture(scope="module", params=NAMES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def picker(name, openers):
    return openers[name]()


def assert_same(one, other):
    torch.testing.assert_close(one.logits, other.logits, atol=1e-4, rtol=1e-4)
    assert (one.was_cut, one.threshold) == (other.was_cut, other.threshold)


def test_a_row_scores_the_same_alone_as_among_others(picker):
    for question, found in zip(QUESTIONS, picker.score(QUESTIONS), strict=True):
        picker.forget_rows()
        assert_same(picker.score([question])[0], found)
        assert len(found.logits) == len(question.candidates) and (found.threshold is not None) == picker.is_calibrated
    assert picker.score([]) == [] and isinstance(picker.identity, str)


def test_the_order_of_the_candidates_has_no_say(picker):
    question = QUESTIONS[3]
    forth, back = picker.score([question, Question(question.story, question.candidates[::-1])])
    torch.testing.assert_close(forth.logits, back.logits.flip(0), atol=1e-4, rtol=1e-4)


def test_a_bad_row_gets_an_error_and_costs_the_others_nothing(picker):
    bad, done = [Question("a fox", ["be kind", " "]), Question("a fox", ["be kind"]), Question("\udce9", BANK)], []
    first, *errors, last = score_each(picker, [QUESTIONS[0], *bad, QUESTIONS[1]], done.append)
    assert [error.code for error in errors] == ["empty_candidate", "unusable", "not_utf8"] and sum(done) == 2
    for found, alone in zip((first, last), picker.score(QUESTIONS[:2]), strict=True):
        assert_same(found, alone)


def test_a_row_that_only_the_model_can_refuse_is_an_error_of_that_row(picker, name):
    good, refused = picker.score([QUESTIONS[0], Question("gibberish", ["be kind " * 900, "work"])])
    assert isinstance(good, Scores) and isinstance(refused, UserError) == (name not in ("words", "encoder"))


def test_a_story_that_is_cut_says_so(picker, name):
    assert picker.score([LONG])[0].was_cut == picker.cuts(LONG) == (name not in READ_WHOLE_STORIES)
    assert not picker.cuts(QUESTIONS[0])


def test_a_bank_gets_a_logit_for_each_moral_whatever_its_order(picker, name):
    forth, back = picker.for_bank(BANK), picker.for_bank(BANK[::-1])
    assert (forth is None) == (name in WITHOUT_BANKS)
    if forth:
        found = forth(QUESTIONS[0].story).logits
        torch.testing.assert_close(found, back(QUESTIONS[0].story).logits.flip(0), atol=1e-4, rtol=1e-4)
        assert found.shape == (3,)


def test_one_row_in_a_language_that_the_model_lacks_is_refused_among_many(tiny_bert):
    *good, russian = open_picker(tiny_bert).score([*QUESTIONS, Question("Заяц спал.", ["be kind", "work"])])
    assert russian.code == "unreadable_stories" and all(isinstance(each, Scores) for each in good)


def test_identity_and_engine_follow_the_weights_and_identity_the_options(tiny_t5, tmp_path):
    folder = shutil.copytree(tiny_t5, tmp_path / "t5")
    before = load_pipeline(folder).picker
    others = [open_picker(folder, "options"), open_picker(folder, options=Options(prompt="So"))]
    assert open_picker(tiny_t5).identity == before.identity not in {each.identity for each in others}
    weights = load_file(folder / "model.safetensors")
    save_file({key: weight + 1 for key, weight in weights.items()}, tmp_path / "new")
    (tmp_path / "new").replace(folder / "model.safetensors")
    after = open_picker(folder)
    assert after.identity != before.identity and after.engine is not before.engine


@pytest.mark.parametrize(("logits", "error"), [([float("nan"), 1], RowError), ([1, 2, 3], UserError)])
def test_scores_that_are_no_answer_are_refused(logits, error):
    class Broken(Picker):
        def score(self, questions):
            return [Scores(logits) for _ in questions]

    with pytest.raises(error, match="not numbers|for 2 candidates"):
        load_pipeline(Broken())({"story": "a fox", "candidates": ["be kind", "work"]})


def test_a_picker_from_outside_works_at_every_door(cli, tmp_path):
    rows = [row | {"story": row["story"] + row["candidates"][row["label"]]} for row in choice_rows(8)]
    path, out = write_jsonl(tmp_path / "rows.jsonl", rows), tmp_path / "out.jsonl"
    wanted = [LetterPairs().one(row["story"], row["candidates"]).probabilities for row in rows]
    assert json.loads(cli("pick", rows[0]["story"], *rows[0]["candidates"], "--model", "letter_pairs", "--json"))[0][
        "score"
    ] == max(wanted[0])
    assert json.loads(cli("evaluate", "letter_pairs", path))["accuracy"] == 1
    cli("blend", "--members", "letter_pairs", "overlap", "--validation_file", path, "--output_dir", tmp_path / "blend")
    assert BlendRecord.load(tmp_path / "blend/blend.json").members[0].weight > 0
    assert json.loads(cli("evaluate", tmp_path / "blend", path))["accuracy"] == 1
    write_jsonl(path, [*rows, rows[0] | {"story": "gibberish"}])
    cli("predict", "letter_pairs", path, "--on_error", "skip", "--output", out)
    assert [row["probabilities"] for row in read_jsonl(out)] == wanted and "line 9: it reads no gib" in cli.stderr
    (best,) = best_morals(["A slow walk."], [["Be kind.", "Go slowly."]], lambda: open_picker("letter_pairs"))
    assert best[0]["moral"] == "Go slowly."


def test_a_blend_notices_that_a_picker_from_outside_has_changed_or_is_not_imported(cli, tmp_path, monkeypatch):
    rows = [row | {"story": row["story"] + row["candidates"][row["label"]]} for row in choice_rows(8)]
    path = write_jsonl(tmp_path / "rows.jsonl", rows)
    cli("blend", "--members", "letter_pairs", "--validation_file", path, "--output_dir", tmp_path / "blend")
    monkeypatch.setattr(LetterPairs, "identity", "letter_pairs 2")
    with pytest.raises(UserError, match="has changed since it was fitted"):
        load_pipeline(tmp_path / "blend")
    monkeypatch.delitem(PICKERS, "letter_pairs")
    with pytest.raises(UserError, match="import the module"):
        load_pipeline(tmp_path / "blend")
    with pytest.raises(TypeError, match="needs an identity"):
        type("Nameless", (Picker,), {"name": "nameless"})


def test_a_decoder_that_embeds_keeps_in_a_blend_the_scoring_that_it_was_fitted_to(tiny_gpt2, tmp_path):
    folder = shutil.copytree(tiny_gpt2, tmp_path / "embedder")
    plain = open_picker(folder, "embedding").identity
    (folder / "modules.json").write_text('[{"path": "", "type": "sentence_transformers.models.Transformer"}]')
    stored, fitted = Member(str(folder), is_local=True), as_it_is_now(Member.parse(str(folder)), {})
    BlendRecord([stored, fitted]).save(tmp_path / "blend.json", tmp_path)
    assert [each.scorer.name for each in open_picker(tmp_path).pickers([stored, fitted])] == ["likelihood", "embedding"]
    one, other = open_picker(folder), open_picker(folder)
    other.processor.scorer_settings.pop("joins_prompt")  # as an earlier release read the same files
    assert one.scorer.name == "embedding" and one.identity not in (plain, other.identity)


def test_a_name_means_the_same_to_export_and_write(tiny_gpt2, rows, cli_error, tmp_path):
    for name in ("overlap", f"{tiny_gpt2}:embedding"):
        assert "can't write" in cli_error("write", name, rows)
    assert "after the colon" in cli_error("pick", "a fox", "a", "b", "--model", "./nowhere:overlap")
    assert "give one" in cli_error(
        "pick", "a fox", "a", "b", "--model", f"{tiny_gpt2}:options", "--scoring", "embedding"
    )
    pytest.importorskip("onnxruntime")
    assert "no network" in cli_error("export", "overlap", "--output_dir", tmp_path / "words")
    export_onnx(f"{tiny_gpt2}:embedding", tmp_path / "onnx", max_seq_length=96)
    ranker = open_picker(tmp_path / "onnx")
    (best,) = best_morals(["A slow walk."], [["Be kind.", "Go slowly."]], lambda: ranker)
    assert ranker.scorer.name == "embedding" and best[0]["score"] > 0.5


def test_a_story_that_a_bank_cannot_be_ranked_for_is_named(tiny_bert, cli_error, tmp_path):
    stories = ["A fox ran.", "Заяц спал."]
    with pytest.raises(RowError, match="input, row 2: "):
        load_pipeline(tiny_bert, "embedding").suggest(stories, BANK)
    path = write_jsonl(
        tmp_path / "pairs.jsonl", [{"story": story, "moral": BANK[at]} for at, story in enumerate(stories)]
    )
    assert "pairs.jsonl, row 2: " in cli_error("evaluate", f"{tiny_bert}:embedding", path, "--morals")

"""`probe`, and the default's way of sending each row to the members that suit it."""

import copy
import json
import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers as tf

from hf_storal import ModelError, Picker, Question, Scores, UserError, export_onnx, load_pipeline
from hf_storal.inference.engine.causal_tree import ARCHITECTURES
from hf_storal.inference.open import bundled_blends, open_picker
from hf_storal.inference.pickers import probe
from hf_storal.inference.pickers.blend import Blend
from hf_storal.inference.pickers.blend_record import Bank, BlendRecord, Doubts, Member, sureness
from hf_storal.inference.pickers.picker import Options
from hf_storal.models.texts import ENDING
from tests.models.test_architectures import DECODERS, GATED, make

STORY = "A boy lied about a wolf, again and again. When a wolf really came, nobody believed him."
ROW = Question(STORY, ["Hard work pays.", "A liar is not believed.", "Share."])


def deep(folder, like, model_type="llama"):
    settings = DECODERS[model_type][0] if model_type in DECODERS and model_type != "mistral" else GATED
    no_window = {"sliding_window": None} if model_type == "mistral" else {}
    return make(folder, tf.AutoModelForCausalLM, model_type, settings | no_window | {"num_hidden_layers": 4}, like)


@pytest.fixture
def few_examples(tmp_path, monkeypatch):
    lines = probe.EXAMPLES.read_text("utf-8").splitlines(keepends=True)
    (tmp_path / "examples.jsonl").write_text("".join(lines[:6]), encoding="utf-8")
    monkeypatch.setattr(probe, "EXAMPLES", tmp_path / "examples.jsonl")


@pytest.mark.parametrize("has_tree", [True, False])
@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_states_are_the_stock_models_and_later_layers_never_run(model_type, has_tree, tiny_gpt2, tmp_path):
    picker = open_picker(deep(tmp_path, tiny_gpt2, model_type), "probe")
    if not has_tree:  # as on a GPU
        picker.engine.tree = None
    asked, base, later = picker.scorer.requests(picker.lay_out(ROW)[0]), picker.engine.network.base_model, []
    for module in (getattr(base, "layers", None) or base.h)[2].modules():
        module.register_forward_hook(lambda *_: later.append(1))
    found, stock = picker.engine.answer([asked]), tf.AutoModelForCausalLM.from_pretrained(tmp_path)
    for request in asked:
        states = stock(torch.tensor([request.context + request.candidate]), output_hidden_states=True).hidden_states
        np.testing.assert_allclose(found[request], states[2][0, -2:].detach(), atol=1e-5)
    assert not later and picker.scorer.layer == 2


def test_a_direction_is_found_beside_what_all_of_a_storys_answers_share():
    rng, wanted = np.random.default_rng(0), np.arange(4) == 0
    hidden = rng.normal(size=50)
    groups = [
        (rng.normal(size=(4, 50)) + 9 * rng.normal(size=50) + np.outer(wanted, hidden), wanted) for _ in range(60)
    ]
    found = probe.direction(groups[:30])
    assert np.mean([(own @ found[:-1]).argmax() == 0 for own, _ in groups[30:]]) > 0.95
    scores = np.array([own @ found[:-1] + found[-1] for own, _ in groups[:30]])
    assert (scores[:, 0].mean(), scores[:, 1:].mean()) == pytest.approx((0.5, -0.5))


def test_each_examples_wrong_moral_is_anothers_right_one():
    rows = [row for row in map(json.loads, probe.EXAMPLES.read_text("utf-8").splitlines()) if "question" not in row]
    assert sorted(row["right"] for row in rows) == sorted(text for row in rows for text in row["wrong"])
    assert all(row["right"] not in row["wrong"] for row in rows)


def test_only_a_moral_is_doubted_for_being_a_fact():
    scorer, states = probe.ProbeScorer(1, lambda: np.array([[0, 0, 1.0], [1, -1, 0]])), [[[1, 0]], [[0, 1]]]
    lesson, fact = scorer.from_answers({"asks_moral": True}, states)
    assert lesson == pytest.approx(probe.FIT_WEIGHT, abs=0.01) and fact < lesson - 10
    assert set(scorer.from_answers({"asks_moral": False}, states)) == {probe.FIT_WEIGHT}


def test_the_examples_are_read_once_for_each_set_of_weights(few_examples, tiny_gpt2, tmp_path, monkeypatch, caplog):
    folder, measured, measure = deep(tmp_path / "model", tiny_gpt2), [], probe.Probe._measure
    monkeypatch.setattr(probe.Probe, "_measure", lambda *given: measured.append(1) or measure(*given))
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", tmp_path / "assets")

    def logits(**options):
        return open_picker(folder, "probe", Options(**options)).score([ROW])[0].logits

    first = logits()
    logits(max_seq_length=60, prompt="So?")
    assert torch.equal(logits(), first) and len(measured) == 1
    (stored,) = (tmp_path / "assets").rglob("*.npy")
    stored.write_bytes(stored.read_bytes()[:100])
    assert torch.equal(logits(), first) and len(measured) == 2
    model = copy.deepcopy(tf.AutoModelForCausalLM.from_pretrained(folder))
    model.model.layers[0].mlp.up_proj.weight.data *= 9
    model.save_pretrained(folder)
    assert not torch.equal(logits(), first) and len(measured) == 3
    shutil.rmtree(tmp_path / "assets")
    (tmp_path / "assets").touch()
    assert logits().isfinite().all() and "can't be written" in caplog.text


def test_a_model_that_cannot_be_probed_is_refused(tiny_t5, tiny_gpt2, tmp_path):
    for folder in (tiny_t5, make(tmp_path, tf.AutoModelForCausalLM, "mistral", DECODERS["mistral"][0], tiny_gpt2)):
        with pytest.raises(ModelError, match="needs a decoder with no sliding window"):
            load_pipeline(folder, "probe")


def test_a_story_is_read_once_for_all_its_questions_and_both_scorings(few_examples, tiny_gpt2, tmp_path):
    members = [Member(str(deep(tmp_path / "model", tiny_gpt2)), scoring, 1.0, True) for scoring in ("probe", "options")]
    BlendRecord(members, precision="float32").save(tmp_path / "blend.json", tmp_path)
    blend, story, seen = load_pipeline(tmp_path), " ".join(map(str, range(150))), []
    first, _ = blend.picker.pickers(members)
    first.load()
    table = first.engine.network.get_input_embeddings()
    table.register_forward_hook(lambda _, ids, __: seen.append(ids[0][0].tolist()))
    blend(
        [{"story": story, "question": question, "candidates": ["no", "yes"]} for question in ("Who?", "Why?", "How?")]
    )
    ending = first.layouts.vocabulary.encode([story])[0][-12:]
    assert sum(ids[at : at + 12] == ending for ids in seen for at in range(len(ids))) == 1


class Noting(Picker):
    """It favours the last candidate."""

    identity, is_quick_on_banks = "noting", False

    def __init__(self):
        self.asked = []

    def score(self, questions):
        self.asked += questions
        return [Scores(torch.arange(len(each.candidates)) * 9.0) for each in questions]

    def for_bank(self, morals):
        return lambda story: Scores(torch.arange(len(morals)) / 100)


def stand_in(record):
    pickers = {member: Noting() for member in record.members}
    for member, picker in pickers.items():
        picker.is_quick_on_banks = member.scoring in ("embedding", None)
    blend = Blend(record, lambda members: [pickers[member] for member in members], Options())
    return load_pipeline(blend), list(pickers.values())


@pytest.mark.parametrize(
    ("row", "reads_letters"),
    [
        ({"candidates": ["Be kind.", "Éat 狼."]}, False),
        ({"candidates": ["Be kind.", "Share."], "question": math.nan}, False),
        ({"candidates": ["A wolf.", "A fox."], "question": "Who came?"}, True),
        ({"candidates": [f"Wolf {number}." for number in range(27)], "question": "Who came?"}, False),
        ({"candidates": ["He wept.", "He sang."], "question": ENDING}, True),
        ({"candidates": ["Be kind.", "Share.", "Both A and B."]}, True),
    ],
)
def test_the_default_reads_letters_only_for_rows_that_need_them(row, reads_letters):
    pipeline, (_, letters, *for_banks) = stand_in(bundled_blends("default")["en"])
    assert "unsure" in pipeline({"story": STORY} | row)[0]
    assert bool(letters.asked) == reads_letters and set(pipeline.picker.opened.values()).isdisjoint(for_banks)


def test_the_default_probes_a_banks_shortlist(monkeypatch):
    record = bundled_blends("default")["en"]
    writer = SimpleNamespace(gists=lambda stories: ["Be kind."] * len(stories))
    monkeypatch.setattr("hf_storal.inference.writer.open.writer_of", lambda member, options: writer)
    pipeline, (probing, letters, *_) = stand_in(record)
    pipeline.suggest(STORY, [f"Moral {number}." for number in range(100)])
    assert [len(each.candidates) for each in probing.asked] == [record.bank.shortlist] and not letters.asked


@pytest.mark.parametrize("name", ["default", "small"])
def test_both_scripts_of_chinese_are_read_alike(name):
    pipeline, (first, *_) = stand_in(bundled_blends(name)["zh"])
    simple = {"story": "蚂蚁们争着当头领。", "candidates": ["不团结就办不成事。", "奉承的话不能当真。"]}
    traditional = {"story": "螞蟻們爭著當頭領。", "candidates": ["不團結就辦不成事。", "奉承的話不能當真。"]}
    about_scripts = {"story": "哪个是繁体字？", "candidates": ["龍", "龙"]}
    japanese = {"story": "蟻達は頭領の座を爭った。", "candidates": ["團結せよ", "頭領になれ"]}
    assert pipeline([simple, traditional, about_scripts, japanese])[1][0]["candidate"] == "奉承的話不能當真。"
    assert first.asked == [Question(**row) for row in (simple, simple, about_scripts, japanese)]


@pytest.mark.parametrize(
    ("story", "best", "is_unsure"),
    [
        (STORY, "Honesty earns lasting trust.", False),
        ("Neil was visiting Ireland.", "Be kind. Work hard.", False),
        (STORY, "The wolf came for the boy.", True),
        (
            "Un garçon criait au loup pour rire. Quand le loup vint, personne ne le crut.",
            "Il ne faut pas mentir.",
            True,
        ),
    ],
)
def test_small_is_unsure_where_it_matches_words_and_in_other_languages(story, best, is_unsure):
    pipeline, _ = stand_in(bundled_blends("small")["en"])
    assert pipeline({"story": story, "candidates": ["Share.", best]})[0]["unsure"] == is_unsure


def test_small_is_unsure_of_a_bank_in_another_language():
    pipeline, _ = stand_in(bundled_blends("small")["en"])
    french = pipeline.bank_scorer(["Il ne faut pas mentir.", "Partage."])("Un garçon criait au loup pour rire.")
    assert pipeline.bank_scorer(list(ROW.candidates))(STORY).threshold < 1 < french.threshold


def test_a_probe_is_not_exported(tiny_gpt2, tmp_path):
    pytest.importorskip("onnxruntime")
    with pytest.raises(ModelError, match="scoring 'probe' can't be exported"):
        export_onnx(f"{tiny_gpt2}:probe", tmp_path / "out")


def test_fewer_candidates_need_more_confidence():
    found = {count: Doubts().threshold(0.7, Question("", ["a"] * count), "a") for count in (2, 3, 5, 9)}
    assert found[2] > found[3] > found[5] == found[9] == pytest.approx(0.7)
    assert sureness(found[2], 2) == pytest.approx(0.7)


def test_a_blends_later_fields_are_stored_only_when_used_and_are_checked(tmp_path):
    plain = BlendRecord([Member("overlap")])
    assert plain.as_fields().keys() == {"members", "threshold", "precision", "cascade"}
    full = BlendRecord(
        [Member("overlap", max_length=9)], 0.5, "auto", None, [2.0], Bank([3.0], 4), Doubts(["en"]), True
    )
    full.save(tmp_path / "blend.json", tmp_path)
    assert BlendRecord.load(tmp_path / "blend.json") == full
    BlendRecord(plain.members, question_weights=[1.0, 1.0]).save(tmp_path / "blend.json", tmp_path)
    with pytest.raises(UserError, match="a number for each member"):
        BlendRecord.load(tmp_path / "blend.json")

import io
import json
import shutil

import numpy as np
import pytest
import torch
import transformers as tf
import yaml
from datasets import Dataset

from hf_storal import ModelError, load_pipeline
from hf_storal.data.bundled import bundled_morals, sample_pairs
from hf_storal.errors import UserError
from hf_storal.inference import open as loading
from hf_storal.inference.engine import precision
from hf_storal.inference.pickers import network
from hf_storal.inference.pickers.blend_bank import chance_that_one_fits
from hf_storal.inference.pickers.blend_record import BlendRecord, Cascade, Member, sureness
from hf_storal.stages.blend_fitting import BlendFitter, blended, fit_gate, fit_threshold, fit_weights
from hf_storal.store.records import StageRecord
from tests import tiny_models
from tests.rows import choice_rows, read_jsonl, write_jsonl

FABLES = sample_pairs("en")
ROWS = [
    {
        "story": pair["story"][-150:] + pair["moral"] * (at % 4 > 0),
        "candidates": [FABLES[(at + 9 * (place - at % 3)) % 100]["moral"] for place in range(3)],
        "label": at % 3,
    }
    for at, pair in enumerate(FABLES[:30])
]


def test_fitting_finds_the_weights_that_drew_the_labels_and_is_calibrated():
    random, is_real = np.random.default_rng(0), np.ones((4000, 4), dtype=bool)
    logits = random.normal(size=(3, 4000, 4)) * [[[1]], [[10]], [[1]]]
    truth = blended(np.array([2.0, 0.05, 0.0]), logits, is_real)
    labels = (truth.cumsum(1) < random.random((4000, 1))).sum(1)
    assert fit_weights(logits, is_real, labels) == pytest.approx([2.0, 0.05, 0.0], abs=0.02, rel=0.05)
    assert fit_weights(-logits[:1], is_real, labels) == [0]
    confidences, is_right = truth.max(1), truth.argmax(1) == labels
    assert is_right[confidences >= fit_threshold(confidences, is_right, 0.9)].mean() == pytest.approx(0.9, abs=0.01)
    assert fit_threshold(confidences, is_right & False, 0.9) == 1


def test_a_blend_is_fitted_stored_and_used_like_any_model(tiny_t5, cli, tmp_path, monkeypatch):
    home = tmp_path / "home"
    model, rows = shutil.copytree(tiny_t5, home / "t5"), write_jsonl(tmp_path / "rows.jsonl", ROWS)
    command = ["blend", "--members", f"{model}:likelihood", f"{model}:options", "overlap", "--validation_file", rows]
    command += ["--test_file", rows, "--scores_dir", tmp_path / "scores", "--output_dir"]
    results = json.loads(cli(*command, home / "blend"))
    assert results["test_accuracy"] >= results["eval_member_3_accuracy"] - 0.1 > results["test_no_story_accuracy"]
    assert str(tmp_path) not in (home / "blend/README.md").read_text() + (home / "blend/stage.json").read_text()
    cli(*command, home / "blend")
    assert "already finished" in cli.stderr
    with monkeypatch.context() as patch:
        patch.setattr(network, "open_engine", None)  # stored scores need no model
        assert json.loads(cli(*command, tmp_path / "again")) == results
    moved = home.rename(tmp_path / "moved") / "blend"
    measured = json.loads(cli("evaluate", moved, rows))
    measured = {key: value for key, value in measured.items() if not key.startswith("story_sentence_")}
    assert measured == pytest.approx(
        {key[5:]: value for key, value in results.items() if key.startswith("test_")}, abs=1e-4
    )
    threshold = BlendRecord.load(moved / "blend.json").threshold
    picks = [json.loads(line) for line in cli("predict", moved, rows).splitlines()]
    assert [row["unsure"] for row in picks] == [row["confidence"] < threshold for row in picks]
    assert {row["unsure"] for row in picks} == {True, False}
    cli("report", moved)


def test_a_recipe_blends_its_own_stages(tiny_bert, cli, cli_error, tmp_path):
    write_jsonl(tmp_path / "rows.jsonl", ROWS)
    stages = {
        "tuned": {"kind": "choice", "scoring": "embedding", "train_file": "rows.jsonl"},
        "both": {"kind": "blend", "members": ["tuned", "overlap"], "baseline": "tuned"},
    }
    defaults = {"model_name_or_path": str(tiny_bert), "max_steps": 1, "validation_file": "rows.jsonl"}
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump({"defaults": defaults, "stages": stages}, sort_keys=False))
    command = ["run", tmp_path / "recipe.yaml", "--output_dir", tmp_path / "run", "--only", "both"]
    assert "vs tuned" in cli(*command)
    assert "30 of 30 validation stories" in StageRecord.load(tmp_path / "run/both").warnings[1]
    assert "to run" not in cli(*command, "--dry_run")
    assert cli(*command, "--dry_run", "--set", "tuned.seed=1").count("to run") == 2
    assert "neither has a parent" in cli_error(*command, "--set", "both.parent=tuned")


@pytest.mark.parametrize(
    ("members", "flag", "cause"),
    [
        (["a:letters"], "--validation_file", "after the colon"),
        (["overlap"], "--test_file", "labelled validation rows"),
        (["small"], "--validation_file", "all-mpnet-base-v2:embedding"),
        (["blend"], "--validation_file", "holds a member"),
    ],
)
def test_a_blends_mistakes_are_named(cli_error, rows, tmp_path, members, flag, cause, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cause in cli_error("blend", "--members", *members, flag, rows, "--output_dir", tmp_path / "blend")


@pytest.fixture
def default(tiny_t5, tiny_bert, tmp_path, monkeypatch):
    """The bundled blends, with tiny members."""
    members = {
        "en": [Member(str(tiny_t5), "likelihood", 0.1, True), Member(str(tiny_t5), "options", 0.1, True)],
        "zh": [Member(str(tiny_bert), "embedding", 2.0, True)],
    }
    for (language, own), threshold in zip(members.items(), (0.0, 1.0), strict=True):
        BlendRecord([*own, Member("overlap")], threshold).save(tmp_path / f"default-{language}.json", tmp_path)
    monkeypatch.setattr(loading, "BUNDLED", tmp_path)
    return members


def test_each_row_goes_to_its_own_languages_blend(default, cli, cli_error, tmp_path):
    rows = [*choice_rows(2), *choice_rows(2, "zh"), *choice_rows(1, start=5)]
    picks = [json.loads(line) for line in cli("predict", write_jsonl(tmp_path / "both.jsonl", rows)).splitlines()]
    assert [(row["row"], row["unsure"]) for row in picks] == [(1, False), (2, False), (3, True), (4, True), (5, False)]
    for row, pick, language in zip(rows, picks, ["en", "en", "zh", "zh", "en"], strict=True):
        texts = [row["story"]], [row["candidates"]]
        logits = sum(
            member.weight * load_pipeline(member.model, member.scoring).logits(*texts)[0]
            for member in default[language]
        )
        logits += load_pipeline("overlap").logits(*texts)[0]
        assert pick["probabilities"] == pytest.approx(logits.softmax(0).tolist(), abs=1e-4)
    rows[4]["candidates"][0] = "be kind " * 600
    assert "line 5: the candidates" in cli_error("predict", write_jsonl(tmp_path / "both.jsonl", rows))
    with pytest.raises(ModelError, match="different languages"):
        load_pipeline()({"story": "狼来了，羊跑了。", "candidates": ["be kind", "be wise"]})


def test_members_of_one_model_share_its_weights_and_are_loaded_only_for_their_language(default):
    pipeline = load_pipeline()
    pipeline(ROWS[0])
    one, other, _ = pipeline.picker.pickers["en"].opened.values()
    assert one.engine is other.engine and one.scorer is not other.scorer and not pipeline.picker.pickers["zh"].opened


def test_pick_prints_the_pipelines_ranking(default, cli, monkeypatch):
    story, candidates = ROWS[0]["story"], ROWS[0]["candidates"]
    assert json.loads(cli("pick", story, "--json", *candidates)) == load_pipeline()(ROWS[0])
    fable = sample_pairs("zh")[0]["story"]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(fable.encode("utf-8-sig")), "ascii"))
    *lines, last = cli("pick", "-", "--top_k", 2).splitlines()
    assert [line.split()[-1] for line in lines] == [
        item["candidate"] for item in load_pipeline().suggest(fable, bundled_morals("zh"), 2)
    ]
    assert last.startswith("unsure")


def test_evaluate_ranks_each_storys_own_moral_in_a_bank(default, cli, cli_error, tmp_path):
    pairs = sample_pairs("zh")[:10]
    path, bank = write_jsonl(tmp_path / "pairs.jsonl", pairs), [pair["moral"] for pair in pairs]
    rankings = load_pipeline().suggest([pair["story"] for pair in pairs], bank, None)
    assert all(0 < sum(item["score"] for item in ranking) < 1 for ranking in rankings)  # none of them may fit
    ranks = np.array([[item["index"] for item in ranking].index(at) + 1 for at, ranking in enumerate(rankings)])
    found = json.loads(cli("evaluate", path, "--morals", "--output", tmp_path / "out.jsonl"))
    assert [row["rank"] for row in read_jsonl(tmp_path / "out.jsonl")] == ranks.tolist()
    assert (found["top_5"], found["mean_reciprocal_rank"]) == pytest.approx(((ranks <= 5).mean(), (1 / ranks).mean()))
    (tmp_path / "bank.txt").write_text("\n".join(bank[1:]), "utf-8")
    assert "row 1: its moral is not in" in cli_error("evaluate", path, "--morals", tmp_path / "bank.txt")


def test_a_bank_that_does_no_better_than_unrelated_morals_leaves_even_odds():
    background = torch.tensor([0.0] * 20 + [9.0])
    assert chance_that_one_fits(torch.zeros(7), background) == pytest.approx(0.5)
    assert chance_that_one_fits(torch.tensor([0.0, 6.0]), background) > 0.99


def test_the_qwen_preset_runs_on_a_tiny_model_of_its_architecture(tiny_gpt2, tmp_path, monkeypatch):
    template = "{% for m in messages %}<|endoftext|>{{ m.content }}<|endoftext|>{% endfor %}assistant\n"
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny_gpt2, chat_template=template)
    config = tf.Qwen2Config(vocab_size=len(tokenizer), num_key_value_heads=1, **tiny_models.ENCODER_SHAPE)
    (name,) = {member.model for member in loading.bundled_blends("qwen")["zh"].members}
    tiny_models.save(tmp_path / name, tf.Qwen2ForCausalLM, config, tokenizer)
    monkeypatch.chdir(tmp_path)  # where a folder of the Hub id's name stands in for it
    (row,) = choice_rows(1, "zh", start=3)
    ranking = load_pipeline("qwen")(row)
    logits = sum(
        load_pipeline(name, scoring).logits([row["story"]], [row["candidates"]])[0]
        for scoring in ("options", "likelihood")
    )
    assert ranking[0] == {
        "candidate": row["candidates"][logits.argmax()],
        "index": logits.argmax(),
        "score": pytest.approx(float(logits.softmax(0).max()), abs=1e-4),
        "cut": False,
    }


def test_bfloat16_stays_close_to_float32(tiny_t5, monkeypatch):
    monkeypatch.setattr(precision, "MIN_WEIGHTS", 1)
    exact, rounded = (load_pipeline(tiny_t5, precision=name)(ROWS[0])[0]["score"] for name in ("float32", "bfloat16"))
    assert exact != rounded == pytest.approx(exact, abs=0.02)


def test_a_shortlist_stays_ahead_of_the_rest_of_its_bank(tiny_t5, tiny_bert, tmp_path):
    quick, bank = Member(str(tiny_bert), "embedding", 1.0, True), bundled_morals("en")[:20]
    BlendRecord([quick, Member(str(tiny_t5), "likelihood", 30.0, True)]).save(tmp_path / "blend.json", tmp_path)
    alone, whole = (
        [item["index"] for item in pipeline.suggest(ROWS[0]["story"], bank, None)]
        for pipeline in (load_pipeline(tiny_bert, "embedding"), load_pipeline(tmp_path))
    )
    assert whole[:8] != alone[:8] and set(whole[:8]) == set(alone[:8]) and whole[8:] == alone[8:]


def test_pick_names_a_story_that_is_a_file_or_no_text(default, cli_error, rows):
    assert "is a file" in cli_error("pick", rows)
    assert "not UTF-8" in cli_error("pick", "caf\udce9 hare", "be kind", "be wise")


def test_a_gate_stops_above_the_row_that_costs_too_much():
    sure, whole = np.array([0.9, 0.8, 0.7, 0.7, 0.5]), np.ones(5, dtype=bool)
    cheap = np.array([True, False, True, False, True])
    gates = [fit_gate(sure, cheap, whole, allowed) for allowed in (0, 0.2, 0.4)]
    assert gates == pytest.approx([0.85, 0.75, 0.498])
    assert fit_gate(np.ones(5), ~whole, whole, 0) > 1


def test_a_row_with_few_candidates_needs_as_clear_a_lead():
    assert sureness(np.array([6 / 7, 6 / 8, 6 / 10, 0.6]), np.array([2, 3, 5, 20])) == pytest.approx(0.6)


def test_costly_members_score_only_the_rows_that_the_cheap_ones_leave(tiny_t5, tmp_path):
    members = [Member(str(tiny_t5), "likelihood", 3.0, True), Member("overlap", weight=0.5)]
    BlendRecord(members, 0.0, "float32", Cascade([0.0, 2.0], 0.99, 1.1)).save(tmp_path / "blend.json", tmp_path)
    stories, candidates = ([row[key] for row in ROWS[:8]] for key in ("story", "candidates"))
    words = load_pipeline("overlap").logits(stories, candidates)
    is_settled = [sureness(float((2 * row).softmax(0).max()), 3) >= 0.99 for row in words]
    assert set(is_settled) == {True, False}
    pipeline, exhaustive = load_pipeline(tmp_path), load_pipeline(tmp_path, exhaustive=True)
    assert pipeline(ROWS[is_settled.index(True)])[0]["unsure"] and list(pipeline.picker.opened) == members[1:]
    assert not exhaustive(ROWS[0])[0]["unsure"]
    model = load_pipeline(tiny_t5).logits(stories, candidates)
    whole = [3 * one + 0.5 * other for one, other in zip(model, words, strict=True)]
    expected = [2 * own if settled else full for own, full, settled in zip(words, whole, is_settled, strict=True)]
    for each, logits in ((pipeline, expected), (exhaustive, whole)):
        torch.testing.assert_close(each.logits(stories, candidates), logits, atol=1e-4, rtol=0)
    last = max(at for at, settled in enumerate(is_settled) if not settled)
    candidates[last] = ["be kind " * 600, "be wise"]
    with pytest.raises(ModelError, match=f"rows, row {last + 1}: "):
        pipeline.logits(stories, candidates, "rows")


def test_a_fitted_cascade_scores_as_its_results_say(tiny_t5, cli, cli_error, tmp_path):
    # Where the story does not quote its moral, the model's own pick is made the right one.
    picks = [ranking[0]["index"] for ranking in load_pipeline(tiny_t5)(ROWS)]
    rows = [row if at % 4 else row | {"label": picks[at]} for at, row in enumerate(ROWS)]
    path = write_jsonl(tmp_path / "rows.jsonl", rows)
    command = ["blend", "--members", tiny_t5, "overlap", "--validation_file", path, "--test_file", path]
    command += ["--precision", "float32", "--output_dir", tmp_path / "blend", "--cheap_members"]
    results = json.loads(cli(*command, 2))
    assert 0 < results["test_settled_by_cheap_members"] < 1
    assert results["test_accuracy"] >= results["test_exhaustive_accuracy"]
    measured = json.loads(cli("evaluate", tmp_path / "blend", path))
    measured = {key: value for key, value in measured.items() if not key.startswith("story_sentence_")}
    assert measured == pytest.approx({key: results[f"test_{key}"] for key in measured}, abs=1e-4)
    whole = json.loads(cli("evaluate", tmp_path / "blend", path, "--exhaustive"))
    assert whole["accuracy"] == results["test_exhaustive_accuracy"] and not whole.items() >= measured.items()
    for numbers in ([0], [3], [1, 2]):
        assert "numbers from 1 to 2" in cli_error(*command, *numbers)
    assert "without cheap_members" in cli_error(*command[:-1], "--cascade_loss", 0.1)


@pytest.mark.parametrize("cascade", [{"weights": [1, 1], "gate": 0.5}, {"weights": [0], "gate": 0.5}, {"gate": 1}, 3])
def test_a_damaged_cascade_is_named(cascade, tmp_path):
    path = tmp_path / "blend.json"
    path.write_text(json.dumps({"format_version": 1, "members": [{"model": "overlap"}], "cascade": cascade}))
    with pytest.raises(UserError, match="blend.json"):
        BlendRecord.load(path)


def test_copies_of_an_answer_change_no_fit():
    records = []
    for copies in (0, 2):
        own = [row | {"candidates": row["candidates"] + [row["candidates"][row["label"]]] * copies} for row in ROWS]
        fitter = BlendFitter([Member("overlap")], "float32", None, Dataset.from_list(own), "rows")
        records.append(fitter.fit([], 0.95, 0))
    assert records[1].members[0].weight == pytest.approx(records[0].members[0].weight, rel=0.05)
    assert records[1].threshold == pytest.approx(records[0].threshold, abs=0.02)

import json
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.keep_results import KEYS_WITHOUT_TEXT
from hf_storal.errors import UserError
from hf_storal.evaluation.comparison import compare_files
from hf_storal.evaluation.copies import counted_once, right_places
from hf_storal.evaluation.metric import ChoiceAccuracy
from hf_storal.evaluation.report.examples import confident_mistakes
from hf_storal.evaluation.results import SplitResult
from hf_storal.training.labelled import LabelledExamples
from hf_storal.training.labelled_trainer import metrics_of
from tests.evaluation.runs import score_choices
from tests.rows import write_jsonl

TEXTS = ["Line your nest.", "Trains leave on time.", "Line your nest."]
ROWS = [{"story": "A wren left her nest bare.", "candidates": TEXTS, "label": label} for label in (0, 2)]
SURE, WRONG = [0.495, 0.01, 0.495], [0.1, 0.8, 0.1]


def test_copies_are_those_of_a_pasted_list():
    assert right_places(["be  kind", "Be kind?", "Be kind."], 2) == [0, 2]
    assert right_places(["-5", "5"], 1) == [1]


def test_a_text_gains_nothing_from_being_listed_twice():
    assert counted_once(TEXTS, [0.3, 0.4, 0.3]) == pytest.approx([3 / 7, 4 / 7, 0])
    assert counted_once(TEXTS, [0.05, 0.19, 0.76]) == pytest.approx([0.8, 0.2, 0])
    assert counted_once(["a", "b"], [0.1, 0.8999]) == [0.1, 0.8999]


def test_either_copy_is_right_in_every_figure_and_a_sure_answer_stays_sure():
    result = score_choices(ROWS, [SURE] * 2, [SURE] * 2, [0.9] * 2).with_columns([{"set": "a"}] * 2, ["set"])
    ones = ["accuracy", "tfidf_accuracy", "no_story_accuracy", "accuracy_at_50", "answered", "accuracy[set=a]"]
    expected = dict.fromkeys(ones, 1) | {"hard_n": 0, "chance": 2 / 3, "calibration_error": 0.01 / 0.505}
    assert {key: result.metrics[key] for key in expected} == pytest.approx(expected)


def test_stored_predictions_are_judged_alike_without_their_text_or_with_only_that(tmp_path):
    rows = score_choices(ROWS, [SURE] * 2).predictions
    kept = [{key: row[key] for key in KEYS_WITHOUT_TEXT if key in row} for row in rows]
    older = [{key: row[key] for key in ("id", "label", "candidates")} | {"prediction": 2} for row in rows]
    found = compare_files(write_jsonl(tmp_path / "kept.jsonl", kept), write_jsonl(tmp_path / "older.jsonl", older))
    assert [found[key] for key in ("accuracy_a", "accuracy_b", "only_a_right", "only_b_right")] == [1, 1, 0, 0]
    with pytest.raises(UserError, match="line 1: also_right"):
        SplitResult.read(write_jsonl(tmp_path / "bad.jsonl", [kept[0] | {"also_right": 2}]))


def test_a_report_quotes_no_copy_as_a_mistake():
    stage = SimpleNamespace(results=[score_choices([ROWS[1]] * 2, [SURE, WRONG])], writes=False)
    (mistake,) = confident_mistakes(stage)
    assert mistake["probabilities"][mistake["label"]] == pytest.approx(1 / 9)


def test_the_metric_and_a_trainers_validation_accept_either_copy(tmp_path):
    metric = ChoiceAccuracy(cache_dir=str(tmp_path))
    assert metric.compute(predictions=[0, 1], references=[2, 2], candidates=[TEXTS] * 2)["accuracy"] == 0.5
    examples = LabelledExamples([{}] * 2, [0, 2], [False] * 2, [TEXTS] * 2)
    assert metrics_of([np.log(SURE)] * 2, examples)["accuracy"] == 1


def test_predict_writes_what_compare_needs(cli, tmp_path):
    cli("predict", "overlap", write_jsonl(tmp_path / "rows.jsonl", ROWS), "--output", tmp_path / "out.jsonl")
    assert json.loads(cli("compare", tmp_path / "out.jsonl", tmp_path / "out.jsonl"))["accuracy_a"] == 1

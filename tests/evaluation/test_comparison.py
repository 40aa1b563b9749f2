import json
import random

import pytest
from scipy import stats

from hf_storal.cli import main
from hf_storal.evaluation.predictions import write_predictions


def rows(right):
    """Forty rows, whose ids each occur twice."""
    return [{"id": f"row{i // 2}", "prediction": int(i not in right), "label": 0} for i in range(40)]


A, B = rows(range(30)), rows([*range(18), 38, 39])


@pytest.fixture
def compare(tmp_path, capsys):
    def run(a, b, encoding="utf-8"):
        write_predictions(tmp_path / "a.jsonl", a)
        (tmp_path / "b.jsonl").write_text("".join(json.dumps(row) + "\r\n" for row in b), encoding=encoding)
        return main(["compare", str(tmp_path / "a.jsonl"), str(tmp_path / "b.jsonl")]), *capsys.readouterr()

    return run


def test_prints_one_json_object(compare):
    status, out, _ = compare(A, B)
    result = json.loads(out)
    assert status == 0
    assert 0 < result.pop("ci_low") < 0.25 < result.pop("ci_high")
    assert result == {
        "n": 40,
        "accuracy_a": 0.75,
        "accuracy_b": 0.5,
        "difference": 0.25,
        "p_value": pytest.approx(stats.binomtest(12, 14).pvalue),
        "within_noise": False,
        "only_a_right": 12,
        "only_b_right": 2,
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_row_order_and_encoding_change_nothing(compare, encoding):
    assert compare(A, random.Random(0).sample(B, len(B)), encoding) == compare(A, B)


@pytest.mark.parametrize(
    ("b", "cause"),
    [
        (B[:-1], "different rows: 1 of 40 only in the first, 0 of 39 only in the second (such as id row19)"),
        ([*B[:-1], B[0]], "1 of 40 only in the first, 1 of 40 only in the second"),
        ([*B[:-1], B[-1] | {"label": 1}], "id row19 has label 0 in the first and 1 in the second"),
        ([B[0], {"id": "row0", "prediction": 0}], "b.jsonl, row 2: no label"),
        ([], "b.jsonl: "),
    ],
)
def test_refusals_are_one_line(compare, b, cause):
    status, out, err = compare(A, b)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


def stage(folder, **splits):
    folder.mkdir()
    for split, predictions in splits.items():
        write_predictions(folder / f"{split}_predictions.jsonl", predictions)
    return str(folder)


@pytest.mark.parametrize(
    ("second", "split", "difference"),
    [
        ({"test": B, "validation": A}, "test", 0.25),
        ({"validation": A}, "validation", -0.25),
        ({"test": [{"id": "blind", "prediction": 0}], "validation": A}, "validation", -0.25),
    ],
)
def test_stage_folders_are_compared_on_a_split_that_both_have(tmp_path, capsys, second, split, difference):
    assert main(["compare", stage(tmp_path / "a", test=A, validation=B), stage(tmp_path / "b", **second)]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["difference"] == difference
    assert f"on the {split} rows" in err


def test_a_stage_folder_is_compared_with_a_file(tmp_path, capsys):
    write_predictions(tmp_path / "a.jsonl", A)
    assert main(["compare", str(tmp_path / "a.jsonl"), stage(tmp_path / "b", test=B)]) == 0
    assert json.loads(capsys.readouterr().out)["difference"] == 0.25


@pytest.mark.parametrize("second", [{}, {"validation": B}])
def test_folders_without_a_common_split_are_refused(tmp_path, capsys, second):
    assert main(["compare", stage(tmp_path / "a", test=A), stage(tmp_path / "b", **second)]) == 1
    assert "no labelled predictions to compare" in capsys.readouterr().err

import csv
import datetime
import json
import logging
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.escape import unescape

from hf_storal import load_pipeline, predict_file
from hf_storal.data.files import writers
from hf_storal.errors import UserError
from hf_storal.evaluation.predicting import PredictionJob
from hf_storal.evaluation.predictions import prediction_of, read_predictions
from hf_storal.inference.open import blended
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.inference.pickers.picker import Options, Question
from hf_storal.models import ModelError
from tests.data.table_files import csv_text, save, workbook, write
from tests.rows import choice_rows, read_jsonl, write_jsonl

GOOD = '{"story": "a fox", "candidates": ["a fox", "a hen"]}\n'
ROWS = [json.loads(GOOD), *(row | {"story": row["story"].strip()} for row in choice_rows(13))]


def by_language(member, threshold=None):
    records = {language: BlendRecord([member], threshold, "float32") for language in ("en", "zh")}
    return load_pipeline(blended(Member("both"), Options(), records))


def shared_words(weight=1.0):
    return by_language(Member("overlap", weight=weight), 0.6)


WORDS = shared_words()


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, caplog):
    monkeypatch.setattr(PredictionJob, "rows_at_once", 4)
    caplog.set_level(logging.INFO, "hf_storal")


@pytest.fixture
def rows(tmp_path):
    return write_jsonl(tmp_path / "rows.jsonl", ROWS)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


def table_in(path):
    if path.suffix == ".xlsx":
        header, *cells = openpyxl.load_workbook(path).active.values
        return [dict(zip(header, row, strict=True)) for row in cells]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="," if path.suffix == ".csv" else "\t"))


def stopped_at(row, *arguments, **options):
    def stop(done, total):
        if done >= row:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        predict_file(*arguments, on_progress=stop, **{"model_id": "words"} | options)


def test_batches_give_the_rows_of_one_call(rows, out):
    progress = []
    outcome = predict_file(WORDS, rows, out, on_progress=lambda *counts: progress.append(counts))
    found = WORDS.picker.score([Question(row["story"], row["candidates"]) for row in ROWS])
    assert read_jsonl(out) == list(map(prediction_of, ROWS, range(1, 15), found))
    assert (outcome.written, outcome.skipped) == (14, 0)
    assert sorted(set(progress)) == [(done, 14) for done in (0, 4, 8, 12, 14)] and progress == sorted(progress)


def test_top_k_lists_the_best_candidates(rows, out):
    predict_file(WORDS, rows, out, top_k=3)
    for found, row in zip(read_jsonl(out), ROWS, strict=True):
        assert found["suggestions"] == [
            {key: item[key] for key in ("candidate", "index", "score")} for item in WORDS(row, top_k=3)
        ]
    predict_file(WORDS, rows, out.with_suffix(".tsv"), top_k=99)
    first = table_in(out.with_suffix(".tsv"))[0]
    assert list(first)[-1] == "score_5" and (first["suggestion_1"], first["suggestion_3"]) == (first["candidate"], "")


def test_kept_json_values_are_unchanged_and_win_a_clash(tmp_path, out):
    own = '"id": "007", "_id": 12345678901234567890, "price": 1.5, "long": 0.1234567890123456789, "label": "B", '
    own += '"tags": {"a": [1, null, true]}, "half": "\\ud83d ", "row": NaN, '
    path = write(tmp_path, "a.jsonl", "{" + own + GOOD[1:] + GOOD)
    kept = {"id": "007", "_id": 12345678901234567890, "price": 1.5, "long": "0.1234567890123456789", "label": "B"}
    kept |= {"tags": {"a": [1, None, True]}, "half": "\ud83d ", "row": None}
    predict_file(WORDS, path, out, keep=list(kept))
    first, second = read_jsonl(out)
    assert {name: first[name] for name in kept} == kept and second["id"] is None
    assert (first["storal_row"], first["storal_label"], second["storal_row"]) == (1, 1, 2)
    assert (read_predictions(out)[0]["id"], read_predictions(out)[0]["label"]) == (first["storal_id"], 1)


def test_kept_cells_of_tables_are_unchanged(tmp_path, out):
    header, cells, day = ["story", "A", "B", "Our ID"], ["a fox", "yes", "no"], datetime.date(2024, 5, 6)
    book = workbook([header, *([*cells, value] for value in ("007", 7, 12, 0.5, day, True))])
    book.active["D3"].number_format = "000"
    columns = {"story": ["s"], "candidates": [["a", "b"]], "our_id": [{"n": Decimal("1.10"), "day": day, "raw": b"\1"}]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    marked = {"our_id": 3, "text": "[MASK]yes[MASK]no[P]a fox"}
    questions = {"our_id": 4, "story": "s", "questions": [{"question": "why", "choices": ["a", "b"]}] * 2}
    files = {
        write(tmp_path, "a.csv", csv_text([header, [*cells, "007"], [*cells, "1.50 "]])): ["007", "1.50 "],
        save(book, tmp_path): ["007", "007", 12, 0.5, "2024-05-06", True],
        tmp_path / "a.parquet": [{"n": "1.10", "day": "2024-05-06", "raw": "01"}],
        write_jsonl(tmp_path / "a.jsonl", [marked, questions]): [3, 4, 4],
    }
    for path, values in files.items():
        predict_file(WORDS, path, out, keep=["our id"])
        assert [row["our id"] for row in read_jsonl(out)] == values
    with pytest.raises(UserError, match=r"no column 'uid' to keep \(found: story, A, B, Our ID\)"):
        predict_file(WORDS, tmp_path / "a.csv", out, keep=["uid"])


def test_a_spreadsheet_holds_text_as_text(tmp_path, caplog):
    ids = ["007", "-5", "@me", "#N/A", "a\x1b_x0041_", 12345678901234567890, 7, "x" * 40_000]
    rows = [{"id": own, "story": "=1+1 狐狸", "candidates": ["+狐狸", "-母鸡"]} for own in ids]
    path = write_jsonl(tmp_path / "a.jsonl", rows)
    for name in ("out.csv", "out.xlsx"):
        predict_file(WORDS, path, tmp_path / name, keep=["id"])
    assert (tmp_path / "out.csv").read_bytes().startswith("\ufeffid,storal_id,row,story,prediction,".encode())
    found = table_in(tmp_path / "out.csv")
    assert [row["id"] for row in found] == ["007", "-5", "'@me", *map(str, ids[3:])]
    assert (found[0]["story"], found[0]["candidate"]) == ("'=1+1 狐狸", "'+狐狸")
    assert sum(json.loads(found[0]["probabilities"])) == pytest.approx(1)
    found = table_in(tmp_path / "out.xlsx")
    expected = [*ids[:5], str(ids[5]), 7, "x" * 32_767]
    assert [unescape(row["id"]) if isinstance(row["id"], str) else row["id"] for row in found] == expected
    assert (found[0]["story"], found[0]["row"], found[0]["unsure"]) == ("=1+1 狐狸", 1, False)
    assert {cell.data_type for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active for cell in row} == {*"snb"}
    assert "out.xlsx, row 9: a text was cut" in caplog.text


def test_more_rows_than_a_sheet_holds_are_refused_before_scoring(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "EXCEL_ROWS", 13)
    with pytest.raises(UserError, match="a sheet holds 13 rows"):
        predict_file(WORDS, rows, tmp_path / "out.xlsx", on_progress=pytest.fail)


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_only_untouched_predictions_are_replaced(rows, tmp_path, suffix):
    output = tmp_path / f"out{suffix}"
    for keep in ([], ["story", "label"], []):
        predict_file(WORDS, rows, output, keep=keep)
    ours = {"id": "0123456789abcdef", "prediction": 1}
    for theirs in (ours | {"notes": "wrong"}, ours | {"id": "007"}, {"story": "s"}):
        with output.open("wb") as file:
            writers.write_to(file, output, [theirs], list(theirs))
        before = output.read_bytes()
        with pytest.raises(UserError, match="was changed after"):
            predict_file(WORDS, rows, output)
        assert output.read_bytes() == before


def test_a_reviewed_workbook_and_a_file_that_came_meanwhile_are_spared(rows, tmp_path, out):
    predict_file(WORDS, rows, tmp_path / "book.xlsx")
    book = openpyxl.load_workbook(tmp_path / "book.xlsx")
    book.properties.lastModifiedBy = "A reviewer"
    with pytest.raises(UserError, match="was changed after"):
        predict_file(WORDS, rows, save(book, tmp_path))
    with pytest.raises(UserError, match="is not known to be hf-storal's"):
        predict_file(WORDS, rows, out, on_progress=lambda *_: out.write_text("mine"))
    assert out.read_text() == "mine"
    with pytest.raises(UserError, match="cannot write this type"):
        predict_file(WORDS, rows, tmp_path / "out.xls")


BAD_LINES = {
    "broken JSON": GOOD[:20] + "\n",
    "a row must be a JSON object": "7\n",
    "no 'candidates'": '{"story": "a fox"}\n',
    "empty story": GOOD.replace("a fox", "", 1),
    "label 5 is out of range": GOOD.replace("}", ', "label": 5}'),
    "different languages": GOOD.replace("a fox", "狐狸跑了", 1),  # which only the model finds
}


@pytest.mark.parametrize("cause", BAD_LINES)
def test_a_bad_line_stops_the_job_or_is_skipped(tmp_path, out, cause, caplog):
    path = write(tmp_path, "a.jsonl", BAD_LINES[cause] + GOOD * 5 + BAD_LINES[cause] + GOOD)
    with pytest.raises(UserError, match=f"a.jsonl, line 1: .*{cause}"):
        predict_file(WORDS, path, out)
    assert not out.exists()
    outcome = predict_file(WORDS, path, out, on_error="skip")
    assert [row["row"] for row in read_jsonl(out)] == [2, 3, 4, 5, 6, 8]
    assert [error.partition(": ")[0] for error in outcome.errors] == [f"{path}, line 1", f"{path}, line 7"]
    assert f"skipped {path}, line 7" in caplog.text and "skipped 2 of 8 rows" in caplog.text


def test_bad_csv_rows_are_skipped_unless_they_leave_later_rows_in_doubt(tmp_path, out):
    text = 'story,A,B\nfox, ran,a,b\nfox,a,b\n"He said "no" twice",a,b\nfox,,b\n"two\nlines",a,b\n'
    outcome = predict_file(WORDS, write(tmp_path, "a.csv", text), out, on_error="skip")
    assert [row["row"] for row in read_jsonl(out)] == [2, 5]
    assert [error.split(", ")[1][:5] for error in outcome.errors] == ["row 2", "row 4", "row 5"]
    for doubtful in ('"unclosed,a,b\n"fox",a,b\n', '"He said "no" and\nleft",a,b\n'):
        with pytest.raises(UserError, match="row 7: a quotation mark"):
            predict_file(WORDS, write(tmp_path, "a.csv", text + doubtful), out, on_error="skip")


def test_a_file_of_only_bad_rows_and_a_model_that_cannot_load_are_errors(tmp_path, rows, out):
    for cause in ("empty story", "different languages"):
        with pytest.raises(UserError, match=f"every row was skipped; the first: .*line 1: .*{cause}"):
            predict_file(WORDS, write(tmp_path, "a.jsonl", BAD_LINES[cause] * 2), out, on_error="skip")
    absent = by_language(Member(str(tmp_path), is_local=True))
    with pytest.raises(ModelError, match="not a model"):
        predict_file(absent, rows, out, on_error="skip")
    assert not out.exists()


def test_a_story_in_another_language_than_the_bank_is_a_bad_row(tmp_path, out):
    path = write(tmp_path, "a.txt", "The fox ran.\n狐狸跑了。\nThe hen hid.\n")
    outcome = predict_file(WORDS, path, out, morals=["A fox is sly.", "A hen is shy."], on_error="skip")
    assert [(row["row"], row["prediction"]) for row in read_jsonl(out)] == [(1, 0), (3, 1)] and outcome.skipped == 1


def test_long_stories_are_named_once(tiny_t5, tmp_path, out, caplog):
    path = write(tmp_path, "a.jsonl", GOOD.replace("a fox", "a fox ran " * 50, 1) * 9)
    predict_file(load_pipeline(tiny_t5, max_seq_length=64), path, out)
    assert caplog.text.count("rows were cut") == 1


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".xlsx"])
def test_a_stopped_job_resumes_past_a_torn_line(rows, tmp_path, suffix):
    whole, output = tmp_path / f"whole{suffix}", tmp_path / f"out{suffix}"
    predict_file(WORDS, rows, whole)
    for row in (4, 8):
        stopped_at(row, WORDS, rows, output)
        (journal,) = tmp_path.glob(".*/*.answers")
        journal.write_bytes(journal.read_bytes() + b'[{"id": "0')
    assert not output.exists()
    assert predict_file(WORDS, rows, output, model_id="words").resumed == 8
    read = read_jsonl if suffix == ".jsonl" else table_in
    assert read(output) == read(whole) and not list(tmp_path.glob("*.resume"))


@pytest.mark.parametrize("is_blend", [False, True])
def test_a_batchs_scores_do_not_depend_on_earlier_batches(tiny_t5, tmp_path, is_blend):
    """Or a process that takes only the later ones would write other digits."""
    scoring = "embedding"
    morals = list(dict.fromkeys(text for row in ROWS for text in row["candidates"]))
    stories = [row["story"] for row in ROWS[:4]]
    later = [{"story": story, "candidates": ["be kind", morals[at]]} for at, story in enumerate(stories)]
    earlier = [{"story": "a fox", "candidates": [*morals[at::4], "be kind", "be wise " * 40]} for at in range(4)]

    def scores(rows):
        pipeline = by_language(Member(str(tiny_t5), scoring)) if is_blend else load_pipeline(tiny_t5, scoring)
        predict_file(pipeline, write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out.jsonl")
        return [row["probabilities"] for row in read_jsonl(tmp_path / "out.jsonl")]

    assert scores(earlier + later)[4:] == scores(later)


def test_a_job_never_resumes_onto_another(rows, tmp_path, out):
    other = write_jsonl(tmp_path / "other.jsonl", [*ROWS[:-1], ROWS[0]])
    same = {"pipeline": WORDS, "path": rows, "output": out, "model_id": "words"}
    for change in ({"path": other}, {"model_id": "new"}, {"pipeline": shared_words(0.1)}, {"top_k": 2}):
        stopped_at(8, WORDS, rows, out)
        assert predict_file(**same | change).resumed == 0
        found = read_jsonl(out)
        predict_file(**same | change | {"model_id": None})
        assert found == read_jsonl(out)
    stopped_at(8, WORDS, rows, out)
    stopped_at(4, WORDS, rows, out, top_k=2)  # a mistyped flag
    assert predict_file(**same).resumed == 8


def test_a_job_that_a_bad_row_stopped_goes_on_with_skip(tmp_path, out):
    path = write(tmp_path, "a.jsonl", GOOD * 6 + BAD_LINES["different languages"] + GOOD * 3)
    with pytest.raises(UserError, match="line 7"):
        predict_file(WORDS, path, out, model_id="words")
    outcome = predict_file(WORDS, path, out, model_id="words", on_error="skip")
    assert (outcome.resumed, outcome.written, outcome.skipped) == (8, 9, 1)


def test_two_runs_never_share_an_output(rows, out):
    def second_run(done, total):
        with pytest.raises(UserError, match="another run is writing"):
            predict_file(WORDS, rows, out, model_id="words")

    assert predict_file(WORDS, rows, out, model_id="words", on_progress=second_run).written == 14


def test_each_story_gets_a_moral_in_its_language_from_a_bank_in_two(tmp_path, out):
    path = write(tmp_path, "a.txt", "The fox ran.\n狐狸跑了。\n")
    predict_file(WORDS, path, out, morals=["母鸡害羞。", "A hen is shy.", "狐狸狡猾。", "A fox is sly."])
    assert [[item["index"] for item in row["suggestions"]] for row in read_jsonl(out)] == [[3, 1], [2, 0]]


def test_labels_with_no_candidates_get_no_answers_from_the_bank(tmp_path, out):
    path = write(tmp_path, "a.csv", "story,alt1,alt2,label\nThe fox ran.,Run.,Wait.,1\n")
    with pytest.raises(UserError, match=r"row 2: 'label' holds labels.*alt1, alt2.*--candidate_columns"):
        predict_file(WORDS, path, out)

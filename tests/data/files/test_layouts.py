"""The layouts of well-known multiple-choice sets, in every format that can hold them."""

import json
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from datasets import Dataset

from hf_storal.data.arguments import DataArguments
from hf_storal.data.files.kinds import CHOICE
from hf_storal.data.files.reading import read_choices
from hf_storal.data.stage_rows import STAGE_ROWS
from hf_storal.data.user_rows import read_files
from hf_storal.errors import UserError
from tests.data.table_files import convert_rows, read_pairs, read_stories, row_kind, write, write_jsonl
from tests.shared_data import SHARED

PARTS = ["A crow's jug was low.", 'She said "more stones".']
S, Q = "\n".join(PARTS), "What does it teach?"
SQ = f"{S} {Q}"
A, B, C = TEXTS = [
    "Don't share what you have, however thirsty a friend is.",
    'A "small" step adds up.',
    'Wait, it\'s "fine".',
]
OBJECTS = [{"label": letter, "text": text} for letter, text in zip("ABC", TEXTS, strict=True)]
ASKED = {"question": Q, "choice": TEXTS, "answer": B}

LAYOUTS = {
    "ARC": ({"id": "x_1", "question": Q, "choices": {"text": TEXTS, "label": list("ABC")}, "answerKey": "B"}, Q),
    "ARC by number": ({"question": Q, "choices": {"text": TEXTS, "label": list("123")}, "answerKey": "2"}, Q),
    "ARC as published": ({"question": {"stem": Q, "choices": OBJECTS}, "answerKey": "B"}, Q),
    "ARC flattened": ({"question": Q, "choices.text": TEXTS, "choices.label": list("123"), "answerKey": "2"}, Q),
    "OpenBookQA": ({"question_stem": Q, "choices": OBJECTS, "answerKey": "B"}, Q),
    "by letter": ({"story": S, "options": {"C": C, "A": A, "B": B}, "answer": "B"}, S),
    "RACE": ({"example_id": "high1.txt", "article": S, "question": Q, "options": TEXTS, "answer": "B"}, SQ),
    "RACE as published": ({"article": S, "questions": [Q], "options": [TEXTS], "answers": ["B"]}, SQ),
    "HellaSwag": ({"ind": 4, "ctx_a": S, "ctx": S, "endings": TEXTS, "label": "1"}, S),
    "CosmosQA": ({"context": S, "question": Q, "answer0": A, "answer1": B, "answer2": C, "label": 1}, SQ),
    "SocialIQA": ({"context": S, "question": Q, "answerA": A, "answerB": B, "answerC": C, "label": "2"}, SQ),
    "MMLU": ({"question": Q, "subject": "fables", "choices": TEXTS, "answer": 1}, Q),
    "C-Eval": ({"id": 0, "question": Q, "A": A, "B": B, "C": C, "answer": "B"}, Q),
    "C3": ({"context": PARTS, **ASKED}, SQ),
    "C3 by document": ({"documents": PARTS, "questions": {key: [value] for key, value in ASKED.items()}}, SQ),
    "questions": ({"story": S, "questions": [ASKED]}, SQ),
    "QuAIL": ({"context": S, "question": Q, "answers": TEXTS, "correct_answer_id": 1}, SQ),
    "lettered": ({"文章": S, "问题": Q, "选项": [f"A、{A}", f"B、{B}", f"C、{C}"], "答案": "B"}, SQ),
    "in one text": ({"story": S, "options": f"(A) {A}\n(B) {B} (C) {C}", "answer": "(B)"}, S),
    "SciQ": ({"question": Q, "distractor2": C, "distractor1": A, "correct_answer": B, "support": S}, SQ),
    "SciQ unsupported": ({"question": Q, "distractor2": C, "distractor1": A, "correct_answer": B, "support": ""}, Q),
    "distractor list": ({"story": S, "correct_answer": B, "incorrect_answers": [A, C]}, S),
}
WRITERS = {
    "lines.jsonl": lambda rows, path: write_jsonl(path.parent, rows, path.name),
    "datasets.csv": lambda rows, path: Dataset.from_list(rows).to_csv(path),
    "datasets.parquet": lambda rows, path: Dataset.from_list(rows).to_parquet(path),
    "pandas.csv": lambda rows, path: pd.DataFrame(rows).to_csv(path),
    "pandas.xlsx": lambda rows, path: pd.DataFrame(rows).to_excel(path),
    "lists.json": lambda rows, path: path.write_text(json.dumps(pd.DataFrame(rows).to_dict("list"))),
    **{
        f"{orient}.json": lambda rows, path: pd.DataFrame(rows).to_json(path, orient=path.stem)
        for orient in ("columns", "index", "records", "split", "table")
    },
}
PLAIN_WRAPPERS = ("records.json", "split.json", "table.json")  # which are unwrapped alike whatever the columns


def read(row, **options):
    return convert_rows([row], "rows", CHOICE, **options).dataset[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_format(tmp_path, layout):
    row, story = LAYOUTS[layout]
    for name, save in WRITERS.items():
        if name in PLAIN_WRAPPERS and layout != next(iter(LAYOUTS)):
            continue
        save([row, row], tmp_path / name)
        assert row_kind(tmp_path / name) == "choice", name
        first, second = read_choices(tmp_path / name)
        assert (first, first["story"], first["candidates"][first["label"]]) == (second, story, B), name
        in_order = list if "correct_answer" not in row else sorted
        assert in_order(first["candidates"]) == in_order(TEXTS), name


def test_c3_as_published_gives_a_row_for_each_question(tmp_path):
    text = json.dumps([[PARTS, [ASKED, ASKED | {"question": "Why?", "answer": C}], "7-1"]])
    rows = read_choices(write(tmp_path, "a.json", text))
    assert (rows["story"], rows["label"]) == ([SQ, f"{S} Why?"], [1, 2])


def test_a_parquet_map_of_letters(tmp_path):
    choices = pa.array([[("A", A), ("B", B)]], pa.map_(pa.string(), pa.string()))
    pq.write_table(pa.table({"story": [S], "choices": choices, "answer": ["B"]}), tmp_path / "a.parquet")
    assert read_choices(tmp_path / "a.parquet")[0] == {"story": S, "candidates": [A, B], "label": 1}


def test_rows_without_names_need_their_places(tmp_path):
    path = write(tmp_path, "a.json", json.dumps([[S, TEXTS, "B"]]))
    with pytest.raises(UserError, match="no column names.*--story_column 0"):
        read_choices(path)
    flags = {"story_column": "0", "candidate_columns": ["1"], "label_column": "2"}
    assert read_choices(path, **flags)[0] == {"story": S, "candidates": TEXTS, "label": 1}


@pytest.mark.parametrize(
    "text", [{"story": PARTS, "candidates": [A, B]}, {"questions": [{"story": S, "A": A, "B": B}]}]
)
def test_one_row_or_a_wrapper_is_not_taken_for_columns(tmp_path, text):
    assert read_choices(write(tmp_path, "a.json", json.dumps(text))).to_list() == [{"story": S, "candidates": [A, B]}]


def test_the_right_answer_is_anywhere_among_its_distractors():
    rows = [{"story": f"Story {n}.", "answer": B, "distractor1": A, "distractor2": C} for n in range(300)]
    labels = convert_rows(rows, "rows").dataset["label"][:]
    assert min(Counter(labels)[place] for place in range(3)) > 75
    assert convert_rows(rows[::-1], "rows").dataset["label"][:] == labels[::-1]
    swapped = rows[0] | {"answer": A, "distractor1": B}
    assert read(swapped)["candidates"] == read(rows[0])["candidates"]


@pytest.mark.parametrize("extra", [{"question": Q}, {"answer1": A, "answer3": B}, {"distractor1": A}, {"article": A}])
def test_a_pair_stays_a_pair(tmp_path, extra):
    path = write_jsonl(tmp_path, [{"story": S, "moral": B, **extra}])
    assert (row_kind(path), read_pairs(path)[0]) == ("pair", {"story": S, "moral": B})
    assert read_stories(path) == [S]


def test_a_moral_with_distractors_is_a_choice_unless_a_task_is_named(tmp_path):
    files = {"train": str(write_jsonl(tmp_path, [{"story": S, "moral": B, "distractors": [A, C]}]))}
    for task, column in [(None, "candidates"), ("cpt", "moral")]:
        assert (
            column
            in read_files(
                files, "a", DataArguments(train_file=files["train"], task=task), STAGE_ROWS["choice"]
            ).corpus.columns
        )


@pytest.mark.parametrize(("story", "question"), [(SQ, Q), (SQ, None), (SQ, 3)])
def test_a_question_is_not_repeated_and_a_number_is_none(story, question):
    assert read({"story": story, "question": question, "candidates": TEXTS})["story"] == SQ


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"choices": {"text": TEXTS, "label": list("123")}, "answerKey": 0}, "label '0' is not one of"),
        ({"choices": {"A": A, "C": C, "D": B}, "answerKey": "B"}, "label 'B' is not one of"),
        ({"choices": {"text": TEXTS, "label": list("AB")}}, "one label for each text"),
        ({"choices": {"text": TEXTS, "label": [0, 1, 0]}}, "the same label"),
        ({"choices": {A: 0, B: 1}}, "must be a list, or an object"),
        ({"question": Q, "choices": TEXTS, "answer": 1}, "count from 0 or 1"),
        ({"questions": [Q, Q], "options": [TEXTS], "answers": ["A"]}, "2 in 'questions', 1 in 'options'"),
        ({"answer": "", "distractor1": A}, "empty right answer"),
        ({"answer": "B", "distractor1": A}, "must be a text, not a letter"),
        ({"candidates": "['a' 'b' 'c' ... 'x' 'y' 'z']"}, "saved with '...'"),
        ({"story": "['a' 'b' 'c' ...\n 'x' 'y' 'z']", "candidates": TEXTS}, "saved with '...'"),
        ({"candidates": "['a', 'b' 'c']"}, "must be a list"),
        ({"candidates": "['it''s' 'b']"}, "must be a list"),
    ],
)
def test_what_is_unclear_is_refused(row, cause):
    with pytest.raises(UserError, match=f"rows, row 1: .*{cause}"):
        read({"story": S, **row})


@pytest.mark.skipif(not (SHARED.parent / "cases").is_dir(), reason="../shared/cases is absent")
def test_the_shared_cases():
    folder = SHARED.parent / "cases"
    for name, expected in json.loads((folder / "expected.json").read_text("utf-8")).items():
        row = read_choices(folder / name)[0]
        assert all(text in row["story"] for text in expected["story_has"]), name
        assert not any(text in row["story"] for text in expected["story_lacks"]), name
        if expected["candidates"] is None:
            assert row["candidates"][row["label"]] == expected["label"], name
        else:
            assert (row["candidates"], row["label"]) == (expected["candidates"], expected["label"]), name

import pytest
from datasets import Dataset

from hf_storal.data.files.choices import check_choice_rows
from hf_storal.data.files.reading import read_choices
from hf_storal.errors import UserError
from tests.data.table_files import CLEAN, convert_rows, write, write_jsonl
from tests.shared_data import SHARED, needs_shared

CLOZE = (
    "InputStoryid,InputSentence1,InputSentence2,InputSentence3,InputSentence4,"
    "RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2,AnswerRightEnding\n"
    "id-7,One.,Two.,Three.,Four.,Bad.,Good.,2\n"
)


def test_story_cloze_keeps_its_id_and_sentences(tmp_path):
    rows = read_choices(write(tmp_path, "a.csv", CLOZE))
    assert rows[0] == {
        "story": "One. Two. Three. Four.",
        "candidates": ["Bad.", "Good."],
        "label": 1,
        "story_id": "id-7",
        "question": "How does the story end?",
        "sentences": ["One.", "Two.", "Three.", "Four."],
    }
    assert convert_rows(rows, "again").dataset[0] == rows[0]


def test_swag_endings_continue_the_second_sentence_and_unlabelled_rows_are_counted():
    row = {"sent1": "A man sits.", "sent2": "He", "ending0": "eats.", "ending1": "flies."}
    rows = convert_rows([{**row, "label": 1}, {**row, "label": -1}], "swag").without_unlabelled()
    assert rows.dataset.to_list() == [
        {
            "question": "How does the story end?",
            "story": "A man sits.",
            "candidates": ["He eats.", "He flies."],
            "label": 1,
        }
    ]
    assert rows.dropped == {"unlabelled": 1}


def test_candidates_follow_their_numbers_and_may_differ_by_row(tmp_path):
    many = {f"moral{number}": f"m{number}" for number in sorted(range(1, 12), key=str)}
    rows = read_choices(write_jsonl(tmp_path, [{"story": "s", **many}, {"story": "s", "moral1": "a", "moral2": "b"}]))
    assert rows["candidates"] == [[f"m{number}" for number in range(1, 12)], ["a", "b"]]
    assert rows.column_names == ["story", "candidates"]


def test_a_gap_in_the_series_is_refused(tmp_path):
    with pytest.raises(UserError, match="missing from the series moral1, moral3"):
        read_choices(write(tmp_path, "a.csv", "story,moral1,morl2,moral3,label\ns,a,b,c,2\n"))


def test_a_category_is_not_taken_for_the_answer(tmp_path):
    assert "label" not in read_choices(write(tmp_path, "a.csv", "story,moral1,moral2,class\ns,a,b,2\n")).column_names


def test_flags_name_other_columns_and_must_exist(tmp_path):
    path = write(tmp_path, "a.csv", "Title\nTale;Bad;Good;Right;story\ns;a;b;Good;other\n")
    flags = {"story_column": "tale", "candidate_columns": ["good", "bad"], "label_column": "right"}
    assert read_choices(path, **flags)[0] == {"story": "s", "candidates": ["b", "a"], "label": 0}
    for typo in ({"story_column": "oops"}, {"candidate_columns": ["good", "oops"]}, {"label_column": "oops"}):
        with pytest.raises(UserError, match="no 'oops' column"):
            read_choices(path, **flags | typo)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"story": " "}, "empty story"),
        ({"candidates": ["a"]}, "only one candidate"),
        ({"candidates": ["a", ""]}, "candidate 2 of 2 is empty"),
        ({"candidates": None}, "'candidates' must be a list"),
        ({"label": 3}, "label 3 is out of range"),
        ({"label": -1}, "label -1 is out of range"),
        ({"label": None}, "no label"),
    ],
)
def test_raw_rows_are_checked(change, cause):
    check_choice_rows(Dataset.from_list(CLEAN), "train", labelled=True)
    with pytest.raises(UserError, match=f"train, row 2: {cause}"):
        check_choice_rows(Dataset.from_list([CLEAN[0], CLEAN[0] | change]), "train", labelled=True)


def test_raw_rows_need_labels_only_when_asked_and_a_story_only_when_not_ablated():
    rows = Dataset.from_list([{"story": "", "full_story": "s", "candidates": ["a", "b"]}])
    check_choice_rows(rows, "test", labelled=False)
    with pytest.raises(UserError, match="test: no 'label' column"):
        check_choice_rows(rows, "test", labelled=True)


@needs_shared
def test_the_real_swag_and_blind_story_cloze_files():
    swag = read_choices(SHARED / "transfer/swag/official_format.csv")
    assert (len(swag), swag[0]["label"], swag[0]["candidates"][2]) == (11, 2, "She walks slowly towards someone.")
    blind = read_choices(SHARED / "story-cloze/v1.5_test_blind.csv")
    assert (len(blind), blind.column_names) == (1571, ["story", "candidates", "story_id", "sentences", "question"])

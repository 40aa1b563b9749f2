import pytest

from hf_storal.data.files.check import check_files
from tests.data.invented_pairs import invented_texts
from tests.data.table_files import write_jsonl
from tests.shared_data import SHARED, needs_shared


def test_the_report(tmp_path):
    one, two, three = invented_texts(3, 40)
    train = [{"story": story, "moral": "Wait."} for story in (one, two, two)]
    test = [
        {"story": three, "candidates": ["Run.", "run"], "label": 0},
        {"story": one.upper() + "!", "candidates": ["Run.", "Wait.", "Hide."], "label": 1},
        {"story": two + " The end.", "candidates": ["Run.", "Wait."]},
    ]
    report = check_files(write_jsonl(tmp_path, train, "train.jsonl"), write_jsonl(tmp_path, test))
    assert (report["overlap"], report["overlap_rows"]) == (1, [2])
    assert (report["near_duplicates"], report["near_duplicate_rows"]) == (1, [3])
    assert (report["answer_overlap"], report["train"]["repeated_stories"]) == (1, 1)
    assert report["test"] == {
        "kind": "choice",
        "rows": 3,
        "repeated_stories": 0,
        "story_characters": {"min": 319, "median": 320, "max": 328},
        "candidates": {"min": 2, "median": 2, "max": 3},
        "candidate_characters": {"min": 3, "median": 4, "max": 5},
        "repeated_candidates": 1,
        "label_balance": {"0": 1, "1": 1, "2": 0},
        "unlabelled": 1,
    }


def test_a_classification_test_file_is_counted_by_the_training_classes(tmp_path):
    rows = [{"text": "fine", "label": "good"}, {"text": "poor", "label": "bad"}]
    report = check_files(write_jsonl(tmp_path, rows, "train.jsonl"), write_jsonl(tmp_path, rows[:1]))
    assert (report["overlap"], report["test"]["label_balance"]) == (1, {"bad": 0, "good": 1})


@needs_shared
@pytest.mark.parametrize(
    ("train", "test", "overlap"), [("v1.0_val", "v1.5_val", 1556), ("v1.0_test", "v1.5_test_blind", 755)]
)
def test_the_story_cloze_versions_overlap(train, test, overlap):
    assert check_files(SHARED / f"story-cloze/{train}.csv", SHARED / f"story-cloze/{test}.csv")["overlap"] == overlap


@needs_shared
def test_storal_en_leaks_stories_and_morals():
    report = check_files(SHARED / "storal-en/pairs/train.jsonl", SHARED / "storal-en/pairs/test.jsonl")
    assert (report["overlap"], report["near_duplicates"], report["answer_overlap"]) == (2, 12, 24)

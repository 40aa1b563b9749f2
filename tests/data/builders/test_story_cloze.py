import pytest
import yaml

from hf_storal.data.arguments import SourceArguments
from hf_storal.data.builders.building import build_dataset
from hf_storal.errors import UserError
from hf_storal.hub.datasets import push_dataset
from tests.data.builders.rows import load, sizes, write
from tests.shared_data import SHARED, needs_shared

HEADER = "InputStoryid,InputSentence1,InputSentence2,InputSentence3,InputSentence4,"
HEADER += "RandomFifthSentenceQuiz1,RandomFifthSentenceQuiz2"


def table(prefix, count, labelled=True):
    rows = [f"{prefix}{n},One {n}.,Gen. Lee came,Three.,Four. Really.,Good.,Bad." for n in range(count)]
    return "\n".join([HEADER + ",AnswerRightEnding" * labelled, *(row + ",2" * labelled for row in rows)])


@pytest.fixture
def folder():
    write("sct/cloze_test_val__spring2016 - cloze_test_ALL_val.csv", table("a", 103))
    write("sct/cloze_test_test__spring2016 - cloze_test_ALL_test.csv", table("b", 4))
    write("sct/cloze_test_val__winter2018-cloze_test_ALL_val - 1 - 1.csv", table("c", 5))
    write("sct/cloze_test_test__winter2018-cloze_test_ALL_test - 1.csv", table("d", 6, labelled=False))
    write("sct/ROCStories__spring2016 - ROCStories_spring2016.csv", "storyid\n1")
    return "sct"


def cloze(data_dir, **flags):
    return load("choice", dataset_name="story-cloze", data_dir=data_dir, **flags)


def test_the_papers_splits_from_the_official_file_names(folder):
    first, later = cloze(folder), cloze(folder, dataset_config_name="v1.5")
    assert first.splits["train"]["story_id"][:] == ["a100", "a101", "a102"]
    assert sizes(first) == {"train": 3, "validation": 100, "test": 4}
    assert first.splits["test"]["label"][:] == [1] * 4
    assert {split: rows[0]["story_id"] for split, rows in later.splits.items()} == {
        "train": "b0",
        "validation": "c0",
        "test": "d0",
    }
    assert "label" not in later.splits["test"].column_names
    assert first.provenance.origin == "user"


def test_a_built_folder_keeps_the_blind_test_blind_and_the_sentences_apart(folder):
    build_dataset("story-cloze", SourceArguments(data_dir=folder), "built")
    test = load("choice", dataset_name="built", dataset_config_name="v1.5", context_sentences="2,4").splits["test"]
    assert test[0] == {
        "story": "Gen. Lee came Four. Really.",
        "candidates": ["Good.", "Bad."],
        "story_id": "d0",
        "question": "How does the story end?",
        "full_story": "One 0. Gen. Lee came Three. Four. Really.",
    }


def test_only_versions_whose_files_are_there_are_built():
    write("sct/v1.0_val.csv", table("a", 101))
    write("sct/v1.0_test.csv", table("b", 2))
    assert list(build_dataset("story-cloze", SourceArguments(data_dir="sct"), "built").configs) == ["v1.0"]
    with pytest.raises(UserError, match="no v1.5 val or v1.5 test file"):
        cloze("sct", dataset_config_name="v1.5")


@needs_shared
def test_the_real_files_are_official_until_a_word_changes():
    first, later = (cloze(SHARED / "story-cloze", dataset_config_name=config) for config in ("v1.0", "v1.5"))
    assert sizes(first) == {"train": 1771, "validation": 100, "test": 1871}
    assert sizes(later) == {"train": 1871, "validation": 1571, "test": 1571}
    assert first.provenance.origin == later.provenance.origin == "official"
    assert (first.provenance.partial_split, later.provenance.partial_split) == ("validation", None)
    for name in ("v1.0_val.csv", "v1.0_test.csv"):
        write(f"sct/{name}", (SHARED / "story-cloze" / name).read_bytes().replace(b"Rick", b"Nick", 1))
    assert cloze("sct").provenance.origin == "user"


def test_the_blind_test_is_no_task_on_the_hub(folder, hub):
    build_dataset("story-cloze", SourceArguments(data_dir=folder), "built")
    tasks = yaml.safe_load(hub.datasets[push_dataset("built")].files["eval.yaml"])["tasks"]
    splits = [(task["config"], task["split"]) for task in tasks]
    assert splits == [("v1.0", "validation"), ("v1.0", "test"), ("v1.5", "validation")]

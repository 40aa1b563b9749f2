"""`--data_dir` on copies of the transfer tasks' Hub repositories."""

import pytest
from datasets import ClassLabel, Dataset

from hf_storal.errors import UserError
from tests.data.builders.rows import load, parquet, sizes, write

NLI_NAMES = ["entailment", "neutral", "contradiction"]
CLUE_NAMES = ["neutral", "entailment", "contradiction"]
ONE = "00000-of-00001.parquet"


def table(path, rows, names=None):
    rows = Dataset.from_list(rows)
    write(path, parquet((rows.cast_column("label", ClassLabel(names=names)) if names else rows).data.table))


def nli(word, labels=(0, 1, 2), columns=("premise", "hypothesis")):
    return [{columns[0]: word, columns[1]: f"{word} {n}", "label": label} for n, label in enumerate(labels)]


def swag(label):
    return [{"sent1": "A man sits.", "sent2": "He", **{f"ending{n}": f"acts {n}." for n in range(4)}, "label": label}]


@pytest.fixture
def mnli():
    write("mnli/README.md", "MultiNLI")
    write("mnli/dataset_infos.json", "{}")
    for name in ("train-00000-of-00002", "train-00001-of-00002"):
        table(f"mnli/data/{name}.parquet", nli(name), NLI_NAMES)
    for name in ("validation_matched", "validation_mismatched"):
        table(f"mnli/data/{name}-{ONE}", nli(name), NLI_NAMES)


@pytest.mark.parametrize("name", ["mnli", "mc-nli"])
@pytest.mark.parametrize("folder", ["mnli", "mnli/data"])
def test_mnli_joins_its_shards_and_validates_on_matched(mnli, name, folder):
    data = load("transfer", dataset_name=name, data_dir=folder)
    assert (sizes(data), data.provenance.origin) == ({"train": 6, "validation": 3}, "user")
    assert set(data.splits["validation"]["text" if name == "mnli" else "story"][:]) == {"validation_matched"}


def test_a_missing_or_damaged_shard_is_named(mnli, tmp_path):
    shard = write("mnli/data/train-00001-of-00002.parquet", "version https://git-lfs.github.com/spec/v1")
    with pytest.raises(UserError, match="00001-of-00002.parquet: not a readable Parquet"):
        load("transfer", dataset_name="mnli", data_dir="mnli")
    shard.unlink()
    with pytest.raises(UserError, match="one of 2 shards, but this folder has 1"):
        load("transfer", dataset_name="mnli", data_dir="mnli")


def test_a_file_flag_overrules_the_copy(mnli):
    other = f"mnli/data/validation_mismatched-{ONE}"
    data = load("transfer", dataset_name="mnli", data_dir="mnli", validation_file=other)
    assert data.splits["validation"][0]["text"] == "validation_mismatched"


@pytest.mark.parametrize("folder", ["swag", "swag/regular"])
def test_swag_takes_regular_without_its_blind_test(folder):
    for split, label in {"train": 3, "validation": 1, "test": -1}.items():
        table(f"swag/regular/{split}-{ONE}", swag(label), list("0123"))
        table(f"swag/full/{split}-{ONE}", [{"startphrase": "A man", "gold-ending": "sits."}])
    data = load("transfer", dataset_name="swag", data_dir=folder)
    assert {split: rows["label"][:] for split, rows in data.splits.items()} == {"train": [3], "validation": [1]}


@pytest.mark.parametrize("in_card", [False, True])
@pytest.mark.parametrize("folder", ["clue", "clue/ocnli"])
def test_ocnli_is_found_among_clues_tasks_and_its_classes_go_by_name(folder, in_card):
    columns = ("sentence1", "sentence2")
    for split, labels in {"train": (0, 1, 2), "validation": (1, -1), "test": (-1, -1)}.items():
        table(f"clue/ocnli/{split}-{ONE}", nli("前提", labels, columns), None if in_card else CLUE_NAMES)
        table(f"clue/cmnli/{split}-{ONE}", nli("别的", labels, columns), CLUE_NAMES)
    if in_card:
        feature = f"{{name: label, dtype: {{class_label: {{names: {CLUE_NAMES}}}}}}}"
        write("clue/README.md", f"---\ndataset_info:\n- config_name: ocnli\n  features: [{feature}]\n---\n")
    data = load("transfer", dataset_name="ocnli", data_dir=folder)
    assert {split: rows["label"][:] for split, rows in data.splits.items()} == {"train": [1, 0, 2], "validation": [0]}
    assert (data.label_names, data.splits["train"][0]["text"]) == (NLI_NAMES, "前提")


def test_a_repository_gives_a_downloads_splits_and_a_plain_folder_its_own():
    for split in ("train", "validation", "test"):
        table(f"snli/plain_text/{split}-{ONE}", nli(split), NLI_NAMES)
    assert list(load("transfer", dataset_name="snli", data_dir="snli").splits) == ["train", "validation"]
    assert "test" in load("transfer", dataset_name="snli", data_dir="snli/plain_text").splits


def test_imdb_holds_out_training_rows():
    for split, labels in {"train": [0, 1] * 20, "test": [0, 1], "unsupervised": [-1]}.items():
        rows = [{"text": f"{split} {n}", "label": label} for n, label in enumerate(labels)]
        table(f"imdb/plain_text/{split}-{ONE}", rows, ["neg", "pos"])
    assert sizes(load("transfer", dataset_name="imdb", data_dir="imdb")) == {"train": 38, "validation": 2}


def test_sentiment140_from_the_parquet_branch_with_one_class_in_each_shard():
    for path, label in {"train/0000": 0, "train/0001": 4, "test/0000": 2}.items():
        table(f"tweets/sentiment140/{path}.parquet", [{"text": f"{label} {n}", "sentiment": label} for n in range(10)])
    data = load("transfer", dataset_name="sentiment140", data_dir="tweets")
    assert sizes(data) == {"train": 19, "validation": 1}
    assert {(row["text"][0], row["label"]) for row in data.splits["train"]} == {("0", 0), ("4", 1)}

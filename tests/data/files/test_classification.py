import pytest
from datasets import ClassLabel, Dataset

from hf_storal.errors import UserError
from tests.data.table_files import convert_rows, read_rows
from tests.shared_data import SHARED, needs_shared

NLI = ["entailment", "neutral", "contradiction"]


def convert(labels, label_column="label", texts=("text",), **options):
    rows = convert_rows([{**dict.fromkeys(texts, "t"), label_column: label} for label in labels], "rows", **options)
    return rows.dataset.features["label"].names, rows.dataset["label"], rows.dropped


def test_nli_numbers_and_names_get_the_same_classes():
    expected = (NLI, [2, 0], {"unlabelled": 1})
    assert convert([2, -1, 0], texts=("premise", "hypothesis")) == expected
    assert convert(["Contradiction", "-", "entailment"], texts=("sentence1", "sentence2")) == expected


def test_stored_class_names_are_followed(tmp_path):
    rows = Dataset.from_dict({"sentence1": ["a", "b"], "sentence2": ["c", "d"], "label": [0, 1]})
    rows = rows.cast_column("label", ClassLabel(names=["neutral", "entailment", "contradiction"]))
    rows.to_parquet(tmp_path / "a.parquet")
    assert convert_rows(rows, "ocnli").dataset["label"] == [1, 0]
    assert read_rows(tmp_path / "a.parquet").dataset[0] == {"text": "a", "text_pair": "c", "label": 1}


def test_sentiment140_has_two_classes_but_a_five_point_scale_keeps_five():
    assert convert([4, 2, 0], "sentiment") == (["negative", "positive"], [1, 0], {"neutral": 1})
    scale = convert(range(5), "sentiment")[0]
    assert convert([4, 2, 0], "sentiment", label_names=scale) == (list("01234"), [4, 2, 0], {})


def test_minus_one_is_a_class_unless_the_layout_is_a_known_one():
    assert convert([1, -1, 0], "sentiment") == (["-1", "0", "1"], [2, 0, 1], {})
    assert convert([-1], label_names=["-1", "0", "1"]) == (["-1", "0", "1"], [0], {})
    stored = Dataset.from_dict({"text": ["a", "", "c"], "label": [0, -1, 1]})
    assert convert_rows(stored.cast_column("label", ClassLabel(names=["no", "yes"])), "rows").dropped == {
        "unlabelled": 1
    }
    with pytest.raises(UserError, match="row 2: empty text"):
        convert_rows(stored, "rows")


def test_classes_are_sorted_and_ignore_case():
    assert convert([10, "2.0", 2])[:2] == (["2", "10"], [1, 0, 0])
    assert convert(["good", "bad", "Good"])[:2] == (["bad", "good"], [1, 0, 1])


def test_a_later_split_is_numbered_like_the_training_split():
    assert convert(["good"], label_names=["bad", "good"])[1] == [1]
    with pytest.raises(UserError, match="row 2: class 'meh' is not among"):
        convert(["good", "meh"], label_names=["bad", "good"])


@pytest.mark.parametrize(
    ("labels", "cause"),
    [([1, "-"], "has the class '1'"), ([-1], "every row is marked"), ([0, ""], "row 2: empty"), (range(2000), "1,000")],
)
def test_unusable_labels_are_refused(labels, cause):
    with pytest.raises(UserError, match=cause):
        convert(labels)


def test_a_second_text_is_never_dropped_in_silence():
    with pytest.raises(UserError, match="row 2: has a second text"):
        convert_rows([{"text": "a", "label": 0}, {"text": "a", "text_pair": "b", "label": 1}], "rows")


@needs_shared
@pytest.mark.parametrize(
    ("name", "kept", "dropped"),
    [("snli/train", 9824, 176), ("ocnli/valid", 2950, 50), ("imdb/valid", 245, 0), ("twitter/valid", 1000, 0)],
)
def test_real_files(name, kept, dropped):
    rows = read_rows(SHARED / f"transfer/{name}.jsonl")
    assert (len(rows.dataset), sum(rows.dropped.values())) == (kept, dropped)
    assert not any("<br" in text for text in rows.dataset["text"][:])


def test_two_numbered_classes_get_nli_names_only_when_the_task_is_known():
    texts = ("premise", "hypothesis")
    assert convert([1, 0], texts=texts)[:2] == (["0", "1"], [1, 0])
    assert convert([1], texts=texts, label_names=["0", "1"])[:2] == (["0", "1"], [1])
    assert convert([1, 0], texts=texts, label_names=NLI)[:2] == (NLI, [1, 0])

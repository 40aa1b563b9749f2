import pickle
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from datasets import Dataset

from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models import ModelError
from hf_storal.training import labelled
from tests.data.table_files import read_rows
from tests.rows import choice_rows, write_jsonl


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(labelled, "ROWS_AT_ONCE", 5)


@pytest.mark.parametrize("scoring", ["marker", "likelihood"])
def test_stored_examples_are_those_of_the_processor(tiny_t5, scoring):
    rows, processor = Dataset.from_list(choice_rows(12)), Backbone(tiny_t5).processor(scoring, 150)
    expected, cut = processor.encode(rows["story"][:], rows["candidates"][:])
    stored = labelled.choice_examples(rows, processor, "rows")
    assert stored.rows_cut == sum(cut) and stored.answers[:] == rows["candidates"][:]
    for examples in (stored.examples, pickle.loads(pickle.dumps(stored)).examples):  # as a spawned worker gets them
        for found, example in zip(examples, expected, strict=True):
            assert found.keys() == example.keys()
            assert all(
                np.array_equal(found[key], value) and found[key].dtype == value.dtype for key, value in example.items()
            )


def test_a_bad_row_of_a_later_batch_has_its_own_number(tiny_t5):
    rows = choice_rows(12)
    rows[8]["candidates"][0] = "be kind " * 600
    with pytest.raises(ModelError, match="rows, row 9: the candidates"):
        labelled.choice_examples(Dataset.from_list(rows), Backbone(tiny_t5).processor("marker", 200), "rows")


@pytest.mark.parametrize("row", [{"candidates": ["yes", "no"]}, {}], ids=["choice", "classification"])
def test_neither_texts_nor_tokens_stay_in_memory(tiny_t5, tmp_path, row):
    text, processor = "the fox ran " * 100, Backbone(tiny_t5).processor("marker", 512)
    path = write_jsonl(tmp_path / "rows.jsonl", [row | {"text": text, "label": at % 2} for at in range(300)])
    before = pa.total_allocated_bytes()
    rows = read_rows(path).dataset
    assert pa.total_allocated_bytes() - before < 300 * len(text) / 10
    tracemalloc.start()
    if row:
        stored = labelled.choice_examples(rows, processor, "rows")
    else:
        stored = labelled.classification_examples(rows, processor.layouts, ["0", "1"], "rows")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < sum(example["input_ids"].nbytes for example in stored.examples) / 2

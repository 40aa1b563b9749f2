"""Which texts share a block."""

from itertools import pairwise

import pytest
from datasets import Dataset

from hf_storal import ContinualConfig, ContinualTrainer
from tests.data.building.rows import load, write

EVENTS = [f"PersonX counts {number} sheep" for number in range(40)]
FEELINGS = ("happy", "sad", "tired", "calm", "proud")
TRIPLES = "".join(f"{event}\txReact\t{feeling}\n" for event in EVENTS for feeling in FEELINGS)


@pytest.fixture
def packed(tiny_t5, tmp_path):
    """The positions of the rows, in the order that training reads them."""

    def order_of(rows, **settings):
        args = ContinualConfig(output_dir=tmp_path / "out", validation_split_percentage=0, **settings)
        trainer = ContinualTrainer(tiny_t5, args, rows)
        stream, encoded = trainer.train_dataset.stream, trainer.layouts.vocabulary.encode(rows["text"][:])
        return [encoded.index(stream.piece(index)[:-1].tolist()) for index in range(stream.piece_count)]

    return order_of


@pytest.mark.parametrize("is_built", [False, True])
def test_the_sentences_of_one_atomic_event_are_parted(is_built, packed, cli, tmp_path):
    source = {"dataset_name": "atomic-en-linearized", "data_dir": write(tmp_path / "triples.tsv", TRIPLES)}
    if is_built:
        cli("data", "build", source["dataset_name"], "--data_dir", source["data_dir"], "--output_dir", tmp_path / "b")
        source = {"dataset_name": tmp_path / "b"}
    rows = load("continual", **source).splits["train"]
    order = packed(rows)
    assert sorted(order) == list(range(200))
    assert sum(one // 5 == other // 5 for one, other in pairwise(order)) < 16  # 160 in file order
    assert packed(rows, seed=7) == order
    assert packed(rows, shuffle_texts=False) == sorted(order)


def test_other_texts_keep_their_order_unless_asked(packed):
    rows = Dataset.from_dict({"text": EVENTS})
    shuffled = packed(rows, shuffle_texts=True)
    assert packed(rows) == sorted(shuffled) != shuffled

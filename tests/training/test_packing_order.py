"""Which texts share a block."""

from itertools import pairwise

import pytest

from hf_storal import ContinualConfig, ContinualTrainer
from tests.data.builders.rows import load, write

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


@pytest.fixture
def atomic(tmp_path):
    return {"dataset_name": "atomic-en-linearized", "data_dir": write(tmp_path / "triples.tsv", TRIPLES)}


def test_shuffling_parts_the_sentences_of_one_atomic_event(atomic, packed):
    rows = load("continual", **atomic).splits["train"]
    order = packed(rows, shuffle_texts=True)
    assert sorted(order) == list(range(200))
    assert sum(one // 5 == other // 5 for one, other in pairwise(order)) < 16  # 160 in file order
    assert packed(rows, shuffle_texts=True, seed=7) == order


def test_texts_keep_their_order_unless_asked(atomic, packed):
    """A stage that was begun without the flag must resume on the same blocks."""
    assert packed(load("continual", **atomic).splits["train"]) == list(range(200))


@pytest.mark.parametrize("is_built", [False, True])
def test_atomic_in_file_order_gets_a_warning(is_built, atomic, tiny_t5, cli, tmp_path):
    source = ["--dataset_name", atomic["dataset_name"], "--data_dir", atomic["data_dir"]]
    if is_built:
        cli("data", "build", *source[1:], "--output_dir", tmp_path / "built")
        source = ["--dataset_name", tmp_path / "built"]
    command = ["continual", "--model_name_or_path", tiny_t5, *source, "--max_steps", 1, "--output_dir", tmp_path / "t"]
    command += ["--max_seq_length", 32, "--max_eval_samples", 2]
    cli(*command)
    assert "pass --shuffle_texts" in cli.stderr
    cli(*command, "--shuffle_texts")
    assert "settings changed" in cli.stderr
    assert "pass --shuffle_texts" not in cli.stderr

import pytest
from datasets import Dataset

from benchmarks import marker_dropout, storal_layout
from hf_storal import ChoiceConfig, ChoiceTrainer
from tests.rows import choice_rows

ROWS = Dataset.from_list(choice_rows(12)[3::4])  # those with five candidates


def test_storals_layout_is_one_segment_with_its_own_marker_and_the_storys_beginning(tiny_bert, tmp_path, monkeypatch):
    monkeypatch.setattr(storal_layout, "STORY_MARKER", "z")  # the tiny vocabulary has no unused token
    processor = ChoiceTrainer(
        str(tiny_bert), ChoiceConfig(str(tmp_path), scoring="marker", max_seq_length=16)
    ).processor
    with storal_layout.storals_layout():
        batch = processor("a b c d e f g h i j k l", ["x", "y y"])
    tokens = processor.tokenizer.convert_ids_to_tokens(batch["input_ids"][0])
    assert " ".join(tokens) == "[CLS] [MASK] x [MASK] y y z a b c d e f g h [SEP]"
    assert (batch["marker_positions"].tolist(), batch["query_position"].tolist()) == ([[1, 3]], [6])
    assert not batch["token_type_ids"].any()


@pytest.mark.parametrize("rate", [0, 0.1])
def test_only_dropout_counts_as_noise(rate, tiny_roberta):
    spread, noise = marker_dropout.spread_and_noise(str(tiny_roberta), ROWS, rate)
    assert spread > 0 and (noise > 1e-4) == bool(rate)

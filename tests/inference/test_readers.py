"""The fast path gives the plain forward pass's scores, for less work."""

import copy

import pytest
import torch
import transformers as tf
from hf_storal.inference.causal_reader import ARCHITECTURES, CausalReader
from hf_storal.inference.likelihood_reader import LikelihoodReader
from hf_storal.inference.reader import in_turn
from hf_storal.inference.vector_reader import VectorReader

from hf_storal import load_pipeline
from hf_storal.inference import likelihood_reader, t5_reader
from hf_storal.inference.engine import token_tree
from hf_storal.inference.pickers.memory import Memory, size_of
from tests import tiny_models
from tests.models.test_architectures import DECODERS, GATED, make
from tests.rows import choice_rows

ROWS = [
    *choice_rows(5),
    {"story": "a fox ran", "candidates": ["it is good to be kind", "it is bad to be kind"]},
    {"story": "a fox ran far", "candidates": ["be", "be kind", "be kind to all", "be kind"]},
    {"story": "a fox ran", "candidates": ["be kind", "work"]},
    {"story": "", "candidates": ["be kind", "slow work wins"]},
]
STORIES, CANDIDATES = ([row[key] for row in ROWS] for key in ("story", "candidates"))


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    """So that a few short rows take several blocks, passes and groups."""
    monkeypatch.setattr(token_tree, "BLOCK", 16)
    monkeypatch.setattr(likelihood_reader, "LOGITS_AT_ONCE", 50_000)
    monkeypatch.setattr("hf_storal.models.batching.CPU_BATCH_TOKENS", 150)


@torch.no_grad()
def assert_plain_scores(pipeline):
    expected = pipeline.model(**pipeline.processor(STORIES, CANDIDATES)).logits
    for _ in ("cold", "remembered"):
        for found, wanted in zip(pipeline.logits(STORIES, CANDIDATES), expected, strict=True):
            torch.testing.assert_close(found, wanted[: len(found)], rtol=1e-4, atol=1e-4)


def rows_through(module):
    counts = []
    module.register_forward_hook(lambda _, inputs, __: counts.append(inputs[0].shape[:-1].numel()))
    return counts


@pytest.mark.parametrize("folds", [False, True])
@pytest.mark.parametrize(("untied", "scoring"), [(False, "likelihood"), (True, "likelihood"), (True, "options")])
def test_t5_scores_as_its_plain_pass(untied, scoring, folds, tiny_t5, tmp_path, monkeypatch):
    monkeypatch.setattr(t5_reader, "folding_pays", lambda *_: folds)
    pipeline = load_pipeline(
        tiny_models.make_t5(tmp_path, [*STORIES, "(ABCDE):?"], True) if untied else tiny_t5, scoring
    )
    assert type(pipeline.reader) is t5_reader.T5Reader
    assert_plain_scores(pipeline)


def test_keys_are_folded_into_the_queries_only_for_short_answers(tiny_t5):
    with torch.device("meta"):
        attention = tf.T5Model(tf.T5Config(num_layers=1)).decoder.block[0].layer[1].EncDecAttention
    assert t5_reader.folding_pays(attention, [2, 2], [150, 90])
    assert not t5_reader.folding_pays(attention, [45, 50], [150, 90])


@pytest.mark.parametrize(
    ("model_type", "settings", "reader"),
    [
        *(
            (name, DECODERS[name][0] if name in DECODERS and name != "mistral" else GATED, CausalReader)
            for name in ARCHITECTURES
        ),
        *((name, DECODERS[name][0], LikelihoodReader) for name in ("mistral", "gemma2", "bloom")),
    ],
)
def test_a_decoder_scores_as_its_plain_pass(model_type, settings, reader, tiny_gpt2, tmp_path):
    no_window = {"sliding_window": None} if model_type == "mistral" else {}
    pipeline = load_pipeline(make(tmp_path, tf.AutoModelForCausalLM, model_type, no_window | settings, tiny_gpt2))
    assert type(pipeline.reader) is reader
    assert_plain_scores(pipeline)


@pytest.mark.parametrize("name", ["tiny_bert", "tiny_roberta", "tiny_t5", "tiny_gpt2"])
def test_embedding_scores_as_its_plain_pass(name, request):
    pipeline = load_pipeline(request.getfixturevalue(name), "embedding", max_seq_length=48)
    assert type(pipeline.reader) is VectorReader
    assert_plain_scores(pipeline)


def test_a_decoder_reads_each_shared_token_once_and_a_prior_only_the_first_time(tiny_gpt2):
    pipeline = load_pipeline(tiny_gpt2, prompt="so")
    read, predicted = rows_through(pipeline.model.base_model.h[0].mlp.c_fc), rows_through(pipeline.model.lm_head)
    stories, morals = ["the fox ran", "the hare slept"], ["be kind to all", "never trust a fox"]
    for _ in range(2):
        pipeline.logits(stories, [morals] * 2)

    def beginnings(stories):
        texts = [pipeline.processor.tokenizer.encode(f"<|endoftext|>{a} so {b}") for a in stories for b in morals]
        return len({tuple(ids[:length]) for ids in texts for length in range(1, len(ids))})

    assert read == [beginnings(stories), beginnings([""]), beginnings(stories)]
    tokens = sum(len(pipeline.processor.tokenizer.encode(f" {moral}")) for moral in morals)
    assert sum(predicted) == 5 * (tokens - 1)  # one state predicts both first tokens


def test_a_candidate_is_embedded_once(tiny_bert):
    pipeline, sequences = load_pipeline(tiny_bert, "embedding"), []
    pipeline.model.base_model.register_forward_hook(lambda _, __, output: sequences.append(len(output[0])))
    for _ in range(2):
        pipeline.logits(["a fox", "a hare", "a crow"], [["be kind", "work"]] * 3)
    assert sum(sequences) == 3 + 2 + 3


@pytest.mark.parametrize(("name", "scoring"), [("tiny_gpt2", "likelihood"), ("tiny_bert", "embedding")])
def test_nothing_is_remembered_once_the_weights_change(name, scoring, request):
    pipeline = load_pipeline(request.getfixturevalue(name), scoring)
    pipeline.logits(STORIES, CANDIDATES)
    with torch.no_grad():
        table = pipeline.model.get_input_embeddings().weight
        table.copy_(table.roll(1, 0))
    assert_plain_scores(pipeline)
    assert_plain_scores(copy.deepcopy(pipeline))


def test_a_saved_pipeline_holds_none_of_the_fast_path(tiny_gpt2, tmp_path):
    pipeline = load_pipeline(tiny_gpt2)
    pipeline(ROWS[0])
    pipeline.save_pretrained(tmp_path)
    assert not any("hf_storal.inference" in path.read_text() for path in tmp_path.glob("*.py"))
    assert load_pipeline(tmp_path)(ROWS[0]) == pipeline(ROWS[0])


def test_memory_keeps_the_last_used_up_to_its_limit():
    memory, asked = Memory(3 * size_of(1)), []

    def answer(questions):
        asked.extend(questions)
        return [question - 1 for question in questions]

    assert memory.recall([1, 2, 1, 3, 4, 5], answer) == [0, 1, 0, 2, 3, 4]
    for question in (3, 1, 3, 1, 4):
        assert memory.recall([question], answer) == [question - 1]
    assert asked == [1, 2, 3, 4, 5, 1, 4] and len(memory.known) == 3


def test_groups_are_even_and_keep_every_index():
    assert in_turn([10] * 11, 100) == [list(range(6)), list(range(6, 11))]
    assert in_turn([500, 1, 1], 100) == [[0], [1, 2]] and in_turn([], 100) == []

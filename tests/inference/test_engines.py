"""Every engine gives the plain forward pass's scores, for less work."""

import gc
import shutil
import weakref

import pytest
import torch
import transformers as tf

from hf_storal import ModelError, load_pipeline, load_writer
from hf_storal.inference.engine import precision, t5_tree, token_tree
from hf_storal.inference.engine.causal_tree import ARCHITECTURES, CausalTree
from hf_storal.inference.engine.engine import OPEN
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.inference.pickers.memory import Memory, size_of
from hf_storal.models.batching import in_turn
from hf_storal.models.vocabulary import Vocabulary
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
    monkeypatch.setattr(token_tree, "FLOATS_AT_ONCE", 50_000)
    monkeypatch.setattr("hf_storal.models.batching.CPU_BATCH_TOKENS", 150)


@torch.no_grad()
def assert_plain_scores(pipeline):
    expected = pipeline.picker.engine.network(**pipeline.picker.processor(STORIES, CANDIDATES)).logits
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
    monkeypatch.setattr(t5_tree, "folding_pays", lambda *_: folds)
    pipeline = load_pipeline(
        tiny_models.make_t5(tmp_path, [*STORIES, "(ABCDE):?"], True) if untied else tiny_t5, scoring
    )
    assert type(pipeline.picker.engine.tree) is t5_tree.T5Tree
    assert_plain_scores(pipeline)


def test_keys_are_folded_into_the_queries_only_for_short_answers(tiny_t5):
    with torch.device("meta"):
        attention = tf.T5Model(tf.T5Config(num_layers=1)).decoder.block[0].layer[1].EncDecAttention
    assert t5_tree.folding_pays(attention, [2, 2], [150, 90])
    assert not t5_tree.folding_pays(attention, [45, 50], [150, 90])


@pytest.mark.parametrize(
    ("model_type", "settings", "tree"),
    [
        *(
            (name, DECODERS[name][0] if name in DECODERS and name != "mistral" else GATED, CausalTree)
            for name in ARCHITECTURES
        ),
        *((name, DECODERS[name][0], type(None)) for name in ("mistral", "gemma2", "bloom")),
    ],
)
def test_a_decoder_scores_as_its_plain_pass(model_type, settings, tree, tiny_gpt2, tmp_path):
    no_window = {"sliding_window": None} if model_type == "mistral" else {}
    pipeline = load_pipeline(make(tmp_path, tf.AutoModelForCausalLM, model_type, no_window | settings, tiny_gpt2))
    assert type(pipeline.picker.engine.tree) is tree
    assert_plain_scores(pipeline)


@pytest.mark.parametrize("name", ["tiny_bert", "tiny_roberta", "tiny_t5", "tiny_gpt2"])
def test_embedding_scores_as_its_plain_pass(name, request):
    pipeline = load_pipeline(request.getfixturevalue(name), "embedding", max_seq_length=48)
    assert_plain_scores(pipeline)


def test_a_decoder_reads_each_shared_token_once_and_a_prior_only_the_first_time(tiny_gpt2):
    pipeline = load_pipeline(tiny_gpt2, prompt="so")
    read, predicted = (
        rows_through(pipeline.picker.engine.network.base_model.h[0].mlp.c_fc),
        rows_through(pipeline.picker.engine.network.lm_head),
    )
    stories, morals = ["the fox ran", "the hare slept"], ["be kind to all", "never trust a fox"]
    for _ in range(2):
        pipeline.logits(stories, [morals] * 2)

    def beginnings(stories):
        texts = [
            pipeline.picker.processor.tokenizer.encode(f"<|endoftext|>{a} so {b}") for a in stories for b in morals
        ]
        return len({tuple(ids[:length]) for ids in texts for length in range(1, len(ids))})

    assert read == [beginnings(stories), beginnings([""]), beginnings(stories)]
    tokens = sum(len(pipeline.picker.processor.tokenizer.encode(f" {moral}")) for moral in morals)
    assert sum(predicted) == 5 * (tokens - 1)  # one state predicts both first tokens


def test_a_candidate_is_embedded_once(tiny_bert):
    pipeline, sequences = load_pipeline(tiny_bert, "embedding"), []
    pipeline.picker.engine.network.base_model.register_forward_hook(
        lambda _, __, output: sequences.append(len(output[0]))
    )
    for _ in range(2):
        pipeline.logits(["a fox", "a hare", "a crow"], [["be kind", "work"]] * 3)
    assert sum(sequences) == 3 + 2 + 3


@pytest.mark.parametrize("name", ["tiny_t5", "tiny_gpt2"])
def test_pickers_and_a_writer_share_one_engine_for_as_long_as_they_use_it(name, request, tmp_path):
    folder = shutil.copytree(request.getfixturevalue(name), tmp_path / "model")
    one, other, writer = load_pipeline(folder), load_pipeline(folder, "embedding"), load_writer(folder)
    engine = weakref.ref(one.picker.engine)
    assert engine() is other.picker.engine is writer.generator.engine
    assert set(writer.model.parameters()) == set(engine().network.parameters())
    assert load_pipeline(folder, precision="bfloat16").picker.engine is not engine()
    assert_plain_scores(one)
    del one, other, writer
    gc.collect()
    assert engine() is None


def test_what_is_done_to_a_writers_model_never_reaches_a_pipeline_that_is_opened_later(tiny_t5):
    writer, before = load_writer(tiny_t5), load_pipeline(tiny_t5)
    wanted = before.logits(STORIES, CANDIDATES)
    writer.model.train()
    torch.testing.assert_close(before.logits(STORIES, CANDIDATES), wanted)
    with torch.no_grad():
        writer.model.shared.weight.mul_(2)
    torch.testing.assert_close(load_pipeline(tiny_t5).logits(STORIES, CANDIDATES), wanted)


def test_a_writer_that_ranks_its_own_drafts_is_loaded_once(tiny_gpt2):
    writer = load_writer(tiny_gpt2, ranker=f"{tiny_gpt2}:options", precision="bfloat16")
    assert writer.ranker().engine is writer.generator.engine


@pytest.mark.parametrize("length", [None, 100])
def test_a_blends_members_on_one_decoder_tokenise_and_read_a_story_once(length, tiny_gpt2, tmp_path, monkeypatch):
    members = [Member(str(tiny_gpt2), scoring, 1.0, True) for scoring in ("likelihood", "options")]
    BlendRecord(members, precision="float32").save(tmp_path / "blend.json", tmp_path)
    blend, story, texts = load_pipeline(tmp_path, max_seq_length=length), " ".join(map(str, range(150))), []
    first, second = blend.picker.pickers(members)
    encode, seen = Vocabulary._encode, []
    monkeypatch.setattr(Vocabulary, "_encode", lambda self, new: texts.extend(new) or encode(self, new))
    first.engine.network.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: seen.append(ids[0][0].tolist())
    )
    (best, _) = blend({"story": story, "candidates": ["be kind", "work"]})
    assert texts.count(story) == 1 and best["cut"] == bool(length) and first.engine is second.engine
    ending = first.layouts.vocabulary.encode([story])[0][-12:]
    assert sum(ids[at : at + 12] == ending for ids in seen for at in range(len(ids))) == 1


def test_a_decoder_that_is_stored_in_bfloat16_is_read_so_and_scores_the_same(tiny_gpt2, tmp_path, monkeypatch):
    monkeypatch.setattr(precision, "MIN_WEIGHTS", 1)
    model = tf.AutoModelForCausalLM.from_pretrained(make(tmp_path, tf.AutoModelForCausalLM, "llama", GATED, tiny_gpt2))
    found, read_as, load = [], [], Backbone.choice_model
    monkeypatch.setattr(
        Backbone, "choice_model", lambda *given, dtype: read_as.append(dtype) or load(*given, dtype=dtype)
    )
    for dtype in (torch.bfloat16, torch.float32):
        model.to(dtype).save_pretrained(shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-{dtype}")))
        found.append(load_pipeline(f"{tmp_path}-{dtype}", precision="bfloat16").logits(STORIES, CANDIDATES))
    assert read_as == [torch.bfloat16, torch.float32]
    torch.testing.assert_close(*found, atol=0, rtol=0)


@pytest.mark.parametrize("chosen", ["float32", "bfloat16", "int8"])
@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_large_decoder_is_never_held_in_float32(chosen, is_sharded, tiny_gpt2, tmp_path, monkeypatch):
    if chosen == "int8" and not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        pytest.skip("x86 only")
    monkeypatch.setattr(precision, "MIN_WEIGHTS", 1)
    monkeypatch.setattr(precision, "WEIGHTS_AT_ONCE", 3000)
    shape = GATED | {"hidden_size": 64, "intermediate_size": 128, "head_dim": 16, "tie_word_embeddings": True}
    model = tf.AutoModelForCausalLM.from_pretrained(
        make(tmp_path / "a", tf.AutoModelForCausalLM, "qwen2", shape, tiny_gpt2)
    )
    folder = shutil.copytree(tmp_path / "a", tmp_path / "b", ignore=shutil.ignore_patterns("*.safetensors"))
    model.bfloat16().save_pretrained(folder, max_shard_size="50KB" if is_sharded else "1GB")
    small = load_pipeline(folder, precision=chosen).logits(STORIES, CANDIDATES)
    OPEN.clear()
    monkeypatch.setattr(precision, "LARGE_MODEL", 1)
    pipeline = load_pipeline(folder, precision=chosen)
    torch.testing.assert_close(pipeline.logits(STORIES, CANDIDATES), small, atol=1e-4, rtol=1e-4)
    network = pipeline.picker.engine.network
    tables = [weight.dtype for weight in network.parameters() if weight.ndim > 1]
    assert set(tables) == {torch.bfloat16} and (len(tables) == 1) == (chosen == "int8")
    assert load_writer(folder, precision=chosen, ranker="overlap")("a fox ran")
    if chosen == "int8":
        with pytest.raises(ModelError, match="keeps no float weights"):
            network.save_pretrained(tmp_path / "saved")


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

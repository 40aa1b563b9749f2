import numpy as np
import pytest
from datasets import Dataset

from hf_storal import UserError
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.training.objectives import TextExamples, block_length, choose_objective, infill, mask
from hf_storal.training.token_stream import build_streams

SENTINELS = list(range(-1, -101, -1))
STORIES = [pair["story"] for pair in sample_pairs("zh")]


def rebuild(inputs, targets, sentinels):
    spans = {}
    for token in targets:
        if token in sentinels:
            span = spans[token] = []
        else:
            span.append(token)
    assert list(spans) == sentinels[: len(spans)]
    assert spans.popitem()[1] == []
    return [token for item in inputs for token in spans.get(item, [item])], list(spans.values())


def examples_of(folder, objective, texts=STORIES, length=64, hold_out_every=None):
    layouts = Backbone(folder).processor("marker", length).layouts
    streams = build_streams(
        Dataset.from_dict({"text": texts}),
        layouts.vocabulary,
        layouts.end[0],
        block_length(layouts),
        objective == "wwm",
        hold_out_every,
    )
    return [TextExamples(stream, layouts, objective, seed=0) for stream in streams]


def test_input_and_target_rebuild_the_original_at_any_length():
    random = np.random.default_rng(0)
    for length in [*range(1, 200), 512, 1023]:
        tokens = random.integers(0, 5, length)
        inputs, targets = infill(tokens, SENTINELS, random)
        rebuilt, spans = rebuild(inputs, targets, SENTINELS)
        assert rebuilt == tokens.tolist()
        assert spans and all(spans)
        assert not any(one < 0 and other < 0 for one, other in zip(inputs, inputs[1:], strict=False))


def test_fifteen_percent_is_hidden_in_poisson_spans_of_mean_three():
    random = np.random.default_rng(0)
    spans = [len(s) for _ in range(300) for s in rebuild(*infill(np.arange(511), SENTINELS, random), SENTINELS)[1]]
    assert sum(spans) / (300 * 511) == pytest.approx(0.15, abs=0.001)
    assert np.mean(spans) == pytest.approx(3, abs=0.06)
    assert np.var(spans) == pytest.approx(2.75, abs=0.2)


def test_a_length_that_needs_more_sentinels_than_exist_is_refused(tiny_t5):
    layouts_at = lambda length: Backbone(tiny_t5).processor("marker", length).layouts  # noqa: E731
    assert choose_objective(None, layouts_at(1024)) == "infilling"
    assert choose_objective("continuation", layouts_at(2048)) == "continuation"
    with pytest.raises(UserError, match="sentinels"):
        choose_objective(None, layouts_at(2048))


def test_packing_and_splitting_drop_nothing(tiny_longlm):
    texts = [*STORIES[:20], "狼", "羊来了"]
    examples, _ = examples_of(tiny_longlm, "infilling", texts)
    layouts, rebuilt = examples.layouts, []
    for index in range(len(examples)):
        example = examples.example(index, epoch=0)
        assert example["input_ids"].size <= 64
        rebuilt += rebuild(example["input_ids"].tolist(), example["labels"][:-1].tolist(), layouts.sentinels)[0]
    expected = [token for ids in layouts.vocabulary.encode(texts) for token in ids]
    assert [token for token in rebuilt if [token] != layouts.end] == expected
    assert len(examples) == -(-(len(expected) + len(texts)) // 63)


def test_held_out_text_is_the_rest_of_the_corpus_even_for_one_long_text(tiny_t5):
    book = ["".join(STORIES)]
    whole, _ = examples_of(tiny_t5, "infilling", book)
    train, held_out = examples_of(tiny_t5, "infilling", book, hold_out_every=20)
    assert sorted([*train.stream.tokens, *held_out.stream.tokens]) == sorted(whole.stream.tokens)
    assert held_out.stream.length / whole.stream.length == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize(("name", "objective"), [("tiny_t5", "infilling"), ("tiny_bert", "mlm"), ("tiny_bert", "wwm")])
def test_masks_are_fresh_each_epoch_and_repeatable(name, objective, request):
    examples, _ = examples_of(request.getfixturevalue(name), objective)
    first, again, second = (examples.example(3, epoch)["labels"].tolist() for epoch in (0, 0, 1))
    assert first == again != second


def test_continuation_predicts_each_texts_back_half_and_mix_has_both(tiny_t5):
    examples, _ = examples_of(tiny_t5, "continuation", STORIES[:5], length=512)
    for index, ids in enumerate(examples.layouts.vocabulary.encode(STORIES[:5])):
        example = examples.example(index, 0)
        assert example["input_ids"].tolist() == [*ids[: len(ids) // 2], 1]
        assert example["labels"].tolist() == [*ids[len(ids) // 2 :], 1]
    mixed, _ = examples_of(tiny_t5, "mix", STORIES[:5], length=512)
    is_infilling = [mixed.example(row, 0)["labels"][0] == mixed.layouts.sentinels[0] for row in range(len(mixed))]
    assert is_infilling == [True] * mixed.blocks + [False] * 5


def test_masking_hides_fifteen_percent_and_replaces_eighty_ten_ten():
    random, tokens, everywhere = np.random.default_rng(0), np.arange(100_000), np.ones(100_000, dtype=bool)
    inputs, labels = mask(tokens, everywhere, everywhere, -1, np.array([-2]), random)
    hidden = labels != -100
    assert hidden.mean() == pytest.approx(0.15, abs=0.001)
    assert (labels[hidden] == tokens[hidden]).all() and (inputs[~hidden] == tokens[~hidden]).all()
    assert [(inputs[hidden] == token).mean() for token in (-1, -2)] == pytest.approx([0.8, 0.1], abs=0.01)


def test_whole_word_masking_hides_chinese_and_english_words_whole(tiny_bert):
    examples, _ = examples_of(tiny_bert, "wwm", ["狐狸喜欢葡萄 zqx"])
    tokenizer = examples.layouts.vocabulary.tokenizer
    hidden = {tokenizer.decode([t for t in examples.example(0, epoch)["labels"] if t != -100]) for epoch in range(60)}
    assert {text.replace(" ", "") for text in hidden} == {"狐狸", "喜欢", "葡萄", "zqx"}

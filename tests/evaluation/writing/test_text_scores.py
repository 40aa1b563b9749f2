import json
import math

import numpy as np
import pytest
import torch
from sacrebleu.metrics import BLEU
from scipy import stats
from transformers import AutoModel, AutoTokenizer

from hf_storal.evaluation.statistics import bootstrap_interval, mean_difference
from hf_storal.evaluation.writing import word_scores
from hf_storal.evaluation.writing.scoring import score_written
from tests.evaluation.writing.rows import fables, moral_row, story_row, targets
from tests.shared_data import SHARED, needs_shared


def test_bleu_by_hand():
    # 4 of 5 tokens, 2 of 4 pairs and 1 of 3 triples are in a reference of 7 tokens. The second row is empty.
    metrics, _ = score_written([moral_row("A tale.", "The cat sat on the mat.")] * 2, ["the cat sat down.", ""])
    short = math.exp(1 - 7 / 5)
    expected = [short * 0.8, short * (0.8 * 0.5) ** (1 / 2), short * (0.8 * 0.5 / 3) ** (1 / 3), 0]
    assert [metrics[f"bleu_{n}"] for n in (1, 2, 3, 4)] == pytest.approx([score / 2 for score in expected])
    assert (metrics["length"], metrics["n"]) == (2, 2)


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_bleu_is_the_mean_of_sacrebleus_sentences(n):
    rows = fables("en", 0, 12, story_row)
    outputs = [row["target"][:150] + other["target"][200:] for row, other in zip(rows, rows[::-1], strict=True)]
    library = BLEU(lowercase=True, smooth_method="none", max_ngram_order=n)
    scores = [library.corpus_score([text], [[row["target"]]]).score for text, row in zip(outputs, rows, strict=True)]
    assert 0.1 < score_written(rows, outputs)[0][f"bleu_{n}"] == pytest.approx(np.mean(scores) / 100)


def test_chinese_is_cut_into_words_however_a_tokenizer_spelled_it():
    assert word_scores.tokens("我们要诚实，不要骄傲。") == ["我们", "要", "诚实", ",", "不要", "骄傲", "。"]
    metrics, _ = score_written([moral_row("从前。", "我们要诚实，不要骄傲。")], ["我 们 要 勇 敢, 不 要 骄 傲 。"])
    assert (metrics["bleu_1"], metrics["bleu_2"]) == pytest.approx((6 / 7, math.sqrt(6 / 7 * 4 / 6)))
    assert metrics["length"] == 5


def test_repetition_and_distinct_by_hand():
    metrics, _ = score_written([moral_row("x", "y")] * 4, ["a b a b", "a b c", "d e d", ""])
    assert [metrics[f"repetition_{n}"] for n in (1, 2, 3)] == [0.5, 0.25, 0]
    assert [metrics[f"distinct_{n}"] for n in (1, 2, 3, 4)] == pytest.approx([5 / 10, 5 / 7, 1, 1])


def test_every_score_lies_in_its_interval():
    rows = fables("en", 0, 40)
    metrics, _ = score_written(rows, targets(rows)[::-1])
    for name in (key.removesuffix("_ci_low") for key in metrics if key.endswith("_ci_low")):
        assert metrics[f"{name}_ci_low"] <= metrics[name] <= metrics[f"{name}_ci_high"], name
    assert metrics["distinct_1_ci_high"] - metrics["distinct_1_ci_low"] > 0.02


@pytest.mark.parametrize(
    ("output", "share"),
    [("The fox ate, and so should you all.", 4 / 8), ("The fox sang the grapes.", 0), ("Grapes!", 1), ("...", 0)],
)
def test_copied(output, share):
    assert word_scores.copied(output, "At last the fox ate and left the grapes.") == share


REFERENCE, OUTLINE = "The old fox saw sour grapes and went home.", ["went home", "old fox", "sour grapes"]


@pytest.mark.parametrize(
    ("output", "coverage", "order"),
    [
        (REFERENCE, 1, 1),
        ("He went home with sour grapes, the old fox.", 1, 0),
        ("An old grey fox went home to grapes so sour.", (1 + 1 + 1 / 2) / 3, 2 / 3),
        ("At home, the old fox ate sour grapes and went home.", 1, 1),
        ("The old fox went home.", 2 / 3, 1 / 3),
        ("", 0, 0),
    ],
)
def test_coverage_and_order_by_hand(output, coverage, order):
    metrics, _ = score_written([story_row(REFERENCE, "Be fair.", OUTLINE)], [output])
    assert (metrics["coverage"], metrics["order"]) == pytest.approx((coverage, order))


def test_outlines_in_chinese_and_of_repeated_words():
    assert word_scores.coverage(["酸葡萄", "回家"], "狐狸回到家里，没吃葡萄。") == pytest.approx((2 / 3 + 1) / 2)
    assert word_scores.common_length("abcbdab", "bdcaba") == 4


def test_rows_without_phrases_are_left_out_of_those_means():
    rows = [story_row(REFERENCE, "Be fair.", outline) for outline in ([], ["old fox"])]
    metrics, predictions = score_written(rows, ["A fox."] * 2)
    assert metrics["coverage"] == 0.5 and "order" not in metrics
    assert ["coverage" in row["scores"] for row in predictions] == [False, True]


def test_bert_score_is_greedy_matching_on_the_stock_model(tiny_bert):
    output, reference = "The fox ran.", "A slow fox wins the race."
    tokenizer, model = AutoTokenizer.from_pretrained(tiny_bert), AutoModel.from_pretrained(tiny_bert)
    with torch.no_grad():
        ours, theirs = (model(**tokenizer(text, return_tensors="pt"))[0][0] for text in (output, reference))
    precision, recall = (
        np.mean([max(float(torch.cosine_similarity(token, other, 0)) for other in b) for token in a[1:-1]])
        for a, b in ((ours, theirs), (theirs, ours))
    )
    rows, outputs = [moral_row("A tale.", reference)] * 4, [output, reference, " ", "fox " * 2000]
    scores = [row["scores"]["bert_score"] for row in score_written(rows, outputs, bert_score=str(tiny_bert))[1]]
    assert scores[:3] == pytest.approx([2 * precision * recall / (precision + recall), 1, 0], abs=1e-5)
    assert "bert_score" not in score_written(rows[:1], [output])[0]


def test_the_interval_and_the_test_agree_with_scipy():
    a, b = np.random.default_rng(1).beta(1, 4, (2, 300))
    theirs = stats.bootstrap([a], np.mean, method="percentile", random_state=0).confidence_interval
    assert bootstrap_interval(a) == pytest.approx(tuple(theirs), abs=0.002)
    found, expected = mean_difference([a], [b]), stats.ttest_rel(a, b)
    assert (found.ci_low, found.ci_high) == pytest.approx(expected.confidence_interval(), abs=0.003)
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.03)
    assert found == mean_difference([a[::-1]], [b[::-1]])


def test_few_rows_or_seeds_that_disagree_are_within_noise():
    assert mean_difference([[0.9] * 4], [[0.1] * 4]).p_value == pytest.approx(1 / 8, abs=0.02)
    assert not mean_difference([[0.3] * 50] * 2, [[0.2] * 50]).within_noise
    assert mean_difference([[0.1] * 50, [0.5] * 50], [[0.2] * 50]).within_noise
    assert mean_difference([[0.2] * 50] * 2, [[0.2] * 50]).p_value == 1


@needs_shared
def test_bleu_of_ra_t5s_own_morals_is_near_the_published_figures():
    """STORAL's Table 7 has 14.59 and 2.61."""
    rows = list(map(json.loads, (SHARED / "storal-en/ra_t5_test.jsonl").read_text("utf-8").splitlines()))
    metrics, _ = score_written([moral_row("A tale.", row["moral"]) for row in rows], [row["written"] for row in rows])
    assert (metrics["n"], round(100 * metrics["bleu_1"], 2), round(100 * metrics["bleu_2"], 2)) == (356, 14.51, 2.41)
    for name, published in (("bleu_1", 0.1459), ("bleu_2", 0.0261)):
        assert metrics[f"{name}_ci_low"] < published < metrics[f"{name}_ci_high"]

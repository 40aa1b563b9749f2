import sys

import numpy as np
import pytest
import torch

from hf_storal import ModelError, Question, load_pipeline
from hf_storal.data.bundled import bundled_morals, fable_morals, sample_pairs
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.pickers import network_bank
from hf_storal.inference.pickers.blend_record import BlendRecord, Member
from hf_storal.inference.pickers.network_bank import ENGLISH
from hf_storal.inference.pickers.picker import best_places
from hf_storal.inference.pickers.shared_words import SCALE, SharedWords, vector
from hf_storal.models.batching import score_examples

STORIES = [pair["story"][:300] for pair in sample_pairs("en")[:3]]
MORALS = fable_morals("en")


def bank_of(size):
    return [f"{MORALS[at % len(MORALS)][:30]} {at}" for at in range(size)]


def python_calls(work):
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        work()
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("count", [1, 2, 4, 7, 9])
def test_the_best_few_are_the_start_of_the_whole_ranking_even_among_ties(count):
    morals, scores = list("abcdefg"), np.array([1.0, 3, 3, 0, 1, 3, 1])
    whole = best_places(morals, scores, None)
    assert scores[whole].tolist() == [3, 3, 3, 1, 1, 1, 0]
    assert best_places(morals, scores, count) == whole[:count]
    assert [6 - at for at in best_places(morals[::-1], scores[::-1], count)] == whole[:count]


def test_shared_words_score_by_their_cosine_in_a_bank_and_in_a_row():
    overlap, told = SharedWords(), vector(STORIES[0])
    for morals in (MORALS, MORALS[::-1]):
        expected = [SCALE * sum(told.get(term, 0) * own for term, own in vector(text).items()) for text in morals]
        assert any(expected)
        assert overlap.for_bank(morals)(STORIES[0]).logits.tolist() == pytest.approx(expected)
        assert overlap.score([Question(STORIES[0], morals)])[0].logits.tolist() == pytest.approx(expected)


@pytest.mark.parametrize("is_blend", [False, True])
def test_a_story_costs_no_python_for_each_moral(is_blend, tiny_bert, tmp_path):
    BlendRecord([Member(str(tiny_bert), "embedding", 1.0, True), Member("overlap")], 0.5).save(
        tmp_path / "blend.json", tmp_path
    )
    pipeline, calls = load_pipeline(tmp_path) if is_blend else load_pipeline(tiny_bert, "embedding"), []
    for bank in (bank_of(100), bank_of(1100)):
        pipeline.suggest(STORIES[0], bank)
        calls.append(python_calls(lambda bank=bank: pipeline.suggest(STORIES[0], bank)))
    assert calls[1] - calls[0] < 500


def plain_logits(picker, story, morals):
    example, _ = picker.lay_out(Question(story, morals), independent=True)
    return score_examples(picker.engine.network, [example], picker.layouts.pad, scorer=picker.scorer)[0]


@pytest.fixture
def short_lists(tiny_bert, monkeypatch):
    monkeypatch.setattr(network_bank, "SMALL_BANK", 20)
    monkeypatch.setattr(network_bank, "SHORTLIST", 5)
    monkeypatch.setitem(network_bank.SHORTLISTERS, "en", Member(str(tiny_bert), "embedding"))


@pytest.mark.parametrize("name", ["tiny_t5", "tiny_gpt2", "tiny_bert"])
def test_a_large_bank_is_shortlisted_by_embedding_and_then_read(name, request, short_lists, tiny_bert):
    folder, bank = request.getfixturevalue(name), MORALS[:21]
    pipeline, story = load_pipeline(folder), f"{bank[13]} So he said."
    ranking = pipeline.suggest(story, bank, None)
    short = [item["candidate"] for item in ranking[:5]]
    assert bank[13] in short and sum(item["score"] for item in ranking) == pytest.approx(1)
    rough = (
        load_pipeline(tiny_bert, "embedding").bank_scorer(bank)(story).logits
        + SharedWords().for_bank(bank)(story).logits
    )
    assert [item["index"] for item in ranking[5:]] == best_places(bank, rough.numpy(), None)[5:]
    plain = plain_logits(pipeline.picker, story, short)
    shares = torch.tensor([item["score"] for item in ranking[:5]])
    torch.testing.assert_close(shares / shares.sum(), plain.softmax(0), atol=1e-4, rtol=0)
    assert [item["candidate"] for item in pipeline.suggest(story, bank[::-1])] == short

    for own, morals in ((pipeline, bank[:20]), (load_pipeline(folder, exhaustive=True), bank)):
        first, *others = (plain_logits(own.picker, text, morals) for text in (story, *ENGLISH))
        wanted = first - torch.stack(others).mean(0)
        torch.testing.assert_close(own.bank_scorer(morals)(story).logits, wanted, atol=1e-4, rtol=0)
    with pytest.raises(ModelError, match="candidate 22 is empty"):
        pipeline.suggest(story, [*bank, " "])


def test_a_pair_model_reads_only_the_shortlist_whatever_the_banks_size(tiny_bert, short_lists, tmp_path):
    backbone, read = Backbone(tiny_bert), []
    backbone.choice_model("pair").save_pretrained(tmp_path)
    backbone.processor("pair").save_pretrained(tmp_path)
    pipeline = load_pipeline(tmp_path)
    pipeline.picker.engine.network.choice_head.register_forward_hook(lambda _, inputs, scores: read.append(len(scores)))
    for size in (30, 300):
        assert len(pipeline.suggest(STORIES[0], bank_of(size), None)) == size
    assert read == [5, 5]


def test_with_no_embedder_to_be_had_no_other_shortlist_is_made(tiny_t5, short_lists, tmp_path, monkeypatch):
    monkeypatch.setitem(network_bank.SHORTLISTERS, "en", Member(str(tmp_path), "embedding"))
    with pytest.raises(ModelError, match="not a model"):
        load_pipeline(tiny_t5).suggest(STORIES[0], MORALS[:30])


def test_the_bundled_banks_are_read_whole():
    assert max(len(bundled_morals(language)) for language in ("en", "zh")) <= network_bank.SMALL_BANK

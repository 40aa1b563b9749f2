"""The layout for `likelihood`: one context, read once, and segments that each see only it and themselves.

A candidate's score is log p(candidate | story) - log p(candidate). The subtraction removes the advantage of short and
common sentences. Between near-identical candidates, though, that prior is good evidence, so they all lose the same
amount: the highest prior among them.
"""

from os.path import commonprefix

import numpy as np

from .batching import IGNORED, Example
from .errors import ModelError
from .layouts import Ids, Layouts, array, sequence

NEAR_IDENTICAL_SHARE = 0.5
# Sums over whole sentences are overconfident, which also makes their loss too steep to train on.
SENTENCE_TEMPERATURE = 4.0
MASK_PASSES = 3
MASK_SPAN = 2  # most Chinese words have two characters, and one gives the other away
MAX_SEGMENT_TOKENS = 8192

Segment = tuple[int, Ids, Ids]  # the candidate's index, the ids that are read, the ids that are predicted


def shared_ends(sequences: list[Ids]) -> tuple[int, int]:
    """How many tokens all share at the start and at the end, leaving each at least one of its own."""
    limit = min(map(len, sequences)) - 1
    front = min(len(commonprefix(sequences)), limit)  # type: ignore[type-var]
    back = len(commonprefix([ids[::-1] for ids in sequences]))  # type: ignore[type-var]
    return front, min(back, limit - front)


def are_near_identical(sequences: list[Ids]) -> bool:
    return sum(shared_ends(sequences)) >= NEAR_IDENTICAL_SHARE * max(map(len, sequences))


def masked_segment(layouts: Layouts, owner: int, ids: Ids, hidden: list[bool]) -> Segment:
    mask = layouts.vocabulary.tokenizer.mask_token_id
    inputs = [mask if hide else token for token, hide in zip(ids, hidden, strict=True)]
    targets = [token if hide else IGNORED for token, hide in zip(ids, hidden, strict=True)]
    return owner, inputs + layouts.end, [*targets, IGNORED]


def masked_segments(layouts: Layouts, candidates: list[Ids], variants: bool) -> list[Segment]:
    if variants:
        front, back = shared_ends(candidates)
        return [
            masked_segment(layouts, owner, ids, [front <= at < len(ids) - back for at in range(len(ids))])
            for owner, ids in enumerate(candidates)
        ]
    return [
        masked_segment(layouts, owner, ids, [at // MASK_SPAN % MASK_PASSES == turn for at in range(len(ids))])
        for owner, ids in enumerate(candidates)
        for turn in range(MASK_PASSES)
        if turn * MASK_SPAN < len(ids)
    ]


def likelihood(
    layouts: Layouts, story: Ids, candidates: list[Ids], prompt: Ids, independent: bool
) -> tuple[Example, bool]:
    """`independent` makes every score depend on its own candidate alone, as ranking a bank needs."""
    variants = not independent and are_near_identical(candidates)
    is_masked = layouts.backbone_type not in ("t5", "causal")
    # Independent scores need the same cut whichever candidates share the row.
    reserved = max(*map(len, candidates), layouts.max_length // 4 if independent else 0) + 1
    before: Ids
    if is_masked:
        before, after = layouts.start, prompt
        segments = masked_segments(layouts, candidates, variants)
    elif layouts.is_t5:
        layouts.keep_ending([], reserved)
        before, after, reserved = [], prompt + layouts.end, 0
        segments = [(owner, [layouts.decoder_start_token_id, *ids[:-1]], ids) for owner, ids in enumerate(candidates)]
    else:
        bos = layouts.vocabulary.tokenizer.bos_token_id
        *lead, last = [layouts.vocabulary.tokenizer.eos_token_id if bos is None else bos, *prompt]
        before, after = lead[:1], lead[1:]
        segments = [(owner, [last, *ids[:-1]], ids) for owner, ids in enumerate(candidates)]
    lengths = [len(inputs) for _, inputs, _ in segments]
    if sum(lengths) > MAX_SEGMENT_TOKENS:
        raise ModelError(f"the candidates take {sum(lengths)} tokens to score, and the limit is {MAX_SEGMENT_TOKENS}")

    kept = layouts.keep_ending(story, len(before + after) + reserved)
    if variants or not story:
        priors = np.zeros((len(candidates), len(candidates)), dtype=bool)
    else:
        priors = np.eye(len(candidates), dtype=bool)
        if not independent:
            priors |= np.array([[are_near_identical([one, other]) for other in candidates] for one in candidates])
    if not variants:
        weights = [1 / SENTENCE_TEMPERATURE] * len(candidates)
    elif is_masked:  # a mean, so that a longer word is not penalised
        weights = [1 / sum(token != IGNORED for token in targets) for _, _, targets in segments]
    else:
        weights = [1.0] * len(candidates)
    example = sequence(before + kept + after) | {
        **{f"prior_{key}": value for key, value in sequence(before + after).items()},
        "decoder_input_ids": array([token for _, inputs, _ in segments for token in inputs]),
        "target_ids": array([token for _, _, targets in segments for token in targets]),
        "segment_ids": np.repeat(np.arange(len(segments)), lengths),
        "segment_offsets": np.concatenate([np.arange(length) for length in lengths]),
        "target_owners": np.repeat([owner for owner, _, _ in segments], lengths),
        "prior_groups": priors,
        "candidate_weights": np.array(weights, dtype=np.float32),
    }
    return example, len(kept) < len(story)

"""The layouts for `likelihood`, which scores a candidate by log p(candidate | story) - log p(candidate).

The subtraction removes the advantage of short and common sentences. Between near-identical candidates, though, that
prior is good evidence, so they all lose the same amount: the highest prior among them.
"""

from dataclasses import dataclass
from os.path import commonprefix

import numpy as np

from .batching import IGNORED, Example, merge, stack
from .errors import ModelError
from .layouts import Ids, Layouts, array, sequence

NEAR_IDENTICAL_SHARE = 0.5
# Scales that make scores fit to train on: sums over a sentence are overconfident, and means over it timid.
SUM_WEIGHT, MEAN_WEIGHT = 0.25, 4.0
BAG_MASKS = 4
MAX_CANDIDATE_TOKENS = 8192


def shared_ends(sequences: list[Ids]) -> tuple[int, int]:
    """How many tokens all share at the start and at the end, leaving each at least one of its own."""
    limit = min(map(len, sequences)) - 1
    front = min(len(commonprefix(sequences)), limit)  # type: ignore[type-var]
    back = len(commonprefix([ids[::-1] for ids in sequences]))  # type: ignore[type-var]
    return front, min(back, limit - front)


def are_near_identical(sequences: list[Ids]) -> bool:
    return sum(shared_ends(sequences)) >= NEAR_IDENTICAL_SHARE * max(map(len, sequences))


def as_prior(example: Example) -> Example:
    return {f"prior_{key}": value for key, value in example.items()}


@dataclass
class LikelihoodLayout:
    layouts: Layouts
    story: Ids
    candidates: list[Ids]
    prompt: Ids
    full_stop: Ids
    independent: bool  # every score depends on its own candidate alone, as ranking a bank needs

    def lay_out(self) -> tuple[Example, bool]:
        """The example, and whether the story was cut."""
        if (total := sum(map(len, self.candidates))) > MAX_CANDIDATE_TOKENS:
            raise ModelError(f"the candidates take {total} tokens, and the limit is {MAX_CANDIDATE_TOKENS}")
        variants = not self.independent and are_near_identical(self.candidates)
        if self.layouts.backbone_type in ("t5", "causal"):
            (example, kept), weight = self._left_to_right(), SUM_WEIGHT
        else:
            (example, kept), weight = self._masked(variants), MEAN_WEIGHT
        example["prior_groups"] = self._prior_groups(variants)
        example["score_weight"] = np.array(1 if variants else weight, dtype=np.float32)
        return example, len(kept) < len(self.story)

    def _prior_groups(self, variants: bool) -> np.ndarray:
        """For each candidate, those whose highest prior it loses. With no story, the prior is all there is."""
        groups = np.eye(len(self.candidates), dtype=bool)
        if variants or not self.story:
            return np.zeros_like(groups)
        if self.independent:
            return groups
        return groups | [[are_near_identical([one, other]) for other in self.candidates] for one in self.candidates]

    def _left_to_right(self) -> tuple[Example, Ids]:
        """One context, read once, and the candidates end to end, each of which sees only it and itself."""
        layouts, lengths = self.layouts, list(map(len, self.candidates))
        if layouts.is_t5:
            layouts.keep_ending([], max(lengths))
            before, after, first, reserved = layouts.start, self.prompt + layouts.end, layouts.decoder_start_token_id, 0
        else:
            tokenizer = layouts.vocabulary.tokenizer
            start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
            before, after, first = [start], self.prompt[:-1], self.prompt[-1]
            # Independent scores need the same cut whichever candidates share the row.
            reserved = max(*lengths, layouts.max_length // 4 if self.independent else 0)
        kept = layouts.keep_ending(self.story, len(before + after) + reserved)
        example = sequence(before + kept + after) | as_prior(sequence(before + after))
        example["decoder_input_ids"] = array([token for ids in self.candidates for token in (first, *ids[:-1])])
        example["target_ids"] = array([token for ids in self.candidates for token in ids])
        example["target_owners"] = np.repeat(np.arange(len(lengths)), lengths)
        return example, kept

    def _masked(self, variants: bool) -> tuple[Example, Ids]:
        """Variants have their differing words masked in place. Others are read off a few masks, as a bag of words."""
        layouts, mask = self.layouts, self.layouts.vocabulary.tokenizer.mask_token_id
        bag = [mask] * BAG_MASKS + self.full_stop
        if variants:
            front, back = shared_ends(self.candidates)
            targets = [ids[front : len(ids) - back] for ids in self.candidates]
            lead, rest = self.candidates[0][:front], self.candidates[0][front + len(targets[0]) :]
            sizes = sorted(set(map(len, targets)))
            endings = [lead + [mask] * size + rest for size in sizes]
            sources = [sizes.index(len(ids)) for ids in targets]
            reads = [np.eye(len(ids), dtype=bool) for ids in targets]
        else:
            targets, endings, sources = self.candidates, [bag], [0] * len(self.candidates)
            reads = [np.ones((len(ids), BAG_MASKS), dtype=bool) for ids in targets]
        kept = layouts.keep_ending(self.story, len(layouts.start + self.prompt + endings[-1] + layouts.end))

        def cloze(story: Ids, ending: Ids) -> Example:
            example = sequence(layouts.start + story + self.prompt + ending + layouts.end)
            return example | {"mask_positions": np.flatnonzero(example["input_ids"] == mask)}

        example = merge([cloze(kept, ending) for ending in endings], layouts.pad) | as_prior(cloze([], bag))
        example["target_ids"] = stack([array(ids) for ids in targets], IGNORED)
        example["target_sequences"] = array(sources)
        example["target_masks"] = stack(reads, False)  # for each candidate's token, the masks that predict it
        return example, kept

"""Wrong candidates drawn afresh each epoch, from the training rows' own right answers."""

import numpy as np
from datasets import Dataset

from hf_storal.data.tasks.cpt_and_pref import moral_language
from hf_storal.data.tasks.topics import topics
from hf_storal.models import ModelError, MoralChoiceProcessor
from hf_storal.models.batching import Example
from hf_storal.models.layouts import are_near_identical
from hf_storal.text.words import normalize
from hf_storal.training.labelled import LabelledExamples

POOL = 200  # morals looked at for one row


class RedrawnExamples(LabelledExamples):
    """The first `hard` of a row's negatives are those of its pool that share the most words with the story."""

    def __init__(
        self, fixed: LabelledExamples, rows: Dataset, processor: MoralChoiceProcessor, hard: int, seed: int
    ) -> None:
        super().__init__(fixed.examples, fixed.labels, fixed.cut, fixed.answers)
        self.rows, self.processor, self.hard, self.seed = rows.to_list(), processor, hard, seed
        pairs = [(row["story"], row["candidates"][row["label"]]) for row in self.rows]
        self.topics = {moral: topics(moral) for _, moral in pairs}
        self.language = {moral: moral_language(moral, story) for story, moral in pairs}
        self.morals = {its: [moral for moral in self.topics if self.language[moral] == its] for its in ("en", "zh")}
        self.morals_of_story: dict[str, set[str]] = {}
        for story, moral in pairs:
            self.morals_of_story.setdefault(normalize(story), set()).add(moral)

    def candidates(self, index: int, epoch: int) -> tuple[list[str], int]:
        """The row's candidates in a new order, and the right one's place."""
        row, random = self.rows[index], np.random.default_rng([self.seed, epoch, index])
        wrong = list(row["candidates"])
        right = wrong.pop(row["label"])
        # Variants of one sentence, as in PREF, are the task itself.
        if not are_near_identical(self.processor.vocabulary.encode(row["candidates"])):
            taken = frozenset().union(*map(self.topics.__getitem__, self.morals_of_story[normalize(row["story"])]))
            morals = self.morals[self.language[right]]
            drawn = random.choice(len(morals), min(POOL, len(morals)), replace=False)
            pool = [morals[at] for at in drawn if taken.isdisjoint(self.topics[morals[at]])]
            story = topics(row["story"])
            by_overlap = sorted(pool, key=lambda moral: -len(self.topics[moral] & story) / len(self.topics[moral]))
            wrong = list(dict.fromkeys([*by_overlap[: self.hard], *pool, *wrong]))[: len(wrong)]
        order = random.permutation(len(wrong) + 1)
        return [[right, *wrong][at] for at in order], int(order.argmin())

    def example(self, index: int, epoch: int) -> Example:
        candidates, label = self.candidates(index, epoch)
        try:
            (example,), _ = self.processor.encode([self.rows[index]["story"]], [candidates])
        except ModelError:  # the new candidates don't fit, and the row's own are known to
            return super().example(index, epoch)
        return example | {"labels": np.array(label)}

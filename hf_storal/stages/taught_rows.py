"""A distill stage's training rows: candidates for the stories that have none, and the teacher's probabilities."""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

from datasets import Dataset

from hf_storal.data.arguments import DataArguments
from hf_storal.data.tasks.cpt_and_pref import build_task, check_lexicon
from hf_storal.data.tasks.misleading import KINDS
from hf_storal.data.tasks.story_sentence import story_sentence
from hf_storal.errors import UserError
from hf_storal.inference.pickers.picker import Question, Scores
from hf_storal.models import ModelError, MoralChoiceProcessor
from hf_storal.models.ranking import digest_texts, pick
from hf_storal.stages.teacher import Teacher
from hf_storal.training.distill_trainer import TAUGHT

logger = logging.getLogger(__name__)

Row = dict[str, Any]

# Why a training row is left out.
CAUSES = NO_MORAL, NO_RIVALS, TOO_LONG, NOT_SCORED = (
    "no_moral_from_teacher",
    "no_rivals_for_teachers_moral",
    "too_long_for_student",
    "not_scored_by_teacher",
)


def check_builder(args: DataArguments) -> None:
    """What the builder would refuse only when the teacher has written every moral."""
    check_lexicon(args, args.task or "cpt")
    for name in args.misleading or ():
        if not KINDS[name].make:
            raise UserError(f"--misleading {name} can't be made for a teacher's morals; use the kind sentence")


class TaughtRows:
    """A row that the teacher or the student can't use is left out, and counted in `dropped`."""

    def __init__(self, teacher: Teacher, student: MoralChoiceProcessor, args: DataArguments) -> None:
        self.teacher, self.student, self.args = teacher, student, args
        self.config, self.source = teacher.config, teacher.source
        self.dropped: Counter[str] = Counter()
        self.has_confidence = True

    def of(self, train: Dataset) -> Dataset:
        rows = train.to_list()
        made = self._made_rows([row["story"] for row in rows if not row["candidates"]])
        rows = [*(row for row in rows if row["candidates"]), *made]
        found = self.teacher.scores(list(map(Question.of, rows)))
        answered = self._sound(list(zip(rows, found, strict=True)), lambda pair: pair[1], NOT_SCORED)
        self.has_confidence = all(scores.has_confidence for _, scores in answered)
        return Dataset.from_list([self._taught(row, scores) for row, scores in answered])

    def _made_rows(self, stories: list[str]) -> list[Row]:
        """A story gets one row, which the teacher reads once. `wanted` counts the candidates that the student gets."""
        if not stories:
            return []
        morals = self.teacher.morals(stories)
        written = self._sound(stories, morals.__getitem__, NO_MORAL)
        pairs = Dataset.from_list([{"story": story, "moral": morals[story]} for story in written])
        splits, dropped = build_task({"train": pairs}, self.args.task or "cpt", self.args, self.source)
        self.dropped += Counter({NO_RIVALS: sum(dropped.values())})
        rows = list(map(self._with_sentence, splits["train"]))
        return self._sound(rows, self._student_fault, TOO_LONG)

    def _with_sentence(self, row: Row) -> Row:
        """The teacher scores it even if the student is to go without, so that one cache serves both."""
        story, candidates = row["story"], row["candidates"]
        has_one = "sentence" in (self.args.misleading or ())
        sentence = None if has_one else story_sentence(story, candidates, row["label"])
        offered = [*candidates, *filter(None, [sentence])]
        wanted = len(offered if self.config.story_sentences else candidates)
        return {"story": story, "candidates": offered, "wanted": wanted}

    def _student_fault(self, row: Row) -> UserError | None:
        try:
            self.student.encode([row["story"]], [row["candidates"]])
        except ModelError as error:
            return UserError(error.cause)
        return None

    def _taught(self, row: Row, scores: Scores) -> Row:
        candidates = row["candidates"][: row.get("wanted")]
        temperature = self.config.teacher_temperature if scores.has_confidence else 1
        shares = (scores.logits[: len(candidates)] / temperature).softmax(-1).tolist()
        places = list(range(len(candidates)))
        if "wanted" in row:  # or a student that sees places would learn that the last is the story's sentence
            places.sort(key=lambda at: digest_texts(row["story"], candidates[at]))
        candidates, shares = [candidates[at] for at in places], [shares[at] for at in places]
        return {"story": row["story"], "candidates": candidates, "label": pick(candidates, shares), TAUGHT: shares}

    def _sound(self, items: list[Any], result_of: Callable[[Any], Any], cause: str) -> list[Any]:
        results = list(map(result_of, items))
        faults = [result for result in results if isinstance(result, UserError)]
        if len(faults) == len(items):
            raise UserError(f"no row is left to train on; the first: {faults[0].cause}", file=self.source)
        if faults:
            logger.warning("%s: left out %d of %d rows; the first: %s", self.source, len(faults), len(items), faults[0])
            self.dropped[cause] += len(faults)
        return [item for item, result in zip(items, results, strict=True) if not isinstance(result, UserError)]

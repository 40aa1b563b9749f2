"""Which stage is best at a task and which beats its baseline, with all the task's tests corrected together."""

import contextlib
import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hf_storal.errors import UserError
from hf_storal.evaluation.results import NO_STORY, known
from hf_storal.evaluation.statistics import SIGNIFICANCE, Difference, corrected, mcnemar_p_value
from hf_storal.evaluation.summary import RunSummary, StageSummary, difference_between
from hf_storal.hub.figures import ACCURACY

logger = logging.getLogger(__name__)


def rows_of(stage: StageSummary) -> object:
    """The same for stages that were scored on the same rows."""
    if not stage.results:
        return stage.split, stage.metric("n"), stage.record.data.digest
    return stage.split, *sorted(zip(stage.results[0].ids, map(str, stage.results[0].labels), strict=True))


def ignores_story(stage: StageSummary) -> bool:
    """Whether the story adds nothing that can be told from noise.

    This is asked of the models as trained, so it is a sign test over rows, and the seeds' spread is left out.
    """
    if not stage.results or not all(NO_STORY in result.values for result in stage.results):
        return False
    seeds = [known(result.values[ACCURACY] - result.values[NO_STORY]) for result in stage.results]
    if len(set(map(len, seeds))) > 1:
        return False
    gains = np.sum(seeds, axis=0)
    helped, hurt = int((gains > 0).sum()), int((gains < 0).sum())
    return helped < hurt or mcnemar_p_value(helped, hurt) >= SIGNIFICANCE


@dataclass(frozen=True)
class Standings:
    summary: RunSummary
    stages: list[StageSummary]  # of one task

    @cached_property
    def rankings(self) -> list[list[StageSummary]]:
        """Best first, for each set of rows. A grid enters its winner alone, or test rows would choose among cells."""
        alike: dict[object, list[StageSummary]] = {}
        for stage in self.stages:
            if not stage.entry.grid_of or stage.name in self.summary.winners:
                alike.setdefault(rows_of(stage), []).append(stage)
        return [sorted(stages, key=lambda stage: stage.score, reverse=True) for stages in alike.values()]

    @cached_property
    def differences(self) -> dict[tuple[str, str], Difference]:
        """The best against each of the others, and each stage against its baseline. A pair counts once."""
        found: dict[tuple[str, str], Difference] = {}
        for best, *others in self.rankings:
            for other in others:
                with contextlib.suppress(UserError):  # they left no predictions, and the report says so
                    found[best.name, other.name] = difference_between(best, other)
        for stage in self.stages:
            baseline = None if stage.writes else self.summary.baseline_of(stage)  # a writer's are in its own table
            if baseline and not found.keys() & {(stage.name, baseline.name), (baseline.name, stage.name)}:
                try:
                    found[stage.name, baseline.name] = difference_between(stage, baseline)
                except UserError as error:
                    logger.warning("%s is not compared with %s: %s", stage.name, baseline.name, error)
        return corrected(found)

    def difference(self, stage: StageSummary, rival: StageSummary) -> Difference | None:
        if (rival.name, stage.name) in self.differences:
            return -self.differences[rival.name, stage.name]
        return self.differences.get((stage.name, rival.name))

    def marks(self, stage: StageSummary) -> str:
        is_best = any(ranking[1:] and stage.score == ranking[0].score and stage in ranking for ranking in self.rankings)
        return ", ".join(["best"] * is_best + ["grid winner"] * (stage.name in self.summary.winners))


def standings_of(summary: RunSummary, writes: bool = False) -> dict[str, Standings]:
    return {task: Standings(summary, stages) for task, stages in summary.by_task(writes).items()}

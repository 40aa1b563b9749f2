"""Which stage is best at a task and which beats its baseline, with all the task's tests corrected together."""

import contextlib
import logging
from dataclasses import dataclass
from functools import cached_property

from hf_storal.errors import UserError
from hf_storal.evaluation.comparison import PairedScores
from hf_storal.evaluation.predictions import read_predictions
from hf_storal.evaluation.statistics import SIGNIFICANCE, Difference, corrected, mcnemar_p_value, mean_difference
from hf_storal.evaluation.summary import RunSummary, StageSummary, difference_between, paired_files

logger = logging.getLogger(__name__)


def score_of(stage: StageSummary) -> float:
    return stage.metric(stage.headline) or 0.0


def rows_of(stage: StageSummary) -> object:
    """The same for stages that were scored on the same rows."""
    if (rows := stage.first_predictions(stage.split)) is None:
        return stage.split, stage.metric("n"), stage.record.data.digest
    return stage.split, *sorted((str(row["id"]), str(row.get("label"))) for row in rows)


def headline_difference(stage: StageSummary, rival: StageSummary) -> Difference:
    if not stage.writes:
        return difference_between(stage, rival)
    ours, theirs = paired_files(stage, rival)
    values = PairedScores.read(ours + theirs).of(stage.headline)
    return mean_difference(values[: len(ours)], values[len(ours) :])


def ignores_story(stage: StageSummary) -> bool:
    """Whether the story adds nothing that can be told from noise.

    This is asked of the models as trained, so it is a sign test over rows, and the seeds' spread is left out.
    """
    paths = [] if stage.writes else stage.prediction_files(stage.split)
    seeds = [[row for row in read_predictions(path) if row.get("label") is not None] for path in paths]
    if not seeds or len(set(map(len, seeds))) > 1 or not all("no_story_prediction" in rows[0] for rows in seeds):
        return False
    gains = [
        sum((row["prediction"] == row["label"]) - (row["no_story_prediction"] == row["label"]) for row in same_row)
        for same_row in zip(*seeds, strict=True)
    ]
    helped, hurt = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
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
        return [sorted(stages, key=score_of, reverse=True) for stages in alike.values()]

    @cached_property
    def differences(self) -> dict[tuple[str, str], Difference]:
        """The best against each of the others, and each stage against its baseline. A pair counts once."""
        found: dict[tuple[str, str], Difference] = {}
        for best, *others in self.rankings:
            for other in others:
                with contextlib.suppress(UserError):  # they left no predictions, and the report says so
                    found[best.name, other.name] = headline_difference(best, other)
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
        is_best = any(
            ranking[1:] and score_of(stage) == score_of(ranking[0]) and stage in ranking for ranking in self.rankings
        )
        return ", ".join(["best"] * is_best + ["grid winner"] * (stage.name in self.summary.winners))


def standings_of(summary: RunSummary, writes: bool = False) -> dict[str, Standings]:
    return {task: Standings(summary, stages) for task, stages in summary.by_task(writes).items()}

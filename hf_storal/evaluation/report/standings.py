"""Which stage is best at a task and which beats its baseline, with all the task's tests corrected together."""

import contextlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np

from hf_storal.errors import UserError
from hf_storal.evaluation.comparison import difference_in, measured_apart, paired, shared_values
from hf_storal.evaluation.results import NO_STORY, known
from hf_storal.evaluation.statistics import SIGNIFICANCE, Difference, corrected, mcnemar_p_value, mean_difference
from hf_storal.evaluation.summary import RunSummary, StageSummary, difference_between, paired_seeds
from hf_storal.hub.figures import ACCURACY, PAIRED_SCORES, WRITING_CONTROLS, WRITING_HEADLINE, gain_key, score_key
from hf_storal.store.records import CONTROL_LABELS

logger = logging.getLogger(__name__)


def rows_of(stage: StageSummary) -> object:
    """The same for stages that were scored on the same rows."""
    if not stage.results:
        return (
            stage.split,
            stage.metric("n"),
            stage.record.scored_digests.get(stage.split or "", stage.record.data.digest),
        )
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


def level(score: float) -> float:
    """Two means over seeds may be equal but for rounding."""
    return round(score, 9)


def writing_controls(stage: StageSummary) -> list[str]:
    return [control for control in WRITING_CONTROLS if stage.metric(score_key(WRITING_HEADLINE, control)) is not None]


def unbeaten_control(ranking: list[StageSummary]) -> tuple[str, float] | None:
    """The name and score of the best of all these stages' controls, if that does at least as well as the first."""
    best = ranking[0]
    keys = {score_key(WRITING_HEADLINE, name): name for name in WRITING_CONTROLS} if best.writes else CONTROL_LABELS
    scores = [(name, own) for key, name in keys.items() for stage in ranking if (own := stage.metric(key)) is not None]
    return max((each for each in scores if level(each[1]) >= level(best.score)), key=itemgetter(1), default=None)


@dataclass(frozen=True)
class Control:
    """As a rival, which no stage's name can be taken for."""

    name: str


Family = dict[tuple[str, str | Control], Difference]  # by a stage's name and its rival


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
        return [sorted(stages, key=lambda stage: level(stage.score), reverse=True) for stages in alike.values()]

    @cached_property
    def families(self) -> dict[str, Family]:
        """For each score, every test that the report shows, corrected together. A pair counts once.

        The best meets each of the others, each stage its baseline, and a writer its controls.
        """
        found: dict[str, Family] = defaultdict(dict)
        for best, *others in self.rankings:
            for other in others:
                with contextlib.suppress(UserError):  # they left no predictions, and the report says so
                    found[best.headline][best.name, other.name] = difference_between(best, other)
        for stage in self.stages:
            baseline = self.summary.baseline_of(stage)
            rivals: list[StageSummary | Control] = [*filter(None, [baseline]), *map(Control, writing_controls(stage))]
            for rival in rivals:
                key = rival if isinstance(rival, Control) else rival.name
                try:
                    for score, difference in _gains(stage, rival).items():
                        if (key, stage.name) not in found[score]:
                            found[score].setdefault((stage.name, key), difference)
                except UserError as error:
                    logger.warning("%s is not compared with %s: %s", stage.name, rival.name, error)
        return {score: corrected(family) for score, family in found.items()}

    def difference(self, stage: StageSummary, rival: StageSummary | Control, score: str = "") -> Difference | None:
        """By default in the stage's headline score."""
        family = self.families.get(score or stage.headline, {})
        if isinstance(rival, Control):
            return family.get((stage.name, rival))
        if (rival.name, stage.name) in family:
            return -family[rival.name, stage.name]
        return family.get((stage.name, rival.name))

    def marks(self, stage: StageSummary) -> str:
        is_best = any(own[1:] and stage in leaders(own) and not unbeaten_control(own) for own in self.rankings)
        return ", ".join(["best"] * is_best + ["grid winner"] * (stage.name in self.summary.winners))


def leaders(ranking: list[StageSummary]) -> list[StageSummary]:
    return [stage for stage in ranking if level(stage.score) == level(ranking[0].score)]


def _gains(stage: StageSummary, rival: StageSummary | Control) -> dict[str, Difference]:
    """By score. One that two stages got from different judges has none."""
    names = [name for name in PAIRED_SCORES if stage.metric(name) is not None]
    if isinstance(rival, Control):
        return _over_control(stage, rival.name, names)
    if not stage.writes:
        return {ACCURACY: difference_between(stage, rival)}
    seeds, apart = paired_seeds(stage, rival), measured_apart(stage.record, rival.record)
    return {name: gain for name in names if name not in apart and (gain := difference_in(name, seeds, len(stage.runs)))}


def _over_control(stage: StageSummary, control: str, names: Sequence[str]) -> dict[str, Difference]:
    if len(stage.runs) == 1:  # from the record, since a stage from the Hub has no predictions
        parts = ("", "_ci_low", "_ci_high", "_p_value")
        stored = {name: [stage.metric(gain_key(name, control) + part) or 0.0 for part in parts] for name in names}
        return {name: Difference(*figures) for name, figures in stored.items()}
    if not stage.results:
        raise UserError(f"it has no {stage.split} predictions")
    seeds = paired(stage.results)
    sides = {name: (shared_values(seeds, name), shared_values(seeds, score_key(name, control))) for name in names}
    return {name: mean_difference(a, b) for name, (a, b) in sides.items() if a.size and b.size}


def standings_of(summary: RunSummary, writes: bool = False) -> dict[str, Standings]:
    return {task: Standings(summary, stages) for task, stages in summary.by_task(writes).items()}

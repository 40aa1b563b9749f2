"""What a report says first, in sentences: which stage is best, and whether its lead is real."""

from collections.abc import Iterable
from dataclasses import dataclass

from hf_storal.evaluation.report.cells import interval_text, p_text
from hf_storal.evaluation.report.standings import Standings, ignores_story
from hf_storal.evaluation.summary import RunSummary, StageSummary
from hf_storal.hub.figures import SCORE_LABELS


@dataclass(frozen=True)
class Conclusion:
    subject: str
    finding: str
    reasons: str = ""

    def __str__(self) -> str:
        return f"{self.subject}: {self.finding} {self.reasons}".rstrip()


def conclusions(summary: RunSummary, tasks: Iterable[Standings]) -> list[Conclusion]:
    """A transfer task is a means to the others, and gets one only when there are none."""
    rankings = [(task, ranking) for task in tasks for ranking in task.rankings]
    ends = [(task, ranking) for task, ranking in rankings if ranking[0].entry.kind != "transfer"]
    grids = [_grid_conclusion(summary, name, cells) for (name, _), cells in summary.grids.items()]
    return [*(_task_conclusion(task, ranking) for task, ranking in ends or rankings), *grids]


def _task_conclusion(task: Standings, ranking: list[StageSummary]) -> Conclusion:
    best, *others = ranking
    rows = f"{best.metric('n'):,.0f} {'validation' if best.split == 'validation' else 'test'} rows"
    score = f"{_score(best, best.score)} on {rows}"
    if best.spread is not None:
        score += f", as the mean of {len(best.runs)} seeds (sd {100 * best.spread:.1f})"
    finding, reasons = _lead(task, best, others) if others else (f"{best.name} has no rival on these rows.", [])
    decided = task.summary.winners.values()
    for grid in dict.fromkeys(stage.entry.grid_of for stage in task.stages):
        if grid and grid not in decided:
            finding += f" That leaves out the grid of {grid}, which has no winner."
    if ignores_story(best):
        blind = 100 * (best.metric("no_story_accuracy") or 0)
        finding += f" Yet the story adds nothing that can be measured: with none, it gets {blind:.1f}%."
    if others and not _have_seeds(*ranking):
        reasons.append("With one seed, this leaves out the luck of training.")
    return Conclusion(best.entry.task, finding, " ".join([f"It gets {score}.", *reasons]))


def _lead(task: Standings, best: StageSummary, others: list[StageSummary]) -> tuple[str, list[str]]:
    runner_up = others[0]
    lead = task.difference(best, runner_up)
    if lead is None:
        return f"{best.name} is best, but its lead over {runner_up.name} can't be tested without predictions.", []
    close = [other.name for other in others if (gap := task.difference(best, other)) and gap.within_noise]
    count = len(task.differences)
    test = p_text(lead.p_value) + (f" after correcting for {count} comparisons" if count > 1 else "")
    reason = f"Against the runner-up, {runner_up.name}: {100 * lead.value:+z.1f} points {interval_text(lead)}, {test}."
    if best.score == runner_up.score:
        return f"{best.name} and {runner_up.name} tie for best.", [reason]
    if close:
        verdict = f"but its lead over {' and '.join(close)} is within noise"
    elif _have_seeds(best, *others):
        verdict = "and its lead is real"
    else:
        verdict = "and its lead holds on these rows, but is untested over seeds"
    return f"{best.name} is best, {verdict}.", [reason]


def _have_seeds(*stages: StageSummary) -> bool:
    """Several each, since two seeds of one stage can differ by more than the rows' noise."""
    return all(len(stage.runs) > 1 for stage in stages)


def _score(stage: StageSummary, value: float) -> str:
    return f"{SCORE_LABELS[stage.headline]} {100 * value:.1f}" if stage.writes else f"{100 * value:.1f}%"


def _grid_conclusion(summary: RunSummary, name: str, cells: list[StageSummary]) -> Conclusion:
    subject, winner = f"The grid of {name}", next((cell for cell in cells if cell.name in summary.winners), None)
    if winner is None:
        return Conclusion(subject, "no winner.", "Its cells need the same validation rows, scored in the same way.")
    score = winner.mean(f"eval_{winner.headline}")
    figure = f"a loss of {winner.mean('eval_loss'):.3f}" if score is None else _score(winner, score)
    planned = sum(entry.grid_of == name and entry.task == winner.entry.task for entry in summary.run.stages)
    so_far = " so far" if sum(len(cell.runs) for cell in cells) < planned else ""
    reason = f"It gets {figure} there, the best of {len(cells)} cells."
    return Conclusion(subject, f"{winner.name} wins on the validation rows{so_far}.", reason)

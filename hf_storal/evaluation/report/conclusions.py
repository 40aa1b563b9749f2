"""What a report says first, in sentences: which stage is best, and whether its lead is real."""

from collections.abc import Iterable
from dataclasses import dataclass

from hf_storal.evaluation.report.cells import interval_text, p_text
from hf_storal.evaluation.report.standings import Standings, ignores_story, leaders, unbeaten_control
from hf_storal.evaluation.summary import RunSummary, StageSummary
from hf_storal.hub.figures import SCORE_LABELS

MOST_LISTED = 6  # in one sentence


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
    best, tied = ranking[0], leaders(ranking)
    control = unbeaten_control(ranking)
    findings = [_place(task, ranking, "ahead of the other stages" if control else "best")]
    if control:
        name, score = control
        subject = "No stage beats" if ranking[1:] else f"{best.name} does not beat"
        lead = findings if ranking[1:] else []
        findings = [f'{subject} the control "{name}", which gets {_score(best, score)}.', *lead]
    decided = task.summary.winners.values()
    for grid in dict.fromkeys(stage.entry.grid_of for stage in task.stages):
        if grid and grid not in decided:
            findings.append(f"That leaves out the grid of {grid}, which has no winner.")
    for stage in filter(ignores_story, tied):
        blind = (
            f"with none, {stage.name if tied[1:] else 'it'} gets {100 * (stage.metric('no_story_accuracy') or 0):.1f}%"
        )
        findings.append(f"{'The' if control else 'Yet the'} story adds nothing that can be measured: {blind}.")
    if lacking := _lacking(task):
        findings.append(f"This may change, since {lacking}.")
    reasons = [_own_score(tied, is_named=bool(control)), *_against_runner_up(task, ranking)]
    if ranking[1:] and not _have_seeds(*ranking):
        reasons.append("With one seed, this leaves out the luck of training.")
    return Conclusion(best.entry.task, " ".join(findings), " ".join(reasons))


def _place(task: Standings, ranking: list[StageSummary], place: str) -> str:
    best, tied = ranking[0], leaders(ranking)
    if not ranking[1:]:
        return f"{best.name} has no rival on these rows."
    others = ranking[len(tied) :]
    close = _listed([other.name for other in others if (gap := task.difference(best, other)) and gap.within_noise])
    if tied[1:]:
        tie = f"{_listed([stage.name for stage in tied])} tie{' for best' if place == 'best' else ''}"
        return f"{tie}, and the lead of {best.name} over {close} is within noise." if close else f"{tie}."
    if task.difference(best, others[0]) is None:
        verdict = f"but its lead over {others[0].name} can't be tested without predictions"
    elif close:
        verdict = f"but its lead over {close} is within noise"
    elif _have_seeds(*ranking):
        verdict = "and its lead is real"
    else:
        verdict = "and its lead holds on these rows, but is untested over seeds"
    return f"{best.name} is {place}, {verdict}."


def _own_score(tied: list[StageSummary], is_named: bool) -> str:
    best = tied[0]
    rows = f"{best.metric('n'):,.0f} {'validation' if best.split == 'validation' else 'test'} rows"
    score = f"{_score(best, best.score)} on {rows}"
    if tied[1:]:
        return f"Each gets {score}."
    if best.spread is not None:
        score += f", as the mean of {len(best.runs)} seeds (sd {100 * best.spread:.1f})"
    return f"{best.name if is_named else 'It'} gets {score}."


def _against_runner_up(task: Standings, ranking: list[StageSummary]) -> list[str]:
    """The runner-up is the first that does not tie for best."""
    best, tied = ranking[0], leaders(ranking)
    runner_up = next(iter(ranking[len(tied) :]), None)
    if runner_up is None or (lead := task.difference(best, runner_up)) is None:
        return []
    count = len(task.families[best.headline])
    test = p_text(lead.p_value) + (f" after correcting for {count} comparisons" if count > 1 else "")
    against = f"{best.name} against" if tied[1:] else "Against"
    return [
        f"{against} the runner-up, {runner_up.name}: {100 * lead.value:+z.1f} points {interval_text(lead)}, {test}."
    ]


def _lacking(task: Standings) -> str:
    """The task's seeds and stages that the recipe has, and that are not finished."""
    summary, own = task.summary, task.summary.stages[task.stages[0].name].entry.task  # not a further test set's name
    entries = (entry for entry in summary.run.stages if entry.task == own and entry.name in summary.unfinished)
    waiting = list(dict.fromkeys(entry.name for entry in entries))
    short = [stage for stage in task.stages if len(stage.runs) < stage.planned_seeds]
    seeds = [f"{stage.name} has {len(stage.runs)} of its {stage.planned_seeds} seeds" for stage in short]
    stages = f"{_listed(waiting)} {'are' if waiting[1:] else 'is'} not finished" if waiting else ""
    return ", and ".join(filter(None, [_listed(seeds), stages]))


def _listed(parts: list[str]) -> str:
    if len(parts) > MOST_LISTED:
        parts = [*parts[: MOST_LISTED - 1], f"{len(parts) - MOST_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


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
    reasons = [f"It gets {figure} there, the best of {len(cells)} cells.", *_broken_tie(winner, cells)]
    return Conclusion(subject, f"{winner.name} wins on the validation rows{so_far}.", " ".join(reasons))


def _broken_tie(winner: StageSummary, cells: list[StageSummary]) -> list[str]:
    merit, others = winner.merit or (), {cell.name: cell.merit or () for cell in cells if cell is not winner}
    if same := [name for name, own in others.items() if own == merit]:
        return [f"It ties with {_listed(same)}, and wins only by coming first."]
    level = [name for name, own in others.items() if own[:1] == merit[:1]]
    has_score = winner.mean(f"eval_{winner.headline}") is not None
    return [f"It ties with {_listed(level)}, and wins by its lower loss."] if level and has_score else []

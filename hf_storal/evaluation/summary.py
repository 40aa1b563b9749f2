"""What a run found: its finished stages, each gathered over seeds and set against its baseline."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev

from hf_storal.data.tasks.lda import SAME_RULE
from hf_storal.errors import UserError
from hf_storal.evaluation.comparison import difference_in, paired
from hf_storal.evaluation.predictions import predictions_path
from hf_storal.evaluation.results import SplitResult
from hf_storal.evaluation.statistics import Difference
from hf_storal.hub.figures import ACCURACY, WRITING_HEADLINE
from hf_storal.store.inventory import refuse_damaged
from hf_storal.store.records import FURTHER_TEST, RUN_FILE, STAGE_FILE, RunEntry, RunRecord, StageRecord, prefix_of


@dataclass(frozen=True)
class SeedRun:
    seed: int
    folder: Path
    record: StageRecord


@dataclass(frozen=True)
class StageSummary:
    entry: RunEntry
    runs: list[SeedRun]  # the finished seeds
    planned_seeds: int
    further_test: str | None = None  # the split to report, in the view of a further test set

    @property
    def name(self) -> str:
        return self.entry.name

    def on(self, further_test: str | None) -> "StageSummary":
        if further_test is None:
            return self
        task = f"{self.entry.task}, on {further_test.removeprefix(FURTHER_TEST)}"
        return replace(self, entry=replace(self.entry, task=task), further_test=further_test)

    @property
    def record(self) -> StageRecord:
        return self.runs[0].record

    @property
    def writes(self) -> bool:
        """Whether its results are scores of written text, in place of an accuracy."""
        return any(f"{prefix}_{WRITING_HEADLINE}" in self.record.results for prefix in self.record.prefixes.values())

    @property
    def headline(self) -> str:
        return WRITING_HEADLINE if self.writes else ACCURACY

    @property
    def split(self) -> str | None:
        """The split to report: test if every seed is scored there, else validation, else none."""
        splits = [self.further_test] if self.further_test else ["test", "validation"]
        return next((split for split in splits if self._values(f"{prefix_of(split)}_{self.headline}")), None)

    @property
    def merit(self) -> tuple[float, ...] | None:
        """On the validation rows, the more the better: its score, with its loss to break a tie."""
        score, loss = self.mean(f"eval_{self.headline}"), self.mean("eval_loss")
        return None if score is None and loss is None else (round(score or 0, 9), -(loss or 0))

    @property
    def validated_on(self) -> tuple[str, ...]:
        """The same for stages whose merits can be compared."""
        record = self.record
        if results := self.results_on("validation"):
            return tuple(sorted(results[0].ids))
        marks = [record.rows.get("validation"), record.files.get("validation"), record.data.config]
        marks += map(record.settings.get, ("build_seed", "nli_classes"))
        if self.measured_by_loss:  # which depends on the tokens too
            marks += [record.method, record.data.digest, record.base_model]
            marks += map(record.settings.get, ("max_seq_length", "validation_split_percentage"))
        return tuple(map(str, marks))

    @property
    def measured_by_loss(self) -> bool:
        """Whether its result is a held-out loss before and after training, in place of an accuracy."""
        return not self.split and bool(self._values("eval_loss_before"))

    def mean(self, key: str) -> float | None:
        values = self._values(key)
        return fmean(values) if values else None

    def metric(self, name: str) -> float | None:
        """The mean over seeds of a metric of the reported split."""
        return self.mean(f"{prefix_of(self.split)}_{name}") if self.split else None

    @property
    def score(self) -> float:
        return self.metric(self.headline) or 0.0

    @property
    def seed_scores(self) -> list[float]:
        return self._values(f"{prefix_of(self.split)}_{self.headline}") if self.split else []

    @property
    def spread(self) -> float | None:
        return stdev(self.seed_scores) if len(self.seed_scores) > 1 else None

    @property
    def follows_sample_data(self) -> bool:
        return any(ancestor.data.origin == "sample" for run in self.runs for ancestor in run.record.ancestors)

    @property
    def follows_papers_rule(self) -> bool:
        """Whether its rows were rebuilt from the official stories, by the rule that made the official rows."""
        return _follows_papers_rule(self.record)

    def prediction_files(self, split: str | None) -> list[Path]:
        """One file a seed, or none if any is missing."""
        paths = [predictions_path(run.folder, split) for run in self.runs]
        return paths if all(path.is_file() for path in paths) else []

    def results_on(self, split: str | None) -> list[SplitResult]:
        return list(map(SplitResult.read, self.prediction_files(split)))

    @cached_property
    def results(self) -> list[SplitResult]:
        """Each seed's on the reported split, or none if any is missing."""
        return self.results_on(self.split)

    def _values(self, key: str) -> list[float]:
        results = [run.record.results for run in self.runs]
        return [result[key] for result in results] if all(key in result for result in results) else []


@dataclass(frozen=True)
class RunSummary:
    run: RunRecord
    stages: dict[str, StageSummary]  # by name; those with a finished seed
    unfinished: list[str]

    @property
    def warnings(self) -> list[tuple[str, str]]:
        """Each stage's name with each of its warnings, once however many seeds gave it."""
        runs = [(name, run) for name, stage in self.stages.items() for run in stage.runs]
        return list(dict.fromkeys((name, text) for name, run in runs for text in run.record.warnings))

    @property
    def grouped_warnings(self) -> list[tuple[str, str]]:
        """Each warning once, after the names of all the stages that gave it."""
        names: dict[str, list[str]] = {}
        for name, text in self.warnings:
            names.setdefault(text, []).append(name)
        return [(", ".join(stages), text) for text, stages in names.items()]

    @cached_property
    def grids(self) -> dict[tuple[str, str], list[StageSummary]]:
        """Each grid's finished cells, by its stage and task. Text to pre-train on is judged by the stages after it."""
        grids: dict[tuple[str, str], list[StageSummary]] = {}
        parents = {entry.parent for entry in self.run.stages}
        for stage in self.stages.values():
            if stage.entry.grid_of and not (stage.measured_by_loss and stage.name in parents):
                grids.setdefault((stage.entry.grid_of, stage.entry.task), []).append(stage)
        return grids

    @cached_property
    def winners(self) -> dict[str, str]:
        """The cells that validate best over their seeds, each with its grid's stage. Test rows have no say."""
        found = {}
        for (name, _), cells in self.grids.items():
            if len({cell.validated_on for cell in cells}) == 1 and all(cell.merit for cell in cells):
                found[max(cells, key=lambda cell: cell.merit or ()).name] = name
        return found

    def baseline_of(self, stage: StageSummary) -> StageSummary | None:
        """A baseline that is a grid stands for its winner."""
        name = stage.entry.baseline or ""
        winners = [self.stages[winner] for winner, grid in self.winners.items() if grid == name]
        on_task = (winner for winner in winners if winner.entry.task == self.stages[stage.name].entry.task)
        baseline = self.stages.get(name) or next(on_task, next(iter(winners), None))
        return baseline and baseline.on(stage.further_test)

    def by_task(self, writes: bool = False) -> dict[str, list[StageSummary]]:
        """The stages with an accuracy, or those that write. Transfer tasks come last, being a means to the others."""
        tasks: dict[str, list[StageSummary]] = {}
        for stage in sorted(self.stages.values(), key=lambda stage: stage.entry.kind == "transfer"):
            for view in map(stage.on, [None, *stage.record.further_tests]):
                if view.split and view.writes == writes:
                    tasks.setdefault(view.entry.task, []).append(view)
        return tasks

    def published(self, stage: StageSummary) -> float | None:
        """The paper's accuracy in percent, only where it can be cited and the whole chain had the paper's data."""
        chain = [step for run in stage.runs for step in (*run.record.ancestors, run.record)]
        official = all(step.data.origin == "official" or _follows_papers_rule(step) for step in chain)
        whole_train = not any(step.settings.get("max_train_samples") for step in chain)
        whole_test = stage.split == "test" and not stage.record.settings.get("max_eval_samples")
        return stage.entry.published if official and whole_train and whole_test and self.run.citation else None


def summarize(folder: str | Path) -> RunSummary:
    """Read a run folder, finished or not, or a single stage's folder."""
    folder = Path(folder)
    run = _load_run(folder)
    entries_by_name: dict[str, list[RunEntry]] = {}
    for entry in run.stages:
        entries_by_name.setdefault(entry.name, []).append(entry)
    stages = {}
    for name, entries in entries_by_name.items():
        runs = [
            SeedRun(entry.seed, folder / entry.folder, StageRecord.load(folder / entry.folder))
            for entry in entries
            if (folder / entry.folder / STAGE_FILE).is_file()
        ]
        for seed_run in runs:
            refuse_damaged(seed_run.folder)
        if runs:
            stages[name] = StageSummary(entries[0], runs, len(entries))
    return RunSummary(run, stages, [name for name in entries_by_name if name not in stages])


def paired_seeds(stage: StageSummary, rival: StageSummary) -> list[SplitResult]:
    """The stage's and then its rival's. Raises UserError unless all left predictions on the same rows."""
    theirs = rival.results if rival.split == stage.split else rival.results_on(stage.split)
    if not stage.results or not theirs:
        raise UserError(f"they do not both have {stage.split} predictions")
    return paired(stage.results + theirs)


def difference_between(stage: StageSummary, rival: StageSummary) -> Difference:
    """In the stage's headline metric."""
    if difference := difference_in(stage.headline, paired_seeds(stage, rival), len(stage.runs)):
        return difference
    raise UserError(f"their predictions do not both have {stage.headline}")


def _follows_papers_rule(record: StageRecord) -> bool:
    return record.data.credit.endswith(SAME_RULE)


def _load_run(folder: Path) -> RunRecord:
    if (folder / RUN_FILE).is_file():
        return RunRecord.load(folder)
    if not (folder / STAGE_FILE).is_file():
        raise UserError(f"{folder}: not the folder of a run or a finished stage (no {RUN_FILE} or {STAGE_FILE})")
    record, name = StageRecord.load(folder), folder.resolve().name
    task = record.data.config or record.data.name
    entry = RunEntry(name, record.settings.get("seed", 0), ".", record.kind, model=name, task=task)
    return RunRecord(name, f"One {record.kind} stage, on {record.base_model}.", citation="", stages=[entry])

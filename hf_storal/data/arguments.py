"""The flags that say which rows a stage gets."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from hf_storal.data.files.read_options import ReadOptions, flag
from hf_storal.errors import UserError

DataStage = Literal["continual", "transfer", "choice", "generation", "distill"]
CHOICE_TASKS = ("cpt", "pref")
GENERATION_TASKS = ("st2mo", "mo2st")
TASKS = CHOICE_TASKS + GENERATION_TASKS
TASK_HELP = "The task to build from stories and morals: cpt or pref; for generation, st2mo (the default) or mo2st."
NEGATIVES = ("unrelated", "lda")
NEGATIVES_HELP = (
    "CPT's wrong morals: unrelated, the default, share no word or theme with the right one; "
    "lda, STORAL's rule, are those of stories in other LDA topics."
)
MISLEADING = ("sentence", "opposite", "beginning", "plot")
MISLEADING_HELP = (
    "Give each CPT row a tempting wrong candidate of each of these kinds: a sentence of the story, the opposite "
    "moral, a moral that suits its beginning, or a fact of the plot, which only the bundled fables have."
)
MAX_WEIGHT = 1000  # more is surely a count of rows, and would fill the memory


def files_flag(description: str) -> Any:
    return field(default=None, metadata={"help": description, "nargs": "+"})


@dataclass(frozen=True)
class SourceArguments(ReadOptions):
    """What a named data set is built from."""

    dataset_config_name: str | None = flag("One config of the data set, such as cpt.")
    data_dir: str | None = flag("Build from the files here instead of downloading.")
    sample: bool = flag("Build from the bundled, model-written sample.", False)
    antonyms: str | None = flag("A file of antonym pairs for PREF, instead of the bundled lexicon.")
    build_seed: int = flag("Seed of splits, wrong candidates, outlines and subsets.", 0)
    negatives: str | None = field(default=None, metadata={"help": NEGATIVES_HELP, "choices": NEGATIVES})
    lda_topics: int | None = flag("With --negatives lda: how many topics. By default 24 in English and 40 in Chinese.")
    misleading: list[str] | None = field(default=None, metadata={"help": MISLEADING_HELP, "choices": MISLEADING})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample and self.data_dir:
            raise UserError("--sample and --data_dir name two different sources; give one")
        if self.build_seed < 0:
            raise UserError(f"--build_seed must be 0 or more, not {self.build_seed}")
        if self.negatives not in (None, *NEGATIVES):
            raise UserError(f"--negatives is {' or '.join(NEGATIVES)}, not {self.negatives!r}")
        if self.lda_topics is not None and self.negatives != "lda":
            raise UserError("--lda_topics needs --negatives lda")
        if self.lda_topics is not None and self.lda_topics < 2:
            raise UserError(f"--lda_topics must be at least 2, not {self.lda_topics}")
        for kind in self.misleading or ():
            if kind not in MISLEADING:
                raise UserError(f"--misleading takes {', '.join(MISLEADING)}, not {kind!r}")

    @property
    def cpt_flag(self) -> str | None:
        """A flag that was given, and that asks for CPT's wrong candidates to be made here."""
        return "--misleading" if self.misleading else "--negatives" if self.negatives else None

    def uses_antonyms(self, task: str) -> bool:
        return task == "pref" or (task == "cpt" and "opposite" in (self.misleading or ()))

    def local_source(self) -> Path | None:
        """The folder, or single file, in `data_dir`."""
        if self.data_dir and not Path(self.data_dir).exists():
            raise UserError(f"{self.data_dir}: no such folder")
        return Path(self.data_dir) if self.data_dir else None


@dataclass(frozen=True)
class DataArguments(SourceArguments):
    dataset_name: str | None = flag("A data set known by name (storal-zh, mnli, ...), a built folder, or a Hub id.")
    # HfArgumentParser reads each value as the union's second type.
    train_file: list[str] | str | None = files_flag("A file to train on, or several to mix.")
    validation_file: list[str] | str | None = files_flag("A file to validate on, or several to join.")
    test_file: list[str] | str | None = files_flag("A file to test on, or several, each of which is scored by itself.")
    task: str | None = field(default=None, metadata={"help": TASK_HELP, "choices": TASKS})
    require_official: bool = flag("Refuse rebuilt, sample and your own data.", False)
    max_train_samples: int | None = flag("Train on a seeded random subset of this many rows.")
    max_eval_samples: int | None = flag("Validate and test on seeded random subsets of this many rows.")
    context_sentences: str | None = flag("The story's sentences to keep, counted from 1: 4, 2-4, 1,3 or none.")
    nli_classes: list[str] | None = flag("The NLI classes to keep, out of entailment, neutral and contradiction.")
    train_weights: list[float] | None = flag(
        "For each train file, how many times an epoch reads it: 2 repeats it, 0.5 is a seeded half."
    )
    group_by: list[str] | None = flag("For a choice or blend stage: the accuracy for each value in these columns.")
    transfer_tasks: list[str] | None = flag(
        "For a transfer stage: several tasks, with a head each. Each is a name, NAME=DIR, a file, a folder or a Hub id."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.task is not None and self.task not in TASKS:
            raise UserError(f"--task is cpt or pref, or for generation st2mo or mo2st, not {self.task!r}")
        for name in ("max_train_samples", "max_eval_samples"):
            if (count := getattr(self, name)) is not None and count < 1:
                raise UserError(f"--{name} must be at least 1, not {count}")
        self._check_mixture()

    def _check_mixture(self) -> None:
        for split, paths in self.paths.items():
            if "" in paths:
                raise UserError(f"--{split}_file has an empty name")
            places = [Path(path).absolute() for path in paths]
            if twice := [path for path, place in zip(paths, places, strict=True) if places.count(place) > 1]:
                advice = "; to repeat it, use --train_weights" if split == "train" else ""
                raise UserError(f"{twice[0]}: given twice in --{split}_file{advice}")
        if self.train_weights is not None:
            weights, files = len(self.train_weights), len(self.paths.get("train", []))
            if weights != files:
                raise UserError(f"--train_weights takes one number for each --train_file: {files}, not {weights}")
            for weight in self.train_weights:
                if not 0 < weight <= MAX_WEIGHT:
                    raise UserError(f"--train_weights must be above 0 and at most {MAX_WEIGHT}, not {weight:g}")
        if self.is_mixture and self.dataset_name:
            raise UserError(f"--dataset_name {self.dataset_name} takes no mixture of files; give one or the other")

    @property
    def is_mixture(self) -> bool:
        has_weights = any(weight != 1 for weight in self.train_weights or [])
        return has_weights or any(len(paths) > 1 for split, paths in self.paths.items() if split != "test")

    @property
    def files(self) -> dict[str, str]:
        """The first file of each split, which is its only one outside a mixture."""
        return {split: paths[0] for split, paths in self.paths.items()}

    @property
    def paths(self) -> dict[str, list[str]]:
        """Every file given, by split."""
        given = {"train": self.train_file, "validation": self.validation_file, "test": self.test_file}
        return {
            split: list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
            for split, value in given.items()
            if value
        }

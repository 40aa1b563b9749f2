"""The flags that say which rows a stage gets."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hf_storal.data.files.read_options import ReadOptions, flag
from hf_storal.errors import UserError

Stage = Literal["continual", "transfer", "choice"]
TASKS = ("cpt", "pref")


@dataclass(frozen=True)
class SourceArguments(ReadOptions):
    """What a named data set is built from."""

    dataset_config_name: str | None = flag("One config of the data set, such as cpt.")
    data_dir: str | None = flag("Build from the files here instead of downloading.")
    sample: bool = flag("Build from the bundled, model-written sample.", False)
    antonyms: str | None = flag("A file of antonym pairs for PREF, instead of the bundled lexicon.")
    build_seed: int = flag("Seed of splits, wrong candidates and subsets.", 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample and self.data_dir:
            raise UserError("--sample and --data_dir name two different sources; give one")
        if self.build_seed < 0:
            raise UserError(f"--build_seed must be 0 or more, not {self.build_seed}")

    def local_source(self) -> Path | None:
        """The folder, or single file, in `data_dir`."""
        if self.data_dir and not Path(self.data_dir).exists():
            raise UserError(f"{self.data_dir}: no such folder")
        return Path(self.data_dir) if self.data_dir else None


@dataclass(frozen=True)
class DataArguments(SourceArguments):
    dataset_name: str | None = flag("A data set known by name (storal-zh, mnli, ...), a built folder, or a Hub id.")
    train_file: str | None = flag("A file to train on.")
    validation_file: str | None = flag("A file to validate on.")
    test_file: str | None = flag("A file to test on.")
    task: str | None = flag("The task to build from stories and morals: cpt or pref.")
    require_official: bool = flag("Refuse rebuilt, sample and your own data.", False)
    max_train_samples: int | None = flag("Train on a seeded random subset of this many rows.")
    max_eval_samples: int | None = flag("Validate and test on seeded random subsets of this many rows.")
    context_sentences: str | None = flag("The story's sentences to keep, counted from 1: 4, 2-4, 1,3 or none.")
    nli_classes: list[str] | None = flag("The NLI classes to keep, out of entailment, neutral and contradiction.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.task is not None and self.task not in TASKS:
            raise UserError(f"--task is cpt or pref, not {self.task!r}")
        for name in ("max_train_samples", "max_eval_samples"):
            if (count := getattr(self, name)) is not None and count < 1:
                raise UserError(f"--{name} must be at least 1, not {count}")

    @property
    def files(self) -> dict[str, str]:
        """The files given, by split."""
        given = {"train": self.train_file, "validation": self.validation_file, "test": self.test_file}
        return {split: path for split, path in given.items() if path}

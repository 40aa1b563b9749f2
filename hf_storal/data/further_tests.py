"""Test files beyond a stage's own test split. Each is read by itself, so adding one changes no other row."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from hf_storal.data.arguments import DataArguments
from hf_storal.data.builders.transfer import TRANSFER_TASKS
from hf_storal.data.corpus import Corpus
from hf_storal.data.mixtures import Part, kind_of_row, short_names
from hf_storal.data.stage_rows import StageRows
from hf_storal.data.tasks.ablations import ablated
from hf_storal.data.user_rows import read_files
from hf_storal.errors import UserError
from hf_storal.store.records import FURTHER_TEST

LONGEST_NAME = 40  # in characters, which leaves a file's name within 255 bytes


def set_apart(args: DataArguments) -> tuple[DataArguments, dict[str, str]]:
    """The flags less the further test files, and those files by their splits' names."""
    paths = args.paths.get("test", [])
    has_own_splits = args.dataset_name and args.dataset_name not in TRANSFER_TASKS
    own, further = (None, paths) if has_own_splits or not paths else (paths[0], paths[1:])
    return replace(args, test_file=own), dict(_named(further))


def _named(paths: list[str]) -> Iterator[tuple[str, str]]:
    """With no underscore, since that ends a result's prefix."""
    taken: set[str] = set()
    for path, short in short_names(paths).items():
        stem = "-".join(re.findall(r"[^\W_]+", str(Path(short).with_suffix(""))))[-LONGEST_NAME:] or "file"
        names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        name = next(name for name in names if name.casefold() not in taken)
        taken.add(name.casefold())
        yield FURTHER_TEST + name, path


def read_further(path: str, args: DataArguments, stage: StageRows, own: Corpus) -> Part:
    """The file's rows as a test split, of the kind that the stage's `own` rows are before any ablation."""
    alone = replace(args, train_file=None, validation_file=None, test_file=path, train_weights=None)
    if not args.task and args.dataset_config_name in ("cpt", "pref"):
        alone = replace(alone, task=args.dataset_config_name)
    (part,) = stage.shaped([read_files({"test": path}, path, alone, stage, own.label_names)], alone)
    corpus = ablated(part.corpus, alone)
    if stage.gives(own) in ("choice", "classification") and kind_of_row(corpus) != kind_of_row(own):
        raise UserError(f"{path} holds {kind_of_row(corpus)}, but this stage's rows are {kind_of_row(own)}")
    return replace(part, corpus=corpus)

"""A source's rows, turned into the kind that a stage reads."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from datasets import Dataset

from hf_storal.data.arguments import DataArguments
from hf_storal.data.builders.story_cloze import BLIND_LABEL
from hf_storal.data.corpus import Corpus, without_held_out
from hf_storal.data.files.kinds import PAIR, kind_of
from hf_storal.data.files.table import Table
from hf_storal.data.mixtures import Part
from hf_storal.data.tasks.cpt_and_pref import build_task, in_splits, right_answers, split_pairs
from hf_storal.data.tasks.st2mo_and_mo2st import build_generation
from hf_storal.errors import UserError
from hf_storal.text.sentences import join_sentences

logger = logging.getLogger(__name__)


def as_texts(parts: list[Part], args: DataArguments) -> list[Part]:
    """A story that one file holds out is left out of every training file."""
    held_out = list(_tested_stories(parts, _training(parts)))
    for part in parts:
        if "moral" in part.corpus.columns and len(parts) > 1:
            held_out += _held_out(in_splits(part.corpus.splits, args.build_seed, part.path))
    if not held_out and not args.text_column:  # with that flag, the rows are mere text
        for table in _training([part for part in parts if "text" in part.corpus.columns]):
            with contextlib.suppress(UserError):  # no later stage could read or split these pairs either
                if kind_of(table) is PAIR:
                    held_out += _held_out(split_pairs(PAIR.read(table).dataset, args.build_seed))
    return [replace(part, corpus=without_held_out(_as_text(part.corpus, args), held_out, "text")) for part in parts]


def without_later_tests(corpus: Corpus, parts: list[Part], further: list[Part]) -> Corpus:
    """Texts, less the stories of further test files. Beside a named data set, any text in those counts."""
    training = [table for table in _training(parts) if table.file]
    every = (part.corpus.splits["test"] for part in further)
    return without_held_out(corpus, _tested_stories(further, training) if training else every, "text")


def _training(parts: list[Part]) -> list[Table]:
    return [part.tables["train"] for part in parts if "train" in part.tables]


def _tested_stories(parts: list[Part], training: list[Table]) -> Iterator[Dataset]:
    """A file that is also given for training holds nothing out."""
    for part in parts:
        for split, table in part.tables.items():
            is_trained_on = table.file and any(Path(table.name).samefile(other.name) for other in training)
            if split != "train" and not is_trained_on and kind_of(table).has_stories:
                yield part.corpus.splits[split]


def _held_out(pairs: dict[str, Dataset]) -> list[Dataset]:
    return [Dataset.from_dict({"text": rows["story"][:]}) for split, rows in pairs.items() if split != "train"]


def _as_text(corpus: Corpus, args: DataArguments) -> Corpus:
    if "text" in corpus.columns:
        return corpus
    name = corpus.provenance.name
    splits = in_splits(corpus.splits, args.build_seed, name) if "moral" in corpus.columns else corpus.splits
    # The other splits are a later stage's to be judged on.
    if "train" not in splits:
        raise UserError(f"{name}: no train split to take stories from")
    stories = list(dict.fromkeys(splits["train"]["story"][:]))
    texts = corpus.altered({"train": Dataset.from_dict({"text": stories})})
    return without_held_out(texts, (rows for split, rows in splits.items() if split != "train"), "story")


def as_choices(corpus: Corpus, args: DataArguments, may_split: bool, beside: Sequence[Dataset] = ()) -> Corpus:
    name = corpus.provenance.name
    if "target" in corpus.columns:
        raise UserError(f"{corpus.provenance.describe()} has texts to write; it suits a generation stage")
    if "moral" in corpus.columns:
        if not args.task:
            raise UserError(f"{name} holds stories with morals, but no candidates; add --task cpt or --task pref")
        pairs = in_splits(corpus.splits, args.build_seed, name) if may_split else corpus.splits
        return _rebuilt(corpus, args.task, *build_task(pairs, args.task, args, name, beside))
    if "candidates" not in corpus.columns:
        raise unsuited(corpus, "stories with candidates")
    splits = {split: _without_blind_labels(rows) for split, rows in corpus.splits.items()}
    for split, rows in splits.items():
        where = corpus.files.get(split, [name])[0]
        if split != "test" and "label" not in rows.column_names:
            raise UserError(f"{where}: the {split} rows have no labels")
        if args.task == "pref" and (most := max(map(len, rows["candidates"][:]))) > 2:
            raise UserError(
                f"{where}: rows have up to {most} candidates, but PREF has two; "
                "leave out --task pref, or give stories with morals"
            )
    return replace(corpus, splits=splits)


def unsuited(corpus: Corpus, wanted: str) -> UserError:
    better = "continual" if corpus.label_names is None else "transfer"
    return UserError(f"{corpus.provenance.describe()} has no {wanted}; it suits a {better} stage")


def _rebuilt(corpus: Corpus, task: str, splits: dict[str, Dataset], dropped: dict[str, int]) -> Corpus:
    origin = "rebuilt" if corpus.provenance.origin == "official" else corpus.provenance.origin
    return replace(corpus, provenance=replace(corpus.provenance, origin=origin, config=task)).altered(splits, dropped)


def as_generation(corpus: Corpus, args: DataArguments, may_split: bool) -> Corpus:
    name, task = corpus.provenance.name, str(args.task)
    if "target" in corpus.columns and corpus.provenance.config == task and list(corpus.splits) != ["train"]:
        return corpus
    if not {"moral", "candidates"} & set(corpus.columns):
        raise unsuited(corpus, "stories with morals")
    if task == "st2mo" and "outline" in corpus.columns:
        logger.warning("%s has outlines, but the task is st2mo; to write its stories, pass --task mo2st", name)
    pairs = {split: _as_pairs(rows, f"{name}: the {split} rows") for split, rows in corpus.splits.items()}
    pairs = in_splits(pairs, args.build_seed, name) if may_split else pairs
    return _rebuilt(corpus, task, *build_generation(pairs, task, args.build_seed, name))


def _as_pairs(rows: Dataset, what: str) -> Dataset:
    """A task's rows, as the whole stories and the morals that they were made from."""
    if "candidates" in rows.column_names:
        if "label" not in _without_blind_labels(rows).column_names:
            raise UserError(f"{what} have no labels")
        return right_answers(rows)
    if "target" not in rows.column_names:
        return rows
    if "beginning" not in rows.column_names:
        return rows.select_columns(["story", "moral"])
    stories = list(map(join_sentences, rows["beginning"][:], rows["story"][:]))
    return rows.remove_columns(["story", "target"]).add_column("story", stories)


def _without_blind_labels(rows: Dataset) -> Dataset:
    is_blind = "label" in rows.column_names and set(rows["label"][:]) == {BLIND_LABEL}
    return rows.remove_columns("label") if is_blind else rows

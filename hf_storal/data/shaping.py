"""A source's rows, turned into the kind that a stage reads."""

import logging
from dataclasses import replace

from datasets import Dataset

from hf_storal.data.arguments import DataArguments, DataStage
from hf_storal.data.builders.story_cloze import BLIND_LABEL
from hf_storal.data.corpus import Corpus, without_held_out
from hf_storal.data.tasks.cpt_and_pref import build_task, in_splits, right_answers
from hf_storal.data.tasks.st2mo_and_mo2st import build_generation
from hf_storal.errors import UserError
from hf_storal.text.sentences import join_sentences

logger = logging.getLogger(__name__)


def as_text(corpus: Corpus, args: DataArguments) -> Corpus:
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


def as_task(corpus: Corpus, args: DataArguments, stage: DataStage, may_split: bool = True) -> Corpus:
    """Training pairs that come alone are split, unless other files hold the other splits."""
    name = corpus.provenance.name
    if stage == "generation":
        return _as_generation(corpus, args, may_split)
    if "target" in corpus.columns:
        raise UserError(f"{corpus.provenance.describe()} has texts to write; it suits a generation stage")
    if "moral" in corpus.columns:
        if not args.task:
            raise UserError(f"{name} holds stories with morals, but no candidates; add --task cpt or --task pref")
        pairs = in_splits(corpus.splits, args.build_seed, name) if may_split else corpus.splits
        return _rebuilt(corpus, args.task, *build_task(pairs, args.task, args, name))
    if "candidates" in corpus.columns:
        splits = {split: _without_blind_labels(rows) for split, rows in corpus.splits.items()}
        for split, rows in splits.items():
            if split != "test" and "label" not in rows.column_names:
                raise UserError(f"{args.files.get(split, name)}: the {split} rows have no labels")
            if args.task == "pref" and (most := max(map(len, rows["candidates"][:]))) > 2:
                raise UserError(
                    f"{args.files.get(split, name)}: rows have up to {most} candidates, but PREF has two; "
                    "leave out --task pref, or give stories with morals"
                )
        return replace(corpus, splits=splits)
    if stage == "choice" or corpus.label_names is None:
        wanted = "stories with candidates" if stage == "choice" else "labelled rows"
        better = "continual" if corpus.label_names is None else "transfer"
        raise UserError(f"{corpus.provenance.describe()} has no {wanted}; it suits a {better} stage")
    return corpus


def _rebuilt(corpus: Corpus, task: str, splits: dict[str, Dataset], dropped: dict[str, int]) -> Corpus:
    origin = "rebuilt" if corpus.provenance.origin == "official" else corpus.provenance.origin
    return replace(corpus, provenance=replace(corpus.provenance, origin=origin, config=task)).altered(splits, dropped)


def _as_generation(corpus: Corpus, args: DataArguments, may_split: bool) -> Corpus:
    name, task = corpus.provenance.name, str(args.task)
    if "target" in corpus.columns and corpus.provenance.config == task and list(corpus.splits) != ["train"]:
        return corpus
    if not {"moral", "candidates"} & set(corpus.columns):
        better = "continual" if corpus.label_names is None else "transfer"
        raise UserError(f"{corpus.provenance.describe()} has no stories with morals; it suits a {better} stage")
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

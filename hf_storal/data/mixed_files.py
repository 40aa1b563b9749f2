"""Reading each file of a mixture by itself, so that it has its own format, wrong candidates and error messages."""

from dataclasses import replace

from datasets import Dataset

from hf_storal.data.arguments import DataArguments, Stage
from hf_storal.data.corpus import Corpus
from hf_storal.data.shaping import ablated, as_task, as_text
from hf_storal.data.sources import refuse_builder_flags
from hf_storal.data.tasks.held_out import without_held_out
from hf_storal.data.tasks.mixtures import Part
from hf_storal.data.tasks.pair_tasks import in_splits
from hf_storal.data.user_rows import holds_out_stories, kind_to_read, later_tests_in, read_as
from hf_storal.errors import UserError


def read_parts(args: DataArguments, stage: Stage) -> list[Part]:
    """Each file's rows, of the one kind that the stage gets."""
    refuse_builder_flags(args)
    parts = _read_each(args, stage)
    parts = _as_texts(parts, args) if stage == "continual" else _as_tasks(parts, args, stage)
    return [replace(part, corpus=ablated(part.corpus, args)) for part in parts]


def _read_each(args: DataArguments, stage: Stage) -> list[Part]:
    parts: list[Part] = []
    for split, paths in args.paths.items():
        weights = args.train_weights if split == "train" and args.train_weights else [1.0] * len(paths)
        for path, weight in zip(paths, weights, strict=True):
            kind = kind_to_read(path, list(args.paths), args, stage)
            classes = parts[0].corpus.label_names if parts else None
            parts.append(Part(path, read_as(kind, {split: path}, path, args, stage, classes), weight))
    return parts


def _as_tasks(parts: list[Part], args: DataArguments, stage: Stage) -> list[Part]:
    if args.antonyms and all("candidates" in part.corpus.columns for part in parts):
        raise UserError("every file's candidates are given, so --antonyms would do nothing")
    # With no file flags, messages name the part's own file.
    alone = replace(args, train_file=None, validation_file=None, test_file=None, train_weights=None)
    may_split = list(args.paths) == ["train"]
    parts = [replace(part, corpus=as_task(part.corpus, alone, stage, may_split)) for part in parts]
    wanted = kind_of_row(parts[0].corpus)
    advice = ", or give them as --transfer_tasks" if stage == "transfer" else ""
    for part in parts:
        if (kind := kind_of_row(part.corpus)) != wanted:
            raise UserError(
                f"{part.path} holds {kind}, but {parts[0].path} holds {wanted}; mix one kind of row{advice}"
            )
    return parts


def kind_of_row(corpus: Corpus) -> str:
    if "candidates" in corpus.columns:
        return "stories with candidates"
    return "labelled pairs of texts" if "text_pair" in corpus.columns else "labelled texts"


def _as_texts(parts: list[Part], args: DataArguments) -> list[Part]:
    """A story that one file holds out is left out of every training file."""
    stories: list[str] = []
    for part in parts:
        if "moral" in part.corpus.columns:
            splits = in_splits(part.corpus.splits, args.build_seed, part.path)
            stories += [story for split in ("validation", "test") for story in splits[split]["story"][:]]
        elif holds_out_stories(part.path, args.paths.get("train", []), args):
            stories += [story for rows in part.corpus.splits.values() for story in rows["text"][:]]
    held_out = [Dataset.from_dict({"text": stories})]
    for path in () if stories else args.paths.get("train", []):
        held_out += later_tests_in(path, args)
    return [replace(part, corpus=without_held_out(as_text(part.corpus, args), held_out, "text")) for part in parts]

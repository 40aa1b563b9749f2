"""A source's rows, turned into the kind that a stage reads."""

from dataclasses import replace

from datasets import Dataset

from hf_storal.data.arguments import DataArguments, Stage
from hf_storal.data.builders.story_cloze import BLIND_LABEL
from hf_storal.data.corpus import Corpus
from hf_storal.data.tasks import ablations
from hf_storal.data.tasks.held_out import without_held_out
from hf_storal.data.tasks.pair_tasks import build_task, in_splits
from hf_storal.errors import UserError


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


def as_task(corpus: Corpus, args: DataArguments, stage: Stage, may_split: bool = True) -> Corpus:
    """Training pairs that come alone are split, unless other files hold the other splits."""
    name = corpus.provenance.name
    if "moral" in corpus.columns:
        if not args.task:
            raise UserError(f"{name} holds stories with morals, but no candidates; add --task cpt or --task pref")
        pairs = in_splits(corpus.splits, args.build_seed, name) if may_split else corpus.splits
        splits, dropped = build_task(pairs, args.task, args, name)
        origin = "rebuilt" if corpus.provenance.origin == "official" else corpus.provenance.origin
        corpus = replace(corpus, provenance=replace(corpus.provenance, origin=origin, config=args.task))
        return corpus.altered(splits, dropped)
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


def ablated(corpus: Corpus, args: DataArguments) -> Corpus:
    if args.context_sentences is not None:
        corpus = _keep_sentences(corpus, args.context_sentences)
    if args.nli_classes:
        corpus = _keep_classes(corpus, args.nli_classes)
    return corpus


def _without_blind_labels(rows: Dataset) -> Dataset:
    is_blind = "label" in rows.column_names and set(rows["label"][:]) == {BLIND_LABEL}
    return rows.remove_columns("label") if is_blind else rows


def _keep_sentences(corpus: Corpus, spec: str) -> Corpus:
    kept, name = ablations.parse_sentences(spec), corpus.provenance.name
    if "candidates" not in corpus.columns:
        raise UserError(f"--context_sentences is for stories with candidates, which {name} does not give this stage")
    return corpus.altered(
        {split: ablations.keep_sentences(rows, kept, f"{name} ({split})") for split, rows in corpus.splits.items()}
    )


def _keep_classes(corpus: Corpus, given: list[str]) -> Corpus:
    classes, name = ablations.parse_nli_classes(given), corpus.provenance.name
    if not set(classes) <= set(corpus.label_names or []):
        raise UserError(f"--nli_classes is for an NLI classification task, which {name} is not")
    splits = {
        split: ablations.keep_classes(rows, classes, f"{name} ({split})") for split, rows in corpus.splits.items()
    }
    removed = sum(len(corpus.splits[split]) - len(rows) for split, rows in splits.items())
    return corpus.altered(splits, {"other_class": removed} if removed else {})

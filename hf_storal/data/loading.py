"""The rows that a stage trains and is evaluated on."""

from dataclasses import dataclass, field
from typing import Literal

from datasets import Dataset

from hf_storal.data.arguments import DataArguments, Stage
from hf_storal.data.builders.hub_token import using_hub_token
from hf_storal.data.corpus import Corpus
from hf_storal.data.mixed_files import read_parts
from hf_storal.data.provenance import Provenance
from hf_storal.data.shaping import ablated, as_task, as_text
from hf_storal.data.sources import find_corpus
from hf_storal.data.tasks import ablations
from hf_storal.data.tasks.mixtures import Part, mix
from hf_storal.errors import UserError

Kind = Literal["text", "choice", "classification", "generation"]
_COLUMNS = {
    "text": ("text",),
    "choice": ("story", "candidates", "label", "story_id", "full_story"),
    "classification": ("text", "text_pair", "label"),
    "generation": ("source", "target", "story", "moral", "beginning", "outline"),
}


@dataclass(frozen=True)
class StageData:
    kind: Kind
    splits: dict[str, Dataset]  # any of train, validation and test
    provenance: Provenance
    label_names: list[str] | None  # of a classification task
    dropped: dict[str, int]  # rows left out, by cause
    parts: list[Part] = field(default_factory=list)  # of a mixture
    unused_train: Dataset | None = None  # of a stage that only evaluates, whose controls still draw on it

    @property
    def rows_by_file(self) -> dict[str, Dataset]:
        """A mixture's rows before mixing, by what messages call them, so that a check can name the file and row."""
        return {
            part.source(split): rows
            for part in self.parts
            for split, rows in part.corpus.splits.items()
            if split in self.splits
        }


def load_stage_data(args: DataArguments, stage: Stage, token: str | None = None) -> StageData:
    """Read or build a stage's rows. Every mistake in them is reported here, before any training."""
    args = args.for_stage(stage)
    parts = read_parts(args, stage) if args.is_mixture else []
    if parts:
        corpus = mix(parts, args.build_seed)
    else:
        with using_hub_token(token):
            corpus = find_corpus(args, stage)
        corpus = as_text(corpus, args) if stage == "continual" else as_task(corpus, args, stage)
    if args.require_official and corpus.provenance.origin != "official":
        raise UserError(
            f"{corpus.provenance.describe()} is not the official data, which this stage requires; "
            "pass --require_official false to use it all the same"
        )
    kind = _kind(corpus, stage)
    corpus = _subsets(corpus if parts else ablated(corpus, args), args)
    splits = {
        split: rows.select_columns([name for name in _COLUMNS[kind] if name in rows.column_names])
        for split, rows in corpus.splits.items()
    }
    label_names = corpus.label_names if kind == "classification" else None
    return StageData(kind, splits, corpus.provenance, label_names, corpus.dropped, parts)


def _kind(corpus: Corpus, stage: Stage) -> Kind:
    if stage == "continual":
        return "text"
    if "target" in corpus.columns:
        return "generation"
    return "choice" if "candidates" in corpus.columns else "classification"


def _subsets(corpus: Corpus, args: DataArguments) -> Corpus:
    splits = {
        split: ablations.random_subset(
            rows, args.max_train_samples if split == "train" else args.max_eval_samples, args.build_seed
        )
        for split, rows in corpus.splits.items()
    }
    cut = {split for split, rows in splits.items() if len(rows) < len(corpus.splits[split])}
    # A model trained on fewer rows is still judged on the whole benchmark.
    return corpus.altered(splits, same_benchmark=cut == {"train"}) if cut else corpus

"""Rows for a teacher to answer. A story alone has an empty list of candidates, so that both sorts can be mixed."""

import logging
from dataclasses import replace

from datasets import Dataset, Features, List, Value

from hf_storal.data.arguments import DataArguments
from hf_storal.data.corpus import Corpus
from hf_storal.data.files.choice_layout import candidate_keys
from hf_storal.data.files.kinds import CHOICE, PAIR, kind_of
from hf_storal.data.files.reading import refuse_idle_labels
from hf_storal.data.files.story import read_story
from hf_storal.data.files.table import Table
from hf_storal.data.shaping import as_choices, unsuited
from hf_storal.store.digests import digest_splits

logger = logging.getLogger(__name__)

FEATURES = Features(story=Value("string"), candidates=List(Value("string")), question=Value("string"))


def without_labels(table: Table) -> Dataset:
    kind = kind_of(table)
    if kind is CHOICE or (kind is PAIR and candidate_keys(table.first, table.options)):
        rows = CHOICE.read(table).dataset
        return rows.remove_columns(["label"] if "label" in rows.column_names else [])
    refuse_idle_labels(table)
    if kind is PAIR:
        logger.warning(
            "%s: its morals are not read, as the teacher writes its own; a choice stage learns them", table.name
        )
    return Dataset.from_dict({"story": [read_story(record, table.options) for record in table.records()]})


def as_unlabelled(corpus: Corpus, args: DataArguments) -> Corpus:
    """Each split is taken by itself, since stories alone may be judged on rows with candidates."""
    splits, dropped, provenance = {}, dict(corpus.dropped), corpus.provenance
    with_stories = [rows for rows in corpus.splits.values() if "story" in rows.column_names]
    for split, rows in corpus.splits.items():
        alone = replace(corpus, splits={split: rows}, dropped={})
        if split == "train":
            splits[split] = _for_teacher(alone)
            continue
        judged = as_choices(alone, replace(args, task=args.task or "cpt"), False, with_stories)
        splits[split], provenance = judged.splits[split], judged.provenance
        dropped |= {cause: dropped.get(cause, 0) + count for cause, count in judged.dropped.items()}
    return replace(corpus, splits=splits, dropped=dropped, provenance=replace(provenance, digest=digest_splits(splits)))


def _for_teacher(corpus: Corpus) -> Dataset:
    column = next((name for name in ("story", "text") if name in corpus.columns), None)
    if not column or corpus.label_names:
        raise unsuited(corpus, "stories")
    rows = corpus.splits["train"]
    own = {name: rows[name][:] for name in ("candidates", "question") if name in corpus.columns}
    alone = {"story": rows[column][:], "candidates": [[]] * len(rows), "question": [""] * len(rows)}
    return Dataset.from_dict(alone | own, FEATURES)

"""Records to classification rows."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from datasets import ClassLabel, Dataset, Features, Value

from hf_storal.data.files.candidates import UNLABELLED_MARKS
from hf_storal.data.files.columns import column_key, find_column
from hf_storal.data.files.mapped import mapped_dataset
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Record, or_error, shorten
from hf_storal.data.files.table import Table
from hf_storal.errors import UserError

logger = logging.getLogger(__name__)

MAX_CLASSES = 1000
NLI_CLASSES = ["entailment", "neutral", "contradiction"]
_TEXTS = ("text", "text_pair")
_SENTIMENT140 = {"0": "negative", "4": "positive"}
_SENTIMENT140_NEUTRAL = "2"  # only in its test file, so no model has learnt it


def classification_rows(table: Table, label_names: Sequence[str] | None) -> tuple[Dataset, dict[str, int]]:
    """The labelled rows, and how many were dropped for each reason. `label_names` are the training split's."""
    name, options = table.name, table.options
    roles: list[str] = []
    faults: dict[str, UserError] = {}  # of rows that may yet prove to be unlabelled, and so unused
    counts: Counter[str] = Counter()
    first_seen: dict[str, Record] = {}
    last: list[Record] = []

    def read(record: Record) -> dict[str, str]:
        has_pair = options.text_pair_column or find_column("text_pair", record.cells, options)
        if not roles:
            roles.extend(_TEXTS[: 2 if has_pair else 1])
        if has_pair and "text_pair" not in roles:
            raise record.error("has a second text, but the first row has none")
        key = record.column("class", options)
        label = record.label(key) or record.text(key, "label")
        counts[label] += 1
        first_seen.setdefault(label, record)
        last[:] = [record]
        if len(first_seen) > MAX_CLASSES + len(UNLABELLED_MARKS):
            raise record.error(f"more than {MAX_CLASSES:,} classes; is {record.header(key)!r} the label column?")
        texts = or_error(_texts, record, roles, options)
        if isinstance(texts, UserError):
            if label not in UNLABELLED_MARKS:
                raise texts
            faults.setdefault(label, texts)
            return {"label": label}
        return texts | {"label": label}

    as_written = Features({column: Value("string") for column in (*_TEXTS, "label")})
    written = mapped_dataset(map(read, table.naming_unread(table.records())), as_written)
    record, key = last[0], last[0].column("class", options)
    seen = [label for label in first_seen if label not in UNLABELLED_MARKS]
    meanings = _stored_meanings(table.features, key) or _usual_meanings(record, key, seen, label_names)
    reasons = {"-": "unlabelled"} | ({_SENTIMENT140_NEUTRAL: "neutral"} if meanings is _SENTIMENT140 else {})
    # Elsewhere -1 is a class like any other, as in a scale of -1, 0 and 1.
    if meanings or {each.casefold() for each in label_names or seen} <= set(NLI_CLASSES):
        reasons["-1"] = "unlabelled"
    elif "-1" in faults:
        raise faults["-1"]
    classes = {label: meanings.get(label, label) for label in first_seen if label not in reasons}
    if not classes:
        raise UserError("every row is marked as unlabelled", file=name)
    names = list(label_names or _ordered([*meanings.values(), *classes.values()], sort=not meanings))
    if len(names) < 2:
        raise UserError(f"every labelled row has the class {shorten(names[0])!r}", file=name)

    ids = {label: _class_id(meaning, label, names, first_seen[label]) for label, meaning in classes.items()}
    dropped = dict(Counter(reasons[label] for label in counts.elements() if label in reasons))
    for reason, count in dropped.items():
        logger.warning("%s: dropped %d of %d rows as %s", name, count, len(written), reason)
    rows = (row for batch in written.data.to_batches() for row in batch.to_pylist())
    kept = (row | {"label": ids[row["label"]]} for row in rows if row["label"] in ids)
    schema = Features({**{role: Value("string") for role in roles}, "label": ClassLabel(names=names)})
    return mapped_dataset(kept, schema), dropped


def _texts(record: Record, roles: list[str], options: ReadOptions) -> dict[str, str]:
    """Without IMDB's line breaks."""
    return {role: record.text(record.column(role, options), role).replace("<br />", " ") for role in roles}


def _stored_meanings(features: Mapping[str, Any], key: str) -> dict[str, str]:
    for header, feature in features.items():
        if column_key(header) == key and isinstance(feature, ClassLabel):
            return {str(number): name for number, name in enumerate(feature.names)}
    return {}


def _usual_meanings(record: Record, key: str, seen: list[str], label_names: Sequence[str] | None) -> dict[str, str]:
    """What numbers mean under the columns of SNLI, MNLI and Sentiment140."""
    if "premise" in record.cells and "hypothesis" in record.cells:
        meanings = {str(number): name for number, name in enumerate(NLI_CLASSES)}
        # With only 0 and 1, the task may be any two-class one, such as RTE.
        fits = set(seen) <= meanings.keys() and ("2" in seen or label_names is not None)
    else:
        meanings = _SENTIMENT140
        fits = key == "sentiment" and set(seen) <= {*meanings, _SENTIMENT140_NEUTRAL}
        fits = fits and ("4" in seen or label_names is not None)
    return meanings if fits and (label_names is None or set(label_names) <= set(meanings.values())) else {}


def _ordered(classes: list[str], sort: bool) -> list[str]:
    """One name for each class, whatever its case. NLI classes always come in MNLI's order."""
    names: dict[str, str] = {}
    for name in classes:
        names.setdefault(name.casefold(), name)
    if names.keys() <= set(NLI_CLASSES):
        return NLI_CLASSES
    if not sort:
        return list(names.values())
    return [names[key] for key in sorted(names, key=lambda key: (len(key) if key.isdigit() else 0, key))]


def _class_id(meaning: str, label: str, names: list[str], record: Record) -> int:
    folded = [name.casefold() for name in names]
    for spelling in (meaning.casefold(), label):
        if spelling in folded:
            return folded.index(spelling)
    raise record.error(f"class {shorten(meaning)!r} is not among the training classes ({', '.join(names[:12])})")

"""What to know about a training file and a test file before trusting a score."""

from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

from hf_storal.data.files.kinds import Asked, Rows, kind_of
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.table import Table
from hf_storal.text.duplicates import find_duplicates, find_near_duplicates, story_digest

_EXAMPLES = 20


def check_files(train_file: str | Path, test_file: str | Path, **options: Any) -> dict[str, Any]:
    """Shared stories, and each file's repeats, label balance and lengths. docs/files.md explains the keys."""
    tables = [Table.open(path, ReadOptions(**options)) for path in (train_file, test_file)]
    train_kind, test_kind = map(kind_of, tables)
    train = train_kind.read(tables[0])
    test = test_kind.read(tables[1], Asked(classes=_class_names(train)))
    train_stories, test_stories = _stories(train), _stories(test)
    exact = find_duplicates(test_stories, train_stories)
    near = sorted(set(find_near_duplicates(test_stories, train_stories)).difference(exact))
    report: dict[str, Any] = {
        "overlap": len(exact),
        "near_duplicates": len(near),
        "overlap_rows": [index + 1 for index in exact[:_EXAMPLES]],
        "near_duplicate_rows": [index + 1 for index in near[:_EXAMPLES]],
    }
    if (train_answers := _answers(train)) and (test_answers := _answers(test)):
        report["answer_overlap"] = len(find_duplicates(test_answers, train_answers))
    report["train"] = {"kind": train_kind.name, **_describe(train, train_stories)}
    return report | {"test": {"kind": test_kind.name, **_describe(test, test_stories)}}


def _stories(rows: Rows) -> list[str]:
    """What identifies each row. One premise comes with many hypotheses, so there both texts do."""
    columns = [name for name in ("story", "text", "text_pair") if name in rows.dataset.column_names]
    return [" ".join(parts) for parts in zip(*(rows.dataset[name][:] for name in columns), strict=True)]


def _labels(rows: Rows) -> list[int | None]:
    return rows.dataset["label"][:] if "label" in rows.dataset.column_names else [None] * len(rows.dataset)


def _class_names(rows: Rows) -> list[str] | None:
    return getattr(rows.dataset.features.get("label"), "names", None)


def _answers(rows: Rows) -> list[str]:
    if "candidates" in rows.dataset.features:
        labelled = zip(rows.dataset["candidates"][:], _labels(rows), strict=True)
        return [candidates[label] for candidates, label in labelled if label is not None]
    return rows.dataset["moral"][:] if "moral" in rows.dataset.features else []


def _describe(rows: Rows, stories: list[str]) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "rows": len(stories),
        "repeated_stories": len(stories) - len(set(map(story_digest, stories))),
        "story_characters": _spread([len(story) for story in stories]),
    }
    if "moral" in rows.dataset.features:
        facts["moral_characters"] = _spread([len(moral) for moral in _answers(rows)])
    if "candidates" in rows.dataset.features:
        candidates = rows.dataset["candidates"][:]
        facts["candidates"] = _spread([len(row) for row in candidates])
        facts["candidate_characters"] = _spread([len(text) for row in candidates for text in row])
        facts["repeated_candidates"] = sum(len(set(map(story_digest, row))) < len(row) for row in candidates)
    if "candidates" in rows.dataset.features or _class_names(rows):
        facts |= _label_balance(rows)
    return facts


def _label_balance(rows: Rows) -> dict[str, Any]:
    labels = _labels(rows)
    counts = Counter(label for label in labels if label is not None)
    names = _class_names(rows) or range(max(map(len, rows.dataset["candidates"][:])))
    return {
        "label_balance": {str(name): counts[label] for label, name in enumerate(names)} if counts else {},
        "unlabelled": labels.count(None) + sum(rows.dropped.values()),
    }


def _spread(values: list[int]) -> dict[str, float]:
    return {"min": min(values), "median": median(values), "max": max(values)}

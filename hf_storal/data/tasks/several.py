"""Several transfer tasks as one table of rows, and back."""

from collections.abc import Mapping

from datasets import ClassLabel, Dataset, Features, List, Value, concatenate_datasets

from hf_storal.errors import UserError

TEXT = Value("string")
# `answers` are a choice row's candidates, or the names of a classification task's classes.
FEATURES = Features(
    task=TEXT, text=TEXT, text_pair=TEXT, answers=List(TEXT), is_choice=Value("bool"), label=Value("int64")
)


def label_names_of(rows: Dataset) -> list[str]:
    feature = rows.features.get("label")
    if isinstance(feature, ClassLabel):
        return list(feature.names)
    labels = rows["label"][:] if "label" in rows.column_names else []
    return [str(label) for label in range(max((x for x in labels if isinstance(x, int)), default=0) + 1)]


def join_tasks(tasks: Mapping[str, Dataset]) -> Dataset:
    return concatenate_datasets([_joinable(name, rows) for name, rows in tasks.items()])


def _joinable(name: str, rows: Dataset) -> Dataset:
    is_choice, count, given = "candidates" in rows.column_names, len(rows), rows.to_dict()
    if not count or not {"story" if is_choice else "text", "label"} <= given.keys():
        raise UserError(f"task {name}: it needs rows with text and label, or with story, candidates and label")
    columns = {
        "task": [name] * count,
        "text": given["story" if is_choice else "text"],
        "text_pair": given.get("text_pair", [None] * count),
        "answers": given["candidates"] if is_choice else [label_names_of(rows)] * count,
        "is_choice": [is_choice] * count,
        "label": given["label"],
    }
    return Dataset.from_dict(columns, FEATURES)


def split_tasks(rows: Dataset) -> dict[str, Dataset]:
    places: dict[str, list[int]] = {}
    for place, name in enumerate(rows["task"][:]):
        places.setdefault(name, []).append(place)
    return {name: _as_given(rows.select(own)) for name, own in places.items()}


def _as_given(rows: Dataset) -> Dataset:
    if rows[0]["is_choice"]:
        choices = rows.select_columns(["text", "answers", "label"])
        return choices.rename_columns({"text": "story", "answers": "candidates"})
    texts = rows.select_columns(["text", "text_pair"])
    return texts.add_column("label", rows["label"][:], feature=ClassLabel(names=rows[0]["answers"]))

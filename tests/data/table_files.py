"""Small files for the reader's tests."""

import csv
import io
import json

import openpyxl

from hf_storal.data.files.kinds import PAIR, TEXT, Asked, kind_of
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.reading import story_reader
from hf_storal.data.files.table import Table

HEADER = ["story", "moral1", "moral2", "moral3", "label"]
TABLE = [
    ['A fox said, "Sour grapes," and left.', "We scorn what we cannot get.", "None", "007", 1],
    ["狐狸摘不到葡萄，就说葡萄是酸的。", "团结就是力量。", "吃不到就说不好。", "", 2],
    ["The hare slept.\nThe tortoise won.", "NA", "Unity; always.", "Slow and steady wins.", 3],
]
CLEAN = [
    {"story": story, "candidates": [moral for moral in morals if moral], "label": label - 1}
    for story, *morals, label in TABLE
]


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def write(folder, name, text, encoding="utf-8"):
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


def write_jsonl(folder, rows, name="rows.jsonl"):
    return write(folder, name, "".join(json.dumps(row) + "\n" for row in rows))


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def save(book, folder):
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def read_stories(path):
    """By the reader that `predict` chooses for the file."""
    table = Table.open(path)
    reader = story_reader(table)
    return [reader.read(record)["story"] for record in table.records()]


def read_rows(path, kind=None, label_names=None, **options):
    return _read(Table.open(path, ReadOptions(**options)), kind, label_names)


def convert_rows(rows, name, kind=None, label_names=None, **options):
    return _read(Table.of(rows, name, ReadOptions(**options)), kind, label_names)


def _read(table, kind, label_names):
    return (kind or kind_of(table)).read(table, Asked(classes=label_names))


def read_pairs(path, **options):
    return read_rows(path, PAIR, **options).dataset


def read_texts(path, **options):
    return read_rows(path, TEXT, **options).dataset


def row_kind(path, **options):
    return kind_of(Table.open(path, ReadOptions(**options))).name

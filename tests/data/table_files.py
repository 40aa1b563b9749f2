"""Small files for the reader's tests."""

import csv
import io
import json

import openpyxl

from hf_storal.data.files.formats import file_records
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.reading import story_reader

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
    reader = story_reader(path, ReadOptions())
    return [reader.read(record)["story"] for record in file_records(path, reader.options)]

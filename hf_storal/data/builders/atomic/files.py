"""Triples from ATOMIC's three file forms: the Chinese TSV, the 2020 TSV and the v4 CSV."""

import csv
import itertools
import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from hf_storal.data.files.decoding import OpenFile
from hf_storal.errors import UserError
from hf_storal.text.words import detect_language

logger = logging.getLogger(__name__)

RELATIONS = frozenset({"xIntent", "xNeed", "xAttr", "xEffect", "xReact", "xWant", "oEffect", "oReact", "oWant"})
_COLUMNS = ("head", "relation", "tail")
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')

Triple = tuple[str, str, str]


class Unusable(Exception):
    """A triple that gives no sentence. The message is the cause that it is counted under."""


class _OtherTable(UserError):
    """A sound file that holds something else."""


def triple_files(paths: list[Path], language: str, encoding: str | None) -> list[Path]:
    """Those of a folder's tables that hold triples in this language."""
    kept, refusals = [], []
    for path in paths:
        try:
            heads = [head for head, _, _ in itertools.islice(read_triples(path, encoding), 100)]
            if heads and (found := detect_language(heads)) != language:
                raise _OtherTable(f"these triples are for atomic-{found}-linearized", file=str(path))
            kept.append(path)
        except _OtherTable as refusal:
            refusals.append(refusal)
    if not kept:
        raise refusals[0]
    for cause in refusals:
        logger.warning("Not reading %s", cause)
    return kept


def read_triples(path: Path, encoding: str | None = None) -> Iterator[Triple]:
    lines = OpenFile(path, encoding).lines()
    first = next(lines, "")
    lines = itertools.chain([first], lines)
    # The TSV files hold stray quotation marks, which a CSV parser would pair up across lines.
    rows = (list(map(_unquote, line.split("\t"))) for line in lines) if "\t" in first else csv.reader(lines)
    try:
        yield from _triples(((number, row) for number, row in enumerate(rows, 1) if any(row)), path)
    except csv.Error as error:
        raise UserError(f"broken CSV ({error})", file=str(path)) from None


def _unquote(cell: str) -> str:
    cell = cell.strip()
    quoted = cell.startswith('"') and _QUOTED.fullmatch(cell)
    return quoted[1].replace('""', '"') if quoted else cell


def _triples(rows: Iterator[tuple[int, list[str]]], path: Path) -> Iterator[Triple]:
    first = next(rows, None)
    if first is None:
        raise UserError("the file is empty", file=str(path))
    header = [cell.strip().lower() for cell in first[1]]
    if "event" in header:
        yield from _aggregated_triples(rows, first[1], header.index("event"), path)
        return
    if set(_COLUMNS) <= set(header):
        head, relation, tail = map(header.index, _COLUMNS)
    elif len(header) == len(_COLUMNS):
        head, relation, tail = range(3)
        rows = itertools.chain([first], rows)
    else:
        cause = "expected the columns head, relation and tail, or ATOMIC v4's event"
        raise _OtherTable(cause, file=str(path), row=first[0])
    for number, row in rows:
        if len(row) <= max(head, relation):
            raise UserError("expected a head, a relation and a tail", file=str(path), row=number)
        yield row[head], row[relation].strip(), row[tail] if tail < len(row) else ""


def _aggregated_triples(
    rows: Iterator[tuple[int, list[str]]], header: list[str], event: int, path: Path
) -> Iterator[Triple]:
    """v4 has one event a row, and a JSON list of tails under each relation."""
    relations = {column: name for column, name in enumerate(header) if name in RELATIONS}
    for number, row in rows:
        for column, relation in relations.items():
            try:
                tails = json.loads(row[column])
            except (IndexError, ValueError):
                tails = None
            if not isinstance(tails, list):
                raise UserError(f"{relation} is not a JSON list", file=str(path), row=number)
            yield from ((row[event], relation, str(tail)) for tail in tails)

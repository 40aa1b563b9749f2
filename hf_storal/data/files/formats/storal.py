"""The two layouts of STORAL's training code.

Choices are turned into its third: story, moral1..N, and a label from 1. The writing tasks give a source and a target.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from hf_storal.data.files.decoding import OpenFile
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.data.files.row_record import Place, Record
from hf_storal.errors import UserError

_SENTINEL = re.compile(r"<extra_id_(\d{1,3})>")
_CONTROL = r"(?:<extra_id_\d{1,3}>|</s>)"
_OPENING = re.compile(rf"(?:\s*+{_CONTROL})*+")
_CLOSING = re.compile(rf"(?:{_CONTROL}\s*+){{1,4}}$")
_ANSWER = re.compile(r"\s*(?:<extra_id_(\d{1,3})>)?\s*")


def unpack_marked(record: Record, options: ReadOptions) -> Record:
    """Split BERT's "[MASK]candidate[MASK]candidate[P]story". Any other record is returned as it is."""
    text = record.cells.get("text")
    if not (isinstance(text, str) and text.lstrip().startswith("[MASK]") and "[P]" in text):
        return record
    candidates, _, story = text.partition("[P]")
    return _choice(record.place, story, candidates.split("[MASK]")[1:], record.cells.get("label"), options)


def line_pair_records(file: OpenFile, options: ReadOptions) -> Iterator[Record]:
    """T5's layouts: a line of NAME.source, and on that line of NAME.target its candidates or the text to write."""
    path, is_to_write = file.path, None
    for number, source, target in _line_pairs(file, options):
        is_to_write = _is_to_write(target) if is_to_write is None else is_to_write
        if is_to_write:
            yield Record.of(_line(path, number), [("source", _bare(source)), ("target", _bare(target))], options)
        else:
            candidates, label = _split_target(target, _line(path.with_suffix(".target"), number))
            yield _choice(_line(path, number), source, candidates, label, options)


def is_line_pair(path: Path) -> bool:
    return path.suffix.lower() in (".source", ".target")


def _is_to_write(target: str) -> bool:
    return "<mask>" not in target and bool(_SENTINEL.match(target.lstrip()) or not _SENTINEL.search(_bare(target)))


def source_records(file: OpenFile, options: ReadOptions) -> list[Record]:
    """The lines of NAME.source alone, for when NAME.target is what is to be written."""
    source = _half(file, ".source", options)
    lines = [(number, line) for number, line in enumerate(source.lines(), 1) if line.strip()]
    if not lines:
        raise UserError("empty, with no rows of data", file=str(source.path))
    return [Record.of(_line(source.path, number), [("source", _bare(line))], options) for number, line in lines]


def _line(path: Path, number: int) -> Place:
    return Place(str(path), number, "line")


def _bare(line: str) -> str:
    """Without the sentinel that opens a line and the `</s>` that closes it."""
    return _CLOSING.sub("", _OPENING.sub("", line, count=1))


def _half(file: OpenFile, suffix: str, options: ReadOptions) -> OpenFile:
    if not (path := file.path.with_suffix(suffix)).is_file():
        raise UserError(f"its other half, {path.name}, must be in the same folder", file=str(file.path))
    return file if path == file.path else OpenFile(path, options.encoding)


def _line_pairs(file: OpenFile, options: ReadOptions) -> Iterator[tuple[int, str, str]]:
    source, target = (_half(file, suffix, options) for suffix in (".source", ".target"))
    stories, answers = (half.text().rstrip().split("\n") for half in (source, target))
    for number, (story, line) in enumerate(zip_longest(stories, answers), 1):
        if story is None or line is None:
            raise UserError(f"{source.path} has {len(stories)} lines, but {target.path.name} has {len(answers)}")
        if story.strip() or line.strip():
            yield number, story, line


def _split_target(line: str, place: Place) -> tuple[list[str], int | None]:
    marked, _, tail = line.partition("<mask>")
    *pieces, rest = _SENTINEL.split(marked)
    candidates, sentinels = pieces[::2], pieces[1::2]
    answer = _ANSWER.fullmatch(tail)
    if not candidates or rest.strip() or answer is None:
        raise place.error("expected CANDIDATE<extra_id_1>CANDIDATE<extra_id_2>...<mask><extra_id_ANSWER>")
    if answer[1] is None:
        return candidates, None
    if sentinels.count(answer[1]) != 1:
        raise place.error(f"the answer <extra_id_{answer[1]}> must follow exactly one candidate")
    return candidates, sentinels.index(answer[1]) + 1


def _choice(place: Place, story: str, candidates: Sequence[str], label: Any, options: ReadOptions) -> Record:
    morals = [(f"moral{number}", candidate) for number, candidate in enumerate(candidates, 1)]
    return Record.of(place, [("story", story), *morals, ("label", label)], options)

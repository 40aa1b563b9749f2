"""The two layouts of STORAL's training code, turned into its third: story, moral1..N, and a label from 1."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from hf_storal.data.files.cells import Record
from hf_storal.data.files.decoding import read_text
from hf_storal.data.files.read_options import ReadOptions
from hf_storal.errors import UserError

_SENTINEL = re.compile(r"<extra_id_(\d{1,3})>")
_ANSWER = re.compile(r"\s*(?:<extra_id_(\d{1,3})>)?\s*")


def unpack_marked(record: Record, options: ReadOptions) -> Record:
    """Split BERT's "[MASK]candidate[MASK]candidate[P]story". Any other record is returned as it is."""
    text = record.cells.get("text")
    if not (isinstance(text, str) and text.lstrip().startswith("[MASK]") and "[P]" in text):
        return record
    candidates, _, story = text.partition("[P]")
    return _choice(record.where, story, candidates.split("[MASK]")[1:], record.cells.get("label"), options)


def line_pair_records(path: Path, options: ReadOptions) -> Iterator[Record]:
    """T5's layout: a story a line in NAME.source, and its candidates and answer on that line of NAME.target."""
    source, target = path.with_suffix(".source"), path.with_suffix(".target")
    for file in (source, target):
        if not file.is_file():
            raise UserError(f"{path}: its other half, {file.name}, must be in the same folder")
    stories, answers = (read_text(file, options.encoding).rstrip().split("\n") for file in (source, target))
    for number, (story, line) in enumerate(zip_longest(stories, answers), 1):
        if story is None or line is None:
            raise UserError(f"{source} has {len(stories)} lines, but {target.name} has {len(answers)}")
        if story.strip() or line.strip():
            candidates, label = _split_target(line, f"{target}, line {number}")
            yield _choice(f"{path}, line {number}", story, candidates, label, options)


def _split_target(line: str, where: str) -> tuple[list[str], int | None]:
    marked, _, tail = line.partition("<mask>")
    *pieces, rest = _SENTINEL.split(marked)
    candidates, sentinels = pieces[::2], pieces[1::2]
    answer = _ANSWER.fullmatch(tail)
    if not candidates or rest.strip() or answer is None:
        raise UserError(f"{where}: expected CANDIDATE<extra_id_1>CANDIDATE<extra_id_2>...<mask><extra_id_ANSWER>")
    if answer[1] is None:
        return candidates, None
    if sentinels.count(answer[1]) != 1:
        raise UserError(f"{where}: the answer <extra_id_{answer[1]}> must follow exactly one candidate")
    return candidates, sentinels.index(answer[1]) + 1


def _choice(where: str, story: str, candidates: Sequence[str], label: Any, options: ReadOptions) -> Record:
    morals = [(f"moral{number}", candidate) for number, candidate in enumerate(candidates, 1)]
    return Record.of(where, [("story", story), *morals, ("label", label)], options)

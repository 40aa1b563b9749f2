"""Chapters from the classics' files: prose with a sentence a line, verse inside PHP arrays, or any text files."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from hf_storal.data.builders.four_five.upstream import BOOKS, EXTRACTS, PROSE_ROOT, REPEATS, VERSE_ROOT
from hf_storal.data.builders.split_files import is_visible
from hf_storal.data.files.decoding import read_text
from hf_storal.errors import UserError

_OWN_ROOT = "own"
_TRANSLATION = re.compile(r"(?P<comment>^[ \t]*(//|#).*)|'vernacular'\s*=>\s*\[", re.M)
_PHP_TOKEN = re.compile(r"'(?P<string>(?:[^'\\]|\\.)*)'(?P<key>\s*=>)?|//[^\n]*|/\*.*?\*/|(?P<bracket>[\[\]])", re.S)
_HEXAGRAM_PARTS = ("gua", "yao")  # the other parts are commentaries that 易传 already has
_TRANSLATION_HEADING = re.compile(r"译文[一二三\d]?|意译")


def find_text_files(place: Path) -> dict[str, Path]:
    if place.is_file():
        return {f"{_OWN_ROOT}/{place.name}": place}
    files = {
        f"{_OWN_ROOT}/{path.relative_to(place).as_posix()}": path
        for path in sorted(place.rglob("*"))
        if path.suffix.lower() == ".txt"
        and path.is_file()
        and all(map(is_visible, map(Path, path.relative_to(place).parts)))
    }
    if not files:
        raise UserError(f"no .txt files here, and no {PROSE_ROOT} folder", file=str(place))
    return files


def read_chapters(files: Mapping[str, Path], encoding: str | None, dropped: Counter[str]) -> Iterator[dict[str, str]]:
    for role, path in files.items():
        if role in REPEATS:
            dropped["repeated_chapter"] += 1
            continue
        for book, chapter, text in _read(PurePosixPath(role), path, encoding):
            if text:
                yield {"book": book, "chapter": chapter, "text": text}
            else:
                dropped["empty_chapter"] += 1


def _read(role: PurePosixPath, path: Path, encoding: str | None) -> Iterator[tuple[str, str, str]]:
    text = read_text(path, encoding) if path.stat().st_size else ""
    if role.is_relative_to(PROSE_ROOT):
        # The spaces stand where quotation marks were.
        yield BOOKS[role.parts[1]], "/".join(role.parts[2:-1]), "".join(text.split())
    elif role.is_relative_to(VERSE_ROOT):
        yield _verse(role, read_php_translation(text, path))
    elif role.name in EXTRACTS:
        yield from _read_extracts(text, path)
    else:
        book, *chapter = role.with_suffix("").parts[1:]
        yield book, "/".join(chapter) or book, "\n".join(filter(None, map(str.strip, text.splitlines())))


def _read_extracts(text: str, path: Path) -> Iterator[tuple[str, str, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                row = json.loads(line)
                yield _verse(PurePosixPath(row["path"]), row.get("parts") or {"": row["vernacular"]})
            except (ValueError, KeyError, TypeError, AttributeError):
                cause = "not a JSON object with upstream's path and vernacular"
                raise UserError(cause, file=str(path), row=number) from None


def _verse(role: PurePosixPath, parts: Mapping[str, list[str]]) -> tuple[str, str, str]:
    keys = _HEXAGRAM_PARTS if role.parent.name == "zhouyi" else parts
    lines = [line.strip() for key in keys for line in parts.get(key, [])]
    text = "".join("\n" if _TRANSLATION_HEADING.fullmatch(line) else line for line in lines)
    return BOOKS[role.parent.name], role.stem, text.strip()


def read_php_translation(source: str, path: Path) -> dict[str, list[str]]:
    """The strings of every `vernacular` array, by their key in it ("" for none). The code is read, never run."""
    # Each array is found afresh, because a file has a broken string outside them.
    starts = [start.end() for start in _TRANSLATION.finditer(source) if not start["comment"]]
    parts: dict[str, list[str]] = {}
    end = 0
    for start in starts or [len(source)]:
        if start >= end:  # or it lies inside the array before
            block, end = _read_php_array(source, start, path)
            for key, strings in block.items():
                parts.setdefault(key, []).extend(strings)
    return parts


def _read_php_array(source: str, start: int, path: Path) -> tuple[dict[str, list[str]], int]:
    """The strings of the array that opens just before `start`, and where it ends."""
    parts: dict[str, list[str]] = {}
    key, depth = "", 1
    for token in _PHP_TOKEN.finditer(source, start):
        if token["bracket"]:
            depth += 1 if token["bracket"] == "[" else -1
            if depth == 0:
                return parts, token.end()
        elif token["key"]:
            if depth == 1:
                key = token["string"]
                parts[key] = []  # as in PHP, a key given twice keeps its later value
        elif token["string"]:
            parts.setdefault(key, []).append(re.sub(r"\\(['\\])", r"\1", token["string"]))
    raise UserError("no whole 'vernacular' array in this file", file=str(path))

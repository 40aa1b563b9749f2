"""The classics' files and their chapters: upstream's prose and PHP arrays of verse, or any text files."""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from hf_storal.data.builders.downloading import download_from_github
from hf_storal.data.builders.split_files import is_visible
from hf_storal.data.files.decoding import OpenFile
from hf_storal.errors import UserError

PROSE_REPO = ("NiuTrans/Classical-Modern", "4e746ea9fa99c3c0d7051c45397330bef7b0962d")
VERSE_REPO = ("candocker/website", "f8c57c9bc3a367e38fb3fcd21bf672fb497c414d")
PROSE_ROOT = "双语数据"
VERSE_ROOT = "migrations/books"
# Upstream's folder: the work that it stands for.
BOOKS = {
    "大学章句集注": "大学",
    "中庸": "中庸",
    "论语": "论语",
    "孟子": "孟子",
    "shijing": "诗经",
    "尚书": "尚书",
    "礼记": "礼记",
    "zhouyi": "周易",
    "易传": "周易",
    "左传": "春秋",
}
REPEATS = {f"{PROSE_ROOT}/礼记/大学/target.txt", f"{PROSE_ROOT}/礼记/中庸/target.txt"}
EXTRACTS = ("shijing.jsonl", "zhouyi.jsonl")  # the verse files' translations, one file a line
_POEMS = 305
CLONING_ADVICE = (
    f"Clone github.com/{PROSE_REPO[0]} at commit {PROSE_REPO[1]} and github.com/{VERSE_REPO[0]} at commit "
    f"{VERSE_REPO[1]} (`git checkout COMMIT` in each) into one folder and pass that as --data_dir"
)

_OWN_ROOT = "own"
_TRANSLATION = re.compile(r"(?P<comment>^[ \t]*(//|#).*)|'vernacular'\s*=>\s*\[", re.M)
_PHP_TOKEN = re.compile(r"'(?P<string>(?:[^'\\]|\\.)*)'(?P<key>\s*=>)?|//[^\n]*|/\*.*?\*/|(?P<bracket>[\[\]])", re.S)
_HEXAGRAM_PARTS = ("gua", "yao")  # the other parts are commentaries that 易传 already has
_TRANSLATION_HEADING = re.compile(r"译文[一二三\d]?|意译")


@functools.cache
def upstream_paths() -> tuple[list[str], list[str]]:
    """The prose files and the verse files. They are listed here because the host serves no folder listings."""
    lines = Path(__file__).with_name("classics_index.tsv").read_text(encoding="utf-8").splitlines()
    index = {folder: names.split() for folder, names in (line.split("\t") for line in lines)}
    verse = [f"{VERSE_ROOT}/shijing/{number:02}.php" for number in range(1, _POEMS + 1)]
    verse += [f"{VERSE_ROOT}/zhouyi/{name}.php" for name in index.pop("zhouyi")]
    return [f"{PROSE_ROOT}/{folder}/{name}/target.txt" for folder, names in index.items() for name in names], verse


def download() -> dict[str, Path]:
    files: dict[str, Path] = {}
    for (repo, commit), wanted in zip((PROSE_REPO, VERSE_REPO), upstream_paths(), strict=True):
        folder = download_from_github(repo, commit, wanted, f"{CLONING_ADVICE}, or try --sample")
        files |= {path: folder / path for path in wanted}
    return files


def find_upstream(folder: Path) -> dict[str, Path]:
    """Upstream's files in `folder`, or in clones directly below it."""
    if not folder.is_dir():
        return {}
    roots = [folder.parent] if folder.name == PROSE_ROOT else [folder, *sorted(folder.iterdir())]
    roots = [root for root in roots if (root / PROSE_ROOT).is_dir() or (root / VERSE_ROOT).is_dir()]
    prose, verse = upstream_paths()
    files = {path: root / path for root in roots for path in prose + verse if (root / path).is_file()}
    if not any(path in files for path in verse):
        files |= {name: folder / name for name in EXTRACTS if (folder / name).is_file()}
    return files


def is_upstream(files: Mapping[str, Path]) -> bool:
    return all(role.startswith((PROSE_ROOT, VERSE_ROOT)) or role in EXTRACTS for role in files)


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
    text = OpenFile(path, encoding).text() if path.stat().st_size else ""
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

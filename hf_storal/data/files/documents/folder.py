"""The documents in a folder."""

import logging
import os
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path

from hf_storal.errors import UserError

logger = logging.getLogger(__name__)

MAX_FILES = 100_000
MAX_BYTES = 1_000_000_000

_NOT_THE_USERS = re.compile(r"(?i)(?:\.|~\$).*|__MACOSX|Thumbs\.db|desktop\.ini")
_ABOUT_THE_FOLDER = re.compile(r"(?i)read[_ -]?me(?:[._-].*)?|licen[cs]e|copying|changelog|说明")


def documents_in(folder: Path, suffixes: Collection[str]) -> tuple[list[Path], list[Path]]:
    """Those to read, in the order of their names with 2 before 10; and the other files."""
    if (folder / "config.json").is_file() and any(folder.glob("tokenizer*")):  # its vocab.txt is no story
        raise UserError("a model's folder, not a folder of stories", file=str(folder))
    paths = list(islice(_entries(folder), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise UserError(f"more than {MAX_FILES:,} files and folders; give a smaller folder", file=str(folder))
    files = (path for path in sorted(paths, key=_order) if path.is_symlink() or not path.is_dir())
    sizes = {path: path.stat().st_size if path.is_file() else 0 for path in files}  # a link to a folder is not followed
    documents = {path: size for path, size in sizes.items() if size and path.suffix.lower() in suffixes}
    if sum(documents.values()) > MAX_BYTES:
        raise UserError(f"more than {MAX_BYTES // 10**6:,} MB of documents; give a smaller folder", file=str(folder))
    others = [path for path in sizes if path not in documents]
    if not documents:
        advice = f"; to read {others[0].name}, name it" if others else ""
        raise UserError(f"a folder with no stories in {', '.join(suffixes)} files{advice}", file=str(folder))
    return list(documents), others


def name_in(folder: Path, path: Path) -> str:
    """A name that is not UTF-8, as from an archive that was made on Windows, can't be written as it is."""
    return os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")


def report_unread(folder: Path, others: list[Path]) -> None:
    if others:
        listed = ", ".join(name_in(folder, path) for path in others[:5]) + ", ..." * (len(others) > 5)
        logger.warning("%s: not read, being empty or no documents (%d): %s", folder, len(others), listed)


def _entries(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise UserError(f"cannot be read ({error.strerror})", file=str(error.filename))

    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not _NOT_THE_USERS.fullmatch(name)]
        names = (
            name
            for name in files
            if not (_NOT_THE_USERS.fullmatch(name) or _ABOUT_THE_FOLDER.fullmatch(Path(name).stem))
        )
        yield from (Path(parent, name) for name in (*folders, *names))


def _order(path: Path) -> tuple[str, Path]:
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), path.as_posix().casefold()), path

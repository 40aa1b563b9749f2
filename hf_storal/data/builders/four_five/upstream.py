"""Where the classics lie in their two upstream repositories. Files are known by their paths there."""

import functools
from collections.abc import Mapping
from pathlib import Path

from hf_storal.data.builders.downloading import download_from_github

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


@functools.cache
def paths() -> tuple[list[str], list[str]]:
    """The prose files and the verse files. They are listed here because the host serves no folder listings."""
    lines = Path(__file__).with_name("classics_index.tsv").read_text(encoding="utf-8").splitlines()
    index = {folder: names.split() for folder, names in (line.split("\t") for line in lines)}
    verse = [f"{VERSE_ROOT}/shijing/{number:02}.php" for number in range(1, _POEMS + 1)]
    verse += [f"{VERSE_ROOT}/zhouyi/{name}.php" for name in index.pop("zhouyi")]
    return [f"{PROSE_ROOT}/{folder}/{name}/target.txt" for folder, names in index.items() for name in names], verse


def download() -> dict[str, Path]:
    files: dict[str, Path] = {}
    for (repo, commit), wanted in zip((PROSE_REPO, VERSE_REPO), paths(), strict=True):
        folder = download_from_github(repo, commit, wanted, f"{CLONING_ADVICE}, or try --sample")
        files |= {path: folder / path for path in wanted}
    return files


def find(folder: Path) -> dict[str, Path]:
    """Upstream's files in `folder`, or in clones directly below it."""
    if not folder.is_dir():
        return {}
    roots = [folder.parent] if folder.name == PROSE_ROOT else [folder, *sorted(folder.iterdir())]
    roots = [root for root in roots if (root / PROSE_ROOT).is_dir() or (root / VERSE_ROOT).is_dir()]
    prose, verse = paths()
    files = {path: root / path for root in roots for path in prose + verse if (root / path).is_file()}
    if not any(path in files for path in verse):
        files |= {name: folder / name for name in EXTRACTS if (folder / name).is_file()}
    return files


def is_upstream(files: Mapping[str, Path]) -> bool:
    return all(role.startswith((PROSE_ROOT, VERSE_ROOT)) or role in EXTRACTS for role in files)

"""`hf-storal examples`, which gives an installed package the `examples` folder that a clone has."""

from argparse import Namespace
from importlib import metadata
from pathlib import Path

from hf_storal.errors import UserError
from hf_storal.store.replacing import replacing

INSTALLED = "share/hf-storal/examples/*"  # as in pyproject.toml
FOLDER = Path("examples")
CLONE = Path(__file__).parents[2]


def example_files() -> list[Path]:
    if (CLONE / "pyproject.toml").is_file() and (CLONE / "examples").is_dir():
        return sorted(path for path in (CLONE / "examples").iterdir() if path.is_file())
    return sorted(Path(str(path.locate())) for path in metadata.files("hf-storal") or [] if path.match(INSTALLED))


def copy(args: Namespace) -> None:
    """A file that is already there stays as it is, since the user may have edited it."""
    if not (files := example_files()):
        raise UserError("this installation has lost its example files; install hf-storal again")
    if FOLDER.exists() and not FOLDER.is_dir():
        raise UserError("a file is in the way; move it, or run this in another folder", file=str(FOLDER))
    FOLDER.mkdir(parents=True, exist_ok=True)
    for source in files:
        target = FOLDER / source.name
        if target.exists():
            print(f"Kept {target}, which was already there")
            continue
        with replacing(target) as partial:
            partial.write_bytes(source.read_bytes())
        print(f"Wrote {target}")

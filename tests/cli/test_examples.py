import shutil
import tomllib
from pathlib import Path

import pytest

from hf_storal.cli import examples

ROOT = Path(__file__).parents[2]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The data files of pyproject.toml, laid out and recorded as pip does it."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["data-files"]
    ((place, (pattern,)),) = declared.items()
    packages = tmp_path / "venv/lib/site-packages"
    (tmp_path / "venv" / place).mkdir(parents=True)
    names = [Path(shutil.copy(path, tmp_path / "venv" / place)).name for path in ROOT.glob(pattern)]
    (info := packages / "hf_storal-0.dist-info").mkdir(parents=True)
    (info / "RECORD").write_text("".join(f"../../{place}/{name},,\n" for name in names))
    monkeypatch.syspath_prepend(packages)
    monkeypatch.setattr(examples, "CLONE", packages)
    monkeypatch.chdir(tmp_path)


def test_an_installed_package_writes_the_clones_examples_and_keeps_edits(installed, cli):
    cli("examples")
    assert contents("examples") == contents(ROOT / "examples")
    Path("examples/quiz.csv").write_text("mine")
    Path("examples/pairs.csv").unlink()
    assert "Kept examples/quiz.csv" in cli("examples")
    assert contents("examples") == contents(ROOT / "examples") | {"quiz.csv": b"mine"}


def test_a_clone_writes_them_elsewhere_but_not_over_a_file(tmp_path, monkeypatch, cli, cli_error):
    monkeypatch.chdir(tmp_path)
    Path("examples").write_text("mine")
    assert "a file is in the way" in cli_error("examples")
    Path("examples").unlink()
    cli("examples")
    assert contents("examples") == contents(ROOT / "examples")

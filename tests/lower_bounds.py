"""Prints pyproject.toml's lower bounds as exact pins, and the test tools, for `make test-lowest`."""

import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parents[1] / "pyproject.toml"


def pin(requirement: str) -> str:
    found = re.fullmatch(r"([\w.-]+)[^;]*>=\s*([\w.]+)[^;]*(;.*)?", requirement)
    if not found:
        sys.exit(f"{PYPROJECT.name}: {requirement!r} needs a lower bound, written with >=")
    return "{}=={}{}".format(*found.groups(""))


def main() -> None:
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    oldest = project["requires-python"].removeprefix(">=")
    if oldest != f"{sys.version_info.major}.{sys.version_info.minor}":
        sys.exit(f"The lower bounds have wheels for Python {oldest} only: make test-lowest PYTHON=python{oldest}")
    extras = project["optional-dependencies"]
    # The onnx extra is left out: it needs a newer protobuf than the rest does.
    tools = [name for name in extras["test"] if not name.startswith(project["name"])]
    print(*map(pin, project["dependencies"] + extras["app"]), *tools, sep="\n")


if __name__ == "__main__":
    main()

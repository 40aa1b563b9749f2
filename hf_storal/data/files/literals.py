"""Lists and objects inside a cell, as JSON, pandas (Python's repr) and `datasets` (numpy's repr) write them."""

import ast
import json
import re
import warnings
from typing import Any

from hf_storal.data.files.row_record import JsonObject, Record

_TOKEN = re.compile(
    r"""(?P<text>[uUrR]?(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"))
    | (?P<wrapper>(?:array|list|np\.\w+)(?=\()|,\s*+dtype=[^()]{1,40}(?=\)))
    | (?P<word>[-+.\w]+)
    | (?P<open>[\[({]) | (?P<close>[\])}]) | (?P<other>\S)""",
    re.VERBOSE,
)


class _Elided(Exception):
    pass


def cell_value(record: Record, key: str) -> Any:
    """A cell's list or dictionary if it holds one, even written out as text; otherwise the cell as it is."""
    value = record.cells.get(key)
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        text = record.as_text(value, key)
        try:
            value = _parse(text)
        except _Elided:
            raise record.error(
                f"{record.header(key)!r} is a list that was saved with '...' for its middle; "
                "save the data as JSON Lines or Parquet"
            ) from None
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return value
    return plain(record, key, value)


def plain(record: Record, key: str, value: Any) -> Any:
    """An object as a dictionary, whether JSON or a Parquet map held it, and a tuple as a list."""
    is_map = isinstance(value, list) and value and all(type(item) is tuple and len(item) == 2 for item in value)
    if not (is_map or isinstance(value, JsonObject)):
        return list(value) if isinstance(value, tuple) else value
    members = {str(name): item for name, item in value}
    if len(members) < len(value):
        raise record.error(f"{record.header(key)!r} has a key twice")
    return members


def _parse(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=JsonObject)
    except json.JSONDecodeError:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_as_python(text), mode="eval")
    value = ast.literal_eval(tree)
    if not isinstance(value, list | dict):
        raise ValueError(text)
    constants = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    if ... in constants and len(constants) > 1:  # a lone [...] is prose
        raise _Elided
    return value


def _as_python(text: str) -> str:
    """numpy's repr with the commas that it leaves out. Python itself would join the strings into one."""
    pieces: list[str] = []
    separators: list[set[str]] = [set()]  # those seen in each open bracket
    value_end = None
    for token in _TOKEN.finditer(text):
        kind, piece = token.lastgroup, token[0]
        if kind == "wrapper":
            continue
        if kind in ("text", "word", "open") and pieces and pieces[-1] not in ("[", "(", "{", ",", ":"):
            if token.start() == value_end:
                raise ValueError("nothing between two values")
            pieces.append(",")
            separators[-1].add(" ")
        if piece == ",":
            separators[-1].add(",")
        elif kind == "open":
            separators.append(set())
        elif kind == "close" and (len(separators.pop()) > 1 or not separators):
            raise ValueError("a comma is missing, or a bracket is stray")
        pieces.append("None" if piece == "nan" else piece)
        value_end = token.end()
    return "".join(pieces)

"""What an exported folder holds, and the libraries that it takes."""

import importlib.util
import os
from pathlib import Path

from hf_storal.errors import UserError

GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "model.onnx.data"
TOKENIZER_FILE = "tokenizer.json"
MODULE_FILE = "moral_choice.py"
SETTINGS_FILE = "onnx_export.json"


def is_exported(model: str | Path) -> bool:
    return os.path.isfile(Path(str(model), SETTINGS_FILE))  # noqa: PTH113 - Path would raise for too long a name


def require(*libraries: str) -> None:
    if missing := [name for name in libraries if importlib.util.find_spec(name) is None]:
        raise UserError(f"an ONNX model needs {' and '.join(missing)}: pip install 'hf-storal[onnx]'")

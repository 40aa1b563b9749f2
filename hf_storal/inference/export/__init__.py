"""What an exported folder holds."""

import os
from pathlib import Path

GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "model.onnx.data"
TOKENIZER_FILE = "tokenizer.json"
MODULE_FILE = "moral_choice.py"
CODE_FOLDER = "code"
SETTINGS_FILE = "onnx_export.json"


def is_exported(model: str | Path) -> bool:
    return os.path.isfile(Path(str(model), SETTINGS_FILE))  # noqa: PTH113 - Path would raise for too long a name

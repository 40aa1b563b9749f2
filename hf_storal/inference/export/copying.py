"""An exported folder's code: whole files of ours that import without torch, and a module that opens them."""

import re
from pathlib import Path

from hf_storal import models
from hf_storal.inference.export.folder import CODE_FOLDER, MODULE_FILE
from hf_storal.models import ModelError, MoralChoiceProcessor
from hf_storal.models.checkpoints import SIBLING_IMPORT, module_of

MODELS = Path(models.__file__).parent
OWN_IMPORT = re.compile(r"^from hf_storal\.(?:models|inference\.export)(?=\.)", re.MULTILINE)
MODULE = f'''"""Ranks a story's candidates with the ONNX model beside this file. Start from `MoralChooser`.

`hf-storal export` copied the files in {CODE_FOLDER}/ from hf-storal, whose licence is Apache-2.0.
"""

import hashlib
import importlib
import sys
import types
from pathlib import Path

# The package is named after its place, so that one process can hold the code of several exports.
_code = Path(__file__).resolve().with_name("{CODE_FOLDER}")
_package = types.ModuleType("moral_choice_" + hashlib.sha256(bytes(_code)).hexdigest()[:12])
_package.__path__ = [str(_code)]
sys.modules.setdefault(_package.__name__, _package)

MoralChooser = importlib.import_module(".chooser", _package.__name__).MoralChooser
ModelError = importlib.import_module(".errors", _package.__name__).ModelError
'''


def layout_classes(processor: MoralChoiceProcessor) -> dict[str, str]:
    """Those that make the graph's inputs, each as "file.Class". The rest of a scorer is in the graph."""
    scorer = next(kind for kind in type(processor.scorer).__mro__ if "lay_out" in vars(kind))
    classes = {"scorer": scorer, "layouts": type(processor.layouts)}
    for kind in classes.values():
        if kind.__module__.rpartition(".")[0] != models.__name__:
            raise ModelError(
                f"{kind.__name__} lays rows out with code of its own, and an exported folder holds only hf-storal's; "
                "a scorer exports if it inherits lay_out from Scorer or from one of hf-storal's scorers"
            )
    return {role: f"{module_of(kind)}.{kind.__name__}" for role, kind in classes.items()}


def write_code(folder: Path) -> None:
    """With every scorer and family, so that one export's module opens any other."""
    (folder / MODULE_FILE).write_text(MODULE, encoding="utf-8")
    (folder / CODE_FOLDER).mkdir()
    for name in ("chooser", "family_layouts", *(path.stem for path in MODELS.glob("scorer_*.py"))):
        copy_file(f"{name}.py", folder / CODE_FOLDER)


def copy_file(name: str, folder: Path) -> None:
    """And those that it imports, which all become its siblings."""
    if not (folder / name).exists():
        path = MODELS / name if (MODELS / name).exists() else Path(__file__).with_name(name)
        source = OWN_IMPORT.sub("from ", path.read_text("utf-8"))
        (folder / name).write_text(source, encoding="utf-8")
        for sibling in SIBLING_IMPORT.findall(source):
            copy_file(f"{sibling}.py", folder)

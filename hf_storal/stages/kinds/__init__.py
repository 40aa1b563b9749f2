"""The table of stage kinds. Every file here adds to it."""

import importlib
import pkgutil

from hf_storal.stages.kind import KINDS

for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = ["KINDS"]

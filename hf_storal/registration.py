"""Our classes join transformers' Auto classes as soon as both packages are imported, in either order.

Doing it when ours is imported would make everything wait for torch, even `hf-storal --help`.
"""

import importlib
import importlib.abc
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def register() -> None:
    importlib.import_module("hf_storal.models")
    importlib.import_module("hf_storal.inference.default_writer")


class RegisteringLoader(importlib.abc.Loader):
    def __init__(self, spec: ModuleSpec) -> None:
        self.spec = spec
        self.loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self.spec.loader = self.loader
        self.loader.exec_module(module)
        register()


class TransformersFinder(importlib.abc.MetaPathFinder):
    """It stays after it is asked, since libraries also look for transformers without importing it."""

    def find_spec(self, name: str, *where: Any) -> ModuleSpec | None:  # type: ignore[override]
        if name != "transformers":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, *where):
                spec.loader = RegisteringLoader(spec)
                return spec
        return None


def register_with_transformers() -> None:
    if sys.modules.get("transformers"):
        register()
    else:
        sys.meta_path.insert(0, TransformersFinder())

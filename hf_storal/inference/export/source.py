"""The exported folder's module: `Chooser`, a scorer's `lay_out`, a family's `Layouts`, and all that they use.

Definitions are copied one by one, since their files also hold the networks and so import torch. No token layout is
written a second time, and a scorer from outside the package travels as ours do.
"""

import ast
import importlib
import inspect
import re
import symtable
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from hf_storal.inference.export.chooser import Chooser
from hf_storal.models import ModelError, MoralChoiceProcessor, Scorer

LIBRARIES = {*sys.stdlib_module_names, "numpy", "onnxruntime", "tokenizers"}
OWN_MEMBER = re.compile(r"(?:self|cls|super\(\))\.(\w+)")
MODULE = '''"""Ranks a story's candidates with the ONNX model beside this file. Start from `MoralChooser`, at the end.

`hf-storal export` copied this code from hf-storal, whose licence is Apache-2.0.
"""

{imports}


{definitions}


class MoralChooser({2}):
    layouts_class, scorer = {0}, {1}()
    made_for = {made_for!r}
'''


def bound_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name.partition(".")[0] for alias in statement.names}
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name) and type(node.ctx) is ast.Store}
    return set()


def global_names(scope: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for inner in scope.get_children():
        yield from global_names(inner)


def text_of(statement: ast.stmt, lines: list[str]) -> str:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    return "\n".join(lines[first - 1 : statement.end_lineno])


def renamed(text: str, names: dict[str, str]) -> str:
    """Comments are lost, so text with nothing to rename stays as it is."""
    if all(old == new for old, new in names.items()):
        return text
    (statement,) = ast.parse(text).body
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        statement.name = names[statement.name]
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    return ast.unparse(statement)


class Copier:
    """Gathers top-level definitions, each after those that it uses."""

    def __init__(self, scorer: type[Scorer]) -> None:
        self.packages = {kind.__module__.partition(".")[0] for kind in scorer.__mro__} - LIBRARIES
        self.files: dict[ModuleType, tuple[list[str], list[Any]]] = {}
        self.names: dict[tuple[ModuleType, str], str] = {}
        self.imports: set[str] = set()
        self.definitions: list[str] = []
        self.scorer_members = self._reached_from("lay_out", scorer)

    def copy(self, module: ModuleType, name: str) -> str:
        """Returns its name in the copy, which is another if two files use the same one."""
        value = getattr(module, name)
        if inspect.isclass(value) and value.__module__.partition(".")[0] in self.packages:
            module, name = sys.modules[value.__module__], value.__name__  # a package may hand it out lazily
        if (module, name) in self.names:
            return self.names[module, name]
        lines, statement = self._find(module, name)
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return self._follow(module, statement, name)
        for own in bound_names(statement):
            is_taken = own in self.names.values()
            self.names[module, own] = f"{module.__name__.replace('.', '_')}_{own}" if is_taken else own
        text = text_of(statement, lines)
        if isinstance(statement, ast.ClassDef) and issubclass(value, Scorer):
            kept = [text_of(each, lines) for each in statement.body if bound_names(each) & self.scorer_members]
            text = lines[statement.lineno - 1] + "\n" + ("\n\n".join(kept) or "    pass")
        used = vars(module).keys() & {*global_names(symtable.symtable(text, name, "exec")), *bound_names(statement)}
        names = {each: self.copy(module, each) for each in sorted(used) if not each.startswith("__")}
        self.definitions.append(renamed(text, names))
        return self.names[module, name]

    def _follow(self, module: ModuleType, statement: ast.Import | ast.ImportFrom, name: str) -> str:
        alias = next(each for each in statement.names if name == (each.asname or each.name.partition(".")[0]))
        path = "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else ""
        library = (path or alias.name).partition(".")[0]
        if library in LIBRARIES:
            self.imports.add(f"from {path} " * bool(path) + f"import {ast.unparse(alias)}")
            return name
        if path and library in ("", *self.packages) and not inspect.ismodule(getattr(module, name)):
            return self.copy(importlib.import_module(path, module.__package__), alias.name)
        raise ModelError(f"its layout uses {name}, which an exported folder does not have")

    def _find(self, module: ModuleType, name: str) -> tuple[list[str], Any]:
        if module not in self.files:
            try:
                source = inspect.getsource(module)
            except (OSError, TypeError):  # such as a notebook
                source = ""
            self.files[module] = source.split("\n"), ast.parse(source).body
        lines, statements = self.files[module]
        for statement in reversed(statements):
            if name in bound_names(statement):
                return lines, statement
        raise ModelError(f"{name} must be defined at the top level of a file, to be copied")

    def _reached_from(self, first: str, scorer: type[Scorer]) -> set[str]:
        """The scorer's members that this one uses. The others compute with torch."""
        classes = [self._find(sys.modules[kind.__module__], kind.__name__) for kind in scorer.__mro__[:-1]]
        members = [(bound_names(each), text_of(each, lines)) for lines, kind in classes for each in kind.body]
        reached, new = set(), {first}
        while new:
            reached |= new
            new = {used for names, text in members if names & new for used in OWN_MEMBER.findall(text)} - reached
        return reached


def module_source(processor: MoralChoiceProcessor) -> str:
    scorer, layouts = type(processor.scorer), type(processor.layouts)
    copier = Copier(scorer)
    names = [copier.copy(sys.modules[kind.__module__], kind.__name__) for kind in (layouts, scorer, Chooser)]
    return MODULE.format(
        *names,
        made_for=(processor.scoring, processor.backbone_type),
        imports="\n".join(sorted(copier.imports, key=lambda line: (line.startswith("from"), line))),
        definitions="\n\n\n".join(copier.definitions),
    )

"""Which of the library's code a method's cells can run, found by following its imports."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path

from marklearn.files import json_digest
from marklearn.learners import METHODS
from marklearn.study.provenance import LIBRARY

_ENGINES = ("torch", "transformers", "scikit-learn", "numpy", "scipy")
# They only word what is shown.
_MESSAGES = ("marklearn.errors", "marklearn.progress")
# Tables that grow with each new method. A cell's key holds the rows of them that it uses.
_METHOD_TABLE, _SETTINGS_TABLE = "METHODS", "LearnerSettings"


@dataclass(frozen=True)
class Code:
    # Blind to comments, docstrings and layout.
    digest: str
    # Every name that follows a dot, which shows the settings that it can read.
    attributes: frozenset[str]


def training_code(method: str, modules: Iterable[str], library: Path = LIBRARY) -> Code:
    """The method's learner and the given modules, with all that they import."""
    learner = METHODS[method].learner
    found: dict[str, _Module] = {}
    waiting = [f"marklearn.learners.{learner.partition(':')[0]}", *modules]
    while waiting:
        name = waiting.pop()
        if name not in found and name not in _MESSAGES and (path := _path(name, library)):
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            found[name] = _parse(path.read_bytes(), package)
            for parent, member in found[name].imports:
                child = f"{parent}.{member}"
                waiting.append(child if member and _path(child, library) else parent)
    digests = {name: module.digest for name, module in found.items()}
    return Code(
        json_digest([learner, digests, *map(_version, _ENGINES)]),
        frozenset().union(*(module.attributes for module in found.values())),
    )


@dataclass(frozen=True)
class _Module(Code):
    # (module, member) for `from module import member`, and (module, "") for `import module`.
    imports: tuple[tuple[str, str], ...]


_version = cache(version)


def _path(module: str, library: Path) -> Path | None:
    """None outside the library, and for its top, which only leads to the public API."""
    if not module.startswith("marklearn."):
        return None
    place = library.joinpath(*module.split(".")[1:])
    return next(filter(Path.is_file, [place / "__init__.py", place.with_suffix(".py")]), None)


@cache
def _parse(source: bytes, package: str) -> _Module:
    tree = _WhatRuns().visit(ast.parse(source))
    attributes = frozenset(node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return _Module(json_digest(ast.dump(tree)), attributes, tuple(_imports(tree, package)))


def _imports(tree: ast.AST, package: str) -> Iterator[tuple[str, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((module, alias.name) for alias in node.names)


class _WhatRuns(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        return None if ast.unparse(node.targets[0]) == _METHOD_TABLE else node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if node.name == _SETTINGS_TABLE:
            node.body = [each for each in node.body if not isinstance(each, ast.AnnAssign)]
        return self.generic_visit(node)

"""A cell's key in the store: the data, the settings and the code that it depends on."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from marklearn.files import json_digest
from marklearn.learners import FINE_TUNING, METHODS
from marklearn.learners.settings import LearnerSettings
from marklearn.study.settings import TrainSettings
from marklearn.version import LIBRARY

_ENGINES = ("torch", "transformers", "scikit-learn", "numpy", "scipy")
# They only word what is shown.
_MESSAGES = ("marklearn.errors", "marklearn.terminal")
# Tables that grow with each new method. A cell's key holds the rows of them that it uses.
_METHOD_TABLE, _SETTINGS_TABLES = "METHODS", ("LearnerSettings", "TrainConfig")
_EVERY_CELL = ("marklearn.study.protocol.cells", "marklearn.study.protocol.rationale_sampling")
_SELECTION = ("marklearn.study.protocol.selection",)


def training_code(method: str, modules: Iterable[str], library: Path = LIBRARY) -> str:
    """Hash the method's learner and the given modules, with all that they import."""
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
    return json_digest([learner, digests, *map(_version, _ENGINES)])


@dataclass(frozen=True)
class _Module:
    # Blind to comments, docstrings and layout.
    digest: str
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
    return _Module(json_digest(ast.dump(tree)), tuple(_imports(tree, package)))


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
        if node.name in _SETTINGS_TABLES:
            node.body = [each for each in node.body if not isinstance(each, ast.AnnAssign)]
        return self.generic_visit(node)


@dataclass(frozen=True)
class Inputs:
    """The hashes and settings of what the earlier stages made."""

    data_hash: str
    vectors_hash: str
    encoder: Mapping[str, Any]
    validation_documents: int


@dataclass(frozen=True)
class CacheKey:
    # Defaults stand in for those that the key leaves out, so they cannot change a result.
    settings: LearnerSettings
    key: Mapping[str, Any]

    @property
    def fine_tunes(self) -> bool:
        return self.settings.is_tuned

    @classmethod
    def of(cls, method: str, experiment: str, train: TrainSettings, inputs: Inputs) -> "CacheKey":
        code = training_code(
            method, _EVERY_CELL + (_SELECTION if experiment == "selection" else ())
        )
        names = {*METHODS[method].settings, *(FINE_TUNING if train.fine_tunes(method) else ())}
        settings = train.model_dump(include=names)
        key = {
            "data_hash": inputs.data_hash,
            "code_hash": code,
            "validation_documents": inputs.validation_documents,
            **settings,
        }
        if METHODS[method].reads != "terms":
            key |= {f"encoder.{name}": value for name, value in inputs.encoder.items()}
        if train.reads_vectors(method):
            key["vectors_hash"] = inputs.vectors_hash
        return cls(LearnerSettings(**settings), key)

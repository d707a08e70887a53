"""The modules that some code imports, and digests of them that ignore comments and layout."""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from marklearn.files import json_digest

# Tables that grow with each new method. A cell's key holds the rows of them that it uses.
_METHOD_TABLE, _SETTINGS_TABLES = "METHODS", ("LearnerSettings", "TrainConfig")


@dataclass(frozen=True)
class Module:
    path: Path
    source: bytes
    digest: str
    # `from a import b` gives "a.b", which may be a module or a name in one.
    imports: tuple[str, ...]


def module_file(name: str, folder: Path) -> Path | None:
    place = folder.joinpath(*name.split("."))
    return next(filter(Path.is_file, [place / "__init__.py", place.with_suffix(".py")]), None)


def imported_modules(
    names: Iterable[str], locate: Callable[[str], Path | None]
) -> dict[str, Module]:
    """Read the named modules and all that they import, as far as `locate` finds their files."""
    found: dict[str, Module] = {}
    waiting = list(names)
    while waiting:
        if not locate(name := waiting.pop()):
            name = name.rpartition(".")[0]
        if name and name not in found and (path := locate(name)):
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            found[name] = _parse(path, path.read_bytes(), package)
            waiting += found[name].imports
    return found


@cache
def _parse(path: Path, source: bytes, package: str) -> Module:
    tree = _WithoutDocstrings().visit(ast.parse(source, path))
    if package.partition(".")[0] == "marklearn":
        tree = _WithoutTables().visit(tree)
    return Module(path, source, json_digest(ast.dump(tree)), tuple(_imports(tree, package)))


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else node


class _WithoutTables(ast.NodeTransformer):
    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        return None if ast.unparse(node.targets[0]) == _METHOD_TABLE else node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if node.name in _SETTINGS_TABLES:
            node.body = [each for each in node.body if not isinstance(each, ast.AnnAssign)]
        return self.generic_visit(node)

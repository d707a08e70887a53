"""Methods that a study's folder defines: importing them, and training them as learners.

Their modules run from the source that was hashed, which also travels to Dask's workers.
"""

import ast
import hashlib
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import util
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any, NamedTuple, NoReturn

import numpy as np
from scipy import sparse

from marklearn import learners
from marklearn.encoders.base import EncodedCorpus
from marklearn.errors import InputError
from marklearn.learners.base import Learner, Predictor, Task
from marklearn.study.method import Example, Method
from marklearn.study.method_table import METHODS

# The methods that this process has loaded from study folders, by their names in params.yaml.
OWN: dict[str, "OwnMethod"] = {}
# Gives the path of a file that is named from the study folder.
Locate = Callable[[str], Path]


class Module(NamedTuple):
    path: Path
    source: bytes


class _Importer:
    """Imports a study's modules from memory, so that no stale bytecode or file stands in."""

    def __init__(self) -> None:
        self.modules: dict[str, Module] = {}

    def use(self, modules: Mapping[str, Module]) -> None:
        if any(self.modules.get(name, module) != module for name, module in modules.items()):
            # All of them, since an unchanged one may hold names from a changed one.
            for name, module in list(sys.modules.items()):
                if getattr(module, "__dict__", {}).get("__loader__") is self:
                    del sys.modules[name]
        self.modules |= modules
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if any(f"{each}.".startswith(f"{name}.") for each in self.modules):
            is_package = name not in self.modules or self.modules[name].path.stem == "__init__"
            return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # A folder without __init__.py has nothing to run.
        if found := self.modules.get(module.__name__):
            module.__file__ = str(found.path)
            exec(compile(found.source, found.path, "exec"), module.__dict__)


_IMPORTER = _Importer()


@dataclass(frozen=True)
class OwnMethod(Learner):
    name: str
    # Its module, and those of the study's folder that it imports.
    modules: dict[str, Module]

    @classmethod
    def read(cls, name: str, locate: Locate) -> "OwnMethod":
        module, _, attribute = name.partition(":")
        if not all(map(str.isidentifier, [*module.split("."), attribute])) or ".py:" in name:
            raise InputError(f'"{name}" is no method. Name your own as my_module:MyMethod.')
        if not _module_file(module, locate):
            wanted = locate(f"{module.replace('.', '/')}.py")
            raise InputError(f"{name} needs the file {wanted}, and there is none.")
        try:
            return cls(name, _with_imports(module, locate))
        except SyntaxError as error:
            raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
        except ImportError as error:
            raise InputError(f"{name}: {error}. Import a module by its full name.") from None

    def digests(self) -> dict[str, str]:
        return {name: hashlib.sha256(it.source).hexdigest() for name, it in self.modules.items()}

    def load(self) -> None:
        """Import its class, and enter it in this process's table of methods."""
        _IMPORTER.use(self.modules)
        with self.errors_explained():
            found = resolve_name(self.name)
        if not (isinstance(found, type) and issubclass(found, Method)):
            raise InputError(f"{self.name} must be a subclass of marklearn.study.method.Method.")
        # Not inherited, or a twin that is a subclass would share it.
        title = str(vars(found).get("title") or found.__name__)
        METHODS[self.name] = learners.Method(
            title, self.name, found.twin, reads_descriptions=True, reads_teacher=found.reads_teacher
        )
        OWN[self.name] = self

    def fit(self, task: Task) -> Predictor:
        learnt = [each.vectors for each in (task.train, task.teacher) if each]
        # Of tfidf's many columns, only those that the training documents use.
        columns = (
            np.unique(sparse.vstack(learnt, "csr").indices)
            if sparse.issparse(learnt[0])
            else slice(None)
        )
        is_highlighted = METHODS[self.name].uses_rationales
        train, validation, teacher = (
            _examples(each, columns, task.targets(each), is_highlighted) if each else []
            for each in (task.train, task.validation, task.teacher)
        )
        with self.errors_explained():
            method: Method = resolve_name(self.name)()
            method.classes, method.seed = list(task.class_names), task.seed
            method.descriptions = list(task.descriptions) or [""] * len(task.classes)
            method.teacher = teacher
            method.fit(train, validation)
        return _OwnPredictor(self, method, columns, len(task.classes))

    def restore(self, *_: object) -> NoReturn:
        raise TypeError("a study stores no models")

    @contextmanager
    def errors_explained(self) -> Iterator[None]:
        """Name the last line of the user's own code that an exception passed through."""
        try:
            yield
        except Exception as error:
            files = {str(module.path) for module in self.modules.values()}
            frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in files]
            place = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else self.name
            cause = " ".join(str(error).split()).rstrip(".")
            raise InputError(f"{place}: {type(error).__name__}: {cause}.") from None


def _with_imports(name: str, locate: Locate) -> dict[str, Module]:
    """Read a module, and the modules of the study's folder that it imports."""
    found: dict[str, Module] = {}
    waiting = [name]
    while waiting:
        # Importing a.b runs a too, and in `from a import b`, b need not be a module.
        parent = (name := waiting.pop()).rpartition(".")[0]
        waiting += filter(None, [parent])
        if name in found or not (path := _module_file(name, locate)):
            continue
        found[name] = Module(path, path.read_bytes())
        package = name if path.stem == "__init__" else parent
        for node in ast.walk(ast.parse(found[name].source, path)):
            if isinstance(node, ast.Import):
                waiting += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                module = util.resolve_name("." * node.level + (node.module or ""), package)
                waiting += [f"{module}.{alias.name}" for alias in node.names]
    return found


def _module_file(name: str, locate: Locate) -> Path | None:
    top, place = name.partition(".")[0], name.replace(".", "/")
    path = next(filter(Path.is_file, map(locate, [f"{place}/__init__.py", f"{place}.py"])), None)
    if top == "marklearn" or not path:
        return None
    installed = [each for each in sys.path if each.endswith(("site-packages", "dist-packages"))]
    if top in sys.stdlib_module_names or PathFinder.find_spec(top, installed):
        raise InputError(f'{path}: an installed module is also called "{top}". Rename yours.')
    return path.resolve()


@dataclass(frozen=True)
class _OwnPredictor(Predictor):
    learner: OwnMethod
    method: Method
    columns: np.ndarray | slice
    classes: int

    @property
    def fitted_params(self) -> Mapping[str, float]:  # type: ignore[override]
        return {}

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        with self.learner.errors_explained():
            found = np.asarray(self.method.predict_proba(_examples(corpus, self.columns)), float)
        if found.shape != (wanted := (len(corpus), self.classes)) or not np.isfinite(found).all():
            raise InputError(
                f"{self.learner.name}: predict_proba must return {wanted} finite numbers, a row "
                f"for each example and a column for each class, and gave {found.shape}"
                f"{' with NaN or infinity' * (found.shape == wanted)}."
            )
        return found

    def attributions(self, *_: object) -> NoReturn:
        raise TypeError("a study explains no predictions")

    def tensors(self) -> NoReturn:
        raise TypeError("a study stores no models")


def _examples(
    corpus: EncodedCorpus,
    columns: np.ndarray | slice,
    targets: np.ndarray | None = None,
    is_highlighted: bool = False,
) -> list[Example]:
    matrix = corpus.vectors[:, columns]

    def vectors(index: int) -> np.ndarray:
        """Return a copy, so that a method cannot change what other cells read."""
        rows = matrix[corpus.bounds[index] : corpus.bounds[index + 1]]
        return rows.copy() if isinstance(rows, np.ndarray) else rows.toarray()

    shown = (each if is_highlighted else replace(each, rationales=()) for each in corpus.documents)
    return [
        Example(
            document.text,
            document.sentence_texts(),
            None if targets is None else int(targets[index]),
            [(span.start, span.end) for span in document.supporting_rationales()],
            np.array(document.rationale_flags(), dtype=bool),
            partial(vectors, index),
        )
        for index, document in enumerate(shown)
    ]

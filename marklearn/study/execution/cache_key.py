"""A cell's key in the store: the data, the settings and the code that it depends on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from marklearn.files import json_digest
from marklearn.learners import FINE_TUNING
from marklearn.learners.settings import LearnerSettings
from marklearn.study.method import METHODS, OWN
from marklearn.study.protocol.cells import Answers
from marklearn.study.settings import TrainSettings
from marklearn.study.source_code import imported_modules, module_file
from marklearn.version import LIBRARY

_ENGINES = ("torch", "transformers", "scikit-learn", "numpy", "scipy")
# They only word what is shown.
_MESSAGES = ("marklearn.errors", "marklearn.terminal")
_EVERY_CELL = ("marklearn.study.protocol.cells", "marklearn.study.protocol.rationale_sampling")
_SELECTION = ("marklearn.study.protocol.selection",)


_version = cache(version)


def training_code(method: str, modules: Iterable[str], library: Path = LIBRARY) -> str:
    """Hash the method's learner and the given modules, with all that they import."""
    learner = METHODS[method].learner
    own = OWN[method].modules if method in OWN else {}
    start = [name for module in own.values() for name in module.imports]
    start = start if own or not learner else [f"marklearn.learners.{learner.partition(':')[0]}"]
    found = own | imported_modules([*start, *modules], cache(lambda name: _path(name, library)))
    digests = {name: module.digest for name, module in found.items()}
    return json_digest([learner, digests, *map(_version, _ENGINES)])


def _path(module: str, library: Path) -> Path | None:
    """Find a module of the library. Its top is left out, which only leads to the public API."""
    top, _, rest = module.partition(".")
    is_code = top == "marklearn" and rest and module not in _MESSAGES
    return module_file(rest, library) if is_code else None


@dataclass(frozen=True)
class Inputs:
    """The hashes and settings of what the earlier stages made."""

    data_hash: str
    vectors_hash: str
    encoder: Mapping[str, Any]
    validation_documents: int
    descriptions: Sequence[str] = ()
    answers: Mapping[str, Answers] = field(default_factory=dict)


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
        if inputs.descriptions and METHODS[method].reads_descriptions:
            key["descriptions_hash"] = json_digest(inputs.descriptions)
        if answers := inputs.answers.get(method):
            rows = [[id, it.label, [*map(astuple, it.quotes)]] for id, it in answers.items()]
            key["answers_hash"] = json_digest(rows)
        return cls(LearnerSettings(**settings), key)

"""A cell's key in the store: the data, the settings and the code that it depends on."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

from marklearn.files import json_digest
from marklearn.learners import FINE_TUNING
from marklearn.learners.settings import LearnerSettings
from marklearn.study.fingerprints import method_digest
from marklearn.study.method_table import METHODS
from marklearn.study.protocol.cells import Answers
from marklearn.study.settings import TrainSettings

_ENGINES = ("torch", "transformers", "scikit-learn", "numpy", "scipy")
_version = cache(version)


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
        return bool(self.settings.finetune != "none")

    @classmethod
    def of(cls, method: str, train: TrainSettings, inputs: Inputs) -> "CacheKey":
        names = {*METHODS[method].settings, *(FINE_TUNING if train.fine_tunes(method) else ())}
        names |= {"finetune"} if train.auto_tunes(method) else set()
        settings = train.model_dump(include=names)
        key = {
            "data_hash": inputs.data_hash,
            "code_hash": json_digest([method_digest(method), *map(_version, _ENGINES)]),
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

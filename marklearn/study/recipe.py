"""All that one method's cells depend on, which is their key in the store."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from marklearn.learners import METHODS
from marklearn.learners.settings import LearnerSettings
from marklearn.study.fingerprint import training_code
from marklearn.study.settings import TrainSettings

_EVERY_CELL = ("marklearn.study.cells", "marklearn.study.training_sets")
_SELECTION = ("marklearn.study.ordering",)
_FINE_TUNING = {
    "finetune",
    "epochs",
    "encoder_learning_rate",
    "batch_documents",
    "max_sentences",
    "gradient_checkpointing",
}


@dataclass(frozen=True)
class Inputs:
    """What the earlier stages made."""

    data_hash: str
    vectors_hash: str
    encoder: Mapping[str, Any]
    validation_documents: int


@dataclass(frozen=True)
class Recipe:
    # Defaults stand in for those that the key leaves out, so they cannot change a result.
    settings: LearnerSettings
    key: Mapping[str, Any]
    # One of torch's, which take seconds to import.
    uses_optimiser: bool

    @property
    def fine_tunes(self) -> bool:
        return self.settings.finetune != "none"

    @classmethod
    def of(cls, method: str, experiment: str, train: TrainSettings, inputs: Inputs) -> "Recipe":
        code = training_code(
            method, _EVERY_CELL + (_SELECTION if experiment == "selection" else ())
        )
        names = set(LearnerSettings.model_fields)
        if "model_dump" not in code.attributes:
            names &= code.attributes
        names = names | _FINE_TUNING if train.fine_tunes(method) else names - _FINE_TUNING
        settings = train.model_dump(include=names)
        key = {
            "data_hash": inputs.data_hash,
            "code_hash": code.digest,
            "validation_documents": inputs.validation_documents,
            **settings,
        }
        if METHODS[method].reads != "terms":
            key |= {f"encoder.{name}": value for name, value in inputs.encoder.items()}
        if train.reads_vectors(method):
            key["vectors_hash"] = inputs.vectors_hash
        return cls(LearnerSettings(**settings), key, "optim" in code.attributes)

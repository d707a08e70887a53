"""The one interface of all methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from marklearn.corpus.record import Label
from marklearn.encoders.encoded import EncodedCorpus
from marklearn.learners.settings import LearnerSettings


@dataclass(frozen=True)
class Task:
    """All that a method may learn from. Test documents have no place in it."""

    classes: Sequence[Label]
    train: EncodedCorpus
    validation: EncodedCorpus | None = None
    seed: int = 0
    settings: LearnerSettings = field(default_factory=LearnerSettings)

    def targets(self, corpus: EncodedCorpus) -> np.ndarray:
        """Each document's position in `classes`."""
        positions: dict[object, int] = {label: i for i, label in enumerate(self.classes)}
        return np.array([positions[document.label] for document in corpus.documents])


class Predictor(Protocol):
    """What a method has learnt."""

    @property
    def chosen(self) -> Mapping[str, float]:
        """The settings that the fit arrived at."""

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        """[documents, classes]"""

    def support(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """[sentences]: how strongly each speaks for its document's target class, or against."""

    def tensors(self) -> dict[str, np.ndarray]:
        """With `chosen`, all that is needed to restore it."""


class Learner(Protocol):
    def fit(self, task: Task) -> Predictor: ...

    def restore(
        self, tensors: Mapping[str, np.ndarray], chosen: Mapping[str, float]
    ) -> Predictor: ...

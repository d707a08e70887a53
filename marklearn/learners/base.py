"""The one interface of all methods."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Label
from marklearn.encoders.base import EncodedCorpus, Encoder
from marklearn.learners.settings import LearnerSettings

_Value = TypeVar("_Value")


class Checkpoint(Protocol):
    """Where a long fit keeps its progress: named torch tensors, and a state that is JSON."""

    def load(self) -> tuple[dict[str, Any], dict[str, Any]] | None: ...

    def save(self, tensors: Mapping[str, Any], state: Mapping[str, Any]) -> None: ...


@dataclass(frozen=True)
class Task:
    """All that a method may learn from. Test documents have no place in it."""

    # Probabilities have a column for each, in this order.
    classes: Sequence[Label]
    # The labelled documents, with their rationales and their sentences' vectors.
    train: EncodedCorpus
    # Labelled documents to choose hyperparameters on.
    validation: EncodedCorpus | None = None
    # The source of all randomness in the fit.
    seed: int = 0
    settings: LearnerSettings = field(default_factory=LearnerSettings)
    # Only fine-tuning uses these two: where it runs, and where it keeps its progress.
    device: str = "auto"
    checkpoint: Checkpoint | None = None
    # A study's fits on one corpus share this. Fine-tuning keeps its frozen layers' work in it.
    shared: dict | None = None
    # Only auto uses these two: more documents, and whether their classes are equally large.
    unlabelled: EncodedCorpus | None = None
    equal_classes: bool = False
    # Each is empty, or has a string for each class: what people call it, and a sentence or keywords
    # about it. A described class may have no documents, and with `unlabelled` none need have any.
    names: Sequence[str] = ()
    descriptions: Sequence[str] = ()
    # For one label against the rest: the name and the description of each other label.
    other_labels: Sequence[tuple[str, str]] = ()
    # Only auto uses it: documents with a teacher's labels, and its quotes as their rationales.
    # Some may be texts of `train`, which may then be empty.
    teacher: EncodedCorpus | None = None
    # Set by auto once it has tuned the encoder: each class's column of the corpora's logits, or −1.
    logit_columns: Sequence[int] = ()
    # The words that a predictor may hold, or None for all. `without_rare_words` sets it, unless
    # they are to be kept.
    vocabulary: frozenset[str] | None = None
    keep_rare_words: bool = False

    @cached_property
    def taught(self) -> EncodedCorpus:
        """The documents of `train`, and after them the teacher's that have other texts."""
        if not self.teacher:
            return self.train
        known = {text_key(each.text) for each in self.train.documents}
        others = enumerate(self.teacher.documents)
        new = [index for index, each in others if text_key(each.text) not in known]
        return self.train.followed_by(self.teacher.take(new))

    @cached_property
    def answered(self) -> np.ndarray:
        """For each document of `train`, the position of its text in `teacher`, or −1."""
        answers = self.teacher.documents if self.teacher else ()
        places = {text_key(each.text): index for index, each in enumerate(answers)}
        return np.array([places.get(text_key(it.text), -1) for it in self.train.documents], int)

    @property
    def class_names(self) -> Sequence[str]:
        return self.names or [*map(str, self.classes)]

    @property
    def multi_label(self) -> bool:
        """Whether every label is a tuple, which may be empty. Without labels, the pile says so."""
        some = self.train or self.teacher or self.unlabelled
        return some is not None and isinstance(some.documents[0].label, tuple)

    @property
    def logits(self) -> int:
        """The number of logits that a linear head needs. Two classes share one."""
        return 1 if len(self.classes) == 2 and not self.multi_label else len(self.classes)

    def targets(self, corpus: EncodedCorpus) -> np.ndarray:
        """Return each label's position in `classes`, or [documents, classes] of flags."""
        if self.multi_label:
            flags = [[name in each.labels for name in self.classes] for each in corpus.documents]
            return np.array(flags, dtype=bool).reshape(len(corpus), len(self.classes))
        positions: dict[object, int] = {label: i for i, label in enumerate(self.classes)}
        return np.array([positions[document.label] for document in corpus.documents], dtype=int)


@dataclass(frozen=True)
class Trace:
    """How a fine-tuning run went."""

    device: str
    peak_memory_mb: float
    # Of the λs that were kept: one row an epoch, with its losses and any validation scores.
    epochs: Sequence[Mapping[str, float]]


class Predictor(ABC):
    """What a method has learnt. It scores corpora that `encoder()` has encoded."""

    # The settings that the fit arrived at.
    fitted_params: Mapping[str, float]
    # If the fit cross-validated: [training documents, classes] of probabilities from models that
    # had not learnt them, with NaN for a document that could not be left out. It is not restored.
    out_of_fold: np.ndarray | None = None
    # The same for each text that only a teacher has labelled.
    imitation: Mapping[str, np.ndarray] | None = None

    @abstractmethod
    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        """Return [documents, classes]. A row sums to 1, unless the task was multi-label."""

    @abstractmethod
    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """Return how strongly each sentence speaks for its document's class in `targets`.

        `targets` holds one position in the classes for each document. Negative means against.
        """

    @abstractmethod
    def tensors(self) -> dict[str, np.ndarray]:
        """Return the arrays from which, with `fitted_params`, its learner restores it."""

    def encoder(self, encoder: Encoder, device: str = "auto") -> Encoder:
        """Return the training `encoder`, or its fine-tuned copy on `device`."""
        return encoder

    def first_pass(self) -> "Predictor | None":
        """Return a quicker predictor that reads no sentence vectors, if it has one."""
        return None

    def settles(self, probabilities: np.ndarray) -> np.ndarray:
        """Flag the documents for which these probabilities of a first pass leave no doubt."""
        return np.ones(len(probabilities), dtype=bool)

    def trace(self) -> Trace | None:
        return None


class Learner(ABC):
    """A method of training. It holds no state, and a row of METHODS names it."""

    # If not, it is given one two-class task for each label.
    learns_multi_label: ClassVar[bool] = False
    # Whether a class may have a description in place of documents.
    learns_descriptions: ClassVar[bool] = False

    @abstractmethod
    def fit(self, task: Task) -> Predictor:
        """Learn from the task. The same task gives the same predictor."""

    @abstractmethod
    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Predictor:
        """Rebuild a predictor from what its `tensors()` and `fitted_params` gave."""


def strip_prefix(prefix: str, named: Mapping[str, _Value]) -> dict[str, _Value]:
    """Return the entries whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): v for name, v in named.items() if name.startswith(prefix)}

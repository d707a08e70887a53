"""The interface of a method of your own, which a study names as `my_module:MyMethod`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

__all__ = ["Example", "Method"]


@dataclass(frozen=True, eq=False)
class Example:
    """A document as a method sees it. One that is to be predicted has no label or rationales."""

    text: str
    sentences: list[str]
    # The position of its class in `Method.classes`.
    label: int | None
    # The highlighted passages, as (start, end) offsets into `text`.
    rationales: list[tuple[int, int]]
    # For each sentence, whether a rationale overlaps it.
    is_rationale: np.ndarray
    _vectors: Callable[[], np.ndarray] = field(repr=False)

    @property
    def vectors(self) -> np.ndarray:
        """The frozen encoder's vectors, as [sentences, width]."""
        return self._vectors()


class Method(ABC):
    """A classifier that a study trains once for each budget and seed.

    The study makes it without arguments, sets `classes`, `descriptions` and `seed`, and calls
    `fit`. If documents have several labels, it does so for each label, with two classes.
    """

    # Its name in the report. By default, the class's own.
    title: ClassVar[str]
    # The method that it is compared with to show what highlights were worth.
    # None means that it uses no highlights itself, and then it is given none.
    twin: ClassVar[str | None] = "labels-only"
    # Whether it learns from the answers of `train.teacher` too.
    reads_teacher: ClassVar[bool] = False

    classes: list[str]
    # A sentence or some keywords for each class, or "" where there are none.
    descriptions: list[str]
    # Cells run side by side in threads, so seed a generator of your own with it.
    seed: int
    # With `reads_teacher`: the pool's documents, with the teacher's labels and quotes.
    teacher: list[Example]

    @abstractmethod
    def fit(self, train: Sequence[Example], validation: Sequence[Example]) -> object:
        """Learn from `train`. `validation` is there to choose settings on, and may be empty."""

    @abstractmethod
    def predict_proba(self, examples: Sequence[Example]) -> np.ndarray:
        """Return [examples, classes]. The class with the highest value is the prediction."""

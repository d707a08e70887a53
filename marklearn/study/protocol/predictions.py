"""Predictions by document: how they are stored, and how much a score owes to each document."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

_NO_LABEL = "-"


def as_text(labels: Iterable[Iterable[int]]) -> str:
    """Write each document's classes as one word of their positions, such as 2 or 0+3."""
    return " ".join("+".join(map(str, sorted(each))) or _NO_LABEL for each in labels)


def positions(word: str) -> list[int]:
    return [] if word == _NO_LABEL else [int(part) for part in word.split("+")]


@dataclass(frozen=True)
class Tested:
    """The documents that a dataset's cells were tested on, in the order of their predictions."""

    classes: Sequence[Any]
    ids: Sequence[str | int]
    # As `as_text` writes them.
    labels: str
    # Near-copies and the passages of one source share a number, counted from 0.
    groups: Sequence[int]
    # The fold that tests each. A seed is tested on the fold `seed % fold_count`.
    folds: Sequence[int]
    fold_count: int

    def rows(self, seed: int) -> np.ndarray:
        return np.flatnonzero(np.array(self.folds) == seed % self.fold_count)

    def jackknife(self, predictions: Iterable[tuple[int, str]], is_macro: bool) -> np.ndarray:
        """Return the mean F1 of (seed, predictions) pairs with each group left out in turn.

        With one label a document, micro-F1 is the accuracy.
        """
        return np.mean([self._left_out(*each, is_macro) for each in predictions], axis=0)

    def effective_size(self, is_macro: bool) -> float:
        """Return the documents that a score rests on. A mean over classes is ruled by the rare."""
        sizes = self._truth.sum(axis=0)
        if not (is_macro and len(sizes := sizes[sizes > 0])):
            return len(self.ids)
        return min(len(self.ids), float(len(sizes) ** 2 / (1 / sizes).sum()))

    @cached_property
    def _truth(self) -> np.ndarray:
        return self._flags(self.labels)

    def _flags(self, text: str) -> np.ndarray:  # [documents, classes]
        words, rows = np.unique(text.split(), return_inverse=True)
        classes = np.arange(len(self.classes))
        return np.array([np.isin(classes, positions(word)) for word in words], dtype=int)[rows]

    def _left_out(self, seed: int, predictions: str, is_macro: bool) -> np.ndarray:
        rows = self.rows(seed)
        truth, predicted = self._truth[rows], self._flags(predictions)
        # F1's numerator and denominator, as [groups, 2, classes].
        by_group = np.zeros((max(self.groups) + 1, 2, len(self.classes)))
        parts = np.stack([2 * truth * predicted, truth + predicted], axis=1)
        np.add.at(by_group, np.array(self.groups)[rows], parts)
        rest = by_group.sum(axis=0) - by_group
        hits, flagged = (rest if is_macro else rest.sum(axis=2, keepdims=True)).transpose(1, 0, 2)
        return (hits / flagged.clip(min=1)).sum(axis=1) / (flagged > 0).sum(axis=1).clip(min=1)

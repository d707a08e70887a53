"""The confidence thresholds that keep a precision on new documents, and what they let through.

This is Learn then Test (Angelopoulos et al. 2021). Each candidate threshold gets an exact binomial
test of "the precision above it is below the target", and all the tests share one error rate.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import bdtr

from marklearn.corpus.labels import label_key
from marklearn.corpus.reasons import LOW_CONFIDENCE, NONE_OF_THESE, UNPROVEN
from marklearn.corpus.record import Label
from marklearn.errors import InputError

# The tests start afresh each time that the documents have grown by this factor.
_RESTART_FACTOR = 3


@dataclass(frozen=True)
class Threshold:
    """A promise: of the labels that it lets through, at least `precision` are right."""

    # With `by_class`, the lowest of those.
    min_confidence: float
    precision: float
    # The probability, over calibration samples, that the promise is true.
    confidence_level: float
    # The calibration documents: all of them, those let through, and the right ones among those.
    documents: int
    let_through: int
    right: int
    # Where the promise is for each class: the thresholds of the only classes that go through.
    by_class: dict[str, float] | None = None
    # The classes that mean "none of these", whose documents go to a person.
    none: tuple[str, ...] = ()

    def reason(self, labels: Sequence[Label], confidence: float) -> str | None:
        """Say why a document with these predicted labels goes to a person, if it does."""
        if is_none(labels, self.none):
            return NONE_OF_THESE
        least = self.min_confidence if self.by_class is None else self.by_class.get(queue(labels))
        return UNPROVEN if least is None else LOW_CONFIDENCE if confidence < least else None

    def promise(self) -> str:
        subject = f"At a probability of {self.min_confidence:.3f} or more,"
        if self.by_class:
            each = (f'"{name}" (from {least:.3f})' for name, least in self.by_class.items())
            subject = f"In {'each of ' * (len(self.by_class) > 1)}{', '.join(each)},"
        elif not self.min_confidence:
            subject = "Whatever their confidence,"
        return (
            f"{subject} at least {percent(self.precision)} of the labels are right, with "
            f"{percent(self.confidence_level)} confidence, on documents like the "
            f"{self.documents:,} that set this threshold."
        )


def queue(labels: Sequence[Label]) -> str:
    """Name where a document is routed: its class, or the set of its classes."""
    return " + ".join(sorted(map(str, labels))) or "(no class)"


def is_none(labels: Sequence[Label], none: Sequence[str]) -> bool:
    return any(label_key(label) == label_key(name) for name in none for label in labels)


def checked_confidence(value: object) -> float:
    if not isinstance(value, int | float | np.floating) or not 0 <= value <= 1:
        raise InputError(f"min_confidence is {value!r}. Give a probability from 0 to 1.")
    return float(value)


def percent(share: float) -> str:
    """Write a share that the user chose without rounding it: 0.995 is 99.5%."""
    return f"{100 * share:g}%"


@dataclass(frozen=True)
class Curve:
    """What each candidate threshold lets through, from the highest down. All are [candidates]."""

    thresholds: np.ndarray
    sizes: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, confidences: np.ndarray, is_right: np.ndarray) -> Self:
        """A threshold lets all documents of equal confidence through, or none of them."""
        negated, places, counts = np.unique(-confidences, return_inverse=True, return_counts=True)
        errors = np.bincount(places, ~is_right, len(counts)).astype(int)
        return cls(0.0 - negated, counts.cumsum(), errors.cumsum())

    @property
    def size(self) -> int:
        return int(self.sizes[-1]) if len(self.sizes) else 0

    def scaled(self, factor: float) -> Self:
        """Return the curve of a sample that is so many times as large, and as often right."""
        sizes, errors = np.floor(factor * self.sizes), np.ceil(factor * self.errors)
        return type(self)(self.thresholds, sizes.astype(int), errors.astype(int))


def prove(curves: Mapping[str, Curve], precision: float, confidence_level: float) -> dict[str, int]:
    """Return the place of the lowest proven threshold on each curve that has one.

    All hold together. The error rate is divided among as many of the largest curves as could pass
    on their part of it (Bonferroni), which the predictions decide without any label.
    """
    alpha, names = 1 - confidence_level, sorted(curves, key=lambda name: -curves[name].size)
    while names and curves[names[-1]].size < fewest_documents(precision, alpha / len(names)):
        names.pop()
    places = {name: _lowest_proven(curves[name], precision, alpha / len(names)) for name in names}
    return {name: place for name, place in places.items() if place is not None}


def fewest_documents(precision: float, alpha: float) -> int:
    """Return how many right labels without an error prove the precision, at this error rate."""
    return math.ceil(math.log(alpha) / math.log(precision))


def _lowest_proven(curve: Curve, precision: float, alpha: float) -> int | None:
    """Test from the surest documents down.

    A test that passes hands its share of the error rate on to the next (Wiens' fallback procedure),
    and fresh shares enter further down, so that an early mistake does not hide a long run of right
    labels.
    """
    starts = 1 + round(math.log(curve.size / fewest_documents(precision, alpha), _RESTART_FACTOR))
    share = alpha / starts
    # Smaller sizes could not pass, even without an error.
    first = np.searchsorted(curve.sizes, fewest_documents(precision, share))
    if not len(sizes := curve.sizes[first:]):
        return None
    p_values = bdtr(curve.errors[first:], sizes, 1 - precision)
    entries = np.searchsorted(sizes, sizes[0] * _RESTART_FACTOR ** np.arange(starts))
    entries, shares = np.unique(entries.clip(max=len(sizes) - 1), return_counts=True)

    best, level = None, 0.0
    for start, end, entering in zip(entries, [*entries[1:], len(sizes)], shares, strict=True):
        level += entering * share
        passed = int(np.cumprod(p_values[start:end] <= level).sum())
        best = int(first + start + passed - 1) if passed else best
        level = level if start + passed == end else 0.0
    return best

"""The confidence threshold that keeps a precision on new documents.

This is Learn then Test (Angelopoulos et al. 2021). Each candidate threshold gets an exact binomial
test of "the precision above it is below the target", and the tests share one error rate.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr

from marklearn.errors import InputError

# The tests start afresh each time that the documents have grown by this factor.
_RESTART_FACTOR = 3


@dataclass(frozen=True)
class Threshold:
    """A promise: at `min_confidence` or above, at least `precision` of the labels are right."""

    min_confidence: float
    precision: float
    # The probability, over calibration samples, that the promise is true.
    confidence_level: float
    # The calibration documents: all of them, those let through, and the right ones among those.
    documents: int
    let_through: int
    right: int

    def promise(self) -> str:
        return (
            f"At a probability of {self.min_confidence:.3f} or more, at least "
            f"{percent(self.precision)} of the labels are right, with "
            f"{percent(self.confidence_level)} confidence, on documents like the "
            f"{self.documents:,} that set this threshold."
        )


def checked_confidence(value: object) -> float:
    if not isinstance(value, int | float | np.floating) or not 0 <= value <= 1:
        raise InputError(f"min_confidence is {value!r}. Give a probability from 0 to 1.")
    return float(value)


def percent(share: float) -> str:
    """Write a share that the user chose without rounding it: 0.995 is 99.5%."""
    return f"{100 * share:g}%"


def find_threshold(
    confidences: np.ndarray, is_right: np.ndarray, precision: float, confidence_level: float
) -> Threshold | None:
    """Return the lowest threshold that the documents prove, or None.

    A confidence of 0 marks a document that no threshold lets through.

    The tests run from the surest documents down. A test that passes hands its share of the error
    rate on to the next (Wiens' fallback procedure), and fresh shares enter further down, so that
    an early mistake does not hide a long run of right labels.
    """
    order = np.argsort(-confidences, kind="stable")[: np.count_nonzero(confidences)]
    falling, errors = confidences[order], np.cumsum(~is_right[order])
    fewest = documents_needed(precision, confidence_level)
    if len(order) < fewest:
        return None
    starts = 1 + round(math.log(len(order) / fewest, _RESTART_FACTOR))
    share = (1 - confidence_level) / starts
    # A threshold lets all documents of equal confidence through, or none of them.
    sizes = np.flatnonzero(np.r_[falling[1:] < falling[:-1], True]) + 1
    # Smaller sizes could not pass, even without an error.
    sizes = sizes[precision**sizes <= share]

    best, level, entered = 0, 0.0, 0
    for size in sizes:
        due = min(starts, 1 + int(math.log(size / sizes[0], _RESTART_FACTOR)))
        due = starts if size == sizes[-1] else due
        level, entered = level + (due - entered) * share, due
        if bdtr(errors[size - 1], size, 1 - precision) <= level:
            best = int(size)
        else:
            level = 0.0
    if not best:
        return None
    right = best - int(errors[best - 1])
    lowest = float(falling[best - 1])
    return Threshold(lowest, precision, confidence_level, len(confidences), best, right)


def documents_needed(precision: float, confidence_level: float, error_rate: float = 0.0) -> int:
    """Return how many documents let through would prove the precision, at this rate of errors.

    The rate must be below 1 − precision.
    """
    alpha = 1 - confidence_level
    size = math.ceil(math.log(alpha) / math.log(precision))
    while bdtr(math.ceil(size * error_rate), size, 1 - precision) > alpha:
        size += 1 + size // 100
    return size

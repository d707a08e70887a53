"""The difference between two sets of predictions on the same documents, with a paired interval."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marklearn.corpus.record import Document
from marklearn.learners.metrics import f1
from marklearn.model.predictions import Predictions

_DRAWS, _LEVEL = 2000, 0.95
_PRIOR_HITS, _PRIOR_ERRORS = 0.5, 0.5


@dataclass(frozen=True)
class Difference:
    """The first one's scores less the second's."""

    accuracy: float
    accuracy_interval: tuple[float, float]
    macro_f1: float
    macro_f1_interval: tuple[float, float]
    # The documents that only one of the two gets right.
    only_first: int
    only_second: int


def difference(
    first: Predictions, second: Predictions, documents: Sequence[Document]
) -> Difference:
    """Run a Bayesian bootstrap that gives each document the same weight on both sides.

    Each side has a prior of its own (Jeffreys') in each class, so that a few documents of a class
    settle nothing. But a prior pulls a score near 0 or 1 towards the middle, so the interval also
    spans the one that is drawn without it.
    """
    sides = [_outcomes(each, documents) for each in (first, second)]
    # Documents with the same outcomes are drawn together, so the cost does not grow with them.
    outcomes, counts = np.unique(np.hstack(sides), axis=0, return_counts=True)
    generator = np.random.default_rng(0)
    weights = generator.gamma(counts, size=(_DRAWS, len(counts)))
    observed, plain, with_prior = [], [], []
    for own in np.hsplit(outcomes, [sides[0].shape[1]]):
        classes = own.shape[1] // 2
        prior = np.r_[_PRIOR_ERRORS, np.full(classes, _PRIOR_HITS), np.full(classes, _PRIOR_ERRORS)]
        observed.append(_scores((counts @ own)[None], counts.sum())[:, 0])
        totals, sizes = weights @ own, weights.sum(axis=1)
        plain.append(_scores(totals, sizes))
        imagined = generator.gamma(prior, size=(_DRAWS, len(prior)))
        with_prior.append(_scores(totals + imagined, sizes + 1))
    found = observed[0] - observed[1]
    drawn = [np.subtract(*plain), np.subtract(*with_prior)]  # [2, 2 scores, draws]
    lows, highs = np.quantile(drawn, [(1 - _LEVEL) / 2, (1 + _LEVEL) / 2], axis=2)
    low = np.minimum(lows.min(axis=0), found).clip(min=-1)
    high = np.maximum(highs.max(axis=0), found).clip(max=1)
    wrong, other = (side[:, 0] for side in sides)
    return Difference(
        accuracy=float(found[0]),
        accuracy_interval=(float(low[0]), float(high[0])),
        macro_f1=float(found[1]),
        macro_f1_interval=(float(low[1]), float(high[1])),
        only_first=int((other & ~wrong).sum()),
        only_second=int((wrong & ~other).sum()),
    )


def _outcomes(predictions: Predictions, documents: Sequence[Document]) -> np.ndarray:
    """Return flags for each document: whether it is wrong, then its hits and errors by class."""
    predictions, truth = predictions.against(documents)
    is_used = truth.any(axis=0)
    hits, errors = truth & predictions.labels, truth ^ predictions.labels
    return np.column_stack([~predictions.is_right(truth), hits[:, is_used], errors[:, is_used]])


def _scores(totals: np.ndarray, documents: np.ndarray) -> np.ndarray:  # [2, draws]
    hits, errors = np.hsplit(totals[:, 1:], 2)
    return np.array(
        [1 - totals[:, 0] / documents, f1(hits, errors).sum(axis=1) / max(hits.shape[1], 1)]
    )

"""How one view does on the training documents that its models left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marklearn.learners.auto.view import Lessons, View, totals

# A view whose correlation with the highlights is higher by 0.1 starts with twice the weight.
_REWARD = 8
# With this many highlighted sentences, that correlation counts for half.
_HALF_TRUST = 3


@dataclass(frozen=True)
class Trial:
    models: Sequence[View]
    scores: np.ndarray  # [documents, classes]
    # Its relative weight before the labels are consulted.
    promise: float
    # A tenth of how its scores vary on documents that it did see.
    least_spread: float

    @classmethod
    def of(cls, models: Sequence[View], lessons: Lessons, folds: np.ndarray) -> "Trial":
        corpus = lessons.corpus
        shares = np.zeros((len(corpus.owners), lessons.belongs.shape[1]))
        for fold in np.unique(folds):
            left_out = corpus.take(np.flatnonzero(folds == fold).tolist())
            # NEVER_LEFT_OUT picks the last model.
            shares[folds[corpus.owners] == fold] = models[fold].shares(left_out)
        some = corpus.take(range(0, len(corpus), 1 + len(corpus) // 50))
        spread = np.sqrt(models[-1].scores(some).var(axis=0).mean())
        return cls(models, totals(corpus, shares), _promise(shares, lessons), spread / 10)


def _promise(shares: np.ndarray, lessons: Lessons) -> float:
    """By how well it points at the highlighted sentences, which far outnumber the labels."""
    corpus = lessons.corpus
    rows = lessons.highlighted[corpus.owners]
    if not rows.any():
        return 1
    marked = lessons.belongs[corpus.owners] & corpus.is_rationale[:, None]
    found, wanted = _contrasts(shares[rows]), _contrasts(marked[rows].astype(float))
    correlation = (found * wanted).sum() / np.sqrt((found**2).sum() * (wanted**2).sum() + 1e-12)
    trust = marked.sum() / (marked.sum() + _HALF_TRUST)
    return float(np.exp(_REWARD * trust * correlation))


def _contrasts(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=0)
    return values - values.mean(axis=1, keepdims=True)

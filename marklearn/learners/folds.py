"""Cross-validation inside a fit: which documents each model leaves out, and what that shows."""

from collections.abc import Sequence

import numpy as np

from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Document
from marklearn.corpus.statistics import wilson_interval

FOLDS = 5
NEVER_LEFT_OUT = -1
_LEAST_DOCUMENTS = 10
# Wide enough to hold about nine times in ten: folds share their training documents, and a
# held-out accuracy is itself a sample.
_LEVEL = 0.97


def copies(documents: Sequence[Document]) -> np.ndarray:
    """Return for each document the position of the first one with the same text."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(text_key(d.text), i) for i, d in enumerate(documents)])


def assign_folds(originals: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    """Return each document's fold. Classes are dealt evenly, and copies stay together.

    The only text of a class is never left out, since nothing would be left to learn it from.
    """
    distinct = np.random.default_rng(seed).permutation(np.unique(originals))
    distinct = distinct[np.bincount(targets[distinct])[targets[distinct]] > 1]
    distinct = distinct[np.argsort(targets[distinct], kind="stable")]
    folds = np.full(len(targets), NEVER_LEFT_OUT)
    folds[distinct] = np.arange(len(distinct)) % FOLDS
    return folds[originals]


def accuracy_estimate(correct: np.ndarray) -> dict[str, float]:
    """Return the share correct with its interval, or nothing if there are too few to tell."""
    if len(correct) < _LEAST_DOCUMENTS:
        return {}
    low, high = wilson_interval(int(correct.sum()), len(correct), _LEVEL)
    return {"cv_accuracy": float(correct.mean()), "cv_low": low, "cv_high": high}

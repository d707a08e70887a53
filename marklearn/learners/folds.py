"""Cross-validation inside a fit: which documents each model leaves out, and what that shows."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Document

FOLDS = 5
NEVER_LEFT_OUT = -1
_LEAST_DOCUMENTS = 10
# Wide enough to hold about nine times in ten: folds share their training documents, and a
# held-out accuracy is itself a sample.
_Z = ndtri(0.985)


def copies(documents: Sequence[Document]) -> np.ndarray:
    """[documents]: the position of the first one with the same text."""
    first: dict[str, int] = {}
    return np.array([first.setdefault(text_key(d.text), i) for i, d in enumerate(documents)])


def assign_folds(originals: np.ndarray, targets: np.ndarray, seed: int) -> np.ndarray:
    """[documents]: each class is dealt out evenly, and copies of a text stay together.

    The only text of a class is never left out, since nothing would be left to learn it from.
    """
    distinct = np.random.default_rng(seed).permutation(np.unique(originals))
    distinct = distinct[np.bincount(targets[distinct])[targets[distinct]] > 1]
    distinct = distinct[np.argsort(targets[distinct], kind="stable")]
    folds = np.full(len(targets), NEVER_LEFT_OUT)
    folds[distinct] = np.arange(len(distinct)) % FOLDS
    return folds[originals]


def accuracy_estimate(correct: np.ndarray) -> dict[str, float]:
    """The share correct, with Wilson's interval. Nothing, if there are too few to tell."""
    count = len(correct)
    if count < _LEAST_DOCUMENTS:
        return {}
    share, pull = float(correct.mean()), _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    low, high = np.clip([centre - reach, centre + reach], 0, 1).tolist()
    return {"cv_accuracy": share, "cv_low": min(low, share), "cv_high": max(high, share)}

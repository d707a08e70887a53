"""Cross-validation inside a fit: which documents each model leaves out."""

from collections.abc import Sequence

import numpy as np

from marklearn.corpus.near_copies import near_copy_groups
from marklearn.corpus.record import Document

FOLDS = 5
NEVER_LEFT_OUT = -1


def copies(documents: Sequence[Document]) -> np.ndarray:
    """Return for each document the position of the first one with nearly the same text."""
    return near_copy_groups(documents)


def assign_folds(
    originals: np.ndarray, targets: np.ndarray, seed: int, count: int = FOLDS
) -> np.ndarray:
    """Return each document's fold. Classes are dealt evenly, and `copies` stay together.

    The only text of a class is never left out, since nothing would be left to learn it from.
    """
    groups, classes = np.unique([originals, targets], axis=1)
    sizes = np.bincount(classes)
    # Copies with several labels are dealt with their rarest, which is written last.
    order = np.argsort(-sizes[classes], kind="stable")
    rarest = np.zeros(len(targets), dtype=int)
    rarest[groups[order]] = classes[order]
    distinct = np.random.default_rng(seed).permutation(np.unique(groups))
    distinct = distinct[sizes[rarest[distinct]] > 1]
    distinct = distinct[np.argsort(rarest[distinct], kind="stable")]
    folds = np.full(len(targets), NEVER_LEFT_OUT)
    folds[distinct] = np.arange(len(distinct)) % count
    return folds[originals]

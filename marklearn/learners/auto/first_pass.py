"""When a document's words alone decide, so that the encoder need not read it."""

import numpy as np
from scipy.special import stdtrit

# How often the full model may disagree with the first pass on a document right at the margin.
_OVERRULED = 0.02
# The share of a class's documents that the first pass may get wrong and the full model right.
_LOST = 0.02


def safe_margin(quick: np.ndarray, full: np.ndarray, y_onehot: np.ndarray) -> float:
    """Return the lead in the first pass's logits beyond which its label is kept.

    The arguments are [left-out documents, classes]: both models' logits, and the labels.
    """
    leads = np.diff(np.sort(quick, axis=1)[:, -2:], axis=1)[:, 0]
    truth = y_onehot.argmax(axis=1)
    is_lost = (quick.argmax(axis=1) != truth) & (full.argmax(axis=1) == truth)
    margin = _expected_margin(quick, full)
    # Class by class, since the words may miss a rare one while they agree on everything else.
    for members in y_onehot.T:
        lost = np.sort(leads[is_lost & members])[::-1]
        margin = max([margin, *lost[int(_LOST * members.sum()) :]])
    return float(margin)


def _expected_margin(quick: np.ndarray, full: np.ndarray) -> float:
    """Regress one model on the other, since few documents hold too few disagreements to count."""
    documents, classes = quick.shape
    quick, full = (each - each.mean(axis=1, keepdims=True) for each in (quick, full))
    slope = (quick * full).sum() / ((quick**2).sum() + 1e-12)
    variance = 2 * ((full - slope * quick) ** 2).sum() / (documents - 1) / (classes - 1)
    reach = stdtrit(documents - 1, 1 - _OVERRULED) * np.sqrt(variance)
    return reach / slope if slope > 0 else np.inf

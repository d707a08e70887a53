"""Each class's share of a pile: the predictions' own figure, corrected by a checked random sample.

This is prediction-powered inference (Angelopoulos et al. 2023) with a fitted slope, as in PPI++.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

LEVEL = 0.95


@dataclass(frozen=True)
class Shares:
    """Each class's share of some documents. The arrays are [classes]."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Sample:
    """Checked documents. The arrays are [documents, classes]."""

    y_onehot: np.ndarray
    # Each from a model that has not learnt the document.
    probabilities: np.ndarray
    # That same model's mean over the documents that are to be counted.
    expected: np.ndarray

    def slopes(self) -> np.ndarray:  # [classes]
        """Return how far each class's probability is to be trusted. 0 leaves the sample alone."""
        deviations = self.probabilities - self.expected
        deviations -= deviations.mean(axis=0)
        covariances = (deviations * self.y_onehot).sum(axis=0)
        return (covariances / ((deviations**2).sum(axis=0) + 1e-6)).clip(min=0)


def checked_shares(sample: Sample, whole: Sample, unread: int) -> Shares:
    """Estimate the shares among `unread` documents from three or more of their kind.

    `whole` is the sample that this one is a part of, and gives the slopes. The interval is a score
    interval that allows for skew, and is nearly Wilson's where the slope is 0.
    """
    size, slopes = len(sample.y_onehot), whole.slopes()
    corrected = sample.y_onehot - slopes * (sample.probabilities - sample.expected)
    estimate = corrected.mean(axis=0)
    errors = corrected - estimate
    variance = (errors**2).sum(axis=0) / (size - 2)
    scale = stdtrit(size - 2, (1 + LEVEL) / 2) ** 2 * (1 / size + 1 / unread)
    lowest, highest = whole.probabilities.min(axis=0), whole.probabilities.max(axis=0)

    def bound(side: int, label: int, probability: np.ndarray) -> np.ndarray:
        # A small sample may hold none of the model's worst errors, so one is added for the skew.
        worst = label - slopes * (probability - sample.expected.mean(axis=0)) - estimate
        padded = np.vstack([errors, worst])
        lean = side * scale * (padded**3).sum(axis=0) / ((padded**2).sum(axis=0) + 1e-12)
        reach = (lean + np.sqrt(lean**2 + 4 * (1 + scale) * scale * variance)) / (2 + 2 * scale)
        return (estimate.clip(0, 1) + side * reach).clip(0, 1)

    return Shares(estimate.clip(0, 1), bound(-1, 0, highest), bound(1, 1, lowest))

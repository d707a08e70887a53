"""Each class's share of a pile: the model's own figure, corrected, with an interval.

With a labelled random sample this is prediction-powered inference (Angelopoulos et al. 2023) with
a fitted slope, as in PPI++. Without one it is the probabilistic adjusted count (Bella et al. 2010).
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import stdtrit

LEVEL = 0.95
_DRAWS = 300
# A model leans otherwise than those of its folds did. In a class's log odds, the difference has a
# deviation of the first, plus the second over the root of the class's documents.
_LEAST_DRIFT, _DRIFT = 0.15, 1.3
# The usual error of a raw tally, as a share of the pile.
_TALLY_ERROR = 0.1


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


def adjusted_shares(pile: np.ndarray, held_out: np.ndarray, y_onehot: np.ndarray) -> Shares:
    """Find the mix of classes that would give the pile's mean probabilities.

    `held_out` are the cross-validated probabilities of the training documents, of one class each.
    This assumes that each class looks in the pile as it did in training. The interval is from a
    Bayesian bootstrap of those documents. The more that varies, the less the tally is corrected.
    """
    classes, generator = pile.shape[1], np.random.default_rng(0)
    members = [held_out[column > 0] for column in y_onehot.T]
    drifts = _LEAST_DRIFT + _DRIFT / np.sqrt(y_onehot.sum(axis=0))
    mean, covariance = pile.mean(axis=0), np.cov(pile.T, ddof=0) / len(pile)

    def profile(own: np.ndarray, odds: np.ndarray) -> np.ndarray:
        # One more document, of any kind: a few may all have been easy.
        rows = np.vstack([own, generator.dirichlet(np.full(classes, 1 / classes))]) * odds
        return generator.dirichlet(np.ones(len(rows))) @ (rows / rows.sum(axis=1, keepdims=True))

    targets = generator.multivariate_normal(mean, covariance, _DRAWS, check_valid="ignore")
    draws = [
        _mix(np.array([profile(own, odds) for own in members]), target)
        for target, odds in zip(targets, generator.lognormal(0, drifts, targets.shape), strict=True)
    ]
    adjusted = _mix(np.array([own.mean(axis=0) for own in members]), mean)
    tally = np.bincount(pile.argmax(axis=1), minlength=classes) / len(pile)
    trust = _TALLY_ERROR**2 / (_TALLY_ERROR**2 + np.var(draws, axis=0).mean())
    estimate = tally + trust * (adjusted - tally)
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
    return Shares(estimate, np.minimum(low, estimate), np.maximum(high, estimate))


def _mix(profiles: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the shares under which the classes' mean probabilities come closest to the target."""
    heavy = np.full((1, len(profiles)), 10.0)
    shares, _ = nnls(np.vstack([profiles.T, heavy]), np.append(target, 10.0))
    return shares / shares.sum()

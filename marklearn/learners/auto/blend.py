"""Weighing the views against each other, by their scores for documents that they never saw.

A few dozen documents say little about several weights, so each has a firm prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from marklearn.learners.auto.view import FoldData, View, totals

# A view whose correlation with the highlights is higher by 0.125 starts with twice the weight.
_REWARD = 5.6
# With this many highlighted sentences, that correlation counts for half.
_HALF_TRUST_SENTENCES = 3
# The weights' expected sum, for scores that spread by 1 between two classes.
_TOTAL_WEIGHT = 3
# The same without labels: low, since nothing shows how often such a model is right.
_UNMEASURED_WEIGHT = 1
# Prior deviations: of the log of that sum, of the log of each weight, and of each bias.
_TOTAL_DEVIATION, _WEIGHT_DEVIATION, _BIAS_DEVIATION = 0.5, 0.6, 0.7
# How far a class's scores are scaled by the spread of all classes, and not by their own.
_POOLED_SPREAD = 0.2
# With this many documents, a view's record counts for half of what it finally will.
_HALF_TRUST_DOCUMENTS = 10
_LEVELLING_STEPS = 200


@dataclass(frozen=True)
class OutOfFold:
    models: Sequence[View]
    scores: np.ndarray  # [documents, classes]
    # Its relative weight before the labels are consulted.
    prior_weight: float
    # A tenth of how its scores vary on documents that it did see.
    least_spread: float

    @classmethod
    def of(cls, models: Sequence[View], fold_data: FoldData, folds: np.ndarray) -> "OutOfFold":
        corpus = fold_data.corpus
        shares = np.zeros((len(corpus.doc_index), fold_data.y_onehot.shape[1]))
        for fold in np.unique(folds):
            left_out = corpus.take(np.flatnonzero(folds == fold).tolist())
            # NEVER_LEFT_OUT picks the last model.
            shares[folds[corpus.doc_index] == fold] = models[fold].shares(left_out)
        some = corpus.take(range(0, len(corpus), 1 + len(corpus) // 50))
        spread = np.sqrt(models[-1].scores(some).var(axis=0).mean())
        return cls(models, totals(corpus, shares), _prior_weight(shares, fold_data), spread / 10)


def _prior_weight(shares: np.ndarray, fold_data: FoldData) -> float:
    """By how well it points at the highlighted sentences, which far outnumber the labels."""
    corpus = fold_data.corpus
    rows = fold_data.highlighted[corpus.doc_index]
    if not rows.any():
        return 1
    marked = fold_data.y_onehot[corpus.doc_index] & corpus.is_rationale[:, None]
    found, wanted = _contrasts(shares[rows]), _contrasts(marked[rows].astype(float))
    correlation = (found * wanted).sum() / np.sqrt((found**2).sum() * (wanted**2).sum() + 1e-12)
    trust = marked.sum() / (marked.sum() + _HALF_TRUST_SENTENCES)
    return float(np.exp(_REWARD * trust * correlation))


def _contrasts(values: np.ndarray) -> np.ndarray:
    values = values - values.mean(axis=0)
    return values - values.mean(axis=1, keepdims=True)


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray  # [views, classes]
    biases: np.ndarray  # [classes]

    @classmethod
    def fit(
        cls,
        views: Sequence[OutOfFold],
        fold_data: FoldData,
        expected: np.ndarray,  # [views]: their relative weights before any evidence
        is_query: np.ndarray,  # [views] of flags: made from names and descriptions, not labels
    ) -> "Blend":
        """Weigh the views. The biases are those of equally large classes."""
        scores, y_onehot = np.stack([view.scores for view in views]), fold_data.y_onehot
        documents, classes = y_onehot.shape
        if classes == 1:
            return cls(np.zeros((len(views), 1)), np.zeros(1))
        scores[~is_query] = _as_if_left_out(scores[~is_query], fold_data)
        # Means under these weights are those of equally large classes.
        evenly = y_onehot @ (1 / y_onehot.sum(axis=0)) / classes
        centres = (evenly @ scores)[:, None]
        scales = _scales(scores - centres, evenly, np.array([v.least_spread for v in views]))
        features = (scores - centres) * scales

        # Unlike a loss, a correlation tells apart views that make no errors.
        correlations = _correlations(features, y_onehot, evenly)
        trust = 2 * documents / (documents + _HALF_TRUST_DOCUMENTS)
        expected = expected * [view.prior_weight for view in views]
        expected *= (1 - correlations.clip(0, 0.99) ** 2) ** -trust
        # A name may mean nothing, or another class. It fades as the labels speak against it.
        standard_errors = correlations * np.sqrt((classes - 1) / (evenly @ evenly))
        expected[is_query] *= expit(standard_errors[is_query].clip(min=-20))
        weights, biases = _regress(features, y_onehot, _TOTAL_WEIGHT * expected / expected.sum())
        weights = weights[:, None] * scales[:, 0]
        return cls(weights, biases - (weights * centres[:, 0]).sum(axis=0))

    @classmethod
    def standardising(cls, scores: np.ndarray, expected: np.ndarray) -> "Blend":
        """Weigh the views as expected, once every class's scores are standardised."""
        spreads = scores.std(axis=1)
        weights = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6)
        weights *= (_UNMEASURED_WEIGHT * expected / expected.sum())[:, None]
        return cls(weights, -(weights * scores.mean(axis=1)).sum(axis=0))

    def levelled(self, scores: np.ndarray) -> "Blend":
        """With biases under which these documents fall about equally into the classes."""
        logits, shifts = self.logits(scores), np.zeros(len(self.biases))
        for _ in range(_LEVELLING_STEPS):
            shifts -= np.log(softmax(logits + shifts, axis=1).mean(axis=0) * len(shifts) + 1e-12)
        return Blend(self.weights, self.biases + shifts)

    def weighted(self, scores: np.ndarray) -> np.ndarray:
        """From [views, rows, classes] to [rows, classes]."""
        return (scores * self.weights[:, None]).sum(axis=0)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.weighted(scores) + self.biases


def _scales(centred: np.ndarray, evenly: np.ndarray, least_spreads: np.ndarray) -> np.ndarray:
    """[views, 1, classes]: they put all views, and nearly all classes, on one scale."""
    variances = np.maximum(evenly @ centred**2, least_spreads[:, None] ** 2 + 1e-12)[:, None]
    pooled = variances.mean(axis=2, keepdims=True)
    scales = (variances + _POOLED_SPREAD * (pooled - variances)) ** -0.5
    spreads = 2 * np.sqrt((centred * scales).var(axis=2) @ evenly)
    return scales / spreads.clip(min=1)[:, None, None]


def _as_if_left_out(scores: np.ndarray, fold_data: FoldData) -> np.ndarray:
    """Give a class's only document the lead that left-out ones have, not that of a learnt one."""
    y_onehot = fold_data.y_onehot
    is_learnt = y_onehot & fold_data.train_mask.all(axis=1, keepdims=True)
    if not (is_left_out := y_onehot & ~is_learnt).any():
        return scores
    others = (scores * ~y_onehot).sum(axis=1, keepdims=True) / (~y_onehot).sum(axis=0)
    leads = (scores - others)[:, is_left_out].mean(axis=1)
    return np.where(is_learnt, others + leads[:, None, None], scores)


def _correlations(features: np.ndarray, y_onehot: np.ndarray, evenly: np.ndarray) -> np.ndarray:
    """Return each view's correlation with the labels."""
    classes = y_onehot.shape[1]
    covariances = (features * (y_onehot - 1 / classes)).mean(axis=2) @ evenly
    variances = features.var(axis=2) @ evenly * (classes - 1) / classes**2
    return covariances / np.sqrt(variances + 1e-12)


def _regress(
    features: np.ndarray, y_onehot: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A softmax regression with positive weights. Its biases leave out the classes' shares."""
    views, counts = len(features), y_onehot.sum(axis=0)
    # Platt's targets: a few documents, even if all correct, do not warrant certainty.
    doubt = (y_onehot @ (1 / (counts + 2)))[:, None]
    targets = np.where(y_onehot, 1 - doubt, doubt / (len(counts) - 1))
    deviations = np.repeat(
        [_TOTAL_DEVIATION, _WEIGHT_DEVIATION, _BIAS_DEVIATION], [1, views, len(counts)]
    )

    def parts(standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        total, own, biases = np.split(standard * deviations, [1, 1 + views])
        return expected * np.exp(total + own), biases

    def loss_and_gradient(standard: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = parts(standard)
        logs = log_softmax(np.tensordot(weights, features, 1) + biases + np.log(counts), axis=1)
        errors = np.exp(logs) - targets
        slopes = (features * errors).sum(axis=(1, 2)) * weights
        gradient = np.r_[slopes.sum(), slopes, errors.sum(axis=0)] * deviations + standard
        return standard @ standard / 2 - (targets * logs).sum(), gradient

    start, bounds = np.zeros(len(deviations)), [(-20, 20)] * len(deviations)
    return parts(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x)

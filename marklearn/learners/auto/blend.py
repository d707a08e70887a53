"""Weighing the views against each other, by their scores for documents that they never saw.

A few dozen documents say little about several weights, so each has a prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from marklearn.learners.auto.view import FoldData, View, totals

# A view whose correlation with the highlights is higher by 0.12 starts with twice the weight.
_REWARD = 6
# With this many highlighted sentences, that correlation counts for half.
_HALF_TRUST = 8
# With the square of this many documents a class, descriptions start level with another family.
_DESCRIPTION_WEIGHT = 4
# The weights' expected sum, for scores that spread by 1 between two classes.
_TOTAL_WEIGHT = 3
_LEVELLING_STEPS = 200


@dataclass(frozen=True)
class OutOfFold:
    """A view's models, one for each fold and one of everything, and how they score."""

    models: Sequence[View]
    scores: np.ndarray  # [documents, classes]
    # Of its sentences' shares with the highlights, which far outnumber the labels.
    correlation: float
    highlights: int
    # A tenth of how its scores vary on documents that it did see, so that noise is not scaled up.
    least_spread: float

    @classmethod
    def of(cls, models: Sequence[View], fold_data: FoldData) -> "OutOfFold":
        corpus, folds = fold_data.corpus, fold_data.folds
        shares = np.zeros((len(corpus.doc_index), fold_data.y_onehot.shape[1]))
        for fold in np.unique(folds):
            left_out = corpus.take(np.flatnonzero(folds == fold).tolist())
            # NEVER_LEFT_OUT picks the last model.
            shares[folds[corpus.doc_index] == fold] = models[fold].shares(left_out)
        some = corpus.take(range(0, len(corpus), 1 + len(corpus) // 50))
        spread = np.sqrt(models[-1].scores(some).var(axis=0).mean())
        scores = totals(corpus, shares)
        scores = scores if models[-1].is_described else _as_if_left_out(scores, fold_data)
        rows = fold_data.highlighted[corpus.doc_index]
        marked = fold_data.y_onehot[corpus.doc_index] & corpus.is_rationale[:, None]
        correlation = _correlation(shares[rows], marked[rows]) if rows.any() else 0
        return cls(models, scores, correlation, marked.sum(), spread / 10)

    @property
    def family(self) -> str:
        """Return what it reads. Views of one family make the same mistakes."""
        view = self.models[-1]
        return "descriptions" if view.is_described else "vectors" if view.reads_vectors else "words"

    @property
    def prior_weight(self) -> float:
        """Return its relative weight before the labels are consulted."""
        trust = self.highlights / (self.highlights + _HALF_TRUST) if self.highlights else 0
        return np.exp(_REWARD * trust * self.correlation)


def _correlation(scores: np.ndarray, flags: np.ndarray) -> float:
    """Correlate two [rows, classes], in what sets a row's classes apart."""
    found, wanted = (each - each.mean(axis=0) for each in (scores, flags))
    found, wanted = (each - each.mean(axis=1, keepdims=True) for each in (found, wanted))
    return (found * wanted).sum() / np.sqrt((found**2).sum() * (wanted**2).sum() + 1e-12)


def _as_if_left_out(scores: np.ndarray, fold_data: FoldData) -> np.ndarray:
    """Give a class's only document the lead that left-out ones have, not that of a learnt one."""
    y_onehot = fold_data.y_onehot
    is_learnt = y_onehot & fold_data.train_mask.all(axis=1, keepdims=True)
    if not (is_left_out := y_onehot & ~is_learnt).any():
        return scores
    others = (scores * ~y_onehot).sum(axis=0) / (~y_onehot).sum(axis=0).clip(min=1)
    return np.where(is_learnt, others + (scores - others)[is_left_out].mean(), scores)


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray  # [views, classes]
    biases: np.ndarray  # [classes]

    @classmethod
    def fit(
        cls, views: Sequence[OutOfFold], y_onehot: np.ndarray, rows: np.ndarray | slice = np.s_[:]
    ) -> "Blend":
        """Weigh the views on these documents. The biases are those of equal classes."""
        scores, y_onehot = np.stack([view.scores[rows] for view in views]), y_onehot[rows]
        counts = y_onehot.sum(axis=0)
        if (classes := len(counts)) == 1:
            return cls(np.zeros((len(views), 1)), np.zeros(1))
        # Means under these weights are those of equally large classes.
        evenly = y_onehot @ (1 / counts) / classes
        centres = evenly @ scores
        centred = scores - centres[:, None]
        least = np.array([view.least_spread for view in views])[:, None] + 1e-6
        scales = np.maximum(evenly @ centred**2, least**2).mean(axis=1) ** -0.5 / 2

        families = [view.family for view in views]
        expected = np.array([view.prior_weight / families.count(view.family) for view in views])
        for index in np.flatnonzero(np.equal(families, "descriptions")):
            # A name may mean nothing, or another class. It fades as the labels speak against it.
            errors = _correlation(scores[index], y_onehot) * np.sqrt((classes - 1) * len(evenly))
            expected[index] *= _DESCRIPTION_WEIGHT / counts.mean() ** 0.5 * expit(max(errors, -20))
        expected *= _TOTAL_WEIGHT / expected.sum()
        weights, biases = _regress(centred * scales[:, None, None], y_onehot, expected)
        weights = np.repeat((weights * scales)[:, None], classes, axis=1)
        return cls(weights, biases - (weights * centres).sum(axis=0))

    @classmethod
    def standardising(cls, scores: np.ndarray, expected: Sequence[int]) -> "Blend":
        """Average the views, once every class's scores are standardised."""
        spreads = scores.std(axis=1)
        weights = np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-6)
        weights *= np.divide(expected, sum(expected))[:, None]
        return cls(weights, -(weights * scores.mean(axis=1)).sum(axis=0))

    def shifted(self, shifts: np.ndarray) -> "Blend":
        return replace(self, biases=self.biases + shifts)

    def levelling(self, scores: np.ndarray) -> np.ndarray:
        """Return the shifts under which these documents fall about equally into the classes."""
        logits, shifts = self.logits(scores), np.zeros(len(self.biases))
        for _ in range(_LEVELLING_STEPS):
            shifts -= np.log(softmax(logits + shifts, axis=1).mean(axis=0) * len(shifts) + 1e-12)
        return shifts

    def splitting(self, scores: np.ndarray) -> np.ndarray:
        """Return the shifts that cut two classes where these documents part best, by 2-means."""
        leads = np.diff(self.logits(scores), axis=1)[:, 0]
        cut = leads.mean()
        for _ in range(_LEVELLING_STEPS if np.ptp(leads) > 1e-6 else 0):
            cut = (leads[leads > cut].mean() + leads[leads <= cut].mean()) / 2
        return np.array([0, -cut])

    def weighted(self, scores: np.ndarray) -> np.ndarray:
        """From [views, rows, classes] to [rows, classes]."""
        return (scores * self.weights[:, None]).sum(axis=0)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.weighted(scores) + self.biases


def _regress(
    features: np.ndarray, y_onehot: np.ndarray, expected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A softmax regression with positive weights. Its biases leave out the classes' shares.

    The log of each weight over its expected value, and each bias, have standard normal priors.
    """
    views, counts = len(features), y_onehot.sum(axis=0)
    # Platt's targets: a few documents, even if all correct, do not warrant certainty.
    doubt = (y_onehot @ (1 / (counts + 2)))[:, None]
    targets = np.where(y_onehot, 1 - doubt, doubt / (len(counts) - 1))
    flat = features.reshape(views, -1)

    def parts(found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return expected * np.exp(found[:views]), found[views:]

    def loss_and_gradient(found: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = parts(found)
        logs = (weights @ flat).reshape(targets.shape) + biases + np.log(counts)
        logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        errors = np.exp(logs) - targets
        slopes = flat @ errors.ravel() * weights
        gradient = np.concatenate([slopes, errors.sum(axis=0)]) + found
        return found @ found / 2 - (targets * logs).sum(), gradient

    start = np.zeros(views + len(counts))
    bounds = [(-20, 20)] * len(start)
    return parts(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x)

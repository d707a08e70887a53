"""Linear views of a document's mean sentence vector, and the regression that they share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from marklearn.encoders.base import EncodedCorpus, Matrix
from marklearn.learners.auto.view import FoldData, View, sentence_counts, totals
from marklearn.learners.ridge import Vectors, fit_ridge
from marklearn.learners.scaler import Scaler

_STEPS = 40
_ROWS_AT_ONCE = 4096
# Bounds the time and memory of a fit. The other views still read every document.
_MAX_SENTENCES = 25_000


def logits(
    vectors: Matrix, columns: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray
) -> np.ndarray:  # [rows, classes]
    products = np.empty((vectors.shape[0], len(intercepts)))
    for start in range(0, len(products), _ROWS_AT_ONCE):
        part = vectors[start : start + _ROWS_AT_ONCE]
        part = part if isinstance(part, np.ndarray) else part[:, columns]
        products[start : start + _ROWS_AT_ONCE] = part @ coefficients
    return products + intercepts


def balanced(groups: np.ndarray, counted: np.ndarray) -> np.ndarray:  # [rows, models, 1]
    """Weights under which each of [rows, groups] counts the same in each of [rows, models]."""
    sizes = groups.T.astype(int) @ counted
    return (counted * sizes.mean(axis=0) / (groups @ sizes).clip(min=1))[:, :, None]


def fit_scaler(vectors: Matrix) -> Scaler:
    """On an even sample, since it holds all of its rows densely."""
    return Scaler.fit(vectors[:: math.ceil(vectors.shape[0] / _ROWS_AT_ONCE)])


def scaled(vectors: Matrix, columns: np.ndarray, weights: np.ndarray) -> Matrix:
    """Return a scaler's columns under its weights. Without its centre, sparse rows stay sparse."""
    if isinstance(vectors, np.ndarray):
        return vectors * weights
    return vectors[:, columns] @ sparse.diags_array(weights)


def regress(
    features: Vectors,
    truth: np.ndarray,  # [rows, classes] of flags or probabilities
    weights: np.ndarray,  # [rows, models, classes or 1]
) -> tuple[np.ndarray, np.ndarray]:
    """Fit each class against the rest. Return [models, features, classes] and the intercepts."""
    (rows, classes), models = truth.shape, weights.shape[1]
    weights = np.broadcast_to(weights, (rows, models, classes)).reshape(rows, -1).T
    truth = np.tile(truth, models).T
    # Centred, or the penalty on the intercept would go into the slopes of a rare class.
    means = (weights * truth).sum(axis=1) / weights.sum(axis=1).clip(min=1e-9)
    (slopes,), shifts = fit_ridge([(1, features)], truth - means[:, None] + 0.5, weights, _STEPS)
    intercepts = (shifts + 2 * means - 1 - slopes @ features.centre).reshape(models, classes)
    # Around even odds, a logit changes twice as fast as the mean of 1 and −1.
    return 2 * slopes.reshape(models, classes, -1).mT, 2 * intercepts


def fit_linear(
    vectors: Matrix, truth: np.ndarray, weights: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Scale the vectors and `regress`. Return each model's last three arguments of `logits`."""
    scaler = fit_scaler(vectors)
    rows = scaled(vectors, scaler.columns, scaler.weights)
    features = Vectors(rows, rows.mean(axis=0), np.ones(len(truth), np.float32))
    return [
        (scaler.columns, np.ascontiguousarray(slopes * scaler.weights[:, None]), intercepts)
        for slopes, intercepts in zip(*regress(features, truth, weights), strict=True)
    ]


@dataclass(frozen=True)
class Linear(View):
    columns: np.ndarray
    coefficients: np.ndarray  # [columns, classes]
    intercepts: np.ndarray

    def logits(self, corpus: EncodedCorpus) -> np.ndarray:  # [sentences, classes]
        return logits(corpus.vectors, self.columns, self.coefficients, self.intercepts)


class MeanEmbedding(Linear):
    """A ridge regression on a document's mean vector, for when there are no highlights."""

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return not fold_data.highlighted.any()

    @classmethod
    def imitating(cls, pile: EncodedCorpus, guesses: Sequence[np.ndarray]) -> list[Self]:
        """One for each model's [documents, classes] probabilities on unlabelled documents."""
        weights = np.ones((len(pile), 1, 1))
        return [cls(*fit_linear(pile.document_means, each, weights)[0]) for each in guesses]

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        weights = balanced(fold_data.y_onehot, fold_data.train_mask)
        fitted = fit_linear(fold_data.corpus.document_means, fold_data.y_onehot, weights)
        return [cls(*each) for each in fitted]

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return self.logits(corpus) / sentence_counts(corpus)


@dataclass(frozen=True)
class WeightedEmbedding(View):
    """A ridge regression on a mean that favours the sentences likely to be highlighted."""

    gate_columns: np.ndarray
    gate_coefficients: np.ndarray
    gate_intercepts: np.ndarray
    columns: np.ndarray
    centre: np.ndarray
    weights: np.ndarray
    coefficients: np.ndarray  # [columns, classes]
    intercepts: np.ndarray

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, rows = fold_data.corpus, sampled_rows(fold_data)
        marked = corpus.is_rationale[rows, None]
        counted = (fold_data.train_mask & fold_data.highlighted[:, None])[corpus.doc_index[rows]]
        weights = balanced(np.hstack([marked, ~marked]), counted)
        gates = fit_linear(corpus.vectors[rows], marked, weights)
        columns = gates[0][0]
        stacked = (np.hstack([gate[part] for gate in gates]) for part in (1, 2))
        attention = _attention(corpus, logits(corpus.vectors, columns, *stacked))
        weights, fitted = balanced(fold_data.y_onehot, fold_data.train_mask), []
        for model, gate in enumerate(gates):
            means = _weighted_means(corpus, attention[:, model])
            scaler = fit_scaler(means)
            directions = scaler(means)
            directions /= _lengths(directions)
            ((_, *head),) = fit_linear(directions, fold_data.y_onehot, weights[:, [model]])
            fitted.append(cls(*gate, scaler.columns, scaler.centre, scaler.weights, *head))
        return fitted

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        gate = self.gate_columns, self.gate_coefficients, self.gate_intercepts
        attention = _attention(corpus, logits(corpus.vectors, *gate))
        scaler = Scaler(self.columns, self.centre, self.weights)
        lengths = _lengths(scaler(_weighted_means(corpus, attention[:, 0])))[corpus.doc_index]
        slopes = self.coefficients * self.weights[:, None]
        leans = logits(corpus.vectors, self.columns, slopes, -self.centre @ slopes)
        return attention * (leans / lengths + self.intercepts)


def _attention(corpus: EncodedCorpus, gate_logits: np.ndarray) -> np.ndarray:
    squares = expit(gate_logits) ** 2 + 1e-12
    return squares / totals(corpus, squares)[corpus.doc_index]


def _weighted_means(corpus: EncodedCorpus, attention: np.ndarray) -> Matrix:
    layout = (attention.astype(np.float32), np.arange(len(attention)), corpus.bounds)
    return sparse.csr_array(layout, shape=(len(corpus), len(attention))) @ corpus.vectors


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-3)


def sampled_rows(fold_data: FoldData) -> np.ndarray:
    """If there are too many, the classes take turns, each with its highlighted documents first."""
    corpus = fold_data.corpus
    order = np.random.default_rng(0).permutation(len(corpus))
    order = order[np.argsort(~fold_data.highlighted[order], kind="stable")]
    turns = np.empty(len(corpus), dtype=int)
    turns[order] = fold_data.y_onehot[order].cumsum(axis=0)[fold_data.y_onehot[order]]
    rows = np.argsort(turns[corpus.doc_index], kind="stable")
    return np.sort(rows[:_MAX_SENTENCES])

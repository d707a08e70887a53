"""Linear views of the sentence vectors: their mean, a weighted mean, and the best one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from marklearn.encoders.base import EncodedCorpus, Matrix
from marklearn.learners.auto.view import FoldData, View, sentence_counts, soft_maximum, totals
from marklearn.learners.ridge import Vectors, fit_ridge
from marklearn.learners.scaler import Scaler

_STEPS = 40
_ROWS_AT_ONCE = 4096
# Bounds the time and memory of a fit. The other views still read every document.
_MAX_SENTENCES = 25_000
# The share of the other classes' mean query that is taken off a class's own.
_CONTRAST = 0.5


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


def fit_linear(
    vectors: Matrix,
    truth: np.ndarray,  # [rows, classes] of flags or probabilities
    weights: np.ndarray,  # [rows, models, classes or 1]
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Fit each class against the rest. Return each model's last three arguments of `logits`."""
    (rows, classes), models = truth.shape, weights.shape[1]
    scaler = fit_scaler(vectors)
    if isinstance(vectors, np.ndarray):
        scaled = vectors * scaler.weights
    else:
        scaled = vectors[:, scaler.columns] @ sparse.diags_array(scaler.weights)
    features = Vectors(scaled, scaled.mean(axis=0), np.ones(rows, np.float32))
    weights = np.broadcast_to(weights, (rows, models, classes)).reshape(rows, -1).T
    truth = np.tile(truth, models).T
    # Centred, or the penalty on the intercept would go into the slopes of a rare class.
    means = (weights * truth).sum(axis=1) / weights.sum(axis=1).clip(min=1e-9)
    (slopes,), shifts = fit_ridge([(1, features)], truth - means[:, None] + 0.5, weights, _STEPS)
    intercepts = (shifts + 2 * means - 1 - slopes @ features.centre).reshape(models, classes)
    slopes = (slopes * scaler.weights).reshape(models, classes, -1)
    # Around even odds, a logit changes twice as fast as the mean of 1 and −1.
    return [
        (scaler.columns, np.ascontiguousarray(2 * own.T), 2 * intercept)
        for own, intercept in zip(slopes, intercepts, strict=True)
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


class BestSentence(Linear):
    """A soft maximum of the sentences' standardised scores for being highlighted for a class."""

    # All but a maximum: a sentence that scores one deviation higher weighs 55 times as much.
    sharpness: ClassVar[float] = 4

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, rows = fold_data.corpus, sampled_rows(fold_data)
        doc_index = corpus.doc_index[rows]
        truth = fold_data.y_onehot[doc_index] & corpus.is_rationale[rows, None]
        fitted = fit_linear(corpus.vectors[rows], truth, fold_data.rationale_mask[doc_index])
        return cls._standardised(fold_data, fitted[0][0], [slopes for _, slopes, _ in fitted])

    @classmethod
    def _standardised(
        cls, fold_data: FoldData, columns: np.ndarray, slopes: Sequence[np.ndarray]
    ) -> list[Self]:
        corpus, fitted = fold_data.corpus, []
        for own, learnt in zip(slopes, fold_data.train_mask.T, strict=True):
            scores = logits(corpus.vectors, columns, own, np.zeros(own.shape[1]))
            scores = scores[learnt[corpus.doc_index]]
            spread = scores.std(axis=0)
            scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
            fitted.append(
                cls(columns, np.ascontiguousarray(own * scale), -scores.mean(axis=0) * scale)
            )
        return fitted

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return soft_maximum(corpus, self.logits(corpus), self.sharpness)


class DescribedSentence(BestSentence):
    """A soft maximum of the sentences' similarities to a class's name and description."""

    is_described, sharpness = True, 1.25

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return any(fold_data.queries)

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, classes = fold_data.corpus, len(fold_data.queries)
        texts = [*fold_data.queries, *fold_data.other_queries]
        given = np.array([*map(bool, texts)])
        scaler = fit_scaler(corpus.vectors)
        encoded = corpus.encoder.encode([*filter(None, texts)], lambda _: None)
        # tfidf and word vectors have nothing for a text of unknown words.
        is_known = abs(encoded[:, scaler.columns]).sum(axis=1) > 0
        given[np.flatnonzero(given)], queries = is_known, scaler(encoded[is_known])
        slopes = []
        for learnt in fold_data.train_mask[corpus.doc_index].T:
            # Each model's own mean, or left-out documents would score unlike new ones.
            centre = scaler((learnt / learnt.sum())[None].astype(np.float32) @ corpus.vectors)
            own = queries - centre
            # All queries are short and abstract, and what they share says nothing of a class.
            others = (own.sum(axis=0) - own) / max(len(own) - 1, 1)
            directions = np.zeros((len(texts), own.shape[1]))
            directions[given] = (own - _CONTRAST * others) * scaler.weights
            slopes.append(directions[:classes].T * ~fold_data.background)
        return cls._standardised(fold_data, scaler.columns, slopes)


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

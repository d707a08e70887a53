"""Linear views of the sentence vectors: their mean, a weighted mean, and the strongest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from marklearn.encoders.base import EncodedCorpus, Matrix
from marklearn.learners.auto.view import (
    FoldData,
    View,
    root_shares,
    sentence_counts,
    soft_maximum,
    totals,
)
from marklearn.learners.scaler import Scaler

_L2, _MAX_STEPS, _TOLERANCE = 0.5, 60, 1e-4
# The intercept's input: about as large as the vectors' strongest direction, to converge with them.
_CONSTANT = 0.2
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


def fit_logistic(
    vectors: Matrix,
    truth: np.ndarray,  # [rows, classes] of flags or chances
    weights: np.ndarray,  # [rows, models, classes or 1]
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each class against the rest. For each model, the last three arguments of `logits`."""
    (rows, classes), models = truth.shape, weights.shape[1]
    scaler = fit_scaler(vectors)
    if isinstance(vectors, np.ndarray):
        features, centre = scaler(vectors), scaler.centre
    else:
        # Left sparse and so not centred, which the intercepts make up for.
        features = vectors[:, scaler.columns] @ sparse.diags_array(scaler.weights)
        centre = np.zeros_like(scaler.centre)
    slopes, intercepts = _descend(
        features,
        np.tile(truth, models).astype(np.float32),
        np.broadcast_to(weights, (rows, models, classes)).reshape(rows, -1).astype(np.float32),
    )
    coefficients = slopes * scaler.weights[:, None]
    intercepts = intercepts - centre @ coefficients
    return [
        (scaler.columns, np.ascontiguousarray(own), intercept)
        for own, intercept in zip(
            np.hsplit(coefficients, models), intercepts.reshape(models, classes), strict=True
        )
    ]


def _descend(
    features: Matrix, truth: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    # Smoothed, so that a class with no examples starts, and stays, at a finite logit.
    start = logit(((truth * weights).sum(axis=0) + 1e-3) / (weights.sum(axis=0) + 1))

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = flat.reshape(-1, len(start)).astype(np.float32)
        slopes = parameters[:-1]
        scores = features @ slopes + (start + _CONSTANT * parameters[-1])
        losses = np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0) - truth * scores
        errors = (expit(scores) - truth) * weights
        loss = (weights * losses).sum(dtype=float) + _L2 / 2 * (slopes**2).sum(dtype=float)
        gradient = np.vstack([features.T @ errors + _L2 * slopes, _CONSTANT * errors.sum(axis=0)])
        return loss, gradient.ravel().astype(float)

    found = minimize(
        loss_and_gradient,
        np.zeros((features.shape[1] + 1) * len(start)),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MAX_STEPS, "ftol": _TOLERANCE},
    ).x.reshape(-1, len(start))
    return found[:-1], start + _CONSTANT * found[-1]


@dataclass(frozen=True)
class _Linear(View):
    columns: np.ndarray
    coefficients: np.ndarray  # [columns, classes]
    intercepts: np.ndarray

    def logits(self, corpus: EncodedCorpus) -> np.ndarray:  # [sentences, classes]
        return logits(corpus.vectors, self.columns, self.coefficients, self.intercepts)


class MeanEmbedding(_Linear):
    """A logistic regression on a document's mean vector. It needs no highlights."""

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return True

    @classmethod
    def imitating(cls, pile: EncodedCorpus, guesses: Sequence[np.ndarray]) -> list[Self]:
        """One for each model's [documents, classes] probabilities on unlabelled documents."""
        weights = np.ones((len(pile), 1, 1))
        return [cls(*fit_logistic(pile.document_means, each, weights)[0]) for each in guesses]

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        weights = balanced(fold_data.y_onehot, fold_data.train_mask)
        fitted = fit_logistic(fold_data.corpus.document_means, fold_data.y_onehot, weights)
        return [cls(*each) for each in fitted]

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return self.logits(corpus) / sentence_counts(corpus)


@dataclass(frozen=True)
class WeightedEmbedding(View):
    """The same on a mean that favours the sentences likely to be highlighted, for any class."""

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
        gates = fit_logistic(corpus.vectors[rows], marked, weights)
        columns = gates[0][0]
        stacked = (np.hstack([gate[part] for gate in gates]) for part in (1, 2))
        attention = _attention(corpus, logits(corpus.vectors, columns, *stacked))
        weights, fitted = balanced(fold_data.y_onehot, fold_data.train_mask), []
        for model, gate in enumerate(gates):
            means = _weighted_means(corpus, attention[:, model])
            scaler = fit_scaler(means)
            directions = scaler(means)
            directions /= _lengths(directions)
            ((_, *head),) = fit_logistic(directions, fold_data.y_onehot, weights[:, [model]])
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


class StrongestSentence(_Linear):
    """A soft maximum of the sentences' standardised logits of being highlighted for a class."""

    sharpness: ClassVar[float] = 1.25

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, rows = fold_data.corpus, sampled_rows(fold_data)
        doc_index = corpus.doc_index[rows]
        truth = fold_data.y_onehot[doc_index] & corpus.is_rationale[rows, None]
        fitted = fit_logistic(corpus.vectors[rows], truth, fold_data.rationale_mask[doc_index])
        # A class without highlights has slopes that are all but zero, and must not be scaled up.
        marked = (fold_data.y_onehot & fold_data.highlighted[:, None]).T @ fold_data.train_mask
        slopes = [own * is_marked for (_, own, _), is_marked in zip(fitted, marked.T, strict=True)]
        return cls._standardised(fold_data, fitted[0][0], slopes)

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


class DescribedSentence(StrongestSentence):
    """A soft maximum of the sentences' similarities to a class's name and description."""

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return any(fold_data.queries)

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, classes = fold_data.corpus, len(fold_data.queries)
        texts = [*fold_data.queries, *fold_data.other_queries]
        given = np.array([*map(bool, texts)])
        scaler = fit_scaler(corpus.vectors)
        queries = scaler(corpus.encoder.encode([*filter(None, texts)], lambda _: None))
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


class KeySentences(_Linear):
    """The root mean square of the sentences' probabilities of being highlighted for a class.

    Models up to version 2 hold it. `StrongestSentence` has taken its place in new ones.
    """

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return root_shares(corpus, expit(self.logits(corpus)) ** 2 / sentence_counts(corpus))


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

"""Three views of the sentence vectors: their mean, their weighted mean, and the strongest few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import expit

from marklearn.encoders.base import Matrix
from marklearn.encoders.encoded import EncodedCorpus
from marklearn.learners.auto.logistic import balanced, fit_logistic, fit_scaler, logits
from marklearn.learners.auto.view import Lessons, View, root_shares, totals
from marklearn.learners.scaler import Scaler

# Bounds the time and memory of a fit. The other views still read every document.
_MAX_SENTENCES = 25_000


@dataclass(frozen=True)
class _Linear(View):
    columns: np.ndarray
    coefficients: np.ndarray  # [columns, classes]
    intercepts: np.ndarray

    def logits(self, corpus: EncodedCorpus) -> np.ndarray:  # [sentences, classes]
        return logits(corpus.vectors, self.columns, self.coefficients, self.intercepts)


class Gist(_Linear):
    """A logistic regression on a document's mean vector. It needs no highlights."""

    @classmethod
    def applies(cls, lessons: Lessons) -> bool:
        return True

    @classmethod
    def imitating(cls, pile: EncodedCorpus, guesses: Sequence[np.ndarray]) -> list[Self]:
        """One for each model's [documents, classes] probabilities on unlabelled documents."""
        weights = np.ones((len(pile), 1, 1))
        return [cls(*fit_logistic(pile.document_means, each, weights)[0]) for each in guesses]

    @classmethod
    def fit(cls, lessons: Lessons) -> list[Self]:
        weights = balanced(lessons.belongs, lessons.learns)
        fitted = fit_logistic(lessons.corpus.document_means, lessons.belongs, weights)
        return [cls(*each) for each in fitted]

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return self.logits(corpus) / _sizes(corpus)


@dataclass(frozen=True)
class Focus(View):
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
    def fit(cls, lessons: Lessons) -> list[Self]:
        corpus, rows = lessons.corpus, _sampled_rows(lessons)
        marked = corpus.is_rationale[rows, None]
        counted = (lessons.learns & lessons.highlighted[:, None])[corpus.owners[rows]]
        weights = balanced(np.hstack([marked, ~marked]), counted)
        gates = fit_logistic(corpus.vectors[rows], marked, weights)
        columns = gates[0][0]
        stacked = (np.hstack([gate[part] for gate in gates]) for part in (1, 2))
        attention = _attention(corpus, logits(corpus.vectors, columns, *stacked))
        weights, fitted = balanced(lessons.belongs, lessons.learns), []
        for model, gate in enumerate(gates):
            means = _weighted_means(corpus, attention[:, model])
            scaler = fit_scaler(means)
            directions = scaler(means)
            directions /= _lengths(directions)
            ((_, *head),) = fit_logistic(directions, lessons.belongs, weights[:, [model]])
            fitted.append(cls(*gate, scaler.columns, scaler.centre, scaler.weights, *head))
        return fitted

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        gate = self.gate_columns, self.gate_coefficients, self.gate_intercepts
        attention = _attention(corpus, logits(corpus.vectors, *gate))
        scaler = Scaler(self.columns, self.centre, self.weights)
        lengths = _lengths(scaler(_weighted_means(corpus, attention[:, 0])))[corpus.owners]
        slopes = self.coefficients * self.weights[:, None]
        leans = logits(corpus.vectors, self.columns, slopes, -self.centre @ slopes)
        return attention * (leans / lengths + self.intercepts)


class KeySentences(_Linear):
    """The root mean square of its sentences' chances of being highlighted for a class."""

    @classmethod
    def fit(cls, lessons: Lessons) -> list[Self]:
        corpus, rows = lessons.corpus, _sampled_rows(lessons)
        owners = corpus.owners[rows]
        truth = lessons.belongs[owners] & corpus.is_rationale[rows, None]
        fitted = fit_logistic(corpus.vectors[rows], truth, lessons.informs[owners])
        return [cls(*each) for each in fitted]

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return root_shares(corpus, expit(self.logits(corpus)) ** 2 / _sizes(corpus))


def _sizes(corpus: EncodedCorpus) -> np.ndarray:
    return np.diff(corpus.bounds)[corpus.owners, None]


def _attention(corpus: EncodedCorpus, gate_logits: np.ndarray) -> np.ndarray:
    squares = expit(gate_logits) ** 2 + 1e-12
    return squares / totals(corpus, squares)[corpus.owners]


def _weighted_means(corpus: EncodedCorpus, attention: np.ndarray) -> Matrix:
    layout = (attention.astype(np.float32), np.arange(len(attention)), corpus.bounds)
    return sparse.csr_array(layout, shape=(len(corpus), len(attention))) @ corpus.vectors


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-3)


def _sampled_rows(lessons: Lessons) -> np.ndarray:
    """If there are too many, the classes take turns, each with its highlighted documents first."""
    corpus = lessons.corpus
    order = np.random.default_rng(0).permutation(len(corpus))
    order = order[np.argsort(~lessons.highlighted[order], kind="stable")]
    turns = np.empty(len(corpus), dtype=int)
    turns[order] = lessons.belongs[order].cumsum(axis=0)[lessons.belongs[order]]
    rows = np.argsort(turns[corpus.owners], kind="stable")
    return np.sort(rows[:_MAX_SENTENCES])

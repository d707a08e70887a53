"""Two views of the sentence vectors: their mean, and the sentences that look like rationales."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from marklearn.encoders.encoded import EncodedCorpus
from marklearn.learners.auto.logistic import fit_logistic, logits
from marklearn.learners.auto.view import Lessons, View, root_shares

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
    def fit(cls, lessons: Lessons) -> list[Self]:
        weights = lessons.learns[:, :, None] & np.ones_like(lessons.belongs)[:, None, :]
        fitted = fit_logistic(lessons.corpus.document_means, lessons.belongs, weights)
        return [cls(*each) for each in fitted]

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return self.logits(corpus) / _sizes(corpus)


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


def _sampled_rows(lessons: Lessons) -> np.ndarray:
    """If there are too many, the classes take turns, each with its highlighted documents first."""
    corpus = lessons.corpus
    order = np.random.default_rng(0).permutation(len(corpus))
    order = order[np.argsort(~lessons.highlighted[order], kind="stable")]
    turns = np.empty(len(corpus), dtype=int)
    turns[order] = lessons.belongs[order].cumsum(axis=0)[lessons.belongs[order]]
    rows = np.argsort(turns[corpus.owners], kind="stable")
    return np.sort(rows[:_MAX_SENTENCES])

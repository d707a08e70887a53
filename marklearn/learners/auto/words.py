"""Views of a document's words, which need no sentence vectors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.static import word_vectors
from marklearn.learners.auto.vectors import balanced, fit_linear
from marklearn.learners.auto.view import FoldData, View, root_shares, sentence_counts, totals
from marklearn.learners.auto.word_space import directions
from marklearn.learners.terms import Terms


@dataclass(frozen=True)
class KeyWords(View):
    """How often a document's words were highlighted for a class, where they occurred."""

    reads_vectors = False
    stems: np.ndarray  # hashed and sorted
    rates: np.ndarray  # [stems, classes]

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, marked = fold_data.corpus, Terms.of(fold_data.phrases)
        stems = np.intersect1d(marked.terms, fold_data.stems)
        occurs = Terms.of_documents(corpus.documents).flags(stems).T
        fitted = []
        for rates in _highlight_rates(fold_data, marked.flags(stems).T, occurs):
            kept = rates.any(axis=1)
            fitted.append(cls(stems[kept], rates[kept]))
        return fitted

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return root_shares(corpus, _stem_weights(self.stems, corpus) @ self.rates**2)


def _highlight_rates(
    fold_data: FoldData, marked: sparse.sparray, occurs: sparse.sparray
) -> list[np.ndarray]:
    """Return for each model [words, classes]: how often a word was highlighted if it occurred.

    Both matrices are [words, documents] of 0 and 1.
    """
    # A highlight that cuts a word leaves a fragment, which the text does not hold.
    marked = marked * occurs
    return [
        (marked @ (mask & fold_data.y_onehot)) / (occurs @ mask + 2)
        for mask in fold_data.rationale_mask.swapaxes(0, 1)
    ]


@dataclass(frozen=True)
class AllWords(View):
    """A ridge regression on the words that a document holds. It needs no highlights."""

    reads_vectors = False
    stems: np.ndarray  # hashed and sorted
    coefficients: np.ndarray  # [stems, classes]
    intercepts: np.ndarray

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return bool(len(fold_data.stems))

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        corpus, stems = fold_data.corpus, fold_data.stems
        holds = totals(corpus, _stem_weights(stems, corpus)).astype(np.float32)
        weights = balanced(fold_data.y_onehot, fold_data.train_mask)
        fitted = fit_linear(holds, fold_data.y_onehot, weights)
        return [
            cls(stems[columns], coefficients * is_known[columns, None], intercepts)
            for (columns, coefficients, intercepts), is_known in zip(
                fitted, fold_data.is_known.T, strict=True
            )
        ]

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        own = _stem_weights(self.stems, corpus) @ self.coefficients
        return own + self.intercepts / sentence_counts(corpus)


def _stem_weights(stems: np.ndarray, corpus: EncodedCorpus) -> sparse.csr_array:
    # A word counts once in a document, and the sentences that hold it share that.
    found = Terms.of(corpus.sentence_texts())
    return found.by_sentence(stems, corpus.doc_index, repeat_power=1, length_power=0.5)


@dataclass(frozen=True)
class SimilarWords(View):
    """A ridge regression from a word's static vector to how often it was highlighted."""

    reads_vectors = False
    origin: np.ndarray  # [features]
    coefficients: np.ndarray  # [features, classes]
    intercepts: np.ndarray

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return super().applies(fold_data) and fold_data.word_spaces is not None

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        spaces = fold_data.word_spaces
        assert spaces
        marked = Terms.of(fold_data.phrases, spaces.table.tokenise).flags(spaces.terms).T
        rates = _highlight_rates(fold_data, marked, spaces.occurs)
        fitted = (spaces.regress(model, spaces.words, own) for model, own in enumerate(rates))
        return [cls(spaces.origin, *each) for each in fitted]

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        table = word_vectors(corpus.encoder)
        found = Terms.of(corpus.sentence_texts(), table.tokenise)
        terms = found.vocabulary()
        # In float64, so that a word's score does not vary with the words beside it in the batch.
        words = directions(table.vectors[terms].astype(float), self.origin)
        strengths = (words @ self.coefficients + self.intercepts).clip(min=0) ** 2
        weights = found.by_sentence(terms, corpus.doc_index, repeat_power=0.5, length_power=0.75)
        return root_shares(corpus, weights @ strengths)


class DescribedWords(SimilarWords):
    """The same regression, towards the words of a class's name and description."""

    is_described = True

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return any(fold_data.queries) and fold_data.word_spaces is not None

    @classmethod
    def fit(cls, fold_data: FoldData) -> list[Self]:
        spaces = fold_data.word_spaces
        assert spaces
        found = Terms.of(fold_data.queries, spaces.table.tokenise)
        terms = found.vocabulary()
        words = directions(spaces.table.vectors[terms], spaces.origin)
        holds = found.flags(terms).T.toarray() * ~fold_data.background
        fitted = (spaces.regress(model, words, holds) for model in range(len(spaces.centres)))
        return [cls(spaces.origin, *each) for each in fitted]

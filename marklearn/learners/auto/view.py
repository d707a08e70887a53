"""A view is one way to score a document. This is their interface, and their training data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.auto.word_space import WordSpaces
from marklearn.learners.folds import FOLDS
from marklearn.learners.terms import Terms

_UNLIKELY, _FAR = 0.2, 50


@dataclass(frozen=True)
class FoldData:
    """The training documents, for several models that each learn from some of them."""

    corpus: EncodedCorpus
    y_onehot: np.ndarray  # [documents, classes] of flags
    folds: np.ndarray  # [documents]
    # For each class, its name and description as one text, or "" if they say nothing.
    queries: Sequence[str] = ()
    # The same for labels that are learnt elsewhere, from which these should be told apart.
    other_queries: Sequence[str] = ()
    # The words that a view may hold, or None for all.
    vocabulary: frozenset[str] | None = None
    # If the encoder is tuned: each class's column of the corpus's logits, or −1.
    logit_columns: np.ndarray | None = None

    @cached_property
    def train_mask(self) -> np.ndarray:
        """Return [documents, models] of flags. One leaves out each fold, and the last nothing."""
        return self.folds[:, None] != np.arange(FOLDS + 1 if self.y_onehot.any() else 1)

    @cached_property
    def word_spaces(self) -> WordSpaces | None:
        return WordSpaces.of(self.corpus, self.train_mask)

    @cached_property
    def highlighted(self) -> np.ndarray:  # [documents] of flags
        return self.corpus.counts(self.corpus.is_rationale) > 0

    @cached_property
    def background(self) -> np.ndarray:
        """Flag the classes that mean "none of these", whatever they are called.

        They have no highlights, although at the other classes' rate they would have had some.
        """
        documents, highlighted = self.y_onehot.sum(0), self.y_onehot[self.highlighted].sum(0)
        rate = highlighted.sum() / (documents[highlighted > 0].sum() + 2)
        return (highlighted == 0) & ((1 - rate) ** documents < _UNLIKELY)

    @cached_property
    def rationale_mask(self) -> np.ndarray:
        """[documents, models, classes]: whether it shows what is highlighted for the class.

        One without highlights may hold unmarked evidence for its own class, but for no other.
        """
        return (
            self.train_mask[:, :, None] & (self.highlighted[:, None] | ~self.y_onehot)[:, None, :]
        )

    @cached_property
    def phrases(self) -> list[str]:
        """Return each document's highlighted words as one text."""
        return [
            " ".join(each.text[span.start : span.end] for span in each.supporting_rationales())
            for each in self.corpus.documents
        ]

    @cached_property
    def stems(self) -> np.ndarray:
        """The documents' stems that a view may hold, hashed and sorted."""
        stems = Terms.of(self.corpus.sentence_texts()).vocabulary()
        if self.vocabulary is None:
            return stems
        return np.intersect1d(stems, Terms.of([" ".join(self.vocabulary)]).terms)

    @cached_property
    def is_known(self) -> np.ndarray:
        """Return [stems, models]: whether the model's own documents would have kept the stem.

        A word that only a left-out document made common would be unknown in a new one.
        """
        holders = Terms.of_documents(self.corpus.documents).flags(self.stems).T @ self.train_mask
        is_marked = np.isin(self.stems, Terms.of(self.phrases).terms)[:, None]
        return (holders > 1) | is_marked | self.train_mask.all(axis=0) | (self.vocabulary is None)


class View(ABC):
    """A dataclass of arrays that gives each document a score for each class."""

    # If not, it reads only the words, and can score a document that has not been encoded.
    reads_vectors: ClassVar[bool] = True
    # If so, it is made from the classes' names and descriptions, and not from labels.
    is_described: ClassVar[bool] = False

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return bool(fold_data.highlighted.any())

    @classmethod
    def fit(cls, fold_data: FoldData) -> Sequence[Self]:
        """Return a fitted view for each column of `train_mask`."""
        raise NotImplementedError(f"{cls.__name__} is only read from stored models.")

    @abstractmethod
    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        """[sentences, classes]: a document's scores are the sums over its sentences."""

    def scores(self, corpus: EncodedCorpus) -> np.ndarray:  # [documents, classes]
        return totals(corpus, self.shares(corpus))


def totals(corpus: EncodedCorpus, values: np.ndarray) -> np.ndarray:
    """From [sentences, classes] to [documents, classes]."""
    count = values.shape[0]
    layout = (np.ones(count), np.arange(count), corpus.bounds)
    return sparse.csr_array(layout, shape=(len(corpus), count)) @ values


def root_shares(corpus: EncodedCorpus, squares: np.ndarray) -> np.ndarray:
    """Shares that sum to the root of a document's sum of squares, so strong evidence leads."""
    return squares / np.sqrt(totals(corpus, squares)).clip(min=1e-12)[corpus.doc_index]


def soft_maximum(corpus: EncodedCorpus, scores: np.ndarray, sharpness: float) -> np.ndarray:
    """Shares of a mean in which a sentence that scores 1 higher weighs e^sharpness times more."""
    weights = np.exp(sharpness * scores.astype(float).clip(-_FAR, _FAR))
    return scores * weights / totals(corpus, weights)[corpus.doc_index]


def sentence_counts(corpus: EncodedCorpus) -> np.ndarray:
    """Return [sentences, 1]: how many sentences each one's document has."""
    return np.diff(corpus.bounds)[corpus.doc_index, None]

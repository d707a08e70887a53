"""What the ways of reading a document have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from marklearn.encoders.base import EncodedCorpus


@dataclass(frozen=True)
class FoldData:
    """The training documents, for several models that each learn from some of them."""

    corpus: EncodedCorpus
    y_onehot: np.ndarray  # [documents, classes] of flags
    train_mask: np.ndarray  # [documents, models] of flags

    @cached_property
    def highlighted(self) -> np.ndarray:  # [documents] of flags
        return self.corpus.counts(self.corpus.is_rationale) > 0

    @cached_property
    def rationale_mask(self) -> np.ndarray:
        """[documents, models, classes]: whether it shows what is highlighted for the class.

        One without highlights may hold unmarked evidence for its own class, but for no other.
        """
        return (
            self.train_mask[:, :, None] & (self.highlighted[:, None] | ~self.y_onehot)[:, None, :]
        )

    def highlight_rates(self, marked: sparse.sparray, occurs: sparse.sparray) -> list[np.ndarray]:
        """For each model, [words, classes]: how often a word was highlighted where it occurred.

        Both arguments are [words, documents] of 0 and 1.
        """
        return [
            (marked @ (rationale_mask & self.y_onehot)) / (occurs @ rationale_mask + 2)
            for rationale_mask in self.rationale_mask.swapaxes(0, 1)
        ]


class View(ABC):
    """A dataclass of arrays that gives each document a score for each class."""

    @classmethod
    def applies(cls, fold_data: FoldData) -> bool:
        return bool(fold_data.highlighted.any())

    @classmethod
    @abstractmethod
    def fit(cls, fold_data: FoldData) -> Sequence[Self]:
        """One for each model."""

    @abstractmethod
    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        """[sentences, classes]: a document's scores are the sums over its sentences."""

    def scores(self, corpus: EncodedCorpus) -> np.ndarray:  # [documents, classes]
        return totals(corpus, self.shares(corpus))


def totals(corpus: EncodedCorpus, values: np.ndarray) -> np.ndarray:
    """From [sentences, classes] to [documents, classes]."""
    count = len(values)
    layout = (np.ones(count), np.arange(count), corpus.bounds)
    return sparse.csr_array(layout, shape=(len(corpus), count)) @ values


def root_shares(corpus: EncodedCorpus, squares: np.ndarray) -> np.ndarray:
    """Shares that sum to the root of a document's sum of squares, so strong evidence leads."""
    return squares / np.sqrt(totals(corpus, squares)).clip(min=1e-12)[corpus.doc_index]

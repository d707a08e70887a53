"""Views that stored models hold, and that are not fitted for new ones."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.auto.vectors import BestSentence, Linear
from marklearn.learners.auto.view import View, root_shares, sentence_counts, soft_maximum
from marklearn.learners.terms import Terms


class KeySentences(Linear):
    """The root mean square of the sentences' probabilities of being highlighted for a class."""

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return root_shares(corpus, expit(self.logits(corpus)) ** 2 / sentence_counts(corpus))


class StrongestSentence(BestSentence):
    """A softer maximum."""

    sharpness = 1.25


@dataclass(frozen=True)
class BestSentenceWords(View):
    """`BestSentence` on a sentence's stems, as a TF-IDF vector of length 1."""

    reads_vectors = False
    stems: np.ndarray  # hashed and sorted
    idf: np.ndarray  # [stems]
    coefficients: np.ndarray  # [stems, classes]
    intercepts: np.ndarray

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        weighted = sparse.csr_array(Terms.of(corpus.sentence_texts()).flags(self.stems) * self.idf)
        lengths = np.sqrt((weighted * weighted).sum(axis=1)).clip(min=1e-9)[:, None]
        scores = weighted @ self.coefficients / lengths + self.intercepts
        return soft_maximum(corpus, scores, BestSentence.sharpness)

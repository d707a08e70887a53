"""Views that stored models hold, and that are not fitted for new ones."""

import numpy as np
from scipy.special import expit

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.auto.sentences import LinearSentence
from marklearn.learners.auto.vectors import Linear
from marklearn.learners.auto.view import root_shares, sentence_counts


class KeySentences(Linear):
    """The root mean square of the sentences' probabilities of being highlighted for a class."""

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        return root_shares(corpus, expit(self.logits(corpus)) ** 2 / sentence_counts(corpus))


class SharpSentence(LinearSentence):
    """A linear score of a sentence's vector, under a sharper maximum."""

    sharpness = 4

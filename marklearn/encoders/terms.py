"""The `tfidf` encoder, which needs no download.

It only marks each sentence's terms. The IDF is fitted with the model, on its training documents.
"""

import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from marklearn.corpus.words import words
from marklearn.encoders import TFIDF
from marklearn.encoders.base import Advance, EncoderSpec


def _terms(sentence: str) -> list[str]:
    folded = unicodedata.normalize("NFKC", sentence).casefold().replace("’", "'")
    return [folded[word.start : word.end] for word in words(folded)]


class TermEncoder:
    spec = EncoderSpec(TFIDF, revision="1", prefix="")

    def encode(self, sentences: Sequence[str], advance: Advance) -> sparse.csr_array:
        hasher = HashingVectorizer(
            analyzer=_terms, n_features=2**20, binary=True, norm=None, dtype=np.float32
        )
        vectors = sparse.csr_array(hasher.transform(sentences))
        advance(len(sentences))
        return vectors

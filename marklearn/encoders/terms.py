"""The `tfidf` encoder, which needs no download.

It only marks each sentence's terms. The IDF is fitted with the model, on its training documents.
"""

import hashlib
import unicodedata
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from marklearn.corpus.words import words
from marklearn.encoders import TFIDF
from marklearn.encoders.base import Advance, EncoderSpec

# A number that names a word, and the word's start and end in its text.
Token: TypeAlias = tuple[int, int, int]


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def hashed_terms(text: str) -> Iterator[Token]:
    """Each word by a 64-bit hash: wide enough not to collide."""
    for word in words(text):
        digest = hashlib.blake2b(folded(text[word.start : word.end]).encode(), digest_size=8)
        yield int.from_bytes(digest.digest(), signed=True), word.start, word.end


def terms_of(sentence: str) -> list[str]:
    text = folded(sentence)
    return [text[word.start : word.end] for word in words(text)]


class TermEncoder:
    spec = EncoderSpec(TFIDF, revision="1", prefix="")

    def encode(self, sentences: Sequence[str], advance: Advance) -> sparse.csr_array:
        # Slow to import, and the other encoders use this module too.
        from sklearn.feature_extraction.text import HashingVectorizer

        hasher = HashingVectorizer(
            analyzer=terms_of, n_features=2**20, binary=True, norm=None, dtype=np.float32
        )
        # It refuses an empty list.
        vectors = sparse.csr_array(hasher.transform(sentences or [""]))[: len(sentences)]
        advance(len(sentences))
        return vectors

"""How text becomes terms, and the `tfidf` encoder, which needs no download.

Stored models hold `hashed_terms`, `hashed_stems` and that encoder's columns, so none may change.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
import regex
from scipy import sparse

from marklearn.corpus.words import words
from marklearn.encoders import TFIDF
from marklearn.encoders.base import Advance, EncoderSpec

# A number that names a word, and the word's start and end in its text.
Token: TypeAlias = tuple[int, int, int]
# Words that begin alike count as one: a stemmer for any language that inflects its endings.
_STEM_LETTERS = 6
# Scripts without spaces give one token a character.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_TOKEN = regex.compile(rf"[\w--{_UNSPACED}]+|\S", regex.VERSION1)
_ASCII_TOKEN = re.compile(r"\w+|\S")


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def terms_of(sentence: str) -> list[str]:
    text = folded(sentence)
    return [text[word.start : word.end] for word in words(text)]


def terms_and_signs(text: str) -> list[str]:
    """Return the words and punctuation: a question mark says what kind of text this is."""
    # The standard library's patterns are twice as fast, and know no scripts.
    return _ASCII_TOKEN.findall(text.lower()) if text.isascii() else _TOKEN.findall(folded(text))


def stem(term: str) -> str:
    return term[:_STEM_LETTERS]


def hashed_terms(text: str) -> Iterator[Token]:
    """Yield each word by a 64-bit hash, which is wide enough not to collide."""
    for word in words(text):
        yield _hashed(folded(text[word.start : word.end]), "big"), word.start, word.end


def hashed_stems(text: str) -> list[int]:
    return [_hashed(stem(term), "little") for term in terms_of(text)]


@lru_cache(2**15)
def _hashed(term: str, byte_order: Literal["big", "little"]) -> int:
    digest = hashlib.blake2b(term.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, byte_order, signed=True)


class TermEncoder:
    """It only marks each sentence's terms. The IDF is fitted with the model."""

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

"""Texts as numbered terms: hashed stems or words, or the rows of a table of word vectors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import sparse

from marklearn.corpus.record import Document, Span
from marklearn.encoders.terms import Token, hashed_stems

Tokeniser = Callable[[str], Iterable[Token]]
# Each view and refit reads the same sentences. Only short ones are cached, to bound the memory.
_CACHED_TEXTS, _CACHED_LENGTH = 2**17, 1000


@dataclass(frozen=True)
class Terms:
    """Every occurrence of a term in some texts, in reading order."""

    terms: np.ndarray  # [occurrences]
    lengths: np.ndarray  # [texts]

    @classmethod
    def of(cls, texts: Iterable[str], tokenise: Tokeniser | None = None) -> Self:
        """Cut the texts with a tokeniser, or else into stems."""
        return cls._joined([_packed(text, tokenise) for text in texts])

    @classmethod
    def of_documents(cls, documents: Iterable[Document], tokenise: Tokeniser | None = None) -> Self:
        """Take each document's sentences as one text."""
        texts = (each.sentence_texts() for each in documents)
        return cls._joined([b"".join([_packed(it, tokenise) for it in own]) for own in texts])

    @classmethod
    def under(cls, marked: Iterable[tuple[Document, Sequence[Span]]], tokenise: Tokeniser) -> Self:
        """Take as one text the words of a document that any of some spans touches."""
        return cls._joined([_touched(*pair, tokenise) for pair in marked])

    @classmethod
    def _joined(cls, packed: Sequence[bytes]) -> Self:
        lengths = np.array([len(each) // 8 for each in packed], dtype=int)
        return cls(np.frombuffer(b"".join(packed), dtype=np.int64), lengths)

    def vocabulary(self) -> np.ndarray:
        return np.unique(self.terms)

    def find(self, vocabulary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the text and the position in `vocabulary` of each occurrence that it holds."""
        positions = np.searchsorted(vocabulary, self.terms)
        known = positions < len(vocabulary)
        known[known] = vocabulary[positions[known]] == self.terms[known]
        return np.repeat(np.arange(len(self.lengths)), self.lengths)[known], positions[known]

    def counts(self, vocabulary: np.ndarray) -> sparse.csr_array:  # [texts, vocabulary]
        # liblinear takes no wider indices.
        texts, positions = (each.astype(np.int32) for each in self.find(vocabulary))
        shape = (len(self.lengths), len(vocabulary))
        return sparse.csr_array((np.ones(len(texts)), (texts, positions)), shape)

    def flags(self, vocabulary: np.ndarray) -> sparse.csr_array:
        """Return [texts, vocabulary] of 0 and 1."""
        return self.counts(vocabulary).sign()

    def by_sentence(
        self,
        vocabulary: np.ndarray,
        doc_index: np.ndarray,
        repeat_power: float,
        length_power: float,
    ) -> sparse.csr_array:
        """Return [sentences, vocabulary] of weights, for texts that are documents' sentences.

        An occurrence is divided by a power of how often its document repeats the term, and by a
        power of the document's length, since a longer one holds more of any words by chance.
        """
        sentences, positions = self.find(vocabulary)
        documents = doc_index[sentences]
        _, pairs, repeats = np.unique(
            documents * len(vocabulary) + positions, return_inverse=True, return_counts=True
        )
        lengths = np.bincount(doc_index, self.lengths)[documents]
        weights = 1 / (repeats[pairs] ** repeat_power * lengths**length_power)
        return sparse.csr_array(
            (weights, (sentences, positions)), (len(doc_index), len(vocabulary))
        )


def _packed(text: str, tokenise: Tokeniser | None) -> bytes:
    return (_pack if len(text) <= _CACHED_LENGTH else _pack.__wrapped__)(text, tokenise)


@lru_cache(_CACHED_TEXTS)
def _pack(text: str, tokenise: Tokeniser | None) -> bytes:
    terms = [term for term, _, _ in tokenise(text)] if tokenise else hashed_stems(text)
    return np.array(terms, dtype=np.int64).tobytes()


def _touched(document: Document, spans: Sequence[Span], tokenise: Tokeniser) -> bytes:
    packed = []
    for each in document.sentences or ():
        if own := [(s.start - each.start, s.end - each.start) for s in spans if s.overlaps(each)]:
            packed.append(_pack_within(document.text[each.start : each.end], (*own,), tokenise))
    return b"".join(packed)


@lru_cache(_CACHED_TEXTS // 4)
def _pack_within(text: str, spans: tuple[tuple[int, int], ...], tokenise: Tokeniser) -> bytes:
    terms = [
        term
        for term, start, end in tokenise(text)
        if any(start < last and first < end for first, last in spans)
    ]
    return np.array(terms, dtype=np.int64).tobytes()

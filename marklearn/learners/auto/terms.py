"""Texts as numbered terms: hashed word stems, or the rows of a table of word vectors."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Self

import numpy as np
from scipy import sparse

from marklearn.corpus.words import words
from marklearn.encoders.terms import Token, folded

Tokeniser = Callable[[str], Iterable[Token]]
# Words that begin alike count as one: a stemmer for any language that inflects its endings.
_STEM_LETTERS = 6
# Each view and refit reads the same sentences. Only short ones are cached, to bound the memory.
_CACHED_TEXTS, _CACHED_LENGTH = 2**16, 1000


@dataclass(frozen=True)
class Terms:
    """Every occurrence of a term in some texts, in reading order."""

    terms: np.ndarray  # [occurrences]
    lengths: np.ndarray  # [texts]

    @classmethod
    def of(cls, texts: Sequence[str], tokenise: Tokeniser | None = None) -> Self:
        """Cut the texts with a table's tokeniser, or else into stems."""
        packed = [(_cached if len(t) <= _CACHED_LENGTH else _packed)(t, tokenise) for t in texts]
        lengths = np.array([len(each) // 8 for each in packed], dtype=int)
        return cls(np.frombuffer(b"".join(packed), dtype="<i8"), lengths)

    def vocabulary(self) -> np.ndarray:
        return np.unique(self.terms)

    def find(self, vocabulary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the text and the position in `vocabulary` of each occurrence that it holds."""
        positions = np.searchsorted(vocabulary, self.terms)
        known = positions < len(vocabulary)
        known[known] = vocabulary[positions[known]] == self.terms[known]
        return np.repeat(np.arange(len(self.lengths)), self.lengths)[known], positions[known]

    def flags(self, vocabulary: np.ndarray, groups: np.ndarray | None = None) -> sparse.csr_array:
        """Return [vocabulary, texts] of 0 and 1, or with each text's group in its place."""
        texts, positions = self.find(vocabulary)
        groups = np.arange(len(self.lengths)) if groups is None else groups
        shape = (len(vocabulary), groups.max(initial=-1) + 1)
        return sparse.csr_array((np.ones(len(texts)), (positions, groups[texts])), shape).sign()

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
    if tokenise:
        return np.array([term for term, _, _ in tokenise(text)], dtype="<i8").tobytes()
    text = folded(text)
    return b"".join([_hashed(text[word.start : word.end][:_STEM_LETTERS]) for word in words(text)])


@lru_cache(2**15)
def _hashed(stem: str) -> bytes:
    return blake2b(stem.encode(errors="replace"), digest_size=8).digest()


_cached = lru_cache(_CACHED_TEXTS)(_packed)

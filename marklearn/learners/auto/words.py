"""A view of the words themselves, which a sentence's vector blurs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Self

import numpy as np
from scipy import sparse

from marklearn.corpus.words import words
from marklearn.encoders.encoded import EncodedCorpus
from marklearn.encoders.terms import folded
from marklearn.learners.auto.view import Lessons, View, root_shares

# Words that begin alike count as one: a stemmer for any language that inflects its endings.
_STEM_LETTERS = 6
# Refits read the same sentences again. Only short ones are remembered, to bound the memory.
_REMEMBERED_TEXTS, _REMEMBERED_LENGTH = 2**16, 1000


@dataclass(frozen=True)
class KeyWords(View):
    """How often a document's words were highlighted for a class, where they occurred."""

    stems: np.ndarray  # hashed and sorted
    rates: np.ndarray  # [stems, classes]

    @classmethod
    def fit(cls, lessons: Lessons) -> list[Self]:
        corpus = lessons.corpus
        phrases = [
            " ".join(each.text[span.start : span.end] for span in each.supporting_rationales())
            for each in corpus.documents
        ]
        stems = np.unique(_stems_of(phrases)[1])
        sentences, positions, _ = _find(stems, corpus.sentence_texts())
        shape = (len(stems), len(corpus))
        occurs = _flags(positions, corpus.owners[sentences], shape)
        documents, positions, _ = _find(stems, phrases)
        # A highlight that cuts a word leaves a fragment, which the text does not hold.
        marked = _flags(positions, documents, shape) * occurs
        fitted = []
        for rates in lessons.highlight_rates(marked, occurs):
            kept = rates.any(axis=1)
            fitted.append(cls(stems[kept], rates[kept]))
        return fitted

    def shares(self, corpus: EncodedCorpus) -> np.ndarray:
        sentences, positions, lengths = _find(self.stems, corpus.sentence_texts())
        owners = corpus.owners[sentences]
        # A word counts once in a document, and the sentences that hold it share that.
        _, pairs, repeats = np.unique(
            owners * len(self.stems) + positions, return_inverse=True, return_counts=True
        )
        # Longer documents hold more of any words by chance.
        damping = np.sqrt(np.bincount(corpus.owners, lengths, len(corpus)))
        weights = 1 / (repeats[pairs] * damping[owners])
        shape = (len(corpus.owners), len(self.stems))
        holds = sparse.csr_array((weights, (sentences, positions)), shape=shape)
        return root_shares(corpus, holds @ self.rates**2)


def _flags(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape).sign()


def _find(stems: np.ndarray, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each occurrence, its text and its position in `stems`; and each text's word count."""
    lengths, found = _stems_of(texts)
    positions = np.searchsorted(stems, found)
    known = positions < len(stems)
    known[known] = stems[positions[known]] == found[known]
    return np.repeat(np.arange(len(texts)), lengths)[known], positions[known], lengths


def _stems_of(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """How many each text has, and all of them in order."""
    packed = [(_remembered if len(t) <= _REMEMBERED_LENGTH else _packed)(t) for t in texts]
    lengths = np.array([len(each) // 8 for each in packed], dtype=int)
    return lengths, np.frombuffer(b"".join(packed), dtype="<i8")


def _packed(text: str) -> bytes:
    text = folded(text)
    return b"".join([_hashed(text[word.start : word.end][:_STEM_LETTERS]) for word in words(text)])


@lru_cache(2**15)
def _hashed(stem: str) -> bytes:
    return blake2b(stem.encode(errors="replace"), digest_size=8).digest()


_remembered = lru_cache(_REMEMBERED_TEXTS)(_packed)

"""A pile's texts as TF-IDF features.

They are linear maps that are never multiplied out, so that 100,000 abstracts fit in a few hundred
megabytes. Pairs of tokens stand in for the words of a script without spaces.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np
from scipy import sparse

from marklearn.encoders.terms import stem, terms_and_signs

_DIGITS = re.compile(r"\d+")
_GRAM_LETTERS, _LONGEST_WORD = 4, 40
_TEXTS_AT_ONCE = 2000
_BUCKETS_PER_TEXT, _LEAST_BUCKETS, _MOST_BUCKETS = 400, 2**17, 2**22


@dataclass(frozen=True)
class TfIdf:
    """TF-IDF of stems and their pairs, beside TF-IDF of the four-letter runs within words."""

    stems: sparse.csr_array  # [texts, buckets]
    words: sparse.csr_array  # [texts, words]
    grams: sparse.csr_array  # [words, grams]

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        stems = sparse.vstack([part.stems for part in parts], "csr")
        return cls(stems, sparse.vstack([part.words for part in parts], "csr"), parts[0].grams)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, stems=self.stems[rows], words=self.words[rows])

    def combine(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_gram = self.grams.T @ (self.words.T @ coefficients)
        return self.stems.T @ coefficients, self.grams @ by_gram

    def scores(self, weights: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        return (self.stems @ weights[0] + self.words @ weights[1]) / 2


class Vocabulary:
    """The words of a pile and how rare they are. `pile` holds the features of its own texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        numbers: dict[str, int] = defaultdict(count().__next__)
        batches = {
            at: _numbered([*map(numbers.__getitem__, terms_and_signs(text))] for text in batch)
            for at, batch in enumerate(_batches(texts))
        }
        self.numbers = dict(numbers)
        stems = [stem(_DIGITS.sub("0", word)) for word in self.numbers]
        self._stems = np.unique(np.array(stems, dtype=str), return_inverse=True)[1]
        self._buckets = min(max(_BUCKETS_PER_TEXT * len(texts), _LEAST_BUCKETS), _MOST_BUCKETS)
        grams = _grams_of(self.numbers)

        # NumPy and SciPy let go of the interpreter, so two batches take the time of one.
        with ThreadPoolExecutor(2) as pool:
            # Each batch is let go once it is counted, which lowers the peak of memory.
            counts = [*pool.map(lambda at: self._counts(*batches.pop(at)), range(len(batches)))]
            by_stem = pool.submit(_idf, (stems for stems, _ in counts), len(texts))
            gram_idf = _idf((words @ grams for _, words in counts), len(texts))
            self._stem_idf, self._grams = by_stem.result(), grams @ sparse.diags_array(gram_idf)
            parts = [*pool.map(lambda each: self._weighted(*each), counts)]
        self.pile = TfIdf.stack(parts)

    def transform(self, texts: Sequence[str]) -> TfIdf:
        """Return the features of parts of the pile's texts. Other words are ignored."""
        known = self.numbers
        numbered = _numbered(
            [known[it] for it in terms_and_signs(text) if it in known] for text in texts
        )
        return self._weighted(*self._counts(*numbered))

    def _counts(
        self, words: np.ndarray, lengths: np.ndarray
    ) -> tuple[sparse.csr_array, sparse.csr_array]:
        rows = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        stems, paired = self._stems[words].astype(np.uint64), rows[1:] == rows[:-1]
        pairs = ((stems[:-1] + 1) << 32 | stems[1:])[paired]
        # Multiplicative hashing, by 2**64 over the golden ratio.
        hashes = np.append(stems, pairs) * np.uint64(0x9E3779B97F4A7C15) >> 32
        buckets = (hashes % self._buckets).astype(np.int32)
        return (
            _log_counts(np.append(rows, rows[1:][paired]), buckets, (len(lengths), self._buckets)),
            _log_counts(rows, words, (len(lengths), len(self.numbers))),
        )

    def _weighted(self, stems: sparse.csr_array, words: sparse.csr_array) -> TfIdf:
        """Weight the counts in place, so that each kind of term has unit length in each text."""
        stems.data *= self._stem_idf[stems.indices]
        for matrix, expanded in ((stems, stems), (words, words @ self._grams)):
            # `power` would first sort each row, which takes longer than all the rest.
            squares = (expanded.data**2, expanded.indices, expanded.indptr)
            lengths = np.sqrt(sparse.csr_array(squares, shape=expanded.shape).sum(axis=1))
            matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
        return TfIdf(stems, words, self._grams)


def _batches(texts: Sequence[str]) -> Iterable[Sequence[str]]:
    return (texts[start : start + _TEXTS_AT_ONCE] for start in range(0, len(texts), _TEXTS_AT_ONCE))


def _numbered(texts: Iterable[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Return all the texts' numbers in a row, and how many each text has."""
    arrays = [np.array(numbers, dtype=np.int32) for numbers in texts]
    return np.concatenate(arrays), np.array([len(each) for each in arrays])


def _grams_of(words: Iterable[str]) -> sparse.csr_array:
    numbers: dict[str, int] = defaultdict(count().__next__)
    padded = [f" {word[:_LONGEST_WORD]} " for word in words]
    grams, lengths = _numbered(
        [numbers[word[at : at + _GRAM_LETTERS]] for at in range(max(len(word) - 3, 1))]
        for word in padded or [""]
    )
    rows = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    return _log_counts(rows, grams, (len(lengths), len(numbers)))[: len(padded)]


def _log_counts(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    counts = sparse.csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns)), shape=shape)
    counts.data = 1 + np.log(counts.data)
    return counts


def _idf(batches: Iterable[sparse.csr_array], texts: int) -> np.ndarray:
    holding = sum(np.bincount(batch.indices, minlength=batch.shape[1]) for batch in batches)
    return (1 + np.log((1 + texts) / (1 + np.asarray(holding)))).astype(np.float32)

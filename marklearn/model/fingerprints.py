"""Telling which documents a model has learnt, without keeping their words.

Before anything is hashed, a word that one document alone has gives way to its length. The hashes
are of passages that do not overlap, so one that has been guessed leads to no other.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from marklearn.corpus.footers import bodies, plain_words
from marklearn.corpus.record import Document
from marklearn.learners.rare_words import shared_words

# Models store these hashes, so a change to this file needs a new version of them.
# A passage has at least this many words and under twice as many, unless the text has fewer.
_PASSAGE_WORDS, _MOST_PASSAGES = 8, 16
# A shorter text is known only when it comes whole, and only if one of its words is shared.
_FEWEST_WORDS = 4
_LEAST_SHARE_OF_LONGER = 0.25
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Fingerprints:
    vocabulary: np.ndarray  # [words]: the hashes of those that several documents have
    texts: np.ndarray  # [texts]: the hash of each whole one
    passages: np.ndarray  # [passages] of hashes, ascending
    owners: np.ndarray  # [passages]: the document that each is of
    lengths: np.ndarray  # [documents], in words and without footers

    @classmethod
    def of(cls, documents: Sequence[Document]) -> Self:
        vocabulary = np.unique(_hashed(sorted(shared_words(documents))))
        texts, rows, lengths = [], [], []
        for owner, (whole, body) in enumerate(_masked(documents, vocabulary)):
            if len(whole) >= _FEWEST_WORDS or np.isin(whole, vocabulary).any():
                texts.append(_digest(whole))
            lengths.append(len(body))
            count = len(body) // _PASSAGE_WORDS or int(len(body) >= _FEWEST_WORDS)
            bounds = [*pairwise(np.linspace(0, len(body), count + 1).astype(int))]
            chosen = bounds[:: 1 + (count - 1) // _MOST_PASSAGES] if count else []
            rows += [(_windows(body[start:end])[-1], owner) for start, end in chosen]
        passages, owners = np.array(sorted(rows), np.uint32).reshape(-1, 2).T
        known = np.unique(np.array(texts, np.int64))
        return cls(vocabulary, known, passages, owners, np.array(lengths, np.int64))

    def match(self, documents: Sequence[Document]) -> np.ndarray:
        """Flag the documents that are a known text, or hold a third of the passages of one."""
        sizes, texts = np.bincount(self.owners, minlength=len(self.lengths)), set(self.texts)
        found = np.zeros(len(documents), dtype=bool)
        for index, (whole, body) in enumerate(_masked(documents, self.vocabulary)):
            windows = np.unique(_windows(body))
            starts, ends = (self.passages.searchsorted(windows, side) for side in ("left", "right"))
            hits = np.flatnonzero(starts < ends)
            held = [self.owners[:0], *(self.owners[starts[i] : ends[i]] for i in hits)]
            owners, counts = np.unique(np.concatenate(held), return_counts=True)
            is_long = self.lengths[owners] >= _LEAST_SHARE_OF_LONGER * len(body)
            # A few words would match a part of many a text, so they must be most of it.
            is_long &= (self.lengths[owners] >= _PASSAGE_WORDS) | (
                self.lengths[owners] >= len(body) - 2
            )
            is_held = counts >= np.maximum(sizes[owners] / 3, sizes[owners].clip(max=2))
            found[index] = _digest(whole) in texts or (is_long & is_held).any()
        return found


def _masked(
    documents: Sequence[Document], vocabulary: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each text and its body as numbers: a word's hash, or its length if it is rare."""
    texts, masked = [document.text for document in documents], []
    known = np.append(vocabulary, 0)
    for text, body in zip(texts, bodies(texts), strict=True):
        tokens = [word.replace("’", "'") for word in plain_words(text)]
        hashes = _hashed(tokens)
        is_known = known[vocabulary.searchsorted(hashes)] == hashes
        whole = np.where(is_known, hashes, np.array([*map(len, tokens)], np.uint32))
        masked.append((whole, np.concatenate([whole[start:end] for start, end in body])))
    return masked


def _hashed(tokens: Sequence[str]) -> np.ndarray:
    return np.array([zlib.crc32(each.encode(errors="replace")) for each in tokens], "<u4")


def _digest(numbers: np.ndarray) -> int:
    return len(numbers) << 32 | zlib.crc32(numbers.astype("<u4").tobytes())


def _windows(numbers: np.ndarray) -> np.ndarray:
    """Return the hash of every run of words that could be a passage, the longest last."""
    state, hashes = np.zeros(len(numbers) + 1, np.uint64), [np.zeros(0, np.uint64)]
    for width in range(1, min(len(numbers) + 1, 2 * _PASSAGE_WORDS)):
        state = (state[:-1] ^ (state[:-1] >> np.uint64(29)) ^ numbers[width - 1 :]) * _MIXER
        if width >= _FEWEST_WORDS:
            hashes.append(state >> np.uint64(32))
    return np.concatenate(hashes).astype(np.uint32)

"""Documents as bags of words, read from their text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from marklearn.corpus.record import Span
from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.terms import Token, hashed_terms
from marklearn.errors import InputError

Tokeniser = Callable[[str], Iterator[Token]]
# A study reads the same documents in every cell. These two bound the memory that this takes.
_REMEMBERED_DOCUMENTS, _LONGEST_REMEMBERED = 4096, 20_000


@dataclass(frozen=True)
class Bag:
    terms: np.ndarray  # [terms], ascending
    counts: np.ndarray  # [terms]
    # These three are [words], in reading order. A word is a position in `terms`.
    words: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    # Where in `words` each sentence but the first begins.
    breaks: np.ndarray

    def counts_under(self, spans: Sequence[Span]) -> np.ndarray:
        """Return how often each term occurs where one of the spans touches it."""
        touched = np.zeros(len(self.words), dtype=bool)
        for span in spans:
            touched |= (self.starts < span.end) & (span.start < self.ends)
        return np.bincount(self.words[touched], minlength=len(self.terms))

    def by_sentence(self) -> list[np.ndarray]:
        """Return each sentence's terms, with repeats."""
        return np.split(self.terms[self.words], self.breaks)


def bags_of(corpus: EncodedCorpus, tokenise: Tokeniser = hashed_terms) -> list[Bag]:
    return [
        (_bag if len(each.text) > _LONGEST_REMEMBERED else _remembered_bag)(
            each.text, each.sentences or (), tokenise
        )
        for each in corpus.documents
    ]


def vocabulary_of(bags: Sequence[Bag]) -> np.ndarray:
    return np.unique(_joined([bag.terms for bag in bags]))


def check_vocabulary(vocabulary: np.ndarray) -> np.ndarray:
    if not len(vocabulary):
        raise InputError(
            "the training documents share no words, or none that has a word vector. Check which "
            "column is read and the encoder's language, or pass --keep-rare-words."
        )
    return vocabulary


def term_matrix(
    rows: Sequence[np.ndarray], vocabulary: np.ndarray, values: Sequence[np.ndarray] | None = None
) -> sparse.csr_array:
    """Return [rows, vocabulary] of the values, or of 1. Unknown terms are left out."""
    terms = _joined(rows)
    columns = np.searchsorted(vocabulary, terms)
    is_known = np.append(vocabulary, 0)[columns] == terms
    is_known &= columns < len(vocabulary)
    data = np.ones(len(terms)) if values is None else _joined(values).astype(np.float64)
    bounds = np.append(0, np.cumsum(is_known))[np.cumsum([0, *map(len, rows)])]
    # liblinear takes no wider indices.
    layout = data[is_known], columns[is_known].astype(np.int32), bounds.astype(np.int32)
    return sparse.csr_array(layout, shape=(len(rows), len(vocabulary)))


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0, dtype=np.int64), *arrays])


def _bag(text: str, sentences: tuple[Span, ...], tokenise: Tokeniser) -> Bag:
    tokens = [list(tokenise(text[span.start : span.end])) for span in sentences]
    sizes = np.array([*map(len, tokens)], dtype=int)
    table = np.array([token for each in tokens for token in each], dtype=np.int64).reshape(-1, 3)
    terms, words, counts = np.unique(table[:, 0], return_inverse=True, return_counts=True)
    starts, ends = table[:, 1:].T + np.repeat([span.start for span in sentences], sizes)
    narrow = (each.astype(np.int32) for each in (counts, words, starts, ends, sizes.cumsum()[:-1]))
    return Bag(terms, *narrow)


_remembered_bag = lru_cache(maxsize=_REMEMBERED_DOCUMENTS)(_bag)

"""The sentences of a pile with their vectors, for as much of it as is encoded so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from marklearn.corpus.record import Document, Span
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder, encode_documents
from marklearn.learners.ridge import Vectors
from marklearn.screening.features import TfIdf, Vocabulary

# It bounds the memory. Documents that come later keep only the mean of their vectors.
_MOST_SENTENCES = 200_000


@dataclass(frozen=True)
class Sentences:
    """The sentences of some documents, in order."""

    positions: np.ndarray  # [documents]
    bounds: np.ndarray  # [documents + 1]: document i has the rows from bounds[i] to bounds[i + 1]
    offsets: np.ndarray  # [sentences, 2]
    terms: TfIdf
    vectors: Vectors

    @cached_property
    def rows(self) -> dict[int, np.ndarray]:
        """The rows of each document, by its position in the pile."""
        parts = np.split(np.arange(self.bounds[-1]), self.bounds[1:-1])
        return dict(zip(self.positions.tolist(), parts, strict=True))

    def overlapping(self, position: int, spans: Sequence[Span]) -> np.ndarray:
        """Flag the document's sentences that any of the spans touches."""
        starts, ends = self.offsets[self.rows[position]].T
        return np.any([(starts < span.end) & (span.start < ends) for span in spans], axis=0)


class SentenceStore:
    def __init__(self, texts: Sequence[str], splitter: Splitter, vocabulary: Vocabulary) -> None:
        self._texts, self._splitter, self._vocabulary = texts, splitter, vocabulary
        self.is_encoded = np.zeros(len(texts), dtype=bool)
        # The encoded documents in order of arrival, and of the first of them the sentence counts.
        self._positions: list[int] = []
        self._counts: list[int] = []
        self._offsets: list[np.ndarray] = []
        self._terms: list[TfIdf] = []
        self._means = self._vectors = np.empty((0, 0), dtype=np.float32)
        self._filled = 0

    def add(self, positions: Sequence[int], encoder: Encoder) -> None:
        documents = [
            Document(each, self._texts[each], sentences=self.split(each)) for each in positions
        ]
        corpus = encode_documents(encoder, documents)
        vectors, means = corpus.vectors, corpus.document_means
        if not isinstance(vectors, np.ndarray):
            # The tfidf encoder has nothing that the terms lack.
            vectors, means = np.empty((len(corpus.doc_index), 0)), np.empty((len(corpus), 0))
        if not self._positions:
            # The system lends the memory only as it is filled.
            self._means = np.empty((len(self._texts), vectors.shape[1]), dtype=np.float32)
            self._vectors = np.empty((_MOST_SENTENCES, vectors.shape[1]), dtype=np.float32)

        done, end = len(self._positions), self._filled + len(vectors)
        self._means[done : done + len(positions)] = means
        if len(self._counts) == done and end <= _MOST_SENTENCES:
            self._vectors[self._filled : end], self._filled = vectors, end
            self._counts += np.diff(corpus.bounds).tolist()
            spans = [span for each in documents for span in each.sentences or ()]
            self._offsets.append(np.array([(span.start, span.end) for span in spans]))
            self._terms.append(self._vocabulary.transform(corpus.sentence_texts()))
        self._positions += positions
        self.is_encoded[list(positions)] = True
        for name in ("means", "sentences"):
            vars(self).pop(name, None)

    def split(self, position: int) -> tuple[Span, ...]:
        return self._splitter.split(self._texts[position]) or (Span(0, 0),)

    @cached_property
    def means(self) -> tuple[np.ndarray, Vectors]:
        """The encoded documents' positions, and their mean vectors."""
        return np.array(self._positions), Vectors.centred(self._means[: len(self._positions)])

    @cached_property
    def sentences(self) -> Sentences:
        self._terms, self._offsets = [TfIdf.stack(self._terms)], [np.vstack(self._offsets)]
        return Sentences(
            np.array(self._positions[: len(self._counts)]),
            np.cumsum([0, *self._counts]),
            self._offsets[0],
            self._terms[0],
            Vectors.centred(self._vectors[: self._filled]),
        )

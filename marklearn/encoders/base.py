"""The interface of encoders, and documents together with their sentences' vectors."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy import sparse

from marklearn.corpus.record import Document, Label
from marklearn.terminal import progress

# One row a sentence.
Matrix: TypeAlias = np.ndarray | sparse.csr_array
Advance = Callable[[int], None]


@dataclass(frozen=True)
class EncoderSpec:
    """Everything that a sentence's vector depends on, besides the sentence."""

    name: str
    revision: str | None = None
    # Of the token vectors: their mean, the first, the mean of static word vectors, or the modules
    # that the model was published with. None means the model's own, whichever of these that is.
    pooling: Literal["mean", "cls", "static", "published"] | None = "mean"
    max_tokens: int = 128
    # Put before each sentence. None means the one that the model was trained with.
    prefix: str | None = None
    # An encoder that cannot run in int8 says float32 in its own spec.
    precision: Literal["float32", "int8"] = "float32"


class Encoder(Protocol):
    """A frozen encoder: a sentence's vector depends on no other sentence and no training data."""

    @property
    def spec(self) -> EncoderSpec:
        """Return the spec with nothing left open, so that it names these very vectors."""

    def encode(self, sentences: Sequence[str], advance: Advance) -> Matrix:
        """Return [sentences, features] in float32, with a row for each sentence in order.

        `advance` is called with the number of sentences that were done since its last call.
        """


@runtime_checkable
class ScoringEncoder(Encoder, Protocol):
    """An encoder that was tuned for a task, and scores each sentence in the same pass."""

    def encode_and_score(
        self, sentences: Sequence[str], advance: Advance
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what `encode` does, and the logits of [sentences, the classes that it learnt]."""


@dataclass(frozen=True)
class EncodedCorpus:
    documents: Sequence[Document]
    # The sentences of all documents, in order.
    vectors: Matrix
    # What made the vectors, for the methods that need more of it than they hold.
    encoder: Encoder
    # The sentences' logits, if that is a ScoringEncoder.
    logits: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.documents)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Document i has the rows from bounds[i] to bounds[i + 1]."""
        return np.cumsum([0, *(len(document.sentences or ()) for document in self.documents)])

    @cached_property
    def doc_index(self) -> np.ndarray:
        """For each row, the index of its document."""
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    @cached_property
    def is_rationale(self) -> np.ndarray:
        return self.is_rationale_for(None)

    def is_rationale_for(self, label: Label | None) -> np.ndarray:
        flags = [flag for document in self.documents for flag in document.rationale_flags(label)]
        return np.array(flags, dtype=bool)

    @cached_property
    def positions(self) -> np.ndarray:
        """For each row, its place within its document."""
        return np.arange(len(self.doc_index)) - self.bounds[self.doc_index]

    @cached_property
    def document_means(self) -> Matrix:
        return self.means(np.ones(len(self.doc_index), dtype=bool))

    def sentence_texts(self) -> list[str]:
        return [text for document in self.documents for text in document.sentence_texts()]

    def means(self, chosen: np.ndarray) -> Matrix:
        """Each document's mean over its chosen sentences, or zeros where it has none."""
        return self.averaging(chosen) @ self.vectors

    def averaging(self, weights: np.ndarray) -> sparse.csr_array:
        """[documents, sentences]: the weights, scaled to sum to 1 in each document that has any."""
        rows = np.flatnonzero(weights)
        doc_index, weights = self.doc_index[rows], weights[rows].astype(np.float64)
        shares = (weights / np.bincount(doc_index, weights)[doc_index]).astype(np.float32)
        return sparse.csr_array((shares, (doc_index, rows)), shape=(len(self), len(self.doc_index)))

    def counts(self, chosen: np.ndarray) -> np.ndarray:
        return np.bincount(self.doc_index[chosen], minlength=len(self))

    def take(self, indices: Sequence[int]) -> "EncodedCorpus":
        rows = [row for i in indices for row in range(self.bounds[i], self.bounds[i + 1])]
        documents = [self.documents[index] for index in indices]
        return self._of_rows(documents, np.array(rows, dtype=int))

    def followed_by(self, other: "EncodedCorpus") -> "EncodedCorpus":
        parts = [each.vectors for each in (self, other) if each] or [self.vectors]
        is_sparse = sparse.issparse(parts[0])
        vectors = sparse.vstack(parts, format="csr") if is_sparse else np.vstack(parts)
        scored = [each.logits for each in (self, other) if each.logits is not None]
        logits = np.vstack(scored) if scored else None
        return EncodedCorpus([*self.documents, *other.documents], vectors, self.encoder, logits)

    def keep_sentences(self, chosen: np.ndarray) -> "EncodedCorpus":
        """The same documents, read as if they had only the chosen sentences."""
        documents = [
            replace(document, sentences=tuple(compress(document.sentences or (), kept)))
            for document, kept in zip(self.documents, self.by_document(chosen), strict=True)
        ]
        return self._of_rows(documents, np.flatnonzero(chosen))

    def _of_rows(self, documents: Sequence[Document], rows: np.ndarray) -> "EncodedCorpus":
        logits = None if self.logits is None else self.logits[rows]
        return EncodedCorpus(documents, self.vectors[rows], self.encoder, logits)

    def by_document(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut one value a sentence into one array a document."""
        return np.split(values, self.bounds[1:-1])

    def of_split(self, split: str) -> "EncodedCorpus":
        return self.take([i for i, each in enumerate(self.documents) if each.split == split])


def encode_documents(
    encoder: Encoder, documents: Sequence[Document], title: str | None = None
) -> EncodedCorpus:
    """Encode documents that are cut into sentences, showing progress if there is a title."""
    sentences = [text for document in documents for text in document.sentence_texts()]
    with progress(title, len(sentences)) if title else nullcontext(lambda _: None) as advance:
        if isinstance(encoder, ScoringEncoder):
            vectors, logits = encoder.encode_and_score(sentences, advance)
            return EncodedCorpus(documents, vectors, encoder, logits)
        return EncodedCorpus(documents, encoder.encode(sentences, advance), encoder)


def unencoded(encoder: Encoder, documents: Sequence[Document]) -> EncodedCorpus:
    """With vectors of no width, for fine-tuning, which reads the text itself."""
    count = sum(len(document.sentences or ()) for document in documents)
    return EncodedCorpus(documents, np.zeros((count, 0), dtype=np.float32), encoder)


def save_vectors(path: Path, vectors: Matrix) -> None:
    if isinstance(vectors, np.ndarray):
        save_file({"dense": vectors}, path)
    else:
        parts = {name: getattr(vectors, name) for name in ("data", "indices", "indptr")}
        save_file(parts | {"shape": np.array(vectors.shape)}, path)


def load_vectors(path: Path) -> Matrix:
    parts = load_file(path)
    if "dense" in parts:
        return parts["dense"]
    layout = (parts["data"], parts["indices"], parts["indptr"])
    return sparse.csr_array(layout, shape=tuple(parts["shape"]))

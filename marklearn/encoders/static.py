"""A sentence's vector as the mean of its static word vectors."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np

from marklearn.encoders import hub
from marklearn.encoders.base import Advance, Encoder, EncoderSpec
from marklearn.encoders.terms import Token
from marklearn.encoders.word2vec import SAVED_NAME, Word2Vec
from marklearn.errors import InputError
from marklearn.files import file_digest

_LOADING = threading.Lock()


class WordVectors(Protocol):
    vectors: np.ndarray  # [words, features]

    def tokenise(self, text: str) -> Iterator[Token]:
        """The words that have a vector, each named by its row."""

    def save(self, folder: Path) -> None: ...


class StaticEncoder:
    """Of a file of word vectors, or of a transformer's input embeddings. Loads on first use."""

    def __init__(self, spec: EncoderSpec) -> None:
        path = Path(spec.name)
        name = str(path.resolve()) if path.exists() else spec.name
        if file := _vector_file(name):
            revision = file_digest(file)[:40]
            if spec.revision not in (None, revision):
                raise InputError(
                    f"{file}: the word vectors are not those of revision {spec.revision}. "
                    "Restore them, or train again with the new ones."
                )
        else:
            revision = hub.resolve_revision(name, spec.revision)
        self.spec = replace(
            spec, name=name, revision=revision, pooling="static", prefix="", precision="float32"
        )

    @cached_property
    def words(self) -> WordVectors:
        return _shared(self.spec)

    def encode(self, sentences: Sequence[str], advance: Advance) -> np.ndarray:
        """A sentence with no known word is all zeros."""
        table = self.words.vectors
        vectors = np.zeros((len(sentences), table.shape[1]), dtype=np.float32)
        for vector, sentence in zip(vectors, sentences, strict=True):
            if rows := [row for row, _, _ in self.words.tokenise(sentence)]:
                vector[:] = table[rows].mean(axis=0)
            advance(1)
        return vectors

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.words.save(folder)


def word_vectors(encoder: Encoder) -> WordVectors:
    """A static encoder's own, or a transformer's input embeddings."""
    return encoder.words if isinstance(encoder, StaticEncoder) else _shared(encoder.spec)


def _shared(spec: EncoderSpec) -> WordVectors:
    with _LOADING:
        return _load(spec.name, spec.revision)


@lru_cache(maxsize=2)
def _load(name: str, revision: str | None) -> WordVectors:
    if file := _vector_file(name):
        return Word2Vec(file)
    from marklearn.encoders.input_embeddings import InputEmbeddings

    return InputEmbeddings(name, revision)


def _vector_file(name: str) -> Path | None:
    return next((path for path in (Path(name), Path(name, SAVED_NAME)) if path.is_file()), None)

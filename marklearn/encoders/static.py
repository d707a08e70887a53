"""A sentence's vector as the mean of static word vectors, from a file or from a model."""

import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
from safetensors.numpy import save_file

from marklearn.encoders import hub
from marklearn.encoders.base import Advance, Encoder, EncoderSpec
from marklearn.encoders.hub import TOKENIZER, WEIGHTS, ModelFiles, special_ids
from marklearn.encoders.terms import Token
from marklearn.encoders.word2vec import SAVED_NAME, Word2Vec
from marklearn.errors import InputError
from marklearn.files import file_digest

# What the families of models call the tensor.
_TENSOR = re.compile(
    r"(^|\.)(word_embeddings?|tok_embeddings|embed_tokens|embed_in|wte|shared|embeddings?)\.weight$"
    r"|^embeddings$"
)
_LOADING = threading.Lock()


class NoInputEmbeddingsError(InputError):
    """The model is whole, and its design has no table of them that fits its tokenizer."""


class InputEmbeddings:
    def __init__(self, name: str, revision: str | None) -> None:
        files = ModelFiles(name, revision)
        try:
            (self.vectors,) = files.tensors([_tensor_among(files.tensor_names())]).values()
            self._tokenizer = files.tokenizer()
            self._special = special_ids(self._tokenizer)
            if max(set(self._tokenizer.get_vocab().values()) - self._special) >= len(self.vectors):
                raise NoInputEmbeddingsError("its tokenizer has more words than it has embeddings")
        except Exception as error:
            failure = hub.load_failure(f'the input embeddings of "{name}"', "model", error)
            if isinstance(error, NoInputEmbeddingsError):
                raise NoInputEmbeddingsError(str(failure)) from None
            raise failure from error

    def tokenise(self, text: str) -> Iterator[Token]:
        """Word pieces, less the unknown ones."""
        pieces = self._tokenizer.encode(text, add_special_tokens=False)
        for row, (start, end) in zip(pieces.ids, pieces.offsets, strict=True):
            if row not in self._special:
                # Some tokenizers count the space before a word as part of it.
                yield row, end - len(text[start:end].lstrip()), end

    def save(self, folder: Path) -> None:
        save_file({"embeddings": self.vectors}, folder / WEIGHTS)
        self._tokenizer.save(str(folder / TOKENIZER))


def _tensor_among(names: list[str]) -> str:
    if found := sorted(filter(_TENSOR.search, names)):
        return found[0]
    raise NoInputEmbeddingsError("none of its tensors is named as input embeddings are")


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

    return InputEmbeddings(name, revision)


def _vector_file(name: str) -> Path | None:
    return next((path for path in (Path(name), Path(name, SAVED_NAME)) if path.is_file()), None)

"""The static vectors of the training documents' words, and how they vary."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from marklearn.encoders import TFIDF
from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.static import (
    InputEmbeddings,
    NoInputEmbeddingsError,
    Word2Vec,
    word_vectors,
)
from marklearn.learners.terms import Terms


@dataclass(frozen=True)
class WordSpaces:
    """The words' mean and covariance under each model of a cross-validation.

    Each model has its own, since words that shaped a covariance stand out less than new ones do.
    """

    table: InputEmbeddings | Word2Vec
    terms: np.ndarray
    occurs: sparse.sparray  # [terms, documents] of 0 and 1
    origin: np.ndarray  # [features]
    words: np.ndarray  # [terms, features]: unit vectors from the origin
    frequencies: np.ndarray  # [models, terms]
    centres: np.ndarray  # [models, features]
    choleskys: Sequence[tuple[np.ndarray, bool]]

    @classmethod
    def of(cls, corpus: EncodedCorpus, train_mask: np.ndarray) -> Self | None:
        """Return None if the encoder has no word vectors, or none for these documents."""
        if corpus.encoder.spec.name == TFIDF:
            return None
        try:
            table = word_vectors(corpus.encoder)
        except NoInputEmbeddingsError:
            return None
        found = Terms.of_documents(corpus.documents, table.tokenise)
        if not len(terms := found.vocabulary()):
            return None
        occurs = found.flags(terms).T
        counts = (occurs @ train_mask).T
        frequencies = (counts / counts.sum(axis=1, keepdims=True).clip(min=1)).astype(np.float32)
        origin = table.vectors[terms].mean(axis=0)
        words = directions(table.vectors[terms], origin)
        centres, choleskys = frequencies @ words, []
        for own, centre in zip(frequencies, centres, strict=True):
            scaled = words[own > 0] * np.sqrt(own[own > 0, None])
            ridge = np.eye(len(origin), dtype=np.float32) / len(origin)
            choleskys.append(cho_factor(scaled.T @ scaled - np.outer(centre, centre) + ridge))
        return cls(table, terms, occurs, origin, words, frequencies, centres, choleskys)

    def regress(
        self, model: int, words: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the slopes and intercepts that single out these words, by [words, classes].

        The model's training words then score 0 on average, with a standard deviation of 1.
        """
        centre, weights = self.centres[model], weights.astype(np.float32)
        targets = words.T @ weights - np.outer(centre, weights.sum(axis=0))
        slopes = cho_solve(self.choleskys[model], targets).astype(np.float32)
        scores = self.words @ slopes - centre @ slopes
        spread = np.sqrt(self.frequencies[model] @ scores**2)
        slopes *= np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
        return np.ascontiguousarray(slopes), -centre @ slopes


def directions(vectors: np.ndarray, origin: np.ndarray) -> np.ndarray:
    centred = vectors - origin
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred)).clip(min=1e-9)[:, None]
    return centred

"""Bringing any encoder's vectors to one scale, from the training documents alone."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from marklearn.encoders.base import Matrix
from marklearn.errors import InputError

# The head's cost grows with its inputs, and rarer terms seldom recur in new documents.
MAX_TERMS = 2048
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Scaler:
    """An affine map that picks, centres and weights columns. It commutes with a mean."""

    columns: np.ndarray
    centre: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, documents: Matrix) -> "Scaler":
        """Return the scaler under which the documents have mean 0 and mean squared length 1."""
        count, width = documents.shape
        columns, weights = np.arange(width), np.ones(width)
        if sparse.issparse(documents):
            terms, frequencies = np.unique(sparse.csr_array(documents).indices, return_counts=True)
            if not len(terms):
                raise InputError(
                    "the training documents hold no words. Check which column is read."
                )
            kept = np.sort(np.argsort(-frequencies, kind="stable")[:MAX_TERMS])
            columns, weights = terms[kept], np.log((1 + count) / (1 + frequencies[kept])) + 1
        chosen = _dense(documents[:, columns])
        centre = chosen.mean(axis=0)
        spread = np.sqrt((((chosen - centre) * weights) ** 2).sum(axis=1).mean())
        weights = weights / spread if spread > 1e-6 else weights
        return cls(columns.astype(np.int64), centre, weights.astype(np.float32))

    @classmethod
    def identity(cls, width: int) -> "Scaler":
        return cls(np.arange(width), np.zeros(width, np.float32), np.ones(width, np.float32))

    @classmethod
    def restore(cls, tensors: Mapping[str, np.ndarray]) -> "Scaler":
        return cls(tensors["columns"], tensors["centre"], tensors["weights"])

    def __call__(self, vectors: Matrix) -> np.ndarray:
        return (_dense(vectors[:, self.columns]) - self.centre) * self.weights

    def through(self, layer: Callable[[np.ndarray], np.ndarray], vectors: Matrix) -> np.ndarray:
        """Return the layer's outputs, without ever holding all the scaled vectors."""
        starts = range(0, max(vectors.shape[0], 1), _ROWS_AT_ONCE)
        return np.concatenate([layer(self(vectors[i : i + _ROWS_AT_ONCE])) for i in starts])


def _dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()

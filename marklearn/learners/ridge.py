"""The ridge regression with which `auto` and screening score documents and sentences.

It reads features through their inner products alone, so they are never copied to be centred.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from marklearn.encoders.base import Matrix

_TOLERANCE = 0.01


class Features(Protocol):
    """Rows of features, each about 1 long."""

    def take(self, rows: np.ndarray) -> Self:
        """Return these rows alone."""

    def combine(self, coefficients: np.ndarray) -> Any:
        """Return the rows' weighted sum, as the slopes of a linear model."""

    def scores(self, slopes: Any) -> np.ndarray:
        """Return each row's inner product with the slopes."""


@dataclass(frozen=True)
class Vectors:
    """Each row less the centre, over its length. A first axis may hold several regressions."""

    rows: Matrix
    centre: np.ndarray
    lengths: np.ndarray

    @classmethod
    def centred(cls, rows: Matrix, centre: np.ndarray | None = None) -> Self:
        """Read each row as its direction from the centre, which by default is their mean."""
        centre = rows.mean(axis=0) if centre is None else centre
        is_dense = isinstance(rows, np.ndarray)
        squares = np.einsum("ij,ij->i", rows, rows) if is_dense else (rows * rows).sum(axis=1)
        squares = squares - 2 * (rows @ centre) + centre @ centre
        return cls(rows, centre, np.sqrt(squares.clip(min=1e-6)))

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, rows=self.rows[rows], lengths=self.lengths[rows])

    def combine(self, coefficients: np.ndarray) -> np.ndarray:
        scaled = coefficients / self.lengths
        return scaled @ self.rows - scaled.sum(axis=-1, keepdims=True) * self.centre

    def scores(self, slopes: np.ndarray) -> np.ndarray:
        return ((self.rows @ slopes.T) - slopes @ self.centre).T / self.lengths


def fit_ridge(
    parts: Sequence[tuple[float, Features]], truth: np.ndarray, weights: np.ndarray, steps: int = 20
) -> tuple[list[Any], np.ndarray]:
    """Regress to 1 where `truth` is 1 and to −1 where it is 0, under a penalty of 1.

    Args:
        parts: The training rows in each kind of features, with the weight of its inner products.
        truth: [rows] of flags or probabilities, or [regressions, rows] to fit several at once.
        weights: Of the same shape. A row of weight 0 is left out.
        steps: The most steps of conjugate gradients.

    Returns:
        Each part's slopes, and the intercept.
    """
    scale = np.sqrt(weights).astype(np.float32)

    def times(dual: np.ndarray) -> np.ndarray:
        scaled = scale * dual.reshape(scale.shape)
        products = sum(weight * rows.scores(rows.combine(scaled)) for weight, rows in parts)
        # The sum is the intercept's share.
        return (scale * (products + scaled.sum(axis=-1, keepdims=True))).ravel() + dual

    system = LinearOperator((scale.size, scale.size), times, dtype=np.float32)
    targets = scale * (2 * truth.astype(np.float32) - 1)
    dual, _ = cg(system, targets.ravel(), rtol=_TOLERANCE, maxiter=steps)
    scaled = scale * dual.reshape(scale.shape)
    return [rows.combine(weight * scaled) for weight, rows in parts], scaled.sum(axis=-1)

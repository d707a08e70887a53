"""Many logistic regressions over the same vectors, fitted side by side."""

import math

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit

from marklearn.encoders.base import Matrix
from marklearn.learners.scaler import Scaler

_L2, _MAX_STEPS, _TOLERANCE = 0.5, 60, 1e-4
# The intercept's input: about as large as the vectors' strongest direction, to converge with them.
_CONSTANT = 0.2
_ROWS_AT_ONCE = 4096


def logits(
    vectors: Matrix, columns: np.ndarray, coefficients: np.ndarray, intercepts: np.ndarray
) -> np.ndarray:  # [rows, classes]
    products = np.empty((vectors.shape[0], len(intercepts)))
    for start in range(0, len(products), _ROWS_AT_ONCE):
        part = vectors[start : start + _ROWS_AT_ONCE]
        part = part if isinstance(part, np.ndarray) else part[:, columns]
        products[start : start + _ROWS_AT_ONCE] = part @ coefficients
    return products + intercepts


def balanced(groups: np.ndarray, counted: np.ndarray) -> np.ndarray:  # [rows, models, 1]
    """Weights under which each of [rows, groups] counts the same in each of [rows, models]."""
    sizes = groups.T.astype(int) @ counted
    return (counted * sizes.mean(axis=0) / (groups @ sizes).clip(min=1))[:, :, None]


def fit_scaler(vectors: Matrix) -> Scaler:
    """On an even sample, since it holds all of its rows densely."""
    return Scaler.fit(vectors[:: math.ceil(vectors.shape[0] / _ROWS_AT_ONCE)])


def fit_logistic(
    vectors: Matrix,
    truth: np.ndarray,  # [rows, classes] of flags or chances
    weights: np.ndarray,  # [rows, models, classes or 1]
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each class against the rest. For each model, the last three arguments of `logits`."""
    (rows, classes), models = truth.shape, weights.shape[1]
    scaler = fit_scaler(vectors)
    if isinstance(vectors, np.ndarray):
        features, centre = scaler(vectors), scaler.centre
    else:
        # Left sparse and so not centred, which the intercepts make up for.
        features = vectors[:, scaler.columns] @ sparse.diags_array(scaler.weights)
        centre = np.zeros_like(scaler.centre)
    slopes, intercepts = _descend(
        features,
        np.tile(truth, models).astype(np.float32),
        np.broadcast_to(weights, (rows, models, classes)).reshape(rows, -1).astype(np.float32),
    )
    coefficients = slopes * scaler.weights[:, None]
    intercepts = intercepts - centre @ coefficients
    return [
        (scaler.columns, np.ascontiguousarray(own), intercept)
        for own, intercept in zip(
            np.hsplit(coefficients, models), intercepts.reshape(models, classes), strict=True
        )
    ]


def _descend(
    features: Matrix, truth: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    # Smoothed, so that a class with no examples starts, and stays, at a finite logit.
    start = logit(((truth * weights).sum(axis=0) + 1e-3) / (weights.sum(axis=0) + 1))

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = flat.reshape(-1, len(start)).astype(np.float32)
        slopes = parameters[:-1]
        scores = features @ slopes + (start + _CONSTANT * parameters[-1])
        losses = np.log1p(np.exp(-np.abs(scores))) + np.maximum(scores, 0) - truth * scores
        errors = (expit(scores) - truth) * weights
        loss = (weights * losses).sum(dtype=float) + _L2 / 2 * (slopes**2).sum(dtype=float)
        gradient = np.vstack([features.T @ errors + _L2 * slopes, _CONSTANT * errors.sum(axis=0)])
        return loss, gradient.ravel().astype(float)

    found = minimize(
        loss_and_gradient,
        np.zeros((features.shape[1] + 1) * len(start)),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MAX_STEPS, "ftol": _TOLERANCE},
    ).x.reshape(-1, len(start))
    return found[:-1], start + _CONSTANT * found[-1]

"""Weighing the views against each other, by their scores for documents that they never saw."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray  # [views, classes]
    biases: np.ndarray  # [classes]

    @classmethod
    def fit(cls, scores: np.ndarray, belongs: np.ndarray, expected: np.ndarray) -> "Blend":
        views, documents, classes = scores.shape
        centre = scores.mean(axis=1, keepdims=True)
        centred = scores - centre
        spread = np.sqrt(2 * classes * centred.var(axis=2).mean(axis=1))
        scale = np.divide(1, spread, out=np.zeros(views), where=spread > 1e-6)
        features = centred * scale[:, None, None]

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights, biases = flat[:views], flat[views:]
            logs = log_softmax(np.tensordot(weights, features, 1) + biases, axis=1)
            errors = np.exp(logs) - belongs
            away = (weights - expected) / 0.5
            loss = -logs[belongs].sum() + (away @ (weights - expected) + biases @ biases / 4) / 2
            slopes = (features * errors).sum(axis=(1, 2)) + away
            return loss, np.r_[slopes, errors.sum(axis=0) + biases / 4]

        bounds = [(0, None)] * views + [(None, None)] * classes
        start = np.r_[expected, np.zeros(classes)]
        found = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        weights = np.outer(found[:views] * scale, np.ones(classes))
        return cls(weights, found[views:] - (weights * centre[:, 0]).sum(axis=0))

    def weighted(self, scores: np.ndarray) -> np.ndarray:
        """From [views, rows, classes] to [rows, classes]."""
        return (scores * self.weights[:, None, :]).sum(axis=0)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return self.weighted(scores) + self.biases

"""Choosing among a baseline's grid of models, and turning its scores into probabilities."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from marklearn.encoders.encoded import EncodedCorpus
from marklearn.learners.base import Task


def tuning_documents(task: Task) -> EncodedCorpus | None:
    """The validation documents, unless all are of one class: a constant model would win there."""
    if task.validation and len(np.unique(task.targets(task.validation))) > 1:
        return task.validation
    return None


def choose(scores: Sequence[np.ndarray], targets: np.ndarray) -> tuple[int, float]:
    """The most accurate of several [documents, classes], and the factor that makes it logits.

    A tie goes to the lower log loss, and then to the earlier.
    """
    correct = np.array([np.sum(each.argmax(axis=1) == targets) for each in scores])
    tied = {scores[i].tobytes(): int(i) for i in np.flatnonzero(correct == correct.max())[::-1]}
    calibrated = {index: _calibrate(scores[index], targets) for index in sorted(tied.values())}
    best = min(calibrated, key=lambda index: round(calibrated[index][0], 6))
    return best, calibrated[best][1]


def _calibrate(scores: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """The least log loss of softmax(factor × scores), and that factor.

    The factor is positive and there is no offset, so no decision changes.
    """
    count, classes = scores.shape
    behind = scores - scores.max(axis=1, keepdims=True)
    unit = float(-behind.mean()) or 1.0
    behind = behind / unit
    # Laplace's rule: a few documents, all classed rightly, do not justify certainty.
    expected = ((np.arange(classes) == targets[:, None]) * count + 1) / (count + classes)
    fit = (expected * behind).sum(axis=1).mean()

    def loss(exponent: float) -> float:
        factor = np.exp(exponent)
        return np.log(np.exp(factor * behind).sum(axis=1)).mean() - factor * fit

    best = minimize_scalar(loss, bounds=(-3, 4), method="bounded", options={"xatol": 0.01})
    return float(best.fun), float(np.exp(best.x) / unit)

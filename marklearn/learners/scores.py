"""From probabilities to labels, and the two figures that the study and `evaluate` lead with."""

import numpy as np
from sklearn.metrics import f1_score


def decide(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    """In the form of `Task.targets`: the likeliest class, or a flag for each likely label."""
    return probabilities > 0.5 if multi_label else probabilities.argmax(axis=1)


def micro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """With one label a document, this is the accuracy."""
    if truth.ndim == 1:
        return float(np.mean(truth == predicted))
    flagged = truth.sum() + predicted.sum()
    return float(2 * (truth & predicted).sum() / flagged) if flagged else 1.0


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Over the classes that occur in either."""
    if truth.ndim == 1:
        return float(f1_score(truth, predicted, average="macro", zero_division=0))
    occurring = np.flatnonzero((truth | predicted).any(axis=0))
    scores = [micro_f1(truth[:, [column]], predicted[:, [column]]) for column in occurring]
    return float(np.mean(scores)) if scores else 1.0


def log_loss(truth: np.ndarray, probabilities: np.ndarray) -> float:
    if truth.ndim == 1:
        given = probabilities[np.arange(len(truth)), truth]
    else:
        given = np.where(truth, probabilities, 1 - probabilities)
    return float(-np.log(given.clip(min=1e-12)).sum() / len(truth))

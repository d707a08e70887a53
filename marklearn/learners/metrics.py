"""From logits to probabilities and labels, and the scores of those labels."""

from collections.abc import Iterable

import numpy as np
from scipy.special import expit, softmax


def to_probabilities(logits: np.ndarray, multi_label: bool) -> np.ndarray:  # [rows, classes]
    return expit(logits) if multi_label else softmax(_by_class(logits), axis=1)


def leads(
    logits: np.ndarray, targets: np.ndarray, multi_label: bool = False
) -> np.ndarray:  # [rows]
    """Return the target's lead over the strongest other class, or over lacking that label."""
    if multi_label:
        return logits[np.arange(len(logits)), targets]
    logits = _by_class(logits)
    is_target = np.arange(logits.shape[1]) == targets[:, None]
    return logits[is_target] - np.where(is_target, -np.inf, logits).max(axis=1)


def _by_class(logits: np.ndarray) -> np.ndarray:
    # Two classes share one logit, that of the second.
    return np.pad(logits, ((0, 0), (1, 0))) if logits.shape[1] == 1 else logits


def decide(probabilities: np.ndarray, multi_label: bool) -> np.ndarray:
    """Return the likeliest class, or a flag for each likely label, as `Task.targets` does."""
    return probabilities > 0.5 if multi_label else probabilities.argmax(axis=1)


def f1(hits: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Return F1 from the numbers of true positives, and of false positives and negatives."""
    return 2 * hits / np.maximum(2 * hits + errors, 1e-300)


def class_f1(
    truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return each column's F1, from [documents, classes] of flags and the documents' weights."""
    weights = np.ones(len(truth)) if weights is None else weights
    return f1(weights @ (truth & predicted), weights @ (truth ^ predicted))


def micro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Return the F1 of all decisions together. With one label a document, it is the accuracy."""
    if truth.ndim == 1:
        return float(np.mean(truth == predicted))
    return macro_f1(truth.reshape(-1, 1), predicted.reshape(-1, 1))


def macro_f1(
    truth: np.ndarray,
    predicted: np.ndarray,
    averaged: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> float:
    """Return the mean F1 of the flagged classes, or of those true or predicted somewhere."""
    if truth.ndim == 1:
        classes = np.union1d(truth, predicted)
        truth, predicted = truth[:, None] == classes, predicted[:, None] == classes
    averaged = (truth | predicted).any(axis=0) if averaged is None else averaged
    return float(class_f1(truth, predicted, weights)[averaged].mean()) if averaged.any() else 1.0


def log_loss(truth: np.ndarray, probabilities: np.ndarray) -> float:
    if truth.ndim == 1:
        given = probabilities[np.arange(len(truth)), truth]
    else:
        given = np.where(truth, probabilities, 1 - probabilities)
    return float(-np.log(given.clip(min=1e-12)).sum() / len(truth))


def confidence(probabilities: Iterable[float], multi_label: bool) -> float:
    """Return the probability of a document's label, or of its least certain one of several."""
    if multi_label:
        return min(max(each, 1 - each) for each in probabilities)
    return max(probabilities)

"""The two figures that the study and `evaluate` both lead with."""

import numpy as np
from sklearn.metrics import f1_score


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(truth == predicted))


def macro_f1(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Over the classes that occur in either."""
    return float(f1_score(truth, predicted, average="macro", zero_division=0))

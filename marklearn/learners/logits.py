"""What a model's logits mean: one for two classes, one a class for more, or one a label."""

import numpy as np
from scipy.special import expit, softmax


def chances(logits: np.ndarray, multi_label: bool) -> np.ndarray:  # [rows, classes]
    return expit(logits) if multi_label else softmax(_by_class(logits), axis=1)


def leads(
    logits: np.ndarray, targets: np.ndarray, multi_label: bool = False
) -> np.ndarray:  # [rows]
    """The target's lead over the strongest other class, or over lacking that label."""
    if multi_label:
        return logits[np.arange(len(logits)), targets]
    logits = _by_class(logits)
    is_target = np.arange(logits.shape[1]) == targets[:, None]
    return logits[is_target] - np.where(is_target, -np.inf, logits).max(axis=1)


def _by_class(logits: np.ndarray) -> np.ndarray:
    # Two classes share one logit, that of the second.
    return np.pad(logits, ((0, 0), (1, 0))) if logits.shape[1] == 1 else logits

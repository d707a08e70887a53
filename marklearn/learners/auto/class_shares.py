"""How common each class is among the documents to come."""

import numpy as np

# Each class is given this many documents besides its own. A rare class would otherwise seldom be
# predicted, and a few labels would pass for a measure of the shares.
_IMAGINED_DOCUMENTS = 15


def log_prior(documents: np.ndarray) -> np.ndarray:
    """Return what is added to the logits of equal classes, from the documents of each."""
    return np.log(documents + _IMAGINED_DOCUMENTS)


def pile_shares(y_onehot: np.ndarray, left_out: np.ndarray, pile: np.ndarray) -> np.ndarray:
    """Return the classes' shares of a pile, from probabilities for it and for labelled documents.

    The pile's mean probability is a mix of each class's mean, in those shares. They differ from
    the labels' only as far as that is beyond chance: this is one Gaussian update.
    """
    counts = y_onehot.sum(axis=0)
    shares, classes = counts / counts.sum(), len(counts)
    by_class = (y_onehot / counts).T @ left_out  # [true classes, classes]
    errors = left_out - y_onehot @ by_class
    noise = errors.T @ errors / max(len(errors) - classes, 1) * (1 / len(errors) + 1 / len(pile))
    doubt = (np.diag(shares) - np.outer(shares, shares)) / (classes * _IMAGINED_DOCUMENTS)
    spread = by_class.T @ doubt @ by_class + noise + 1e-6 * np.eye(classes)
    surprise = np.linalg.solve(spread, pile.mean(axis=0) - shares @ by_class)
    found = (shares + doubt @ by_class @ surprise).clip(min=1 / len(pile))
    return found / found.sum()

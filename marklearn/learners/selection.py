"""Which documents to label next: diverse ones at first, then those the model is unsure of."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from marklearn.encoders.base import Matrix


def most_instructive(
    candidates: Matrix,  # [documents, features]: the mean of each one's sentence vectors
    labelled: Matrix,  # the same, of the documents labelled so far; it may have no rows
    probabilities: np.ndarray | None,  # [documents, classes], or None until there is a model
    generator: np.random.Generator,
) -> np.ndarray:
    """The candidates' indices, the most instructive first."""
    if not labelled.shape[0]:
        return generator.permutation(candidates.shape[0])
    if probabilities is None:
        return np.argsort(-euclidean_distances(candidates, labelled).min(axis=1), kind="stable")
    return np.argsort(np.abs(probabilities - 0.5).min(axis=1), kind="stable")

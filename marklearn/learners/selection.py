"""Which documents to label next: those that stand for many others of which the model is unsure.

Doubt alone picks oddities, which teach a young model less than random documents do.
"""

import numpy as np

from marklearn.encoders.base import Matrix
from marklearn.learners.scaler import Scaler

# This many candidates, drawn at random, stand in for all.
_REFERENCES = 500
# This many at the head of the ranking each allow for those before them, and so differ.
_VARIED = 20


def most_instructive(
    candidates: Matrix,  # [documents, features]: the mean of each one's sentence vectors
    labelled: Matrix,  # the same, of the documents labelled so far; it may have no rows
    probabilities: np.ndarray | None,  # [documents, classes], or None until there is a model
    generator: np.random.Generator,
) -> np.ndarray:
    """Return the candidates' indices, the most instructive first."""
    order = generator.permutation(candidates.shape[0])
    sample = candidates[order[:_REFERENCES]]
    if not sample.size:
        return order
    doubt = np.ones(len(order), dtype=np.float32)
    if probabilities is not None:
        # The errors to expect, whether or not the classes exclude each other.
        doubt[:] = np.minimum(probabilities, 1 - probabilities).sum(axis=1)[order]

    scaler = Scaler.fit(sample)
    references = _directions(scaler(sample))

    def cosines(vectors: Matrix) -> np.ndarray:  # [rows, references]
        return scaler.through(lambda scaled: _directions(scaled) @ references.T, vectors)

    similar = cosines(candidates)[order]
    np.fill_diagonal(similar, 0)
    covered = cosines(labelled).max(axis=0, initial=0)
    ranking = np.arange(len(order))
    for place in range(min(_VARIED, len(order))):
        # How much nearer each would bring the doubtful references to a labelled document.
        gains = np.maximum(similar - covered, 0) @ doubt[:_REFERENCES]
        rest = ranking[place:]
        ranking[place:] = rest[np.lexsort((-doubt[rest], -gains[rest]))]
        covered = np.maximum(covered, similar[ranking[place]])
    return order[ranking]


def _directions(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)

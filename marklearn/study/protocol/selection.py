"""The annotation page's order of documents, with the corpus's labels and rationales as answers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from marklearn.learners import SCORED_EVERY
from marklearn.learners.base import Task
from marklearn.learners.selection import most_instructive
from marklearn.learners.settings import LearnerSettings
from marklearn.study.protocol.cells import Fitted, Splits


def next_document(
    sequence: Sequence[int], splits: Splits, method: str, seed: int, settings: LearnerSettings
) -> int:
    """Return the pool's next document to label. No validation or test document is seen."""
    pool, labelled = splits.pool, splits.pool.take(sequence)
    waiting = np.setdiff1d(np.arange(len(pool)), sequence)
    # A generator for each step, so that a stored sequence goes on as if it had never stopped.
    generator = np.random.default_rng([seed, len(sequence)])
    if (len(sequence) + 1) % SCORED_EVERY == 0:
        return int(generator.choice(waiting))
    probabilities = None
    if len({document.label for document in labelled.documents}) > 1:
        task = Task(splits.classes, labelled, None, seed, settings)
        fitted = Fitted.of(method, replace(task, descriptions=splits.descriptions))
        probabilities = fitted.probabilities(pool)[waiting]
    means = pool.document_means
    order = most_instructive(
        means[waiting], means[np.array(sequence, dtype=int)], probabilities, generator
    )
    return int(waiting[order[0]])

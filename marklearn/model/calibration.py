"""Giving a model the threshold that keeps a precision, from documents that it has not learnt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from marklearn.corpus.near_copies import near_copy_groups
from marklearn.corpus.record import Document
from marklearn.encoders.base import Encoder
from marklearn.errors import InputError
from marklearn.learners.metrics import confidence, decide
from marklearn.model.scores import flags, label_flags
from marklearn.model.thresholds import documents_needed, find_threshold, percent
from marklearn.model.trained import Model, in_batches
from marklearn.terminal import counted, note, progress


@dataclass(frozen=True)
class Calibration:
    """A model with its threshold, and what became of each document that set it."""

    model: Model
    y_onehot: np.ndarray  # [documents, classes]
    predicted: np.ndarray  # [documents, classes] of flags
    # These three are [documents] of flags.
    is_right: np.ndarray
    is_novel: np.ndarray
    is_let_through: np.ndarray


def calibrate(
    model: Model,
    documents: Sequence[Document],
    encoder: Encoder,
    precision: float,
    confidence_level: float,
) -> Calibration:
    """Find the threshold on a random sample of new documents, or say what it would take.

    A label that is no class of the model's marks a document that must not go through.
    """
    documents = _independent(model, documents)
    if len(documents) < (fewest := documents_needed(precision, confidence_level)):
        raise InputError(
            f"{counted(len(documents), 'new document')} cannot show a precision of "
            f"{percent(precision)} at {percent(confidence_level)} confidence. That takes {fewest} "
            f"if the model makes no error, and about {3 * fewest} as a rule. Label a random "
            "sample of documents that the model has not learnt."
        )
    scored = []
    with progress("Predicting", len(documents)) as advance:
        for batch in in_batches(documents):
            corpus = model.encode(batch, encoder)
            scores = model.novelty.scores(corpus) if model.novelty else np.zeros(len(batch))
            scored.append((model.predictor.probabilities(corpus), scores))
            advance(len(batch))
    probabilities, scores = map(np.concatenate, zip(*scored, strict=True))

    y_onehot, strangers = label_flags(documents, model.classes)
    predicted = flags(decide(probabilities, model.multi_label), len(model.classes))
    is_known = ~np.any([np.zeros(len(documents)), *strangers.values()], axis=0)
    is_right = (predicted == y_onehot).all(axis=1) & is_known
    if strangers:
        note(
            f"{counted(int((~is_known).sum()), 'document')} with a label that the model lacks "
            f'(such as "{next(iter(strangers))}") count as errors if they go through.'
        )
    # A random sample says better than the training documents what is usual.
    novelty = model.novelty and model.novelty.cut_on(scores[is_known])
    is_novel = scores < novelty.cut if novelty else np.zeros(len(documents), dtype=bool)
    confidences = np.array([confidence(row, model.multi_label) for row in probabilities])
    confidences[is_novel] = 0

    threshold = find_threshold(confidences, is_right, precision, confidence_level)
    if threshold is None:
        raise InputError(_shortfall(confidences, is_right, precision, confidence_level))
    calibrated = replace(model, threshold=threshold, novelty=novelty)
    is_let_through = confidences >= threshold.min_confidence
    return Calibration(calibrated, y_onehot, predicted, is_right, is_novel, is_let_through)


def _independent(model: Model, documents: Sequence[Document]) -> list[Document]:
    """Return one document of each group of near-copies, but none that the model has learnt."""
    new = [*compress(documents, ~model.has_learnt(documents))]
    if learnt := len(documents) - len(new):
        note(f"Left out {counted(learnt, 'document')} that the model has learnt, or near-copies.")
    distinct = [new[first] for first in np.unique(near_copy_groups(new))]
    if copies := len(new) - len(distinct):
        note(
            f"Left out {counted(copies, 'document')} that nearly repeat another, and add no proof."
        )
    return distinct


def _shortfall(
    confidences: np.ndarray, is_right: np.ndarray, precision: float, confidence_level: float
) -> str:
    """Say how many documents would probably prove the precision, if any number would."""
    total, order = len(confidences), np.argsort(-confidences, kind="stable")
    order = order[: np.count_nonzero(confidences)]
    sizes, errors = np.arange(1, len(order) + 1), np.cumsum(~is_right[order])
    opening = (
        f"{counted(total, 'new document')} show no threshold with a precision of "
        f"{percent(precision)} at {percent(confidence_level)} confidence."
    )
    # Half an error more, since a clean run does not go on for ever.
    rates = (errors + 0.5) / (sizes + 1)
    margins = (1 - precision - rates).clip(min=0) * np.sqrt(sizes)
    if not margins.any():
        half = is_right[order[: len(order) // 2]]
        return (
            f"{opening} Of the surer half, {half.sum():,} of {len(half):,} are right. "
            "Train on more documents, or ask for a lower precision."
        )
    best = int(margins.argmax())
    # The tests share their error rate, so each has about half of it.
    passing = documents_needed(precision, (1 + confidence_level) / 2, float(rates[best]))
    needed = int(np.ceil(max(passing / sizes[best], 1.2) * total / 10) * 10)
    return (
        f"{opening} Of the surest {sizes[best]:,}, {sizes[best] - errors[best]:,} are right. At "
        f"that rate it would take about {needed:,} documents. Label more of them at random, train "
        "on more, or ask for a lower precision."
    )

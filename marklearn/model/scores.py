"""Scores in which a rare class cannot hide, with their intervals and what guessing would get."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marklearn.corpus.labels import class_position
from marklearn.corpus.record import Document, Label
from marklearn.corpus.statistics import wilson_interval
from marklearn.learners.metrics import f1, macro_f1

LEVEL = 0.95
_DRAWS = 1000


@dataclass(frozen=True)
class ClassScores:
    # How many of the scored documents have the class.
    documents: int
    # Both are None without such documents.
    recall: float | None
    recall_interval: tuple[float, float] | None
    # None if the class was never predicted.
    precision: float | None


@dataclass(frozen=True)
class Scores:
    documents: int
    macro_f1: float
    macro_f1_interval: tuple[float, float]
    # The share of documents whose labels are all right.
    accuracy: float
    accuracy_interval: tuple[float, float]
    # What always giving the commonest answer would score.
    baseline_macro_f1: float
    baseline_accuracy: float
    per_class: list[ClassScores]


def score(
    truth: np.ndarray,
    predicted: np.ndarray,
    *,
    averaged: np.ndarray | None = None,
    distinct: np.ndarray | None = None,
    is_answered: np.ndarray | bool = True,
    importance: np.ndarray | None = None,
) -> Scores:
    """Score predictions against the truth. Both are [documents, classes] of flags.

    `averaged` flags the classes of the macro-F1, by default those that are true or predicted
    somewhere. If there are near-copies, `distinct` has one position from each group, and only
    that many documents narrow the intervals. A document that `is_answered` does not flag is never
    right. `importance` says for how many documents each one stands, the same within a class.
    """
    if averaged is None:
        averaged = (truth | predicted).any(axis=0)
    answers, kinds, sizes = np.unique(truth, axis=0, return_inverse=True, return_counts=True)
    weights = np.ones(len(truth))
    if distinct is not None:
        weights = (np.bincount(kinds[distinct], minlength=len(sizes)) / sizes)[kinds]
    importance = np.ones(len(truth)) if importance is None else importance
    shares = np.bincount(kinds, importance) / importance.sum()
    guess = np.broadcast_to(answers[shares.argmax()], truth.shape)

    def share(flagged: np.ndarray, among: np.ndarray) -> float:
        return float(np.average(flagged[among], weights=importance[among]))

    def interval(is_right: np.ndarray, among: np.ndarray) -> tuple[float, float]:
        # Kish's effective sample size.
        own = importance[among]
        total = float(weights[among].mean() * own.sum() ** 2 / (own @ own))
        return wilson_interval(total * share(is_right, among), total, LEVEL)

    per_class = [
        ClassScores(
            documents=int(has.sum()),
            recall=share(given, has) if has.any() else None,
            recall_interval=interval(given, has) if has.any() else None,
            precision=share(has, given) if given.any() else None,
        )
        for has, given in zip(truth.T, predicted.T, strict=True)
    ]
    is_right = (truth == predicted).all(axis=1) & is_answered
    everything = np.ones(len(truth), dtype=bool)
    return Scores(
        documents=len(truth),
        macro_f1=macro_f1(truth, predicted, averaged, importance),
        macro_f1_interval=_macro_f1_interval(
            truth[:, averaged], predicted[:, averaged], weights, importance
        ),
        accuracy=share(is_right, everything),
        accuracy_interval=interval(is_right, everything),
        baseline_macro_f1=macro_f1(truth, guess, averaged, importance),
        baseline_accuracy=float(shares.max()),
        per_class=per_class,
    )


def flags(targets: np.ndarray, classes: int) -> np.ndarray:
    """Return [documents, classes] of flags, from either form of `Task.targets`."""
    return targets if targets.ndim == 2 else targets[:, None] == np.arange(classes)


def label_flags(
    documents: Sequence[Document], classes: Sequence[object]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return [documents, classes] of flags, and a column of flags for each label of no class."""
    columns: dict[Label, np.ndarray] = defaultdict(lambda: np.zeros(len(documents), dtype=bool))
    for index, document in enumerate(documents):
        for label in document.labels:
            columns[label][index] = True
    known = np.zeros((len(documents), len(classes)), dtype=bool)
    others: dict[str, np.ndarray] = {}
    for label, column in columns.items():
        if (position := class_position(label, classes)) is None:
            others[str(label)] = column
        else:
            known[:, position] |= column
    return known, others


def macro_f1_bias(
    truth: np.ndarray, predicted: np.ndarray, importance: np.ndarray | None = None
) -> float:
    """Return the bootstrap's estimate of how far a sample's macro-F1 lies above the true one.

    It is negative where a class has few documents, since F1 is concave in the hits.
    """
    each, every_class = np.ones(len(truth)), np.ones(truth.shape[1], dtype=bool)
    importance = each if importance is None else importance
    drawn = f1(*_resampled(truth, predicted, each, importance, np.random.default_rng(0)))
    return float(drawn.mean()) - macro_f1(truth, predicted, every_class, importance)


def _resampled(
    truth: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    importance: np.ndarray,
    generator: np.random.Generator,
) -> list[np.ndarray]:
    """Return [draws, classes] of hits and of errors, under a Bayesian bootstrap."""
    # Documents with the same outcome are drawn together, so the cost does not grow with them.
    outcomes, kinds = np.unique(
        np.hstack([truth & predicted, truth ^ predicted]) * importance[:, None],
        axis=0,
        return_inverse=True,
    )
    draws = generator.gamma(np.bincount(kinds, weights), size=(_DRAWS, len(outcomes)))
    return np.hsplit(draws @ outcomes, 2)


def _macro_f1_interval(
    truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, importance: np.ndarray
) -> tuple[float, float]:
    """Run a Bayesian bootstrap, whose prior leaves room for errors even after a perfect record."""
    if not (classes := truth.shape[1]):
        return 0.0, 1.0
    generator = np.random.default_rng(0)
    hits, errors = _resampled(truth, predicted, weights, importance, generator)
    # An imagined hit is a document of the class, and an imagined error may be any document.
    own = (importance @ truth + 1) / (truth.sum(axis=0) + 1)
    more_hits = generator.gamma(1 / classes, own, size=hits.shape)
    more_errors = generator.gamma(2 / classes, importance.max(), size=hits.shape)
    quantiles = [(1 - LEVEL) / 2, 0.5, (1 + LEVEL) / 2]
    drawn = f1(hits + more_hits, errors + more_errors).mean(axis=1)
    low, middle, high = np.quantile(drawn, quantiles).tolist()
    observed = macro_f1(truth, predicted, np.ones(classes, dtype=bool), importance)
    # The prior lifts the F1 of a class that is never found, which may well be 0.
    low = min(low, float(np.quantile(f1(hits, errors).mean(axis=1), quantiles[0])), observed)
    # Small classes pull a sample's macro-F1 down, and a resample's down again by about as much.
    high += 2 * max(observed - middle, 0)
    # With a class of a few documents the bootstrap is too sure. This is like Student's t.
    stretch = 1 + 1 / (2 + float((weights @ truth).min()))
    return max(observed - stretch * (observed - low), 0), min(
        observed + stretch * (high - observed), 1
    )

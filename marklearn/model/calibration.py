"""Finding what can go through unread, from predictions and a checked random sample."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from marklearn.corpus.checked import Checked
from marklearn.corpus.near_copies import near_copy_groups
from marklearn.corpus.predictions import Predicted, PredictionFile
from marklearn.corpus.reasons import NO_ANSWER, NONE_OF_THESE, UNLIKE_ANY, UNREADABLE
from marklearn.corpus.record import Document
from marklearn.encoders.base import Encoder
from marklearn.model.predictions import Predictions, is_readable, matched_rows
from marklearn.model.scores import label_flags
from marklearn.model.thresholds import Curve, Threshold, is_none, prove, queue
from marklearn.model.trained import Model, in_batches
from marklearn.terminal import counted, note, progress

ALL = "(all)"
_SHARES, _CLASS_SHARES = (0.1, 0.25, 0.5, 0.75, 1), (0.25, 0.5, 1)
_SMALLEST_PART = 40
_PRECISIONS = (*(each / 100 for each in range(50, 100)), 0.995, 0.999)
_SAMPLE_SIZES = [int(step * 10**power) for power in range(1, 6) for step in (1, 1.5, 2, 3, 4, 6, 8)]
_MOST_TO_CHECK = 10_000
# Fewer labels say too little of a rate to forecast from.
FEWEST_TO_FORECAST = 10


@dataclass(frozen=True)
class Goal:
    """The promise that is asked for."""

    precision: float = 0.95
    confidence_level: float = 0.95
    by_class: bool = False
    none: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cut:
    """What one candidate threshold lets through, of all labels or of one class's."""

    min_confidence: float
    let_through: int
    right: int
    # The highest precision that can be promised while this much goes through: by this sample, and
    # by a larger one that is as often right.
    proven: float | None
    proven_by_larger: float | None
    # The size of such a sample that would prove the goal's precision, if this one does not.
    documents_needed: int | None
    is_chosen: bool


@dataclass(frozen=True)
class Calibration:
    goal: Goal
    documents: int
    # The size of the larger sample that the cuts speak of.
    larger: int
    # None if the sample proves nothing. `other` is what the other kind of promise would give.
    threshold: Threshold | None
    other: Threshold | None
    # By the class that was predicted, after ALL.
    cuts: dict[str, list[Cut]]
    # How many documents no threshold lets through, by reason.
    set_aside: dict[str, int]
    # The classes that, taken alone, fell short of a promise for all together.
    weak_classes: list[str]


def calibrate_model(
    model: Model, checked: Checked, encoder: Encoder, goal: Goal
) -> tuple[Model, Calibration]:
    """Return the model with the threshold that the sample proves, if any, and the findings."""
    documents = [*checked.documents, *checked.doubled]
    is_read = is_readable(documents)
    probabilities, scores = [np.zeros((0, len(model.classes)))], [np.zeros(0)]
    with progress("Predicting", int(is_read.sum())) as advance:
        for batch in in_batches(compress(documents, is_read)):
            corpus = model.encode(batch, encoder)
            probabilities.append(model.predictor.probabilities(corpus))
            scores.append(model.novelty.scores(corpus) if model.novelty else np.zeros(len(batch)))
            advance(len(batch))
    predictions = Predictions.of_model(model, documents, np.concatenate(probabilities))
    if novelty := model.novelty:
        # A random sample says better than the training documents what is usual.
        is_usual = label_flags(documents, model.classes)[0].any(axis=1) & ~predictions.is_learnt
        novelty = novelty.cut_on(np.concatenate(scores)[is_usual[is_read]])
        predictions.is_novel[is_read] = np.concatenate(scores) < novelty.cut
    found = _on_what_is_new(predictions, documents, len(checked.documents), goal)
    return replace(model, threshold=found.threshold, novelty=novelty), found


def calibrate_file(file: PredictionFile, checked: Checked, goal: Goal) -> Calibration:
    documents = [*checked.documents, *checked.doubled]
    rows = matched_rows(file, documents)
    predictions = Predictions.of_rows(file, [*filter(None, rows)])
    distinct = sum(map(bool, rows[: len(checked.documents)]))
    return _on_what_is_new(predictions, [*compress(documents, rows)], distinct, goal)


def routed(row: Predicted, threshold: Threshold) -> Predicted:
    """Return the row with the reason for which it goes to a person, if there is one."""
    if row.label is None:
        return replace(row, reason=row.reason or NO_ANSWER)
    reason = threshold.reason(row.labels, row.confidence or 0)
    is_novel = row.reason == UNLIKE_ANY and reason != NONE_OF_THESE
    return replace(row, reason=UNLIKE_ANY if is_novel else reason)


def not_for_checking(model: Model, documents: Sequence[Document]) -> np.ndarray:
    """Flag what the model has learnt, but for messages that repeat, as those will come again."""
    is_learnt = model.has_learnt(documents)
    return is_learnt & ~_repeats(documents, is_learnt)


def calibrate(predictions: Predictions, truth: np.ndarray, goal: Goal) -> Calibration:
    """Find the threshold on a random sample, and what other thresholds and samples would give."""
    overall, by_class, reasons = curves(predictions, truth, goal.none)
    size, kinds = len(predictions), (overall, by_class)
    thresholds = [threshold_of(each, size, goal) for each in kinds]
    cuts = {
        **_cuts(overall, size, goal, not goal.by_class),
        **_cuts(by_class, size, goal, goal.by_class),
    }
    chosen, other = thresholds[::-1] if goal.by_class else thresholds
    weak = []
    if chosen and not goal.by_class:
        is_through = (reasons == "") & (
            np.nan_to_num(predictions.confidences) >= chosen.min_confidence
        )
        given, true = predictions.labels[is_through], truth[is_through]
        most = np.maximum(given.sum(axis=0), true.sum(axis=0))
        is_weak = (given & true).sum(axis=0) < goal.precision * most
        weak = [
            str(it) for it in compress(predictions.classes, is_weak) if not is_none([it], goal.none)
        ]
    aside = dict(Counter(reasons[reasons != ""].tolist()).most_common())
    return Calibration(goal, size, _larger(size), chosen, other, cuts, aside, weak)


def curves(
    predictions: Predictions, truth: np.ndarray, none: Sequence[str] = ()
) -> tuple[dict[str, Curve], dict[str, Curve], np.ndarray]:
    """Return the curve of all labels, those of each class, and why any document is on neither.

    A label without a confidence ranks below all that have one.
    """
    sets, kinds = np.unique(predictions.labels, axis=0, return_inverse=True)
    labels = [[*compress(predictions.classes, each)] for each in sets]
    says_none = np.array([is_none(each, none) for each in labels], dtype=bool)[kinds]
    causes = [predictions.is_unread, ~predictions.is_answered, says_none, predictions.is_novel]
    reasons = np.select(causes, [UNREADABLE, NO_ANSWER, NONE_OF_THESE, UNLIKE_ANY], "")
    sure, is_right = np.nan_to_num(predictions.confidences), predictions.is_right(truth)

    def curve(among: np.ndarray) -> Curve:
        return Curve.of(sure[among], is_right[among])

    is_open = reasons == ""
    by_class = {
        queue(labels[kind]): curve(is_open & (kinds == kind))
        for kind, _ in Counter(kinds[is_open].tolist()).most_common()
    }
    return {ALL: curve(is_open)} if by_class else {}, by_class, reasons


def threshold_of(curves: Mapping[str, Curve], documents: int, goal: Goal) -> Threshold | None:
    if not (places := prove(curves, goal.precision, goal.confidence_level)):
        return None
    lowest = {name: float(curves[name].thresholds[at]) for name, at in places.items()}
    through = sum(int(curves[name].sizes[at]) for name, at in places.items())
    errors = sum(int(curves[name].errors[at]) for name, at in places.items())
    return Threshold(
        min(lowest.values()),
        goal.precision,
        goal.confidence_level,
        documents,
        through,
        through - errors,
        None if ALL in lowest else lowest,
        goal.none,
    )


def _on_what_is_new(
    predictions: Predictions, documents: Sequence[Document], distinct: int, goal: Goal
) -> Calibration:
    """Calibrate without the documents that would flatter. Those after `distinct` are doubled rows.

    Getting a learnt or doubled document right proves nothing. But one that repeats will come
    again, so getting it wrong counts.
    """
    known = len(predictions.classes)
    predictions, truth = predictions.against(documents)
    is_doubled = np.arange(len(documents)) >= distinct
    is_old = predictions.is_learnt | is_doubled
    is_wrong = ~predictions.is_right(truth)
    is_kept = ~is_old | (is_wrong & (is_doubled | _repeats(documents, predictions.is_learnt)))
    if learnt := int((predictions.is_learnt & ~is_kept).sum()):
        note(f"Left out {counted(learnt, 'document')} that the model has learnt, or near-copies.")
    if is_doubled.any():
        note(f"{counted(int(is_doubled.sum()), 'row')} repeat an id, and count only if wrong.")
    if strange := int(truth[is_kept, known:].any(axis=1).sum()):
        note(
            f"{counted(strange, 'document')} with a label that is never predicted (such as "
            f'"{predictions.classes[known]}") count as errors if they go through.'
        )
    return calibrate(predictions.take(is_kept), truth[is_kept], goal)


def _repeats(documents: Sequence[Document], among: np.ndarray) -> np.ndarray:
    """Flag the documents that `among` flags, and of which it flags a near-copy too."""
    repeats = np.zeros(len(documents), dtype=bool)
    groups = near_copy_groups([*compress(documents, among)])
    has_text = [bool(each.text) for each in compress(documents, among)]
    repeats[among] = (np.bincount(groups)[groups] > 1) & np.array(has_text, dtype=bool)
    return repeats


def _larger(documents: int) -> int:
    return next((each for each in _SAMPLE_SIZES if each >= 3 * documents), 3 * documents)


def _cuts(
    curves: Mapping[str, Curve], documents: int, goal: Goal, is_asked: bool
) -> dict[str, list[Cut]]:
    """Describe a few thresholds on each curve, by running the very tests that set one."""

    def proven(precision: float, size: int = documents) -> dict[str, int]:
        scaled = {name: curve.scaled(size / documents) for name, curve in curves.items()}
        return prove(scaled, precision, goal.confidence_level)

    precisions = sorted({*_PRECISIONS, goal.precision})
    larger = _larger(documents)
    now, later = ({p: proven(p, size) for p in precisions} for size in (documents, larger))
    # A few more documents would decide nothing, and the user may have checked so many already.
    sizes = [it for it in _SAMPLE_SIZES if 1.15 * documents < it <= max(_MOST_TO_CHECK, larger)]
    by_size = {size: proven(goal.precision, size) for size in sizes}

    def cut(name: str, at: int) -> Cut:
        curve = curves[name]
        size, right = int(curve.sizes[at]), int(curve.sizes[at] - curve.errors[at])

        def passing(results: Mapping[float, dict[str, int]]) -> list[float]:
            return [key for key, places in results.items() if places.get(name, -1) >= at]

        chosen = now[goal.precision].get(name, -1)
        # The tests start at other sizes for each precision, so a higher one can pass by luck.
        reach = [p for p in passing(now) if chosen >= at or p < goal.precision]
        can_forecast = size >= FEWEST_TO_FORECAST
        enough = [total for total, places in by_size.items() if places.get(name, -1) >= at]
        return Cut(
            float(curve.thresholds[at]),
            size,
            right,
            max((p for p in reach if p <= right / size), default=None),
            max((p for p in passing(later) if can_forecast and p <= right / size), default=None),
            min(enough) if enough and can_forecast and chosen < at else None,
            is_asked and at == chosen,
        )

    cuts = {}
    for name, curve in curves.items():
        if name == ALL:
            wanted = documents * np.array(_SHARES)
        else:
            # A tiny part, or a part of a class without errors, adds nothing to the other rows.
            wanted = curve.size * np.array(_CLASS_SHARES if curve.errors[-1] else [1])
            wanted = wanted[(wanted >= _SMALLEST_PART) | (wanted >= curve.size / 2)]
        places = {*(np.searchsorted(curve.sizes, wanted, "right") - 1).clip(min=0).tolist()}
        places |= {now[goal.precision][name]} if name in now[goal.precision] else set()
        cuts[name] = [cut(name, at) for at in sorted(places)]
    return cuts

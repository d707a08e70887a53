"""What cross-validation says of a new model, in the words of `train` and of the model card."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from marklearn.corpus.classes import quoted
from marklearn.learners.metrics import decide
from marklearn.model.scores import ClassScores, Scores, flags, score
from marklearn.model.trained import Model
from marklearn.terminal import counted

CLASS_COLUMNS = ("Class", "Documents", "Recall", "Its range", "Precision")
_LEAST_DOCUMENTS = 10
# Wide enough to hold about nine times in ten: folds share their training documents, and the
# model's own score is not that of its folds.
_LEVEL = 0.97


def cross_validated(model: Model) -> Scores | None:
    """Return the scores of the classes that could be held out, or None if they say too little."""
    if model.out_of_fold is None or len(model.out_of_fold.y_onehot) < _LEAST_DOCUMENTS:
        return None
    probabilities, truth = model.out_of_fold
    sizes = truth.sum(axis=0)
    is_measured = (sizes > 0) & (sizes < len(truth))
    if not is_measured.any():
        return None
    predicted = flags(decide(probabilities, model.multi_label), len(model.classes))
    scores = score(truth, predicted, averaged=is_measured, level=_LEVEL)
    per_class = [
        own if measured else ClassScores(own.documents, None, None, None)
        for own, measured in zip(scores.per_class, is_measured, strict=True)
    ]
    return replace(scores, per_class=per_class)


def describe_estimate(model: Model, scores: Scores | None) -> list[str]:
    """Return the figures as sentences, or the reason that there are none."""
    if scores is None:
        return [f"It is unmeasured: {_why_unmeasured(model)}."]
    low, high = scores.macro_f1_interval
    lacking = [
        c for c, own in zip(model.classes, scores.per_class, strict=True) if own.recall is None
    ]
    scope = f" over {len(model.classes) - len(lacking)} of {len(model.classes)} classes"
    right = "all labels right" if model.multi_label else "accuracy"
    sentences = [
        f"Cross-validated macro-F1 {scores.macro_f1:.0%}{scope if lacking else ''}: on documents "
        f"like these, expect {low:.0%} to {high:.0%}. {right.capitalize()} {scores.accuracy:.0%}.",
        describe_baseline(scores.baseline_macro_f1, scores.baseline_accuracy, model.multi_label),
    ]
    if lacking:
        sentences.append(
            f"There is no estimate for {quoted(lacking)}: to be held out, a class needs two "
            "different documents that have it, and one that does not."
        )
    if model.training.near_copies:
        copies = counted(model.training.near_copies, "document")
        sentences.append(f"Not counted: {copies} that repeat another, wholly or nearly.")
    return sentences


def describe_baseline(macro_f1: float, accuracy: float, multi_label: bool) -> str:
    guess = "the commonest set of labels" if multi_label else "the largest class"
    right = "all labels right" if multi_label else "accuracy"
    return (
        f"Always guessing {guess} would score macro-F1 {macro_f1:.0%} and {right} {accuracy:.0%}."
    )


def class_table(model: Model, scores: Scores | None) -> tuple[Sequence[str], list[list[object]]]:
    """Return the columns and rows of the classes, with their scores if there are any."""
    sizes = model.training.documents_by_class
    rows: list[list[object]] = [[*pair] for pair in zip(model.classes, sizes, strict=True)]
    for row, own in zip(rows, scores.per_class if scores else (), strict=False):
        low, high = own.recall_interval or (None, None)
        reach = "–" if low is None else f"{low:.0%}–{high:.0%}"
        row += [_percent(own.recall), reach, _percent(own.precision)]
    return CLASS_COLUMNS[: len(rows[0])], rows


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _why_unmeasured(model: Model) -> str:
    if not model.documents:
        return "it has learnt from descriptions alone. Label some documents, and train again"
    if model.out_of_fold is None:
        return "this method does not cross-validate. Run `marklearn evaluate` on other documents"
    held_out = model.out_of_fold.y_onehot
    lacking = [model.classes[index] for index in np.flatnonzero(~held_out.any(axis=0)).tolist()]
    if lacking and len(held_out) >= _LEAST_DOCUMENTS:
        return f"{quoted(lacking)} cannot be held out, which takes two different documents a class"
    return (
        f"cross-validation needs {_LEAST_DOCUMENTS} different documents that can be held out, "
        f"in two classes or more, and there are {len(held_out)}"
    )

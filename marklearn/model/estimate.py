"""What cross-validation says of a new model, in the words of `train` and of the model card."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from marklearn.corpus.classes import class_warnings, quoted
from marklearn.learners.metrics import decide
from marklearn.model.record import TeacherRecord
from marklearn.model.scores import ClassScores, Scores, flags, macro_f1_bias, score
from marklearn.model.trained import Model
from marklearn.terminal import counted

CLASS_COLUMNS = ("Class", "Documents", "Recall", "Its range", "Precision")
_LEAST_DOCUMENTS = 10


def cross_validated(model: Model) -> Scores | None:
    """Return the scores of the classes that could be held out, or None if they say too little."""
    if model.out_of_fold is None or len(model.out_of_fold.y_onehot) < _LEAST_DOCUMENTS:
        return None
    probabilities, truth, shares = model.out_of_fold
    sizes = truth.sum(axis=0)
    is_measured = (sizes > 0) & (sizes < len(truth))
    if not is_measured.any():
        return None
    predicted = flags(decide(probabilities, model.multi_label), len(model.classes))
    # Labels that were picked by class stand for the pile's documents of that class.
    importance = None if shares is None else truth @ (len(truth) * shares / sizes.clip(min=1))
    scores = score(truth, predicted, averaged=is_measured, importance=importance)
    per_class = [
        own if measured else ClassScores(own.documents, None, None, None)
        for own, measured in zip(scores.per_class, is_measured, strict=True)
    ]
    bias = macro_f1_bias(truth[:, is_measured], predicted[:, is_measured], importance)
    expected = float(np.clip(scores.macro_f1 - bias, *scores.macro_f1_interval))
    return replace(scores, macro_f1=expected, per_class=per_class)


def describe_estimate(model: Model, scores: Scores | None) -> list[str]:
    """Return the figures as sentences, or the reason that there are none."""
    teacher = model.training.teacher
    return [*_accuracy(model, scores), *(_agreement(teacher) if teacher else ())]


def _agreement(teacher: TeacherRecord) -> Iterator[str]:
    if teacher.agreement is not None:
        yield (
            f"Agreement with the teacher, cross-validated: {teacher.agreement:.0%} of documents, "
            f"and macro-F1 {teacher.macro_agreement:.0%}. That is no accuracy: both may be wrong."
        )
    if teacher.checked:
        both = counted(teacher.checked, "document")
        yield f"The teacher gave your label to {teacher.confirmed:,} of the {both} that both have."
    if teacher.weight < 1:
        yield (
            f"What it taught counts for {teacher.weight:.0%} of the model, and your labels alone "
            "for the rest."
        )


def _accuracy(model: Model, scores: Scores | None) -> list[str]:
    if scores is None:
        return [f"It is unmeasured: {_why_unmeasured(model)}."]
    low, high = scores.macro_f1_interval
    lacking = [
        c for c, own in zip(model.classes, scores.per_class, strict=True) if own.recall is None
    ]
    scope = f" over {len(model.classes) - len(lacking)} of {len(model.classes)} classes"
    right = "all labels right" if model.multi_label else "accuracy"
    scope = (scope if lacking else "") + (" on your labels" if model.training.teacher else "")
    has_pile = model.out_of_fold is not None and model.out_of_fold.shares is not None
    mix = "the pile's" if has_pile else "the same"
    sentences = [
        f"Cross-validated macro-F1 {scores.macro_f1:.0%}{scope}: on documents like these, expect "
        f"{low:.0%} to {high:.0%}, nine times in ten, if the classes come in {mix} shares. "
        f"{right.capitalize()} {scores.accuracy:.0%}.",
        describe_baseline(scores.baseline_macro_f1, scores.baseline_accuracy, model.multi_label),
    ]
    if lacking:
        sentences.append(
            f"There is no estimate for {quoted(lacking)}: to be held out, a class needs two "
            "different documents that have it, and one that does not."
        )
    if model.training.near_copies:
        copies = counted(model.training.near_copies, "document")
        sentences.append(f"Not counted: {copies} with the same text as another, or nearly.")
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
    columns = CLASS_COLUMNS[: len(rows[0])]
    if teacher := model.training.teacher:
        pairs = zip(rows, teacher.answers_by_class, strict=True)
        return (*columns, "Teacher's answers"), [[*row, count] for row, count in pairs]
    return columns, rows


def model_warnings(model: Model) -> list[str]:
    """Return what looks wrong about the classes that it has learnt from documents."""
    training = model.training
    sizes = np.array(training.documents_by_class)
    sizes += training.teacher.answers_by_class if training.teacher else 0
    by_class = dict(zip(model.classes, sizes.tolist(), strict=True))
    return class_warnings(by_class) if sizes.any() else []


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.0%}"


def _why_unmeasured(model: Model) -> str:
    if not model.documents and model.training.teacher:
        return "no person has labelled a document. Run `marklearn evaluate` on a checked sample"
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

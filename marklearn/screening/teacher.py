"""Somebody's predictions for a pile, as a first order, and how far the decisions bear them out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from marklearn.corpus.labels import label_key
from marklearn.corpus.predictions import PredictionFile
from marklearn.corpus.record import Document, Label, Span
from marklearn.errors import InputError
from marklearn.screening import IRRELEVANT_LABELS

_RELEVANT = {"relevant", "included", "include", "yes", "true", "1"}
# No stated confidence is taken as certain.
_SUREST = 0.995


@dataclass(frozen=True)
class Teacher:
    # For each document: the log odds that it is relevant, or NaN without an answer.
    log_odds: np.ndarray
    quotes: Sequence[tuple[Span, ...]]

    @classmethod
    def of(
        cls, file: PredictionFile, documents: Sequence[Document], find: Sequence[Label] = ()
    ) -> "Teacher":
        """Match the answers to the pile. `find` names the relevant labels, if the file has them."""
        matches = file.match(documents)
        matches.report()
        wanted = _relevant_classes(file, find)
        # A second class stands for "not this one" where the file names only one.
        classes = file.classes if len(file.classes) > 1 else [*file.classes, ""]
        by_class = file.probabilities(matches.rows, classes)[:, [it in wanted for it in classes]]
        relevant = by_class.max(axis=1) if file.multi_label else by_class.sum(axis=1)
        quotes = [
            tuple(Span(it.start, it.end) for it in row.evidence if it.label in (None, *wanted))
            if row and wanted & {*row.labels}
            else ()
            for row in matches.rows
        ]
        return cls(logit(relevant.clip(1 - _SUREST, _SUREST)), quotes)


def _relevant_classes(file: PredictionFile, find: Sequence[Label]) -> set[Label]:
    keys = {label_key(each): each for each in file.classes}
    for names in ({*map(label_key, find)}, _RELEVANT):
        if wanted := {each for key, each in keys.items() if key in names}:
            return wanted
    others = {
        each for key, each in keys.items() if key not in IRRELEVANT_LABELS | {"other", "none"}
    }
    if len(others) == 1:
        return others
    raise InputError(
        f"{file.path}: its labels are {', '.join(map(str, file.classes))}, and none is plainly "
        'the relevant one. Label the answers "relevant" and "irrelevant", as `ask --criteria` does.'
    )


def trust(scores: np.ndarray, relevant: np.ndarray) -> float:
    """Return the weight that the teacher's standardised scores have earned on decided documents.

    It is their slope in a logistic regression, which starts at 1 and is never negative.
    """

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        intercept, slope = parameters
        log_odds = intercept + slope * scores
        errors = expit(log_odds) - relevant
        misfit = (np.logaddexp(0, log_odds) - relevant * log_odds).sum()
        # Normal priors: a standard one about the starting slope, and a wide one on the intercept.
        prior = (slope - 1) ** 2 / 2 + intercept**2 / 50
        gradient = errors.sum() + intercept / 25, errors @ scores + slope - 1
        return misfit + prior, np.array(gradient)

    return float(minimize(loss, [0, 1], jac=True, bounds=[(None, None), (0, None)]).x[1])

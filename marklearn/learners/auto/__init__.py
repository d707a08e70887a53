"""The default learner: several views of a document, weighed by cross-validation.

It needs no validation documents. With enough highlights it also tunes a layer of the encoder as
one more view, and keeps it if the model then cross-validates better. Only the tuning needs torch.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from marklearn.encoders.int8.branch import Branch
from marklearn.learners import fit
from marklearn.learners.auto.fitting import fit_blended
from marklearn.learners.auto.predictor import Blended
from marklearn.learners.auto.teacher import STUDENT_WEIGHT, Taught
from marklearn.learners.auto.tuned import BRANCH, Branched
from marklearn.learners.auto.tuning import is_worth_tuning, tune
from marklearn.learners.base import Learner, Predictor, Task, strip_prefix
from marklearn.learners.metrics import log_loss
from marklearn.learners.one_vs_rest import OneVsRest
from marklearn.learners.rare_words import without_rare_words
from marklearn.terminal import note


class Auto(Learner):
    # One tuned encoder serves all labels.
    learns_multi_label = True

    def fit(self, task: Task) -> Predictor:
        frozen = fit(_VIEWS, task)
        if not (is_worth_tuning(task) and _heeds_teacher(frozen)):
            return frozen
        reread, branch = tune(task)
        top = fit(_VIEWS, reread)
        if _left_out_loss(task, top) < _left_out_loss(task, frozen):
            return Branched(top, branch, top.fitted_params, top.out_of_fold, top.imitation, reread)
        note("The tuned layer added nothing in cross-validation, so the model does without it.")
        return frozen

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Predictor:
        top = (OneVsRest(_VIEWS) if "shares" in tensors else _VIEWS).restore(tensors, fitted_params)
        branch = strip_prefix(BRANCH, tensors)
        return Branched(top, Branch.restore(branch), fitted_params) if branch else top


class _Views(Learner):
    learns_descriptions = True

    def fit(self, task: Task) -> Blended | Taught:
        task = without_rare_words(task)
        if not task.teacher:
            return fit_blended(task)
        student = fit_blended(replace(task, train=task.taught))
        has_two = len({each.label for each in task.train.documents}) > 1
        # The tuned layer has learnt the teacher's answers, which this model must do without.
        own = fit_blended(replace(task, logit_columns=())) if has_two else None
        return Taught.of(task, student, own)

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Blended | Taught:
        kind = Taught if STUDENT_WEIGHT in fitted_params else Blended
        return kind.restore(tensors, fitted_params)


def _heeds_teacher(predictor: Predictor) -> bool:
    """Return False if its teacher counts for less than people's labels alone, for most labels."""
    weights = [v for name, v in predictor.fitted_params.items() if name.endswith(STUDENT_WEIGHT)]
    return not weights or bool(np.median(weights) >= 0.5)


def _left_out_loss(task: Task, predictor: Predictor) -> float:
    """Return the cross-validated log loss, on people's labels and the teacher's other answers."""
    assert predictor.out_of_fold is not None
    answered = task.taught.documents[len(task.train) :]
    imitated = [(predictor.imitation or {})[each.text] for each in answered]
    probabilities = np.vstack([predictor.out_of_fold, *imitated])
    rows = ~np.isnan(probabilities).any(axis=1)
    return log_loss(task.targets(task.taught)[rows], probabilities[rows]) if rows.any() else np.inf


AUTO, _VIEWS = Auto(), _Views()

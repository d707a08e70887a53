"""Learning from a teacher's answers, as far as people's labels bear them out.

A student learns from all the answers, with people's in place of the teacher's. A second model
learns from people's alone, and takes over to the extent that the teacher cannot be trusted.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logsumexp, softmax

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.auto.predictor import Blended
from marklearn.learners.base import Predictor, Task, strip_prefix

STUDENT_WEIGHT = "student_weight"
_WEIGHTS = np.linspace(0, 1, 41)
# The prior deviation of the student's weight from the teacher's share of the documents.
_DEVIATION = 0.1
# How often a teacher that is worth having knows the answer, and does not guess.
_SKILLS = np.linspace(0.3, 0.95, 14)
# Prior log odds: that a teacher knows anything, and that its answers follow from the texts.
_KNOWS, _IS_LEARNABLE = 2, -3


@dataclass(frozen=True)
class Taught(Predictor):
    """The weighted sum of the two models' logits."""

    student: Blended
    # None unless people have labelled documents of two classes.
    own: Blended | None
    fitted_params: Mapping[str, float]
    out_of_fold: np.ndarray | None = None
    imitation: Mapping[str, np.ndarray] | None = None

    @classmethod
    def of(cls, task: Task, student: Blended, own: Blended | None) -> Self:
        """Weigh the models that were just fitted to `task.taught` and to `task.train`."""
        assert student.out_of_fold is not None
        left_out, imitation = np.split(student.out_of_fold, [len(task.train)])
        texts = (each.text for each in task.taught.documents[len(task.train) :])
        by_text = dict(zip(texts, imitation, strict=True))
        if not own or own.out_of_fold is None:
            return cls(student, None, {STUDENT_WEIGHT: 1.0}, left_out, by_text)
        trust = _trust(task, left_out, imitation)
        weight = round(trust * _student_weight(task, left_out, own.out_of_fold, own.seen), 3)
        left_out = _mixed(left_out, own.out_of_fold, own.seen, weight)
        return cls(student, own, {STUDENT_WEIGHT: weight}, left_out, by_text)

    @classmethod
    def restore(cls, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]) -> Self:
        student, own = (strip_prefix(name, tensors) for name in ("student.", "own."))
        second = Blended.restore(own, {}) if own else None
        return cls(Blended.restore(student, {}), second, fitted_params)

    @property
    def weight(self) -> float:
        return self.fitted_params[STUDENT_WEIGHT]

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        taught = self.student.probabilities(corpus)
        if not self.own:
            return taught
        return _mixed(taught, self.own.probabilities(corpus), self.own.seen, self.weight)

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        taught = self.student.attributions(corpus, targets)
        if not self.own:
            return taught
        share = (1 - self.weight) * self.own.seen[targets][corpus.doc_index]
        return taught + share * (self.own.attributions(corpus, targets) - taught)

    def first_pass(self) -> "Taught | None":
        student, own = self.student.first_pass(), self.own and self.own.first_pass()
        is_whole = student and bool(own) == bool(self.own)
        return Taught(student, own, self.fitted_params) if student and is_whole else None

    def settles(self, probabilities: np.ndarray) -> np.ndarray:
        own = (1 - self.weight) * self.own.margin if self.own else 0
        margin = self.weight * self.student.margin + own
        return replace(self.student, margin=margin).settles(probabilities)

    def tensors(self) -> dict[str, np.ndarray]:
        parts = {"student.": self.student.tensors(), "own.": self.own.tensors() if self.own else {}}
        return {prefix + name: v for prefix, part in parts.items() for name, v in part.items()}


def _mixed(taught: np.ndarray, own: np.ndarray, seen: np.ndarray, weight: float) -> np.ndarray:
    """Mix two [documents, classes]. Only the student knows a class that people never gave."""
    own = np.where(seen, own * taught[:, seen].sum(axis=1, keepdims=True), taught)
    logs = [np.log(each.clip(min=1e-300)) for each in (taught, own)]
    return softmax(weight * logs[0] + (1 - weight) * logs[1], axis=1)


def _trust(task: Task, left_out: np.ndarray, imitation: np.ndarray) -> float:
    """Return the probability that the teacher's answers are better than guesses."""
    assert task.teacher
    answers, truth = task.targets(task.teacher), task.targets(task.train)
    shares = _shares(answers, len(task.classes))
    imitated = task.targets(task.taught)[len(truth) :]
    gain = np.nansum(np.log(imitation[np.arange(len(imitated)), imitated] / shares[imitated]))

    # Where the teacher has no answer to a person's document, its student gives one unseen.
    places = task.answered
    guesses = np.where(places >= 0, answers[places], np.nan_to_num(left_out).argmax(axis=1))
    counts = (places >= 0) | ~np.isnan(left_out).any(axis=1)
    # The page asks first about the documents that the teacher probably has wrong.
    is_fair = np.array([each.extra.get("drawn") != "active" for each in task.train.documents])
    counts &= is_fair | ~is_fair.any()
    odds = 1 + _SKILLS[:, None] * ((guesses == truth) / shares[guesses] - 1)
    evidence = logsumexp(np.log(odds[:, counts]).sum(axis=1)) - math.log(len(_SKILLS))
    return float(expit(_KNOWS + evidence) * expit(_IS_LEARNABLE + gain))


def _student_weight(task: Task, taught: np.ndarray, own: np.ndarray, seen: np.ndarray) -> float:
    """Return the posterior mean, from how each mix scores the people's left-out documents."""
    truth, classes = task.targets(task.train), len(task.classes)
    # People seldom label a random sample, so the student is told their classes' shares.
    taught = taught * _shares(truth, classes) / _shares(task.targets(task.taught), classes)
    taught /= taught.sum(axis=1, keepdims=True)
    chances = [_mixed(taught, own, seen, each)[np.arange(len(truth)), truth] for each in _WEIGHTS]
    prior = -np.abs(_WEIGHTS - (1 - len(truth) / len(task.taught))) / _DEVIATION
    return float(softmax(prior + np.nansum(np.log(chances), axis=1)) @ _WEIGHTS)


def _shares(targets: np.ndarray, classes: int) -> np.ndarray:
    return (np.bincount(targets, minlength=classes) + 1) / (len(targets) + classes)

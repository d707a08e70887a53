"""Multi-label for any method: one two-class model for each label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import TypeVar

import numpy as np

from marklearn.corpus.record import Label
from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.base import Learner, Predictor, Task, strip_prefix

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class PerLabel(Predictor):
    # None for a label that every training document had or none had, unless it is described.
    parts: Sequence[Predictor | None]
    shares: np.ndarray  # [classes]: of the training documents
    fitted_params: Mapping[str, float]
    out_of_fold: np.ndarray | None = None
    imitation: Mapping[str, np.ndarray] | None = None

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        columns = [
            part.probabilities(corpus)[:, 1] if part else np.full(len(corpus), share)
            for part, share in zip(self.parts, self.shares, strict=True)
        ]
        return np.column_stack(columns)

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        support = np.zeros(len(corpus.doc_index))
        for index in np.unique(targets):
            if part := self.parts[index]:
                rows = targets[corpus.doc_index] == index
                support[rows] = part.attributions(corpus, np.ones(len(corpus), dtype=int))[rows]
        return support

    def first_pass(self) -> "PerLabel | None":
        parts = [part and part.first_pass() for part in self.parts]
        is_whole = [*map(bool, parts)] == [*map(bool, self.parts)]
        return PerLabel(parts, self.shares, {}) if is_whole else None

    def settles(self, probabilities: np.ndarray) -> np.ndarray:
        settled = np.ones(len(probabilities), dtype=bool)
        for part, column in zip(self.parts, probabilities.T, strict=True):
            if part:
                settled &= part.settles(np.column_stack([1 - column, column]))
        return settled

    def tensors(self) -> dict[str, np.ndarray]:
        own = _numbered([part.tensors() if part else {} for part in self.parts])
        return own | {"shares": self.shares}


@dataclass(frozen=True)
class OneVsRest(Learner):
    learner: Learner

    def fit(self, task: Task) -> PerLabel:
        shares = task.targets(task.taught).sum(axis=0) / max(len(task.taught), 1)
        is_learnt = (shares > 0) & (shares < 1)
        # Once labels teach anything, a description stands in for a document, against theirs.
        described = replace(task, unlabelled=None) if is_learnt.any() else task
        texts = task.descriptions if self.learner.learns_descriptions else ()
        parts: list[Predictor | None] = [None] * len(shares)
        for index, (label, text) in enumerate(zip_longest(task.classes, texts)):
            if is_learnt[index]:
                parts[index] = self.learner.fit(two_class_task(task, label))
            elif text and (described.unlabelled or not shares[index]):
                parts[index] = self.learner.fit(two_class_task(described, label))
        fitted_params = _numbered([part.fitted_params if part else {} for part in parts])
        columns = [
            part.out_of_fold if part and learnt else np.full((len(task.train), 2), share)
            for part, share, learnt in zip(parts, shares, is_learnt, strict=True)
        ]
        known = [each[:, 1] for each in columns if each is not None]
        out_of_fold = np.column_stack(known) if len(known) == len(parts) else None
        found = [*zip((part.imitation if part else None for part in parts), shares, strict=True)]
        imitation = {
            each.text: np.array([own[each.text][1] if own else share for own, share in found])
            for each in task.taught.documents[len(task.train) :]
        }
        return PerLabel(parts, shares, fitted_params, out_of_fold, imitation)

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> PerLabel:
        parts = [
            self.learner.restore(own, strip_prefix(f"{index}.", fitted_params))
            if (own := strip_prefix(f"{index}.", tensors)) or 0 < share < 1
            else None
            for index, share in enumerate(tensors["shares"])
        ]
        return PerLabel(parts, tensors["shares"], fitted_params)


def two_class_task(task: Task, label: Label) -> Task:
    """Class 1 has the label, with the rationales given for it. Class 0 lacks it, and has none."""

    def relabelled(corpus: EncodedCorpus) -> EncodedCorpus:
        documents = [
            replace(
                document,
                label=int(label in document.labels),
                rationales=tuple(replace(s, label=None) for s in document.rationales_for(label)),
            )
            for document in corpus.documents
        ]
        return replace(corpus, documents=documents)

    validation = relabelled(task.validation) if task.validation else None
    teacher = relabelled(task.teacher) if task.teacher else None
    index = task.classes.index(label)
    labels = [*zip_longest(task.class_names, task.descriptions, fillvalue="")]
    name, description = labels.pop(index)
    return replace(
        task,
        classes=[0, 1],
        train=relabelled(task.train),
        validation=validation,
        teacher=teacher,
        names=("", name),
        descriptions=("", description),
        other_labels=labels,
        logit_columns=(-1, *task.logit_columns[index : index + 1]),
    )


def _numbered(parts: Sequence[Mapping[str, _Value]]) -> dict[str, _Value]:
    return {f"{i}.{name}": value for i, part in enumerate(parts) for name, value in part.items()}

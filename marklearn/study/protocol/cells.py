"""Running one cell: a pure function of the data and the settings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import numpy as np

from marklearn.corpus.labels import classes_of
from marklearn.corpus.record import SPLITS, Label, Span
from marklearn.encoders.base import EncodedCorpus, Encoder, encode_documents
from marklearn.errors import InputError
from marklearn.files import json_digest
from marklearn.learners import fit
from marklearn.learners.base import Checkpoint, Predictor, Task
from marklearn.learners.metrics import decide, macro_f1, micro_f1
from marklearn.learners.settings import LearnerSettings
from marklearn.study.method_table import (
    AUTO_PLAIN,
    AUTO_TEACHER,
    STUDENT_PLAIN,
    STUDENTS,
    is_file_baseline,
)
from marklearn.study.own_methods import OWN
from marklearn.study.protocol.budgets import members, stratified_subset
from marklearn.study.protocol.predictions import as_text
from marklearn.study.protocol.rationale_sampling import highlight_first
from marklearn.study.results import Cell, CellResult


class Answer(NamedTuple):
    """What a file of predictions says of a document. A label of None is no answer."""

    label: Label | tuple[Label, ...] | None
    quotes: tuple[Span, ...]


# By the document's id.
Answers = Mapping[str | int, Answer]


@dataclass(frozen=True)
class Fitted:
    # None if the training documents are all of one class.
    predictor: Predictor | None
    encoder: Encoder
    # The positions in the task's classes of those that it knows.
    known: np.ndarray
    multi_label: bool

    @classmethod
    def of(cls, method: str, task: Task) -> "Fitted":
        known = np.arange(len(task.classes))
        if not task.multi_label:
            learnt = [task.targets(each) for each in (task.train, task.teacher) if each]
            known = np.unique(np.concatenate(learnt))
        if len(known) < len(task.classes):
            held_out = task.validation
            if held_out:
                rows = np.flatnonzero(np.isin(task.targets(held_out), known))
                held_out = held_out.take(rows.tolist()) or None
            classes = [task.classes[i] for i in known.tolist()]
            descriptions = (
                [task.descriptions[i] for i in known.tolist()] if task.descriptions else ()
            )
            task = replace(task, classes=classes, descriptions=descriptions, validation=held_out)
        if len(known) == 1 and not task.multi_label:
            return cls(None, task.train.encoder, known, task.multi_label)
        if method == AUTO_PLAIN:
            task = replace(task, train=highlight_first(task.train, 0))
        is_auto = method in (AUTO_PLAIN, AUTO_TEACHER, *STUDENTS)
        predictor = fit("auto" if is_auto else OWN.get(method, method), task)
        encoder = predictor.encoder(task.train.encoder, task.device)
        return cls(predictor, encoder, known, task.multi_label)

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        """Return [documents, known classes]."""
        if self.predictor is None:
            return np.ones((len(corpus), 1))
        if self.encoder is not corpus.encoder:
            corpus = encode_documents(self.encoder, corpus.documents)
        return self.predictor.probabilities(corpus)

    def predict(self, corpus: EncodedCorpus) -> np.ndarray:
        """Return the decisions in the form of `Task.targets`."""
        decided = decide(self.probabilities(corpus), self.multi_label)
        return decided if self.multi_label else self.known[decided]


@dataclass(frozen=True)
class Splits:
    classes: Sequence[Label]
    pool: EncodedCorpus
    validation: EncodedCorpus
    test: EncodedCorpus
    # One for each class, or none at all.
    descriptions: Sequence[str] = ()
    # By method, for those that are a file of predictions or learn from one.
    answers: Mapping[str, Answers] = field(default_factory=dict)
    # See `Task.shared`.
    shared: dict = field(default_factory=dict)

    @classmethod
    def of(
        cls, corpus: EncodedCorpus, validation_documents: int | None = None, fold: int = 0
    ) -> "Splits":
        pool, validation, test = (corpus.take(members(corpus.documents, s, fold)) for s in SPLITS)
        if validation_documents is not None:
            subset = stratified_subset(validation.documents, validation_documents)
            validation = validation.take(subset)
        return cls(classes_of(pool.documents, "the pool"), pool, validation, test)

    def pool_for(self, method: str) -> EncodedCorpus:
        """Return the documents that the method's budget is drawn from."""
        return self.taught(method) if method in STUDENTS else self.pool

    def taught(self, method: str) -> EncodedCorpus:
        """Return the pool's documents that the teacher has a row for, as it labelled them."""
        answers = self.answers[method]
        pool = self.pool.take([i for i, it in enumerate(self.pool.documents) if it.id in answers])
        documents = [
            replace(each, label=answers[each.id].label, rationales=answers[each.id].quotes)
            for each in pool.documents
        ]
        taught = replace(pool, documents=documents)
        return highlight_first(taught, 0) if method == STUDENT_PLAIN else taught


def run_cell(
    cell: Cell,
    train: EncodedCorpus,
    splits: Splits,
    settings: LearnerSettings,
    device: str = "auto",
    checkpoint: Checkpoint | None = None,
) -> CellResult:
    task = Task(splits.classes, train, splits.validation or None, cell.seed, settings, device)
    task = replace(
        task, checkpoint=checkpoint, shared=splits.shared, descriptions=splits.descriptions
    )
    if is_file_baseline(cell.method):
        return _scored_file(cell, task, splits)
    if cell.method in STUDENTS:
        task = replace(task, train=train.take([]), teacher=_answered(train, cell))
    elif cell.method in splits.answers:
        task = replace(task, teacher=_answered(splits.taught(cell.method), cell))
    fitted = Fitted.of(cell.method, task)
    held_out = splits.validation
    decided = fitted.predict(splits.test)
    on_test = task.targets(splits.test), decided
    on_validation = (task.targets(held_out), fitted.predict(held_out)) if held_out else None
    predictor = fitted.predictor
    trace = predictor.trace() if predictor else None
    return CellResult(
        **asdict(cell),
        documents_hash=json_digest([document.id for document in train.documents])[:16],
        accuracy=micro_f1(*on_test),
        macro_f1=macro_f1(*on_test),
        validation_accuracy=micro_f1(*on_validation) if on_validation else None,
        chosen=dict(predictor.fitted_params) if predictor else {},
        rationales=sum(len(document.supporting_rationales()) for document in train.documents),
        trace=asdict(trace) if trace else None,
        validation_macro_f1=macro_f1(*on_validation) if on_validation else None,
        predictions=as_text(map(np.flatnonzero, decided) if task.multi_label else decided[:, None]),
    )


def _answered(taught: EncodedCorpus, cell: Cell) -> EncodedCorpus:
    """A row without an answer uses up the budget, and teaches nothing."""
    if rows := [i for i, each in enumerate(taught.documents) if each.label is not None]:
        return taught.take(rows)
    raise InputError(
        f"train.teacher gives {cell.method} no answer to learn from. Check its labels."
    )


def _scored_file(cell: Cell, task: Task, splits: Splits) -> CellResult:
    """Score a file's predictions. A row without an answer is wrong, and claims no class."""
    answers = splits.answers[cell.method]
    said = [replace(each, label=answers[each.id].label).labels for each in splits.test.documents]
    truth, decided = (
        np.array([[name in labels for name in task.classes] for labels in side])
        for side in ([each.labels for each in splits.test.documents], said)
    )
    is_right = (truth == decided).all(axis=1)
    return CellResult(
        **asdict(cell),
        documents_hash=json_digest([])[:16],
        accuracy=micro_f1(truth, decided) if task.multi_label else float(is_right.mean()),
        macro_f1=macro_f1(truth, decided),
        validation_accuracy=None,
        chosen={},
        predictions=as_text(map(np.flatnonzero, decided)),
    )

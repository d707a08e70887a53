"""What a model or a file says of some documents, as the arrays that every figure is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self, TypeVar

import numpy as np

from marklearn.corpus.labels import label_key
from marklearn.corpus.predictions import Predicted, PredictionFile
from marklearn.corpus.reasons import NONE_OF_THESE, UNLIKE_ANY
from marklearn.corpus.record import Document, Label
from marklearn.errors import InputError
from marklearn.learners.metrics import confidence, decide
from marklearn.model.scores import flags, label_flags
from marklearn.model.trained import Model
from marklearn.terminal import note, one_line

Source = TypeVar("Source", Model, PredictionFile)


@dataclass(frozen=True)
class Predictions:
    classes: Sequence[Label]
    multi_label: bool
    # These two are [documents, classes], and hold nothing where there is no answer.
    labels: np.ndarray
    probabilities: np.ndarray
    # The rest are [documents]. NaN stands for a confidence that was not stated.
    confidences: np.ndarray
    is_answered: np.ndarray
    # Not read, or read in part. Such a document has no answer.
    is_unread: np.ndarray
    is_novel: np.ndarray
    # Whoever predicted had learnt the document, or a near-copy of it.
    is_learnt: np.ndarray

    @classmethod
    def of_model(
        cls, model: Model, documents: Sequence[Document], probabilities: np.ndarray
    ) -> Self:
        """`probabilities` are those of the documents that `is_readable` flags."""
        is_read = is_readable(documents)
        full = np.zeros((len(documents), len(model.classes)))
        full[is_read] = probabilities
        labels = flags(decide(full, model.multi_label), len(model.classes)) & is_read[:, None]
        sure = np.where(is_read, [confidence(row, model.multi_label) for row in full], np.nan)
        marks = is_read, ~is_read, np.zeros_like(is_read), model.has_learnt(documents) & is_read
        return cls(model.classes, model.multi_label, labels, full, sure, *marks)

    @classmethod
    def of_rows(cls, file: PredictionFile, rows: Sequence[Predicted]) -> Self:
        given = [replace(row, label=None) if row.unread else row for row in rows]
        labels = label_flags([row.as_document() for row in given], file.classes)[0]
        probabilities = np.nan_to_num(file.probabilities(given, file.classes))
        if not file.multi_label:
            # A stated confidence may be on any scale, and a low one still means that label.
            is_stated = np.array([not row.probabilities for row in given], dtype=bool)
            probabilities[is_stated] = (probabilities + labels)[is_stated] / 2
        confidences = [None if row.label is None else row.confidence for row in given]
        return cls(
            classes=file.classes,
            multi_label=file.multi_label,
            labels=labels,
            probabilities=probabilities,
            confidences=np.array(confidences, dtype=float),
            is_answered=np.array([row.label is not None for row in given], dtype=bool),
            is_unread=np.array([bool(row.unread) for row in rows], dtype=bool),
            is_novel=np.array([row.reason == UNLIKE_ANY for row in rows], dtype=bool),
            is_learnt=np.array([row.is_learnt for row in rows], dtype=bool),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> Self:
        arrays = {each.name: getattr(self, each.name)[rows] for each in fields(self)[2:]}
        return replace(self, **arrays)

    def against(self, documents: Sequence[Document]) -> tuple[Self, np.ndarray]:
        """Return these with a class for each other label of the documents, and the true flags."""
        truth, strangers = label_flags(documents, self.classes)
        wider = ((0, 0), (0, len(strangers)))
        return replace(
            self,
            classes=[*self.classes, *strangers],
            multi_label=self.multi_label or any(len(each.labels) != 1 for each in documents),
            labels=np.pad(self.labels, wider),
            probabilities=np.pad(self.probabilities, wider),
        ), np.column_stack([truth, *strangers.values()])

    def is_right(self, truth: np.ndarray) -> np.ndarray:
        return self.is_answered & (self.labels == truth).all(axis=1)


def is_readable(documents: Sequence[Document]) -> np.ndarray:
    return np.array([bool(it.text.strip()) and not it.unread for it in documents], dtype=bool)


def with_none(source: Source, name: Label | None) -> Source:
    """Give "none of these", in whichever way it is said, the class that people call it."""
    if source.multi_label:
        return source
    name = NONE_OF_THESE if name is None else name
    none = next((each for each in source.classes if label_key(each) == label_key(name)), name)
    renamed = {each: none for each in source.classes if label_key(each) == NONE_OF_THESE}
    if isinstance(source, Model):
        if not renamed or none in source.classes:
            return source
        return replace(source, classes=[renamed.get(each, each) for each in source.classes])
    return _file_with_none(source, none, renamed)


def _file_with_none(
    file: PredictionFile, none: Label, renamed: dict[Label, Label]
) -> PredictionFile:
    if not (renamed or any(map(_says_none, file.rows))):
        return file

    def named(row: Predicted) -> Predicted:
        stated: dict[Label, float] = {}
        for label, p in row.probabilities.items():
            label = renamed.get(label, label)
            stated[label] = stated.get(label, 0) + p
        return replace(row, label=none if _says_none(row) else row.label, probabilities=stated)

    rows = [*map(named, file.rows)]
    used = {label for row in rows for label in (*row.labels, *row.probabilities)}
    classes = [each for each in dict.fromkeys([*file.classes, none]) if each in used]
    return replace(file, rows=rows, classes=classes)


def in_peoples_words(source: Source, documents: Sequence[Document]) -> Source:
    """Take "none of these" for the one label that people gave and the source never does."""
    known = {*map(label_key, source.classes)}
    theirs = {label_key(label): label for each in documents for label in each.labels}
    strangers = [label for key, label in theirs.items() if key not in known]
    if NONE_OF_THESE not in known - theirs.keys() or len(strangers) != 1:
        return source
    if (renamed := with_none(source, strangers[0])) is not source:
        whose = "The model's" if isinstance(source, Model) else f"{source.path}:"
        note(f'{whose} "{NONE_OF_THESE}" is read as "{one_line(strangers[0])}". See --none.')
    return renamed


def _says_none(row: Predicted) -> bool:
    if row.label is None:
        return row.reason in (UNLIKE_ANY, NONE_OF_THESE)
    return row.label == () or label_key(row.label) == NONE_OF_THESE


def matched_rows(file: PredictionFile, documents: Sequence[Document]) -> list[Predicted | None]:
    """Return each checked document's row, and say what did not match."""
    matches = file.match(documents)
    matches.report()
    theirs = {label_key(label): label for each in documents for label in each.labels}
    if len(theirs) > 1 and not theirs.keys() & {*map(label_key, file.classes)}:
        raise InputError(
            f'{file.path}: none of its labels, such as "{file.classes[0]}", is among the checked '
            f'ones, such as "{next(iter(theirs.values()))}". Name the classes alike in both.'
        )
    return [
        row and replace(row, unread=row.unread or document.unread)
        for row, document in zip(matches.rows, documents, strict=True)
    ]

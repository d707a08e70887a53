"""The labels that a model most disagrees with, when it has not seen them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from marklearn.corpus.labels import classes_of
from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Document, Label
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder, encode_documents
from marklearn.files import json_digest
from marklearn.learners import DEFAULT_METHOD, fit
from marklearn.learners.base import Task

_FOLDS = 5


@dataclass(frozen=True)
class LabelIssue:
    document: Document
    predicted: Label
    # Of the label that the document has.
    probability: float


def find_label_issues(documents: Sequence[Document], encoder: Encoder) -> list[LabelIssue]:
    """By cross-validation, the most doubtful first."""
    classes = classes_of(documents, "the documents")
    corpus = encode_documents(encoder, [*map(Splitter().with_sentences, documents)], "Encoding")
    folds, doubts = _folds(documents), []
    for fold in np.unique(folds):
        train, held_out = (
            corpus.take(np.flatnonzero(side).tolist()) for side in (folds != fold, folds == fold)
        )
        trained_on = {document.label for document in train.documents}
        if len(trained_on) < 2:
            continue
        task = Task(classes, train)
        probabilities = fit(DEFAULT_METHOD, task).probabilities(held_out)
        rows = zip(held_out.documents, probabilities, task.targets(held_out), strict=True)
        doubts += [
            LabelIssue(document, classes[chances.argmax()], float(chances[given]))
            for document, chances, given in rows
            if chances.argmax() != given and document.label in trained_on
        ]
    return sorted(doubts, key=lambda doubt: doubt.probability)


def _folds(documents: Sequence[Document]) -> np.ndarray:
    """Each class is dealt round the folds, and copies of a text stay together."""
    keys = [json_digest(text_key(document.text)) for document in documents]
    by_class = defaultdict(list)
    for key, document in dict(zip(keys, documents, strict=True)).items():
        by_class[document.label].append(key)
    folds = {key: i % _FOLDS for each in by_class.values() for i, key in enumerate(sorted(each))}
    return np.array([folds[key] for key in keys])

"""Training a model, through the learners that the study measures."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from marklearn import __version__
from marklearn.corpus.labels import classes_of
from marklearn.corpus.partition import separate_leaks
from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder
from marklearn.encoders.encoded import encode_documents
from marklearn.errors import InputError
from marklearn.learners import METHODS, fit
from marklearn.learners.base import Task
from marklearn.learners.highlighter import Highlighter
from marklearn.model.trained import Model, text_hashes
from marklearn.progress import counted, note


def learnable(documents: Sequence[Document], source: str) -> list[Document]:
    """The training and validation documents. Test documents and copies of them stay out."""
    kept, leaks = separate_leaks([replace(each, split=each.split or "train") for each in documents])
    if held_out := sum(document.split == "test" for document in kept):
        note(f"Not learning from the {counted(held_out, 'document')} of the test split.")
    if leaks:
        note(
            f"Left out {counted(len(leaks), 'document')} whose text also stands in a held-out "
            f"split ({leaks[0].origin})."
        )
    classes = classes_of([document for document in kept if document.split == "train"], source)
    for document in kept:
        if document.split == "validation" and document.label not in classes:
            raise InputError(
                f'{document.origin}: no training document has the label "{document.label}". '
                "Add one, or remove this validation document."
            )
    return [document for document in kept if document.split != "test"]


def train_model(
    documents: Sequence[Document],
    encoder: Encoder,
    method: str,
    splitter: Splitter,
    seed: int = 0,
    progress_title: str | None = None,
) -> Model:
    """`documents` are those that `learnable` returns."""
    corpus = encode_documents(encoder, [*map(splitter.with_sentences, documents)], progress_title)
    train, validation = corpus.of_split("train"), corpus.of_split("validation")
    task = Task(classes_of(train.documents, "the documents"), train, validation or None, seed)
    return Model(
        method=method,
        classes=task.classes,
        splitter=splitter,
        encoder_spec=encoder.spec,
        predictor=fit(method, task),
        highlighter=Highlighter.fit(task) if METHODS[method].uses_rationales else None,
        training={
            "documents_by_class": np.bincount(task.targets(train)).tolist(),
            "highlighted_documents": int(np.count_nonzero(train.counts(train.is_rationale))),
            "validation_documents": len(validation),
            "seed": seed,
            "marklearn": __version__,
        },
        seen=np.unique(text_hashes(documents)),
    )

"""Training a model, through the learners that the study measures."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
from threadpoolctl import threadpool_limits

from marklearn.corpus.labels import classes_of
from marklearn.corpus.partition import separate_leaks
from marklearn.corpus.record import Document, Label
from marklearn.corpus.schema import to_record
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder, encode_documents, unencoded
from marklearn.errors import InputError
from marklearn.files import json_digest
from marklearn.learners import METHODS, fit
from marklearn.learners.base import Checkpoint, Task
from marklearn.learners.finetune.checkpoint import FileCheckpoint, checkpoints_folder
from marklearn.learners.highlighter import Highlighter
from marklearn.learners.settings import LearnerSettings
from marklearn.model.trained import Model, text_hashes
from marklearn.terminal import counted, note
from marklearn.version import __version__

_DEFAULT_SETTINGS = LearnerSettings()


def drop_test_and_leaks(documents: Sequence[Document], source: str) -> list[Document]:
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
        unknown = [label for label in document.labels if label not in classes]
        if document.split == "validation" and unknown:
            raise InputError(
                f'{document.origin}: no training document has the label "{unknown[0]}". '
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
    *,
    settings: LearnerSettings = _DEFAULT_SETTINGS,
    device: str = "auto",
    checkpoint: Checkpoint | None = None,
    classes: Sequence[Label] | None = None,
    unlabelled: Sequence[Document] = (),
    equal_classes: bool = False,
) -> Model:
    """`documents` are those that `learnable` returns. `classes` are theirs, unless given."""
    documents = [*map(splitter.with_sentences, documents)]
    is_tuned = settings.finetune != "none"
    if is_tuned:
        corpus = unencoded(encoder, documents)
    else:
        corpus = encode_documents(encoder, documents, progress_title)
    train, validation = corpus.of_split("train"), corpus.of_split("validation")
    classes = classes or classes_of(train.documents, "the documents")
    task = Task(classes, train, validation or None, seed, settings, device, checkpoint)
    if unlabelled:
        pile = encode_documents(
            encoder, [*map(splitter.with_sentences, unlabelled)], progress_title
        )
        task = replace(task, unlabelled=pile, equal_classes=equal_classes)
    # NumPy and SciPy have a pool of threads each, and on small products they fight for the cores.
    with threadpool_limits(None if is_tuned else 1, "blas"):
        predictor, highlighter = fit(method, task), None
        if METHODS[method].uses_rationales:
            if is_tuned:
                reader = predictor.encoder(encoder, device)
                read = encode_documents(reader, train.documents, progress_title)
                task = replace(task, train=read)
            highlighter = Highlighter.fit(task)
    return Model(
        method=method,
        classes=classes,
        multi_label=task.multi_label,
        splitter=splitter,
        encoder_spec=encoder.spec,
        predictor=predictor,
        highlighter=highlighter,
        training={
            "documents": len(train),
            "documents_by_class": [
                sum(label in each.labels for each in train.documents) for label in classes
            ],
            "highlighted_documents": int(np.count_nonzero(train.counts(train.is_rationale))),
            "validation_documents": len(validation),
            "unlabelled_documents": len(unlabelled),
            "finetune": settings.finetune,
            "seed": seed,
            "marklearn": __version__,
        },
        seen=np.unique(text_hashes(documents)),
    )


def checkpoint_for(
    documents: Sequence[Document],
    encoder: Encoder,
    method: str,
    splitter: Splitter,
    seed: int,
    settings: LearnerSettings,
) -> FileCheckpoint:
    """Named by all that the fit depends on, so that only the same command resumes it."""
    records = [to_record(replace(document, extra={})) for document in documents]
    setup = [asdict(encoder.spec), method, asdict(splitter), seed, settings.model_dump()]
    key = json_digest([__version__, records, setup])
    return FileCheckpoint(checkpoints_folder() / f"{key[:24]}.safetensors")

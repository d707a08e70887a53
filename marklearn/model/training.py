"""Training a model, through the learners that the study measures."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace

import numpy as np

from marklearn.corpus.classes import descriptions_of, training_classes
from marklearn.corpus.near_copies import near_copy_groups, representatives, sketches
from marklearn.corpus.partition import separate_leaks
from marklearn.corpus.record import Document, Label
from marklearn.corpus.schema import to_record
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder, encode_documents, unencoded
from marklearn.errors import InputError
from marklearn.files import json_digest
from marklearn.learners import METHODS, fit, single_threaded
from marklearn.learners.base import Checkpoint, Predictor, Task
from marklearn.learners.finetune.checkpoint import FileCheckpoint, checkpoints_folder
from marklearn.learners.highlighter import Highlighter, highlighted_share
from marklearn.learners.settings import TrainConfig
from marklearn.model.novelty import Novelty
from marklearn.model.profiles import class_profiles
from marklearn.model.scores import flags
from marklearn.model.trained import Model, OutOfFold, TrainingRecord, text_hashes
from marklearn.terminal import counted, note
from marklearn.version import __version__

# More would mostly add to the time of encoding.
_MOST_UNLABELLED = 2000
# The split that tells the unlabelled documents from those that are encoded with them.
_PILE = "unlabelled"


def drop_test_and_leaks(
    documents: Sequence[Document], source: str, described: Iterable[str] = ()
) -> list[Document]:
    """Return the training and validation documents, without copies of held-out ones."""
    documents = [replace(each, split=each.split or "train") for each in documents]
    has_splits = any(document.split != "train" for document in documents)
    kept, leaks = separate_leaks(documents, near_copy_groups(documents) if has_splits else None)
    if held_out := sum(document.split == "test" for document in kept):
        note(f"Not learning from the {counted(held_out, 'document')} of the test split.")
    if leaks:
        note(
            f"Left out {counted(len(leaks), 'document')} whose text also stands, wholly or "
            f"nearly, in a held-out split ({leaks[0].origin})."
        )
    classes = training_classes(
        [document for document in kept if document.split == "train"], source, described
    )
    for document in kept:
        unknown = [label for label in document.labels if label not in classes]
        if document.split == "validation" and unknown:
            raise InputError(
                f'{document.origin}: no training document has the label "{unknown[0]}". '
                "Add one, or remove this validation document."
            )
    return [document for document in kept if document.split != "test"]


def train(
    documents: Sequence[Document],
    config: TrainConfig,
    encoder: Encoder,
    *,
    unlabelled: Sequence[Document] = (),
    classes: Sequence[Label] | None = None,
    names: Sequence[str] = (),
    checkpoint: Checkpoint | None = None,
    title: str | None = None,
) -> Model:
    """Train a model on what `drop_test_and_leaks` returned, with `config.open_encoder()`.

    `classes` are the documents' own and the described ones, unless given. `names` are what people
    call them, if they are mere positions. With a `title`, encoding shows its progress.
    """
    if not documents and not (unlabelled and config.descriptions):
        raise InputError("there are no labelled documents. Give some, or descriptions and a pile.")
    method, splitter = METHODS[config.method], Splitter(config.language)
    if unlabelled:
        config.require_auto("--unlabelled")
        if config.equal_classes and any(isinstance(each.label, tuple) for each in documents):
            raise InputError("--equal-classes needs one label a document. Leave it out.")
        step = math.ceil(len(unlabelled) / _MOST_UNLABELLED)
        unlabelled = [replace(each, split=_PILE) for each in unlabelled[::step]]
    documents = [*map(splitter.with_sentences, [*documents, *unlabelled])]
    if config.is_tuned:
        corpus = unencoded(encoder, documents)
    else:
        corpus = encode_documents(encoder, documents, title)
    learnt, validation = corpus.of_split("train"), corpus.of_split("validation")
    classes = classes or training_classes(learnt.documents, "the documents", config.descriptions)
    descriptions = descriptions_of(names or classes, config.descriptions)
    task = Task(classes, learnt, validation or None, config.seed, config, config.device, checkpoint)
    task = replace(task, names=names, descriptions=descriptions)
    if unlabelled:
        task = replace(task, unlabelled=corpus.of_split(_PILE), equal_classes=config.equal_classes)
    with nullcontext() if config.is_tuned else single_threaded():
        predictor, highlighter = fit(config.method, task), None
        if config.is_tuned and (method.uses_rationales or config.card_examples):
            tuned = predictor.encoder(encoder, config.device)
            task = replace(task, train=encode_documents(tuned, learnt.documents, title))
        if method.uses_rationales and learnt:
            highlighter = Highlighter.fit(task)
    read = [*learnt.documents, *(validation.documents if method.uses_validation else ())]
    distinct = representatives(learnt.documents)
    record = TrainingRecord(
        documents=len(learnt),
        documents_by_class=[sum(c in each.labels for each in learnt.documents) for c in classes],
        highlighted_documents=int(np.count_nonzero(learnt.counts(learnt.is_rationale))),
        validation_documents=len(validation),
        unlabelled_documents=len(unlabelled),
        finetune=config.finetune,
        seed=config.seed,
        marklearn=__version__,
        descriptions=descriptions,
        near_copies=len(learnt) - len(distinct),
        highlighted_share=highlighted_share(task),
    )
    model = Model(
        method=config.method,
        classes=classes,
        multi_label=task.multi_label,
        splitter=splitter,
        encoder_spec=encoder.spec,
        predictor=predictor,
        highlighter=highlighter,
        training=record,
        seen=np.unique(text_hashes(read)),
        sketches=sketches(read),
        out_of_fold=_out_of_fold(task, predictor, distinct),
        novelty=_novelty(task, distinct),
    )
    if not config.card_examples:
        return model
    profiles = class_profiles(model, task.train or task.unlabelled or learnt, config.card_examples)
    return replace(model, training=record.model_copy(update={"profiles": profiles}))


def _novelty(task: Task, distinct: np.ndarray) -> Novelty | None:
    # With several labels, "none of them" is an answer that the model can give itself.
    if len(distinct) < 2 or task.multi_label:
        return None
    with single_threaded():
        return Novelty.fit(task.train.take(distinct.tolist()), task.unlabelled)


def _out_of_fold(task: Task, predictor: Predictor, distinct: np.ndarray) -> OutOfFold | None:
    if predictor.out_of_fold is None or not task.train:
        return None
    rows = distinct[~np.isnan(predictor.out_of_fold[distinct]).any(axis=1)]
    y_onehot = flags(task.targets(task.train), len(task.classes))
    return OutOfFold(predictor.out_of_fold[rows].astype(np.float32), y_onehot[rows])


@contextmanager
def resumable(
    documents: Sequence[Document], config: TrainConfig, encoder: Encoder
) -> Iterator[Checkpoint | None]:
    """Yield a checkpoint that only the same fine-tuning resumes, and delete it on success."""
    if not config.is_tuned:
        yield None
        return
    records = [to_record(replace(document, extra={})) for document in documents]
    setup = [asdict(encoder.spec), config.model_dump(exclude={"device"})]
    key = json_digest([__version__, records, setup])
    checkpoint = FileCheckpoint(checkpoints_folder() / f"{key[:24]}.safetensors")
    yield checkpoint
    checkpoint.discard()

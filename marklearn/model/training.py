"""Training a model, through the learners that the study measures."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from itertools import compress

import numpy as np

from marklearn.corpus.classes import descriptions_of, training_classes
from marklearn.corpus.near_copies import has_near_copy, near_copy_groups, representatives
from marklearn.corpus.partition import separate_leaks
from marklearn.corpus.record import Document, Label
from marklearn.corpus.schema import to_record
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import Encoder, encode_documents, unencoded
from marklearn.errors import InputError
from marklearn.files import json_digest
from marklearn.learners import METHODS, fit, single_threaded
from marklearn.learners.auto.class_shares import pile_shares
from marklearn.learners.auto.tuned import Branched
from marklearn.learners.base import Checkpoint, Predictor, Task
from marklearn.learners.finetune.checkpoint import FileCheckpoint, checkpoints_folder
from marklearn.learners.highlighter import Highlighter, highlighted_share
from marklearn.learners.rare_words import without_rare_words
from marklearn.learners.settings import TrainConfig
from marklearn.model.fingerprints import Fingerprints
from marklearn.model.novelty import Novelty
from marklearn.model.profiles import class_profiles
from marklearn.model.record import ClassProfile, OutOfFold, TeacherRecord, TrainingRecord
from marklearn.model.scores import flags
from marklearn.model.teacher import (
    check_classes,
    classes_with,
    learnable,
    relabelled,
    teacher_record,
)
from marklearn.model.trained import Model
from marklearn.terminal import counted, note
from marklearn.version import __version__

# More would mostly add to the time of encoding.
_MOST_UNLABELLED = 2000
# The splits that tell these documents from those that are encoded with them.
_PILE, _TEACHER = "unlabelled", "teacher"


def drop_test_and_leaks(
    documents: Sequence[Document], source: str, described: Iterable[str] = (), taught: bool = False
) -> list[Document]:
    """Return the training and validation documents, without copies of held-out ones.

    They must give two classes, unless a teacher brings its own.
    """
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
    kept = [document for document in kept if document.split != "test"]
    if taught:
        return kept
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
    return kept


def train(
    documents: Sequence[Document],
    config: TrainConfig,
    encoder: Encoder,
    *,
    unlabelled: Sequence[Document] = (),
    teacher: Sequence[Document] = (),
    held_out: Sequence[Document] = (),
    classes: Sequence[Label] | None = None,
    names: Sequence[str] = (),
    checkpoint: Checkpoint | None = None,
    title: str | None = None,
    show: Callable[[list[ClassProfile]], None] | None = None,
) -> Model:
    """Train a model on what `drop_test_and_leaks` returned, with `config.open_encoder()`.

    `teacher` is from `read_teacher`. Neither it nor the pile brings in a `held_out` document.
    `classes` are the documents' own, the teacher's and the described ones, unless given. `names`
    are what people call them, if they are mere positions. With a `title`, encoding shows its
    progress. `show` is given what the model has learnt, which the model itself does not keep.
    """
    if not documents and not teacher and not (unlabelled and config.descriptions):
        raise InputError("there are no labelled documents. Give some, or descriptions and a pile.")
    method, splitter = METHODS[config.method], Splitter(config.language)
    held_out = [*held_out, *(each for each in documents if each.split == "validation")]
    if teacher:
        config.require_auto("--teacher")
        teacher = learnable(teacher, held_out)
        classes = classes or classes_with(teacher, documents, config.descriptions)
        teacher = [replace(it, split=_TEACHER) for it in relabelled(teacher, classes, names)]
        documents = [*documents, *teacher]
        if any(isinstance(each.label, tuple) for each in documents):
            documents = [replace(each, label=each.labels) for each in documents]
    if unlabelled:
        config.require_auto("--unlabelled")
        if config.equal_classes and isinstance([*documents, *unlabelled][0].label, tuple):
            raise InputError("--equal-classes needs one label a document. Leave it out.")
        step = math.ceil(len(unlabelled) / _MOST_UNLABELLED)
        unlabelled = [replace(each, split=_PILE) for each in unlabelled[::step]]
        if held_out:
            unlabelled = [*compress(unlabelled, ~has_near_copy(unlabelled, held_out))]
    documents = [*map(splitter.with_sentences, [*documents, *unlabelled])]
    if config.is_tuned:
        corpus = unencoded(encoder, documents)
    else:
        corpus = encode_documents(encoder, documents, title)
    learnt, validation = corpus.of_split("train"), corpus.of_split("validation")
    classes = classes or training_classes(learnt.documents, "the documents", config.descriptions)
    task = Task(
        *(classes, learnt, validation or None, config.seed, config, config.device, checkpoint),
        unlabelled=corpus.of_split(_PILE) or None,
        equal_classes=config.equal_classes,
        names=names,
        descriptions=descriptions_of(names or classes, config.descriptions),
        teacher=corpus.of_split(_TEACHER) or None,
        keep_rare_words=config.keep_rare_words,
    )
    if task.teacher:
        check_classes(task)
    task, is_shown = without_rare_words(task), bool(show or config.card_examples)
    with nullcontext() if config.is_tuned else single_threaded():
        predictor = fit(config.method, task)
        if isinstance(predictor, Branched) and predictor.task:
            # The model must not hold on to the documents.
            task, predictor = predictor.task, replace(predictor, task=None)
            encoder = task.train.encoder
        if config.is_tuned and (method.uses_rationales or is_shown):
            tuned = predictor.encoder(encoder, config.device)
            task = replace(task, train=encode_documents(tuned, learnt.documents, title))
        model = _assembled(task, predictor, config, splitter, encoder)
    if not is_shown:
        return model
    quoted = _trusted(task, model.training.teacher).train or task.unlabelled or task.train
    profiles = class_profiles(model, quoted, config.card_examples or 1)
    if show:
        show(profiles)
    if not config.card_examples:
        return model
    return replace(model, training=model.training.model_copy(update={"profiles": profiles}))


def _assembled(
    task: Task, predictor: Predictor, config: TrainConfig, splitter: Splitter, encoder: Encoder
) -> Model:
    method, people = METHODS[config.method], task.train
    teacher = teacher_record(task, predictor) if task.teacher else None
    trusted, distinct = _trusted(task, teacher), representatives(people.documents)
    validation = task.validation.documents if task.validation else []
    record = TrainingRecord(
        documents=len(people),
        documents_by_class=[sum(c in it.labels for it in people.documents) for c in task.classes],
        highlighted_documents=int(np.count_nonzero(people.counts(people.is_rationale))),
        validation_documents=len(validation),
        unlabelled_documents=len(task.unlabelled or ()),
        finetune=config.finetune,
        seed=config.seed,
        marklearn=__version__,
        descriptions=list(task.descriptions),
        near_copies=len(people) - len(distinct),
        highlighted_share=highlighted_share(trusted),
        teacher=teacher,
        keep_rare_words=config.keep_rare_words,
    )
    read = [*task.taught.documents, *(validation if method.uses_validation else ())]
    return Model(
        method=config.method,
        classes=task.classes,
        multi_label=task.multi_label,
        splitter=splitter,
        encoder_spec=encoder.spec,
        predictor=predictor,
        highlighter=Highlighter.fit(trusted) if method.uses_rationales and trusted.train else None,
        training=record,
        fingerprints=Fingerprints.of(read),
        out_of_fold=_out_of_fold(task, predictor, distinct),
        novelty=_novelty(trusted),
    )


def _trusted(task: Task, teacher: TeacherRecord | None) -> Task:
    """Return the task with the teacher's answers among its own, if they count for the most."""
    is_trusted = teacher and teacher.weight >= 0.5
    return replace(task, train=task.taught if is_trusted else task.train, teacher=None)


def _novelty(task: Task) -> Novelty | None:
    # With several labels, "none of them" is an answer that the model can give itself.
    if task.multi_label or len(distinct := representatives(task.train.documents)) < 2:
        return None
    with single_threaded():
        return Novelty.fit(task.train.take(distinct.tolist()), task.unlabelled)


def _out_of_fold(task: Task, predictor: Predictor, distinct: np.ndarray) -> OutOfFold | None:
    if predictor.out_of_fold is None or not task.train:
        return None
    rows = distinct[~np.isnan(predictor.out_of_fold[distinct]).any(axis=1)]
    y_onehot = flags(task.targets(task.train), len(task.classes))
    left_out = OutOfFold(predictor.out_of_fold[rows].astype(np.float32), y_onehot[rows])
    if not task.unlabelled or task.multi_label or not (has := left_out.y_onehot.any(axis=0)).any():
        return left_out
    shares = has / has.sum()
    if not task.equal_classes:
        sides = left_out.y_onehot, left_out.probabilities, predictor.probabilities(task.unlabelled)
        shares[has] = pile_shares(*(side[:, has] for side in sides))
    return left_out._replace(shares=shares)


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

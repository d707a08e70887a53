"""A teacher's answers: reading them, choosing those to learn from, and recording how they did."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from marklearn.corpus.classes import check_class_sizes, quoted
from marklearn.corpus.labels import classes_of, label_key
from marklearn.corpus.near_copies import has_near_copy, representatives
from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.reasons import CATCH_ALLS, NONE_OF_THESE
from marklearn.corpus.record import Document, Label
from marklearn.corpus.schema import split_named
from marklearn.errors import InputError
from marklearn.learners.auto.teacher import STUDENT_WEIGHT
from marklearn.learners.base import Predictor, Task
from marklearn.learners.metrics import decide, macro_f1
from marklearn.model.record import TeacherRecord
from marklearn.terminal import counted, note

_HELD_OUT = ("validation", "test")
_LEAST_MEASURED = 10


def read_teacher(path: Path, pile: Iterable[Document] = ()) -> list[Document]:
    """Return a file's answers as documents, with its quotes as their rationales.

    A row that matches a document of the `pile` gets that one's text, and its split if that is a
    held-out one. Held-out documents stay even without an answer, to keep their copies out.
    """
    file, pile = read_predictions(path), list(pile)
    answers = [row.as_document() for row in file.rows]
    matches = file.match(pile)
    kept, lacking = [], Counter[str]()
    for document, row, place in zip(pile, matches.rows, matches.places, strict=True):
        split = _split_of(document)
        if row is not None and place is not None:
            split = split if split in _HELD_OUT else answers[place].split
            answers[place] = replace(row.as_document(), sentences=document.sentences, split=split)
        elif split in _HELD_OUT:
            kept.append(Document(document.id, document.text, split=split))
    if not any(each.text.strip() for each in answers):
        raise InputError(
            f"{path}: its rows have no texts, and match no document by id. Name the documents as "
            "DATA, or give the file a column of texts."
        )
    for answer, row in zip(answers, file.rows, strict=True):
        if is_none := row.reason == NONE_OF_THESE:
            # Without such a class, the student would give these texts one of the others.
            answer = replace(answer, label=() if file.multi_label else NONE_OF_THESE, rationales=())
        is_answer = is_none or (answer.label is not None and not row.reason)
        if not answer.text.strip():
            lacking["without a text"] += 1
        elif not is_answer and answer.split not in _HELD_OUT:
            lacking["without an answer"] += 1
        else:
            kept.append(replace(answer, extra={}))
    for cause, count in lacking.items():
        note(f"{path}: left out {counted(count, 'row')} {cause}.")
    if matches.lost_quotes:
        note(f"{path}: dropped {counted(matches.lost_quotes, 'quote')} not in the text.")
    return kept


def _split_of(document: Document) -> str | None:
    """A document that was read to be classified has its split among its other columns."""
    given = (value for key, value in document.extra.items() if key.strip().lower() == "split")
    return document.split or split_named(str(next(given, "")).strip())


def learnable(answers: Sequence[Document], held_out: Sequence[Document]) -> list[Document]:
    """Return the answers, less those to held-out documents and to their near-copies."""
    held_out = [*held_out, *(each for each in answers if each.split in _HELD_OUT)]
    kept = [it for it in answers if it.split not in _HELD_OUT and it.label is not None]
    if held_out:
        kept = [*compress(kept, ~has_near_copy(kept, held_out))]
    if not kept:
        raise InputError(
            "the teacher has answered no document outside the test and validation splits. "
            "Give its answers to other documents."
        )
    if dropped := sum(each.label is not None for each in answers) - len(kept):
        note(f"Not learning from the teacher's {counted(dropped, 'answer')} to held-out documents.")
    return kept


def classes_with(
    answers: Sequence[Document], documents: Sequence[Document], described: Iterable[str]
) -> list[Label]:
    """Return people's classes, the described ones and the teacher's, as people spell them."""
    own = [each for each in documents if each.split == "train"]
    spellings: dict[str, Label] = {}
    for label in [*(label for each in own for label in each.labels), *described]:
        spellings.setdefault(label_key(label), label)
    given = dict.fromkeys(label for each in answers for label in each.labels)
    theirs = {label_key(label): label for label in given}
    if spellings.keys() & CATCH_ALLS:
        theirs.pop(NONE_OF_THESE, None)
    spellings = theirs | spellings
    return classes_of([Document("", "", it) for it in spellings.values()], "the teacher's answers")


def relabelled(
    answers: Sequence[Document], classes: Sequence[Label], names: Sequence[str] = ()
) -> list[Document]:
    """Give each label the class that it spells, or whose name it spells."""
    by_key = dict(zip(map(label_key, names or classes), classes, strict=True))
    return renamed(answers, lambda label: by_key.get(label_key(label)))


def renamed(
    answers: Sequence[Document], class_of: Callable[[Label], Label | None]
) -> list[Document]:
    """Give each label its class. An answer whose one label has none is left out."""
    kept, unknown = [], Counter[Label]()
    none = next((it for it in map(class_of, (NONE_OF_THESE, *CATCH_ALLS)) if it is not None), None)
    for answer in answers:
        found = {it: none if it == NONE_OF_THESE else class_of(it) for it in answer.labels}
        unknown.update(label for label in found if found[label] is None)
        labels = tuple(sorted({each for each in found.values() if each is not None}, key=str))
        spans = tuple(
            span if span.label is None else replace(span, label=class_of(span.label))
            for span in answer.rationales
            # A tool's own name for its highlighter is no class, and speaks for the answer.
            if span.label not in found or found[span.label] is not None
        )
        if isinstance(answer.label, tuple):
            kept.append(replace(answer, label=labels, rationales=spans))
        elif labels or answer.split in _HELD_OUT:
            kept.append(replace(answer, label=next(iter(labels), None), rationales=spans))
    if unknown and not any(each.labels for each in kept):
        raise _no_class([*unknown])
    if unknown:
        note(
            f"Left out {counted(unknown.total(), 'label')} of the teacher's that name no class: "
            f"{quoted([*unknown])}."
        )
    return kept


def check_classes(task: Task) -> None:
    """Refuse a teacher that has answered another question, or whose labels are no classes."""
    assert task.teacher
    given = Counter(label for each in task.teacher.documents for label in each.labels)
    check_class_sizes(given.values(), "the teacher's answers")
    own = {label for each in task.train.documents for label in each.labels}
    own |= {*compress(task.classes, task.descriptions)}
    if len(own) > 1 and own.isdisjoint(given):
        raise _no_class([task.class_names[task.classes.index(label)] for label in given])
    if len(given) < 2 and len(own | {*given}) < 2:
        raise InputError("the teacher's answers hold under two classes. Give more of them.")


def _no_class(labels: Sequence[Label]) -> InputError:
    return InputError(
        f"none of the teacher's labels is one of your classes: it has {quoted(labels)}. "
        "Write them as you write the classes."
    )


def teacher_record(task: Task, predictor: Predictor) -> TeacherRecord:
    assert task.teacher and predictor.imitation is not None
    people, answers = len(task.train), task.targets(task.teacher)
    learnt = task.taught.documents[people:]
    rows = representatives(learnt)
    chances = np.reshape([predictor.imitation[it.text] for it in learnt], (-1, len(task.classes)))
    rows = rows[~np.isnan(chances[rows]).any(axis=1)]
    given = task.targets(task.taught)[people:][rows]
    imitated = decide(chances[rows], task.multi_label)
    is_measured = len(rows) >= _LEAST_MEASURED

    places, firsts = np.unique(task.answered, return_index=True)
    checked = firsts[places >= 0]
    weights = [w for name, w in predictor.fitted_params.items() if name.endswith(STUDENT_WEIGHT)]
    return TeacherRecord(
        answers=len(learnt),
        answers_by_class=[sum(c in each.labels for each in learnt) for c in task.classes],
        quoted=sum(bool(each.rationales) for each in learnt),
        checked=len(checked),
        confirmed=_same(answers[task.answered[checked]], task.targets(task.train)[checked]),
        weight=float(np.mean(weights)) if weights else 1,
        agreement=_same(given, imitated) / len(rows) if is_measured else None,
        macro_agreement=macro_f1(given, imitated) if is_measured else None,
    )


def _same(one: np.ndarray, other: np.ndarray) -> int:
    return int(np.sum(one == other if one.ndim == 1 else (one == other).all(axis=1)))

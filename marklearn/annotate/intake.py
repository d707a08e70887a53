"""Making a project file from a pile of documents, and bringing it up to date."""

import hashlib
import json
import sqlite3
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path
from typing import Any, get_args

from marklearn.annotate import DEFAULT_OVERLAP
from marklearn.annotate.answers import Answer, Highlight, SuggestionUse, record_answer
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers import ReadOptions, detect_format, read_documents
from marklearn.corpus.readers.parsing.shapes import with_extras
from marklearn.corpus.readers.project_file import SUFFIX, settings_of, transaction
from marklearn.corpus.record import Document
from marklearn.corpus.schema import FIELDS, json_line, to_record
from marklearn.errors import InputError
from marklearn.progress import counted, muted, note

MOST_LABELS = 99
_DOCUMENTS_PER_COMMIT = 2000


@dataclass(frozen=True)
class Wishes:
    """What the flags say of the project. What they leave unsaid stays as it was."""

    labels: Sequence[str] | None = None
    multi_label: bool = False
    overlap: float | None = None
    relabel: bool = False


@dataclass
class _Survey:
    """What a first reading of the pile found."""

    reading: ReadOptions
    lots: set[int] = field(default_factory=set)
    # The first spelling of each.
    labels: dict[str, str] = field(default_factory=dict)
    multi_label: bool = False


def open_project(
    pile: Path, wishes: Wishes, reading: ReadOptions, project: Path | None = None
) -> Path:
    """Make or resume the project of `pile`, which may be a project file itself."""
    with muted():
        is_project = detect_format(pile, reading) == "project"
    if is_project:
        if project and project.resolve() != pile.resolve():
            raise InputError(f"{pile}: it is a project file already. Leave out --project.")
        with transaction(pile, write=True) as database:
            _settle(database, wishes, _Survey(reading))
        return pile

    note(f"Reading {pile}.")
    survey, named = _survey(pile, reading), pile.resolve() if pile.is_dir() else pile
    path = project or named.parent / f"{named.name if pile.is_dir() else named.stem}{SUFFIX}"
    if not path.exists():
        # Before the file is made, so that a refusal leaves nothing behind.
        _first_settings(wishes, survey)
    with transaction(path, write=True, create=True) as database:
        sources = [name for (name,) in database.execute("SELECT DISTINCT source FROM documents")]
        if sources and named.name not in sources and not project:
            raise InputError(
                f"{path}: it is the project of {sources[0]}. Name it with --project to add "
                f"{named.name} to it, or name a new file there."
            )
        settings = _settle(database, wishes, survey)
        tally = Counter(dropped=_drop_departed(database, named.name, survey.lots))
        known = {lot for (lot,) in database.execute("SELECT lot FROM documents")}
    settings["relabel"] |= survey.reading.only_text
    if survey.labels or survey.lots - known:
        with muted():
            documents = _readable(pile, survey.reading)
            while batch := list(islice(documents, _DOCUMENTS_PER_COMMIT)):
                with transaction(path, write=True) as database:
                    for document in batch:
                        tally.update(_take_in(database, document, named.name, settings))
    _report(tally, pile, path)
    return path


def _lot(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def _readable(pile: Path, reading: ReadOptions) -> Iterator[Document]:
    return (document for document in read_documents([pile], reading) if document.text.strip())


def _survey(pile: Path, reading: ReadOptions) -> _Survey:
    try:
        return _read_through(pile, reading)
    except InputError as error:
        # In a pile, a column called "split" or "rationales" may mean anything.
        with muted():
            survey = _read_through(pile, replace(reading, only_text=True))
        note(f"warning: {error} Until then, only the file's texts are used, and not its labels.")
        return survey


def _read_through(pile: Path, reading: ReadOptions) -> _Survey:
    survey, copies, versions = _Survey(reading), 0, set()
    for document in _readable(pile, reading):
        survey.lots.add(lot := _lot(document.text))
        copies += (lot, document.annotator) in versions
        versions.add((lot, document.annotator))
        if not reading.only_text:
            survey.multi_label |= len(document.labels) > 1
            for label in document.labels:
                survey.labels.setdefault(label_key(label), str(label))
    if not survey.lots:
        raise InputError(f"{pile}: no document has a text. Name their column with --text-column.")
    if copies:
        note(f"{pile}: left out {counted(copies, 'record')} whose text repeats an earlier one.")
    return survey


def _first_settings(wishes: Wishes, survey: _Survey) -> dict[str, Any]:
    return {
        "identity": uuid.uuid4().hex,
        "labels": _checked(wishes.labels or sorted(survey.labels.values())),
        "multi_label": survey.multi_label and not wishes.labels,
        "overlap": DEFAULT_OVERLAP,
        "relabel": False,
    }


def _checked(labels: Sequence[str]) -> list[str]:
    if not 2 <= len(labels) <= MOST_LABELS:
        raise InputError(
            f"there must be 2 to {MOST_LABELS} classes, not {len(labels):,}. "
            "Name them as in --labels billing,technical."
        )
    if len(set(map(label_key, labels))) < len(labels):
        raise InputError(f'--labels: "{",".join(labels)}" names a class twice. Name each once.')
    return list(labels)


def _settle(database: sqlite3.Connection, wishes: Wishes, survey: _Survey) -> dict[str, Any]:
    stored = settings_of(database)
    settings = dict(stored or _first_settings(wishes, survey))
    if wishes.labels:
        query = "SELECT DISTINCT value FROM standing, json_each(labels) WHERE outcome = 'labelled'"
        if lost := sorted({label for (label,) in database.execute(query)} - set(wishes.labels)):
            raise InputError(
                f'--labels: the project has answers with the label "{lost[0]}". Keep it in the '
                "list, or start another project with --project."
            )
        settings["labels"] = _checked(wishes.labels)
    if wishes.overlap is not None:
        settings["overlap"] = wishes.overlap
    settings["multi_label"] |= wishes.multi_label
    settings["relabel"] |= wishes.relabel
    if settings != stored:
        rows = [(name, json.dumps(value)) for name, value in settings.items()]
        database.executemany("INSERT OR REPLACE INTO settings VALUES (?, ?)", rows)
    return settings


def _drop_departed(database: sqlite3.Connection, source: str, lots: set[int]) -> int:
    """Forget the documents that have left their file, unless someone has answered them."""
    query = """
        SELECT number, lot FROM documents WHERE source = ?
        AND number NOT IN (SELECT document FROM turns WHERE revision IS NOT NULL)
    """
    gone = [(number,) for number, lot in database.execute(query, (source,)) if lot not in lots]
    database.executemany("DELETE FROM turns WHERE document = ?", gone)
    database.executemany("DELETE FROM documents WHERE number = ?", gone)
    return len(gone)


def _take_in(
    database: sqlite3.Connection, document: Document, source: str, settings: dict[str, Any]
) -> Iterator[str]:
    """Store what is new of a record, and name what happened, for the tally."""
    answer = _own_answer(document, settings)
    lot = _lot(document.text)
    if found := database.execute("SELECT number FROM documents WHERE lot = ?", (lot,)).fetchone():
        number = found[0]
    else:
        document = replace(document, id=_free_id(database, document.id))
        row = (lot, str(document.id), source, json_line(_fields(document, answer)), document.text)
        insert = "INSERT INTO documents (lot, id, source, fields, text) VALUES (?, ?, ?, ?, ?)"
        number = database.execute(insert, row).lastrowid
        yield "added"
        if document.labels and not answer:
            yield "set aside"
    # An answer from the page is never outvoted by one that turns up in the file later.
    insert = """
        INSERT INTO turns (document, annotator, drawn) SELECT :number, :name, 'imported'
        WHERE NOT EXISTS (
            SELECT 1 FROM turns
            WHERE document = :number AND (annotator = :name OR drawn != 'imported')
        ) RETURNING number
    """
    values = {"number": number, "name": document.annotator or "imported"}
    if answer and (turn := database.execute(insert, values).fetchone()):
        record_answer(database, turn[0], answer)
        yield "imported"


def _free_id(database: sqlite3.Connection, wanted: str | int) -> str | int:
    """An edited text, or a row that has moved, comes with the id of an answered one."""
    free = wanted
    for attempt in count(2):
        if not database.execute("SELECT 1 FROM documents WHERE id = ?", (str(free),)).fetchone():
            break
        free = f"{wanted}~{attempt}"
    return free


def _own_answer(document: Document, settings: dict[str, Any]) -> Answer | None:
    """The answer that a record holds, if it is one to the project's question."""
    if document.label is None or settings["relabel"]:
        return None
    names = {label_key(label): label for label in settings["labels"]}
    labels = [names[key] for key in map(label_key, document.labels) if key in names]
    if len(labels) < len(document.labels) or not (settings["multi_label"] or len(labels) == 1):
        return None
    highlights = []
    for span in document.rationales:
        # A tool's name for its highlighter is no class.
        label = names.get(label_key(span.label)) if span.label is not None else None
        for each in [label] if label or not settings["multi_label"] else labels:
            highlights.append(Highlight(start=span.start, end=span.end, label=each))
    use = document.extra.get("suggestion")
    use = use if use in get_args(SuggestionUse) else "none"
    return Answer(outcome="labelled", labels=labels, highlights=highlights, suggestion=use)


def _fields(document: Document, answer: Answer | None) -> dict[str, Any]:
    """The record without its text and its answer. Keys that clash with ours get other names."""
    spans = () if document.labels else document.rationales
    bare = replace(document, label=None, annotator=None, rationales=spans, extra={})
    own = dict.fromkeys(FIELDS) | to_record(bare) | {"text": None}
    passing = dict(document.extra)
    if document.label is not None and not answer:
        passing["label"] = document.label
    if answer and passing.get("suggestion") == answer.suggestion:
        del passing["suggestion"]
    record = with_extras(own, passing)
    return {key: value for key, value in record.items() if value is not None or key not in own}


def _report(tally: Counter[str], pile: Path, project: Path) -> None:
    if tally["added"]:
        note(f"Added {counted(tally['added'], 'document')} to {project}.")
    if tally["dropped"]:
        note(f"Dropped {counted(tally['dropped'], 'unanswered document')} no longer in {pile}.")
    if tally["imported"]:
        note(f"Took {counted(tally['imported'], 'answer')} from the labels in {pile}.")
    if tally["set aside"]:
        note(
            f"The page will ask about {counted(tally['set aside'], 'document')} that {pile} has "
            "labelled otherwise. Those labels are kept as input_label."
        )

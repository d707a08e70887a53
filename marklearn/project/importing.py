"""Making a project file from a pile of documents, and bringing it up to date."""

import os
import sqlite3
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any, get_args

from marklearn.corpus.account import COPY
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers import ReadOptions, detect_format
from marklearn.corpus.readers.parsing.shapes import with_extras
from marklearn.corpus.readers.project import SUFFIX, check_usable, settings_of, transaction
from marklearn.corpus.record import Document
from marklearn.corpus.schema import FIELDS, json_line, to_record
from marklearn.errors import InputError
from marklearn.project import Goal
from marklearn.project.answers import Answer, Highlight, SuggestionUse, record_answer
from marklearn.project.scan import Scan, lot_of, scan_pile
from marklearn.project.settings import (
    ProjectOverrides,
    class_names,
    first_settings,
    store_settings,
    update_settings,
)
from marklearn.terminal import counted, muted, note

_DOCUMENTS_PER_COMMIT = 2000


def open_project(
    pile: Path,
    overrides: ProjectOverrides,
    reading: ReadOptions,
    project: Path | None = None,
    more: Sequence[Path] = (),
) -> Path:
    """Make or resume the project of `pile`, which may be a project file itself.

    The files in `more` are read with it, as further parts of the same pile.
    """
    with muted():
        is_project = detect_format(pile, reading) == "project"
    if is_project:
        if more or (project and project.resolve() != pile.resolve()):
            remedy = "Name it with --project, after the files" if more else "Leave out --project"
            raise InputError(f"{pile}: it is a project file already. {remedy}.")
        _check_existing(pile, overrides.goal)
        with transaction(pile, write=True) as database:
            update_settings(database, overrides)
        return pile

    named, piles = pile.resolve() if pile.is_dir() else pile, [pile, *more]
    path = project or named.parent / f"{named.name if pile.is_dir() else named.stem}{SUFFIX}"
    source = _source_name(named, path)
    stored = _check_existing(path, overrides.goal) if path.exists() else {}
    if stored and not stored.get("join_title"):
        # Read any other way, every text would change, and lose its place in the project.
        last = next(reversed(reading.text_columns), None)
        reading = replace(reading, text_column=last, join_title=False, deduplicate=False)
    note(f"Reading {', '.join(map(str, piles))}.")
    scan = scan_pile(piles, reading)
    found = (sorted(scan.labels.values()), scan.multi_label)
    if not path.exists():
        # Before the file is made, so that a refusal leaves nothing behind.
        first_settings(overrides, *found)
        _check_folder(path)
    with transaction(path, write=True, create=True) as database:
        known = dict(database.execute("SELECT lot, source FROM documents").fetchall())
        if known and source not in known.values() and not project:
            raise InputError(
                f"{path}: it is the project of {min(known.values())}. Name it with --project to "
                f"add {named.name} to it, or name a new file there."
            )
        settings = update_settings(database, overrides, *found)
        tally = Counter(dropped=_drop_departed(database, source, scan.lots))
        store_settings(database, sources=settings["sources"] | _account(scan, source, known))
    settings["relabel"] |= scan.reading.only_text
    if (scan.labels and not settings["relabel"]) or scan.lots.keys() - known.keys():
        with muted():
            documents = scan.documents()
            while batch := list(islice(documents, _DOCUMENTS_PER_COMMIT)):
                with transaction(path, write=True) as database:
                    for document in batch:
                        tally.update(_import_record(database, document, source, settings))
    _report(tally, pile, path)
    return path


def _check_existing(project: Path, goal: Goal) -> dict[str, Any]:
    """Refuse a project that is damaged or has the other goal. Return its settings."""
    check_usable(project)
    with transaction(project, write=True, create=True) as database:
        stored = settings_of(database)
    if stored and (own := stored.get("goal", "annotate")) != goal:
        raise InputError(
            f"{project}: it is a project of `marklearn {own}`. Resume it with that command, or "
            "name a new file with --project."
        )
    return stored


def _account(scan: Scan, source: str, known: dict[int, str]) -> dict[str, Any]:
    """Return the source's counts to store. `known` holds the source of each text so far."""
    for lot, origin in scan.lots.items():
        if known.get(lot, source) != source:
            scan.account.leave_out(origin, COPY)
    scan.account.report()
    files = {Path(name).name: records for name, records in scan.account.files.items()}
    # Files go by their names, unless two have the same.
    files = files if len(files) == len(scan.account.files) else scan.account.files
    return {source: {"files": files, "left_out": scan.account.counts()}}


def _import_record(
    database: sqlite3.Connection, document: Document, source: str, settings: dict[str, Any]
) -> Iterator[str]:
    """Store what is new of a record, and name what happened, for the tally."""
    answer = _own_answer(document, settings)
    lot = lot_of(document.text)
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
    """Return an unused id, since an edited text or a moved row may bring one that is taken."""
    free = wanted
    for attempt in count(2):
        if not database.execute("SELECT 1 FROM documents WHERE id = ?", (str(free),)).fetchone():
            break
        free = f"{wanted}~{attempt}"
    return free


def _own_answer(document: Document, settings: dict[str, Any]) -> Answer | None:
    """Return the record's labels as an answer, if they are among the project's classes."""
    if document.label is None or settings["relabel"]:
        return None
    names = class_names(settings["labels"], settings["renamed"])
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
    """Return the record less its text and answer, renaming the keys that clash with ours."""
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


def _check_folder(project: Path) -> None:
    if not os.access(project.parent, os.W_OK):
        cause = "you may not write to its folder" if project.parent.exists() else "no such folder"
        raise InputError(
            f"{project}: the project file cannot be made ({cause}). "
            "Name another place for it with --project."
        )


def _source_name(pile: Path, project: Path) -> str:
    """Return a name for the pile that tells it from its namesake in another folder."""
    is_beside = pile.parent.resolve() == project.parent.resolve()
    return pile.name if is_beside else str(pile.resolve())


def _drop_departed(database: sqlite3.Connection, source: str, lots: Container[int]) -> int:
    """Forget the documents that have left their file, unless someone has answered them."""
    query = """
        SELECT number, lot FROM documents WHERE source = ?
        AND number NOT IN (SELECT document FROM turns WHERE revision IS NOT NULL)
    """
    gone = [(number,) for number, lot in database.execute(query, (source,)) if lot not in lots]
    database.executemany("DELETE FROM turns WHERE document = ?", gone)
    database.executemany("DELETE FROM documents WHERE number = ?", gone)
    return len(gone)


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

"""Storing one record of a pile: its document, and any answer that it holds."""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any, get_args

from marklearn.annotate.answers import Answer, Highlight, SuggestionUse, record_answer
from marklearn.annotate.survey import lot_of
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers.parsing.shapes import with_extras
from marklearn.corpus.record import Document
from marklearn.corpus.schema import FIELDS, json_line, to_record


def take_in(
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

"""The project file of `annotate`: one SQLite file with a pile of documents and every answer."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from marklearn.corpus.readers.parsing.shapes import Located, with_extras
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

PROJECT_VERSION = 1
SUFFIX = ".marklearn"
_APPLICATION_ID = b"MKLN"
_DOCUMENTS_AT_ONCE = 200
_SETTINGS = {"identity", "labels", "multi_label", "overlap", "relabel"}
_SCHEMA = f"""
    PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)};
    PRAGMA user_version = {PROJECT_VERSION};
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE documents (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        lot INTEGER NOT NULL UNIQUE,  -- A hash of the text, and so its place in a random order.
        id TEXT NOT NULL UNIQUE,
        source TEXT NOT NULL,         -- Its file: the name, or the path if not beside this one.
        fields TEXT NOT NULL,         -- JSON: its record, less the text and any answer.
        text TEXT NOT NULL
    );
    -- A turn is a document that was given to an annotator.
    CREATE TABLE turns (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        document INTEGER NOT NULL REFERENCES documents,
        annotator TEXT NOT NULL,
        drawn TEXT NOT NULL,                -- random, active, overlap or imported.
        scored INTEGER NOT NULL DEFAULT 0,  -- Whether it counts towards the accuracy estimate.
        shared INTEGER NOT NULL DEFAULT 0,  -- Whether the other annotators get it too.
        predicted TEXT,                     -- JSON: the model's labels, from before any answer.
        revision INTEGER REFERENCES answers,
        UNIQUE (document, annotator)
    );
    CREATE INDEX turns_by_annotator ON turns (annotator);
    CREATE INDEX turns_by_draw ON turns (drawn);
    -- Only ever added to. The one that stands is its turn's revision.
    CREATE TABLE answers (
        number INTEGER PRIMARY KEY,
        turn INTEGER NOT NULL REFERENCES turns,
        key TEXT UNIQUE,           -- Made by the page, so that a save can be sent twice.
        outcome TEXT NOT NULL,     -- labelled, skipped, or open after an undo.
        labels TEXT NOT NULL,      -- JSON
        highlights TEXT NOT NULL,  -- JSON
        suggestion TEXT NOT NULL,  -- none, shown, accepted or edited.
        seconds REAL,
        saved TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
    );
    CREATE VIEW standing AS
        SELECT turns.*, coalesce(outcome, 'open') AS outcome,
            labels, highlights, suggestion, seconds
        FROM turns LEFT JOIN answers ON answers.number = revision
"""


class ProjectError(InputError):
    """The project file cannot be read or written, at least for now."""


def is_project(start: bytes) -> bool:
    return start.startswith(b"SQLite format 3\0") and start[68:72] == _APPLICATION_ID


@contextmanager
def transaction(
    path: Path, write: bool = False, create: bool = False
) -> Iterator[sqlite3.Connection]:
    """What the block wrote is in the file itself, and on the disk, when it ends.

    A write-ahead log would keep answers in a second file, which a copy or a hash would miss.
    Without one, readers and writers wait for each other, so keep the block short.
    """
    # Never read-only: whoever comes first after a crash has to roll back the unfinished write.
    address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(sqlite3.connect(address, 10, isolation_level=None, uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if create and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA.split(";"):
                    database.execute(statement)
            _check_version(database, path)
            yield database
            database.execute("COMMIT")
    except (sqlite3.Error, json.JSONDecodeError) as error:
        raise ProjectError(
            f"{path}: the project file cannot be used ({error}). Check that it is whole, that "
            "you may write to it and its folder, and that the disk has room."
        ) from None


def check_usable(path: Path) -> None:
    """Refuse a damaged or read-only file now, and not when an answer is to be saved."""
    # `create`, since a first start that was killed leaves a file without tables.
    with transaction(path, write=True, create=True) as database:
        if database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("it is damaged")
        # Only a write shows whether the file and its folder take one.
        database.execute(f"PRAGMA user_version = {PROJECT_VERSION}")
        database.execute("ROLLBACK")
        database.execute("BEGIN")


def _check_version(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != int.from_bytes(_APPLICATION_ID):
        raise ProjectError(f"{path}: this is another program's database. Name a project file.")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) != PROJECT_VERSION:
        raise ProjectError(
            f"{path}: the project is of version {version}, and this marklearn reads "
            f"{PROJECT_VERSION}. Upgrade marklearn."
        )


def settings_of(database: sqlite3.Connection) -> dict[str, Any]:
    """Empty only while the project is being made."""
    stored = {name: json.loads(value) for name, value in database.execute("SELECT * FROM settings")}
    if stored and (missing := _SETTINGS - stored.keys()):
        raise sqlite3.DatabaseError(f'the setting "{min(missing)}" is missing')
    return stored


def answered_records(path: Path) -> list[Located]:
    """One record for each document and annotator who labelled it."""
    query = """
        SELECT standing.*, id, fields, text FROM standing
        JOIN documents ON documents.number = document
        WHERE outcome = 'labelled' ORDER BY standing.number
    """
    with transaction(path) as database:
        multi_label = settings_of(database).get("multi_label", False)
        return [
            (f'{path}, document "{row["id"]}"', _answered(row, multi_label))
            for row in database.execute(query).fetchall()
        ]


def pile_records(path: Path) -> Iterator[Located]:
    """Every document, without answers."""
    query = "SELECT * FROM documents WHERE number > ? ORDER BY number LIMIT ?"
    last = 0
    while True:
        with transaction(path) as database:
            rows = database.execute(query, (last, _DOCUMENTS_AT_ONCE)).fetchall()
            records = [json.loads(row["fields"]) | {"text": row["text"]} for row in rows]
        if not rows:
            return
        for row, record in zip(rows, records, strict=True):
            yield f'{path}, document "{row["id"]}"', record
        last = rows[-1]["number"]


def _answered(row: sqlite3.Row, multi_label: bool) -> dict[str, Any]:
    given, labels = json.loads(row["fields"]), json.loads(row["labels"])
    # Highlights that came with the document were only where the annotator started from.
    given.pop("rationales", None)
    ours = {
        "text": row["text"],
        "label": labels if multi_label else labels[0],
        "rationales": json.loads(row["highlights"]),
        **{name: row[name] for name in ("annotator", "suggestion", "seconds", "drawn")},
    }
    return with_extras(ours, given)


def recognises(source: Source) -> bool:
    return is_project(source.start)


def read(source: Source) -> Iterator[Located]:
    """The answers, or for predicting the whole pile."""
    if source.options.only_text:
        return pile_records(source.path)
    if not (records := answered_records(source.path)):
        raise InputError(
            f"{source.path}: no document has a label yet. Give some with `marklearn annotate`."
        )
    return iter(records)

"""The project file of `annotate` and `screen`: a pile and every answer, in one SQLite file.

Reading never changes the file, so every query here works on each released version of it.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from marklearn.corpus.readers.parsing.shapes import Located, with_extras
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.errors import InputError

PROJECT_VERSION = 2
SUFFIX = ".marklearn"
_APPLICATION_ID = b"MKLN"
_DOCUMENTS_AT_ONCE = 200
_SETTINGS = {"identity", "labels", "multi_label", "overlap", "relabel"}
STANDING = """
    CREATE VIEW standing AS
        SELECT turns.*, coalesce(outcome, 'open') AS outcome,
            labels, highlights, suggestion, seconds, settler
        FROM turns LEFT JOIN answers ON answers.number = revision
"""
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
    -- A turn is a document that was given to an annotator. One that settles a document belongs
    -- to no annotator, and its answer overrules theirs.
    CREATE TABLE turns (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        document INTEGER NOT NULL REFERENCES documents,
        annotator TEXT NOT NULL,            -- Empty where the turn settles.
        -- random, active, sample, search, known, imported, overlap or settled.
        drawn TEXT NOT NULL,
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
        saved TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        settler TEXT               -- Who gave it, where the turn settles.
    );
    {STANDING}
"""
SETTLED = "SELECT document FROM standing WHERE drawn = 'settled' AND outcome = 'labelled'"
# Conditions on `standing`: the answers that count, and those that annotators gave on their own.
COUNTING = f"outcome = 'labelled' AND (drawn = 'settled' OR document NOT IN ({SETTLED}))"
INDEPENDENT = "outcome = 'labelled' AND drawn != 'settled'"
UNDEALT = "NOT EXISTS (SELECT 1 FROM turns WHERE document = documents.number)"
# Lots are a random order, so any unbroken run of the lowest is a random sample of the pile.
_IN_SAMPLE = f"""
    lot <= (
        SELECT max(lot) FROM turns JOIN documents ON documents.number = document
        WHERE drawn IN ('random', 'sample')
        AND lot <= (SELECT coalesce(min(lot), {2**63 - 1}) FROM documents WHERE {UNDEALT})
    )
"""


class ProjectError(InputError):
    """The project file cannot be read or written, at least for now."""


def is_project(start: bytes) -> bool:
    return start.startswith(b"SQLite format 3\0") and start[68:72] == _APPLICATION_ID


@contextmanager
def transaction(
    path: Path, write: bool = False, create: bool = False
) -> Iterator[sqlite3.Connection]:
    """Open the project. What the block wrote is in the file, and on the disk, when it ends.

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
    if not 1 <= (version := version_of(database)) <= PROJECT_VERSION:
        raise ProjectError(
            f"{path}: the project is of version {version}, and this marklearn reads "
            f"{PROJECT_VERSION}. Upgrade marklearn."
        )


def version_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def settings_of(database: sqlite3.Connection) -> dict[str, Any]:
    """Return the settings, which are empty only while the project is being made."""
    stored = {name: json.loads(value) for name, value in database.execute("SELECT * FROM settings")}
    if stored and (missing := _SETTINGS - stored.keys()):
        raise sqlite3.DatabaseError(f'the setting "{min(missing)}" is missing')
    return stored


def answered_records(path: Path, condition: str = COUNTING) -> list[Located]:
    """Return one record for each document and annotator, or the one that settles a document."""
    query = f"""
        SELECT standing.*, id, fields, text FROM standing
        JOIN documents ON documents.number = document
        WHERE {condition} ORDER BY standing.number
    """
    with transaction(path) as database:
        multi_label = settings_of(database).get("multi_label", False)
        return [
            (f'{path}, document "{row["id"]}"', _answered(row, multi_label))
            for row in database.execute(query).fetchall()
        ]


def random_sample(path: Path) -> list[Located]:
    """Return the answers that are a uniform random sample of the project's pile.

    It holds whatever active selection, searches or imports have taken out of the pile.
    """
    return answered_records(path, f"{COUNTING} AND {_IN_SAMPLE}")


def skipped_in_sample(path: Path) -> int:
    """Count the documents that `random_sample` lacks because annotators skipped them."""
    query = f"""
        SELECT count(DISTINCT document) FROM standing JOIN documents ON documents.number = document
        WHERE outcome = 'skipped' AND {_IN_SAMPLE}
        AND document NOT IN (SELECT document FROM standing WHERE outcome = 'labelled')
    """
    with transaction(path) as database:
        return database.execute(query).fetchone()[0]


def pile_records(path: Path) -> Iterator[Located]:
    """Yield every document, without answers."""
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
    if row["drawn"] == "settled":
        ours["annotator"] = row["settler"]
    return with_extras(ours, given)


def projects_among(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.is_file() and recognises(Source(path, ReadOptions()))]


def joins_titles(path: Path) -> bool:
    """Tell whether the project's texts were read with their titles, as version 1's were not."""
    with transaction(path) as database:
        return bool(settings_of(database).get("join_title"))


def recognises(source: Source) -> bool:
    return is_project(source.start)


def read(source: Source) -> Iterator[Located]:
    """Yield the answers, or for predicting the whole pile."""
    if source.options.only_text:
        return pile_records(source.path)
    if not (records := answered_records(source.path)):
        raise InputError(
            f"{source.path}: no document has a label yet. Give some with `marklearn annotate`."
        )
    return iter(records)

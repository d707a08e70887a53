"""The tables of a project file, and how those of each earlier version become them."""

import json
import sqlite3
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

PROJECT_VERSION = 3
APPLICATION_ID = b"MKLN"
# Every setting but those that have no default: `identity` and `labels`.
DEFAULT_SETTINGS: Mapping[str, Any] = {
    "goal": "annotate",
    "multi_label": False,
    "overlap": 0,
    "relabel": False,
    # Whether a title and its abstract, or several named columns, make one text.
    "join_title": False,
    # Whether a review finds its duplicates by DOI and title, or only where records are the same.
    "deduplicate": True,
    # Whether the answers are a check of a model, which come in random order without suggestions.
    "is_check": False,
    "descriptions": {},
    "renamed": {},
    # Former names of classes, which the page has since given to others.
    "reused_names": [],
    # The flags as they were last given. The page's changes stand until a flag itself changes.
    "given_labels": [],
    "given_descriptions": {},
    "given_criteria": None,
    "recall": None,
    # The target at the first random draw, if it has been changed since.
    "tested_recall": None,
    # The sentence encoder that a review was ranked with, and the name of its teacher.
    "encoder": None,
    "teacher": None,
    # It goes up whenever the pile or the teacher's answers change.
    "pile_version": 0,
    # Up to this assignment, a review's random draws followed a stored order.
    "last_shuffled": 0,
}
_SCHEMA = f"""
    PRAGMA application_id = {int.from_bytes(APPLICATION_ID)};
    PRAGMA user_version = {PROJECT_VERSION};
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    -- A search is one export of a database, or any other file or folder of the pile.
    CREATE TABLE searches (
        number INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        added TEXT DEFAULT CURRENT_TIMESTAMP,
        decided_before INTEGER NOT NULL DEFAULT 0,
        left_out TEXT NOT NULL DEFAULT '{{}}',  -- JSON: by reason, the rows that gave no record.
        unlisted INTEGER  -- Its size, where version 2 counted its records and did not list them.
    );
    -- Each name and content under which a search was read.
    CREATE TABLE readings (
        number INTEGER PRIMARY KEY,
        search INTEGER NOT NULL REFERENCES searches,
        path BLOB NOT NULL,  -- Relative to the project's folder.
        digest TEXT
    );
    -- Every record of every search. Those that are not left out are the pile's documents.
    CREATE TABLE records (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        search INTEGER REFERENCES searches,  -- Unknown in a review of version 2.
        shuffle_key INTEGER NOT NULL,        -- Its place in a random order.
        left_out TEXT,                       -- The reason.
        copy_of INTEGER REFERENCES records,
        is_restored INTEGER NOT NULL DEFAULT 0,
        joined INTEGER NOT NULL DEFAULT 0,   -- The documents assigned before it joined the pile.
        added TEXT DEFAULT CURRENT_TIMESTAMP,
        unread TEXT,                         -- The part of it that could not be read.
        id TEXT NOT NULL UNIQUE,
        given_id TEXT NOT NULL,              -- Its id in its file, which another may have too.
        fields TEXT NOT NULL,                -- JSON: the record, less the text and any answer.
        text TEXT NOT NULL
    );
    CREATE INDEX records_shuffled ON records (shuffle_key, left_out, copy_of);
    CREATE INDEX records_left_out ON records (left_out, copy_of, joined, unread);
    CREATE VIEW documents AS SELECT * FROM records WHERE left_out IS NULL;
    -- An assignment gives a document to an annotator. One that settles a document belongs to no
    -- annotator, and its answer overrules theirs.
    CREATE TABLE assignments (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        document INTEGER NOT NULL REFERENCES records,
        annotator TEXT NOT NULL,            -- Empty where it settles.
        -- random, active, added, unread, search, known, imported, overlap or settled.
        drawn TEXT NOT NULL,
        scored INTEGER NOT NULL DEFAULT 0,  -- Whether it counts towards the accuracy estimate.
        shared INTEGER NOT NULL DEFAULT 0,  -- Whether the other annotators get it too.
        predicted TEXT,                     -- JSON: the model's labels, from before any answer.
        revision INTEGER REFERENCES answers,
        UNIQUE (document, annotator)
    );
    CREATE INDEX assignments_by_annotator ON assignments (annotator);
    CREATE INDEX assignments_by_draw ON assignments (drawn);
    -- Only ever added to. The current one is its assignment's revision.
    CREATE TABLE answers (
        number INTEGER PRIMARY KEY,
        assignment INTEGER NOT NULL REFERENCES assignments,
        key TEXT UNIQUE,           -- Made by the page, so that a save can be sent twice.
        outcome TEXT NOT NULL,     -- labelled, skipped, or open after an undo.
        labels TEXT NOT NULL,      -- JSON
        highlights TEXT NOT NULL,  -- JSON
        suggestion TEXT NOT NULL,  -- none, shown, accepted or edited.
        seconds REAL,
        saved TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        settler TEXT               -- Who gave it, where the assignment settles.
    );
    -- Without those of a record that proved to be a copy. Its answers went to the one that is kept.
    CREATE VIEW current_answers AS
        SELECT assignments.*, coalesce(outcome, 'open') AS outcome,
            labels, highlights, suggestion, seconds, settler
        FROM assignments LEFT JOIN answers ON answers.number = revision
        WHERE (SELECT left_out FROM records WHERE records.number = document) IS NULL;
    -- Every version of a review's criteria.
    CREATE TABLE criteria (
        number INTEGER PRIMARY KEY,
        text TEXT NOT NULL,
        decided_before INTEGER NOT NULL,
        added TEXT DEFAULT CURRENT_TIMESTAMP
    );
    -- What a teacher said of a review's records. It orders them, and is never an answer.
    CREATE TABLE teacher_answers (
        record INTEGER PRIMARY KEY REFERENCES records,
        log_odds REAL NOT NULL,
        quotes TEXT NOT NULL  -- JSON
    )
"""


def create(database: sqlite3.Connection) -> None:
    # One by one, since `executescript` would end the caller's transaction.
    for statement in _SCHEMA.split(";"):
        database.execute(statement)


def migrate(database: sqlite3.Connection, version: int) -> None:
    """Bring a project of version 1 or 2 up to date, within the caller's transaction."""
    if version == 1:
        database.execute("ALTER TABLE answers ADD COLUMN settler TEXT")
    database.execute("DROP VIEW standing")
    tables = ("settings", "documents", "turns", "answers")
    for table in tables:
        database.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    create(database)
    rows = database.execute("SELECT * FROM old_settings")
    settings = {name: json.loads(value) for name, value in rows}
    sources = settings.pop("sources", {})
    if settings.get("goal") == "screen":
        _list_files(database, sources)
    else:
        _list_sources(database, sources)
    for statement in (
        """INSERT INTO records (number, search, shuffle_key, id, given_id, fields, text, added)
        SELECT number, (SELECT number FROM searches WHERE name = source AND unlisted IS NULL),
            lot, id, id, fields, text, NULL FROM old_documents""",
        "INSERT INTO assignments SELECT * FROM old_turns",
        "INSERT INTO answers SELECT * FROM old_answers",
    ):
        database.execute(statement)
    if criteria := settings.pop("criteria", ""):
        database.execute("INSERT INTO criteria VALUES (1, ?, 0, NULL)", (criteria,))
    settings.pop("sampling", None)
    if settings:
        (last,) = database.execute("SELECT coalesce(max(number), 0) FROM assignments").fetchone()
        added = {"given_labels": settings.get("labels", []), "last_shuffled": last}
        values = [(name, json.dumps(value)) for name, value in (added | settings).items()]
        database.executemany("INSERT INTO settings VALUES (?, ?)", values)
    for table in tables:
        database.execute(f"DROP TABLE old_{table}")


def _list_sources(database: sqlite3.Connection, sources: Mapping[str, Any]) -> None:
    """Make a search of each file or folder that `annotate` was given."""
    stored = [name for (name,) in database.execute("SELECT DISTINCT source FROM old_documents")]
    for source in dict.fromkeys([*stored, *sources]):
        _add_search(database, source, [source], sources.get(source, {}).get("left_out", {}), None)


def _list_files(database: sqlite3.Connection, sources: Mapping[str, Any]) -> None:
    """Make a search of each file of a review, which version 2 counted each time it was named."""
    seen = set[str]()
    for source, account in sources.items():
        # Duplicates are whatever the sizes leave over, so their counts are not needed.
        left_out = {
            reason: count
            for reason, count in account["left_out"].items()
            if reason not in ("duplicate", "repeated text") and seen.isdisjoint(account["files"])
        }
        for name, size in account["files"].items():
            if name not in seen:
                # The source is the file itself, a file beside it, or its folder.
                paths = [str(PurePath(source).parent / name), str(PurePath(source) / name)]
                _add_search(database, name, paths, left_out, size)
                left_out = {}
        seen.update(account["files"])


def _add_search(
    database: sqlite3.Connection,
    name: str,
    paths: list[str],
    left_out: Mapping[str, int],
    unlisted: int | None,
) -> None:
    insert = "INSERT INTO searches (name, added, left_out, unlisted) VALUES (?, NULL, ?, ?)"
    search = database.execute(insert, (name, json.dumps(left_out), unlisted)).lastrowid
    insert = "INSERT INTO readings (search, path) VALUES (?, ?)"
    database.executemany(insert, [(search, path) for path in paths])

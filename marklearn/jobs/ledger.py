"""What classify remembers, in one SQLite file. Each step is one transaction.

A new document joins the queue, gets its row there, and leaves when its output file is ready.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from marklearn.corpus.record import Document
from marklearn.corpus.schema import json_line
from marklearn.errors import InputError, MarklearnError
from marklearn.files import json_digest
from marklearn.outputs.rows import Row, giving_way
from marklearn.outputs.spool import dump_document, load_document

LEDGER_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"MKLC")
_READ_AT_ONCE = 100
_VERSION_1 = f"""
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = 1;
    CREATE TABLE documents (
        key BLOB PRIMARY KEY,    -- A hash of what makes it this document.
        taken INTEGER NOT NULL,  -- How many copies of it have joined the queue.
        held INTEGER NOT NULL    -- How many the files hold now, for one that has no id.
    ) WITHOUT ROWID;
    CREATE TABLE files (
        number INTEGER PRIMARY KEY,
        path BLOB NOT NULL UNIQUE,
        inode TEXT,
        stamp TEXT NOT NULL,  -- Its size and times, when it was read.
        reading TEXT          -- A hash of the options, if it was read to its end.
    );
    CREATE INDEX files_by_inode ON files (inode);
    CREATE TABLE holdings (
        file INTEGER NOT NULL, key BLOB NOT NULL, copies INTEGER NOT NULL, PRIMARY KEY (file, key)
    ) WITHOUT ROWID;
    CREATE TABLE searches (query TEXT PRIMARY KEY, finished TEXT NOT NULL);
    CREATE TABLE queue (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        source TEXT NOT NULL,
        characters INTEGER NOT NULL,
        labeller TEXT,           -- A hash of the model and the options that gave the row.
        document TEXT NOT NULL,  -- JSON
        row TEXT                 -- JSON
    );
    -- An output file that is whole, and may not have its name yet.
    CREATE TABLE deliveries (draft TEXT NOT NULL, file TEXT NOT NULL)
"""
_VERSION_2 = """
    PRAGMA user_version = 2;
    -- The holdings of files that have gone or changed, until another file continues them.
    CREATE TABLE former_holdings (
        file INTEGER NOT NULL, key BLOB NOT NULL, copies INTEGER NOT NULL, PRIMARY KEY (file, key)
    ) WITHOUT ROWID;
    CREATE INDEX former_holdings_by_key ON former_holdings (key)
"""


@contextmanager
def open_ledger(path: Path) -> Iterator["Ledger"]:
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = EXTRA")
            # Or the file would stay as large as the longest queue.
            database.execute("PRAGMA auto_vacuum = FULL")
            ledger = Ledger(database)
            with ledger.transaction():
                if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    _run_all(database, _VERSION_1)
                if _checked_version(database, path) == 1:
                    _run_all(database, _VERSION_2)
            yield ledger
    except sqlite3.Error as error:
        raise MarklearnError(
            f"{path}: the record of labelled documents cannot be used ({error}). Check that the "
            "disk has room, and run again: nothing is lost. If the file is damaged, restore it, or "
            "remove it to label everything anew."
        ) from None


def _run_all(database: sqlite3.Connection, statements: str) -> None:
    for statement in statements.split(";"):
        database.execute(statement)


def _checked_version(database: sqlite3.Connection, path: Path) -> int:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise sqlite3.DatabaseError("it is another program's")
    if (version := database.execute("PRAGMA user_version").fetchone()[0]) > LEDGER_VERSION:
        raise InputError(
            f"{path}: the record is of version {version}, and this marklearn reads "
            f"{LEDGER_VERSION}. Upgrade marklearn."
        )
    return int(version)


class Ledger:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._run = database, database.execute

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._run("BEGIN IMMEDIATE")
        with self._database:
            yield

    def offer(
        self, document: Document, source: str, identity: object, holder: int | None = None
    ) -> None:
        """Queue the document if it is new.

        Equal documents without ids can only be counted. Each comes with the file that is its
        `holder`, and is new if the files now hold more of them than were ever taken.
        """
        key = bytes.fromhex(json_digest(identity)[:32])
        found = self._run("SELECT taken, held FROM documents WHERE key = ?", [key]).fetchone()
        taken, held = found or (0, 0)
        if holder is not None:
            held += 1
            self._run(
                "INSERT INTO holdings VALUES (?, ?, 1) "
                "ON CONFLICT (file, key) DO UPDATE SET copies = copies + 1",
                [holder, key],
            )
        if taken < max(held, 1):
            taken += 1
            self._run(
                "INSERT INTO queue (source, characters, document) VALUES (?, ?, ?)",
                [source, len(document.text), dump_document(document)],
            )
        self._run("REPLACE INTO documents VALUES (?, ?, ?)", [key, taken, held])

    def files(self) -> Iterator[tuple[int, bytes, str]]:
        """Each one's number, path and stamp."""
        return self._paged("SELECT number, path, stamp FROM files WHERE number > ?")

    def has_read(self, path: bytes, stamp: str, reading: str) -> bool:
        query = "SELECT 1 FROM files WHERE path = ? AND stamp = ? AND reading = ?"
        return bool(self._run(query, [path, stamp, reading]).fetchone())

    def begin_file(self, path: bytes, inode: str | None, stamp: str) -> int:
        # By its inode, since it may have been renamed after this very run read it.
        query = "SELECT number FROM files WHERE path = ? OR inode = ?"
        for (number,) in self._run(query, [path, inode]).fetchall():
            self.forget_file(number)
        query = "INSERT INTO files (path, inode, stamp) VALUES (?, ?, ?)"
        return self._run(query, [path, inode, stamp]).lastrowid or 0

    def end_file(self, number: int, reading: str) -> None:
        self._run("UPDATE files SET reading = ? WHERE number = ?", [reading, number])

    def forget_file(self, number: int) -> None:
        """Its documents stay taken."""
        self._run(
            "UPDATE documents SET held = held - "
            "(SELECT copies FROM holdings WHERE file = :file AND holdings.key = documents.key) "
            "WHERE key IN (SELECT key FROM holdings WHERE file = :file)",
            {"file": number},
        )
        (last,) = self._run("SELECT coalesce(max(file), 0) FROM former_holdings").fetchone()
        query = "INSERT INTO former_holdings SELECT ?, key, copies FROM holdings WHERE file = ?"
        self._run(query, [last + 1, number])
        self._run("DELETE FROM holdings WHERE file = ?", [number])
        self._run("DELETE FROM files WHERE number = ?", [number])

    def release_lookalikes(self, number: int) -> bool:
        """Make new again what a file shares by chance with former ones, and tell if there is any.

        A file that was renamed, grew or was exported again has most of the former one's documents,
        or little else. Tomorrow's file only has another "Thanks!".
        """
        own = self._run("SELECT count(*) FROM holdings WHERE file = ?", [number]).fetchone()[0]
        shared = "FROM holdings JOIN former_holdings AS former USING (key) WHERE holdings.file = ?"
        query = f"SELECT former.file, count(*) {shared} GROUP BY former.file"
        for former, count in self._run(query, [number]).fetchall():
            size = self._run("SELECT count(*) FROM former_holdings WHERE file = ?", [former])
            if 2 * count > size.fetchone()[0] or (count > 1 and 2 * count > own):
                self._run("DELETE FROM former_holdings WHERE file = ?", [former])
        query = f"SELECT key, sum(former.copies) {shared} GROUP BY key"
        lookalikes = self._run(query, [number]).fetchall()
        for key, copies in lookalikes:
            self._run("UPDATE documents SET taken = max(taken - ?, 0) WHERE key = ?", [copies, key])
            self._run("DELETE FROM former_holdings WHERE key = ?", [key])
        return bool(lookalikes)

    def last_search(self, query: str) -> str | None:
        return self._run("SELECT max(finished) FROM searches WHERE query = ?", [query]).fetchone()[
            0
        ]

    def end_search(self, query: str, finished: str) -> None:
        self._run("REPLACE INTO searches VALUES (?, ?)", [query, finished])

    def is_empty(self) -> bool:
        return not self._run("SELECT 1 FROM queue").fetchone()

    def backlog(self, labeller: str) -> tuple[int, int]:
        """The documents and characters that lack a row from this labeller."""
        query = "SELECT count(*), total(characters) FROM queue WHERE labeller IS NOT ?"
        count, characters = self._run(query, [labeller]).fetchone()
        return count, int(characters)

    def unlabelled(self, labeller: str, version: str) -> Iterator[tuple[int, Document]]:
        """Each with its number, and with its source and the model's version among its fields."""
        query = "SELECT number, source, document FROM queue WHERE labeller IS NOT ? AND number > ?"
        for number, source, stored in self._paged(query, labeller):
            document, ours = (
                load_document(stored),
                {"source": source, "model_version": int(version)},
            )
            yield number, replace(document, extra=ours | giving_way(document.extra, ours))

    def keep_rows(self, labeller: str, rows: Iterable[tuple[int, Row]]) -> None:
        with self.transaction():
            self._database.executemany(
                "UPDATE queue SET labeller = ?, row = ? WHERE number = ?",
                ((labeller, json_line(row), number) for number, row in rows),
            )

    def front(self, size: int) -> tuple[int, int]:
        """The last number among the first `size` in the queue, and how many those are."""
        first = "SELECT number FROM queue ORDER BY number LIMIT ?"
        return self._run(f"SELECT max(number), count(*) FROM ({first})", [size]).fetchone()

    def rows(self, last: int) -> Iterator[Row]:
        query = "SELECT number, row FROM queue WHERE number <= ? AND number > ?"
        return (json.loads(row) for _, row in self._paged(query, last))

    def begin_delivery(self, last: int, draft: str, file: str) -> None:
        with self.transaction():
            self._run("DELETE FROM queue WHERE number <= ?", [last])
            self._run("INSERT INTO deliveries VALUES (?, ?)", [draft, file])

    def delivery(self) -> tuple[str, str] | None:
        return self._run("SELECT draft, file FROM deliveries").fetchone()

    def end_delivery(self) -> None:
        self._run("DELETE FROM deliveries")

    def _paged(self, query: str, *values: object) -> Iterator[tuple]:
        """Of a query that ends in `number > ?`. The caller may write between rows."""
        last, query = 0, f"{query} ORDER BY number LIMIT {_READ_AT_ONCE}"
        while page := self._run(query, [*values, last]).fetchall():
            yield from page
            last = page[-1][0]

"""The searches of a project: the files and folders that its records came from, and when."""

import json
import os
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Search:
    number: int
    name: str
    # Every place where it was read, and the digest of each content, the latest last.
    paths: tuple[Path, ...]
    digests: tuple[str, ...]
    # The time in UTC, which is unknown for a project of version 1 or 2.
    added: str | None
    decided_before: int
    # By reason, its rows that gave no record.
    left_out: Mapping[str, int]
    identified: int
    # Its records that are copies. Unless `is_listed`, they are known only for the whole review.
    duplicates: int
    is_listed: bool


class Searches:
    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database, self._folder = database, folder

    def all(self) -> list[Search]:
        query = "SELECT search, count(*), count(copy_of) FROM records GROUP BY search"
        sizes = {search: counts for search, *counts in self._database.execute(query)}
        query = "SELECT search, path, digest FROM readings ORDER BY number"
        readings = self._database.execute(query).fetchall()
        searches, rows = [], self._database.execute("SELECT * FROM searches ORDER BY number")
        for number, name, added, decided_before, left_out, unlisted in rows:
            own = [(path, digest) for search, path, digest in readings if search == number]
            paths = (Path(os.path.normpath(self._folder / os.fsdecode(path))) for path, _ in own)
            records, copies = sizes.get(number, (0, 0))
            left_out = json.loads(left_out)
            searches.append(
                Search(
                    number=number,
                    name=name,
                    paths=tuple(dict.fromkeys(paths)),
                    digests=tuple(digest for _, digest in own if digest),
                    added=added,
                    decided_before=decided_before,
                    left_out=left_out,
                    identified=unlisted or records + sum(left_out.values()),
                    duplicates=copies,
                    is_listed=unlisted is None,
                )
            )
        return searches

    def add(self, name: str, decided_before: int) -> int:
        insert = "INSERT INTO searches (name, decided_before) VALUES (?, ?) RETURNING number"
        return self._database.execute(insert, (name, decided_before)).fetchone()[0]

    def add_reading(
        self, search: int, path: Path, digest: str, left_out: Mapping[str, int]
    ) -> None:
        """Store where a search was read, and how many of its rows gave no record."""
        # Relative, so that a folder with a project and its files can be moved.
        row = (search, os.fsencode(os.path.relpath(path, self._folder)), digest)
        self._database.execute("INSERT INTO readings (search, path, digest) VALUES (?, ?, ?)", row)
        update = "UPDATE searches SET left_out = ?, unlisted = NULL WHERE number = ?"
        self._database.execute(update, (json.dumps(left_out), search))

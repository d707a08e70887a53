"""Opening a project file, and its settings."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from marklearn.errors import InputError
from marklearn.project import schema
from marklearn.project.assignments import Assignments
from marklearn.project.records import Records
from marklearn.project.schema import APPLICATION_ID, DEFAULT_SETTINGS, PROJECT_VERSION
from marklearn.project.searches import Searches

_REQUIRED_SETTINGS = {"identity", "labels", "multi_label", "overlap", "relabel"}
_UPGRADED_COPY = threading.RLock()


class ProjectError(InputError):
    """The project file cannot be read or written, at least for now."""


class Criteria(NamedTuple):
    """This is one version of a review's criteria."""

    text: str
    decided_before: int
    # The time in UTC, which is unknown for a review of version 2.
    added: str | None


def is_project(start: bytes) -> bool:
    return start.startswith(b"SQLite format 3\0") and start[68:72] == APPLICATION_ID


class Project:
    """This is a project file during one transaction. `Project.open` gives it."""

    def __init__(self, path: Path, database: sqlite3.Connection) -> None:
        self.path, self._database = path, database
        self.searches = Searches(database, path.parent.resolve())
        self.records = Records(database)
        self.assignments = Assignments(database)

    @classmethod
    @contextmanager
    def open(cls, path: Path, write: bool = False, create: bool = False) -> Iterator[Self]:
        """Open the project. What the block wrote is in the file, and on the disk, when it ends.

        Writing upgrades a file of an earlier version, and reading leaves it as it is.

        A write-ahead log would keep answers in a second file, which a copy or a hash would miss.
        Without one, readers and writers wait for each other, so keep the block short.
        """
        try:
            with closing(_connect(path, create)) as database:
                database.execute("PRAGMA synchronous = EXTRA")
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                if create and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                    schema.create(database)
                if (version := _version(database, path)) < PROJECT_VERSION:
                    if not write:
                        status = path.stat()
                        database.execute("COMMIT")
                        with _UPGRADED_COPY:
                            stamp = (status.st_ino, status.st_mtime_ns, status.st_size)
                            yield cls(path, _upgraded_copy(path.resolve(), stamp))
                        return
                    schema.migrate(database, version)
                yield cls(path, database)
                database.execute("COMMIT")
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise ProjectError(
                f"{path}: the project file cannot be used ({error}). Check that it is whole, that "
                "you may write to it and its folder, and that the disk has room."
            ) from None

    @classmethod
    def check_usable(cls, path: Path) -> dict[str, Any]:
        """Refuse a damaged or read-only file now, and not at a save. Return its settings."""
        # `create`, since a first start that was killed leaves a file without tables.
        with cls.open(path, write=True, create=True) as project:
            database, settings = project._database, project.settings
            if database.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("it is damaged")
            # Only a write shows whether the file and its folder take one.
            database.execute(f"PRAGMA user_version = {PROJECT_VERSION}")
            database.execute("ROLLBACK")
            database.execute("BEGIN")
        return settings

    @property
    def settings(self) -> dict[str, Any]:
        """The settings, which are empty only while the project is being made."""
        rows = self._database.execute("SELECT name, value FROM settings")
        if not (stored := {name: json.loads(value) for name, value in rows}):
            return {}
        if missing := _REQUIRED_SETTINGS - stored.keys():
            raise sqlite3.DatabaseError(f'the setting "{min(missing)}" is missing')
        return deepcopy(dict(DEFAULT_SETTINGS)) | stored

    def update_settings(self, **settings: Any) -> None:
        """Write the settings that differ, so that resuming an unchanged project changes no byte."""
        upsert = """
            INSERT INTO settings VALUES (?, ?)
            ON CONFLICT (name) DO UPDATE SET value = excluded.value WHERE value != excluded.value
        """
        self._database.executemany(upsert, [(key, json.dumps(it)) for key, it in settings.items()])

    @property
    def criteria_versions(self) -> list[Criteria]:
        query = "SELECT text, decided_before, added FROM criteria ORDER BY number"
        return [Criteria(*row) for row in self._database.execute(query)]

    def update_criteria(self, text: str) -> None:
        """Add a version of the criteria, unless it is the current one."""
        if text != next((each.text for each in reversed(self.criteria_versions)), ""):
            insert = "INSERT INTO criteria (text, decided_before) VALUES (?, ?)"
            self._database.execute(insert, (text, self.assignments.count_labelled()))

    @property
    def state(self) -> tuple[Any, ...]:
        """A value that changes with every write that matters, from this server or any other."""
        query = """
            SELECT (SELECT json_array(number, key) FROM answers ORDER BY number DESC LIMIT 1),
                (SELECT max(number) FROM assignments), (SELECT max(number) FROM criteria),
                (SELECT group_concat(value) FROM settings)
        """
        return tuple(self._database.execute(query).fetchone())


def _connect(path: Path, create: bool = False) -> sqlite3.Connection:
    # Never read-only: whoever comes first after a crash has to roll back the unfinished write.
    address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    return sqlite3.connect(address, 10, isolation_level=None, uri=True)


def _version(database: sqlite3.Connection, path: Path) -> int:
    if database.execute("PRAGMA application_id").fetchone()[0] != int.from_bytes(APPLICATION_ID):
        raise ProjectError(f"{path}: this is another program's database. Name a project file.")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if not 1 <= version <= PROJECT_VERSION:
        raise ProjectError(
            f"{path}: the project is of version {version}, and this marklearn reads "
            f"{PROJECT_VERSION}. Upgrade marklearn."
        )
    return version


@lru_cache(maxsize=1)
def _upgraded_copy(path: Path, stamp: object) -> sqlite3.Connection:
    """Return a temporary copy of an older file, so that no query need know its version.

    It is kept for as long as `stamp` shows that the file has not changed.
    """
    copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    with closing(_connect(path)) as original:
        original.backup(copy)
    copy.execute("BEGIN")
    schema.migrate(copy, _version(copy, path))
    copy.execute("COMMIT")
    copy.execute("PRAGMA query_only = ON")
    return copy

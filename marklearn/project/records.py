"""The records of a project: which are in the pile, which are copies, and their random order."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from marklearn.errors import InputError

LAST_KEY = 2**63 - 1
_AT_ONCE = 500
_ASSIGNED = "EXISTS (SELECT 1 FROM assignments WHERE document = coalesce(copy_of, records.number))"
# The pile as it came: its documents, and their copies.
_WITH_COPIES = "(left_out IS NULL OR copy_of IS NOT NULL)"
_AMONG = "IN (SELECT value FROM json_each(?))"


class Gone(InputError):
    """The page speaks of something that this project does not have."""


class Record(NamedTuple):
    """This is where a record came from and what became of it."""

    number: int
    id: str
    search: int | None
    # Why it is not in the pile, and the document that it is a copy of.
    left_out: str | None
    copy_of: int | None
    is_restored: bool
    # How many documents had been assigned when it joined the pile.
    joined: int
    unread: str | None


class Content(NamedTuple):
    """This is what a record says."""

    number: int
    id: str
    given_id: str
    text: str
    fields_json: str

    @property
    def fields(self) -> dict[str, Any]:
        """The record in the stored format, less its text and any answer."""
        return json.loads(self.fields_json)


_CONTENT = "number, id, given_id, text, fields"


class Records:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def all(self) -> list[Record]:
        query = f"SELECT {', '.join(Record._fields)} FROM records ORDER BY number"
        return [*map(Record._make, self._database.execute(query))]

    def pile(self) -> list[int]:
        """Return the numbers of the pile's documents, in the order of the input."""
        return sorted(self._column("SELECT number FROM documents"))

    def count_pile(self) -> int:
        return self._column("SELECT count(*) FROM documents")[0]

    def is_in_pile(self, number: int) -> bool:
        return bool(self._column("SELECT 1 FROM documents WHERE number = ?", number))

    def unread_part(self, number: int) -> str | None:
        return self._column("SELECT unread FROM records WHERE number = ?", number)[0]

    def content(self, number: int) -> Content:
        if not (found := self.contents([number])):
            raise Gone("This document is no longer in the project.")
        return found[0]

    def contents(self, numbers: Iterable[int]) -> list[Content]:
        """Return the contents of these records, in the order of the input."""
        query = f"SELECT {_CONTENT} FROM records WHERE number {_AMONG} ORDER BY number"
        return [*map(Content._make, self._database.execute(query, (json.dumps([*numbers]),)))]

    def stream(self, numbers: Sequence[int]) -> Iterator[Content]:
        """Yield the contents of many records, of which few are in memory at a time."""
        for start in range(0, len(numbers), _AT_ONCE):
            yield from self.contents(numbers[start : start + _AT_ONCE])

    def texts(self, numbers: Iterable[int]) -> dict[int, str]:
        query = f"SELECT number, text FROM records WHERE number {_AMONG} ORDER BY number"
        return dict(self._database.execute(query, (json.dumps([*numbers]),)))

    def add(
        self, search: int, shuffle_key: int, ids: tuple[str, str], fields: str, text: str
    ) -> int:
        """Store a record, which joins the pile by `place`. `ids` are ours and its file's."""
        insert = """
            INSERT INTO records (search, shuffle_key, id, given_id, fields, text, left_out)
            VALUES (?, ?, ?, ?, ?, ?, 'new') RETURNING number
        """
        return self._column(insert, search, shuffle_key, *ids, fields, text)[0]

    def set_source(self, number: int, search: int, given_id: str, fields: str) -> None:
        """Complete a record that an earlier version stored, now that its file is read again."""
        update = "UPDATE records SET search = ?, given_id = ?, fields = ? WHERE number = ?"
        self._database.execute(update, (search, given_id, fields, number))

    def place(self, records: Collection[Record]) -> None:
        """Store what has become of these records: each is in the pile, or left out."""
        update = """
            UPDATE records SET left_out = ?, copy_of = ?, is_restored = ?, joined = ?, unread = ?
            WHERE number = ?
        """
        self._database.executemany(update, [(*each[3:], each.number) for each in records])
        self._mark_changed()

    def delete(self, numbers: Collection[int]) -> None:
        """Forget records that nobody has answered."""
        if numbers:
            given = (json.dumps([*numbers]),)
            self._database.execute(f"DELETE FROM assignments WHERE document {_AMONG}", given)
            self._database.execute(f"DELETE FROM records WHERE number {_AMONG}", given)
            self._mark_changed()

    def shuffled(self, limit: int) -> list[int]:
        """Return the first documents of the random order."""
        query = """
            SELECT number FROM records INDEXED BY records_shuffled WHERE left_out IS NULL
            ORDER BY shuffle_key LIMIT ?
        """
        return self._column(query, limit)

    def next_shuffled(self, limit: int = 1) -> list[tuple[int, int]]:
        """Return the next unassigned documents of the random order, each with its key.

        A copy has a place of its own, so that a text comes as soon as it would in the stream.
        """
        query = f"""
            SELECT coalesce(copy_of, number), shuffle_key FROM records INDEXED BY records_shuffled
            WHERE {_WITH_COPIES} AND NOT {_ASSIGNED} ORDER BY shuffle_key LIMIT ?
        """
        return self._database.execute(query, (limit,)).fetchall()

    def last_shuffled(
        self, keys: range, without: Iterable[int], limit: int
    ) -> list[tuple[int, int]]:
        """Return the unassigned documents with the highest keys of a range, each with its key."""
        query = f"""
            SELECT number, shuffle_key FROM records INDEXED BY records_shuffled
            WHERE left_out IS NULL AND shuffle_key >= ? AND shuffle_key < ? AND NOT {_ASSIGNED}
            AND NOT number {_AMONG} ORDER BY shuffle_key DESC LIMIT ?
        """
        values = (keys.start, keys.stop, json.dumps([*without]), limit)
        return self._database.execute(query, values).fetchall()

    def random_sample(self, with_copies: bool) -> list[int]:
        """Return the records that are a uniform random sample of the pile.

        They are the start of the random order, up to its last random draw before any document that
        is unassigned. That holds whatever was picked from the pile, and however it has grown.
        """
        among = _WITH_COPIES if with_copies else "left_out IS NULL"
        query = f"""
            SELECT number FROM records WHERE {among} AND shuffle_key <= (
                SELECT max(shuffle_key) FROM records WHERE {among}
                AND coalesce(copy_of, number) IN (
                    SELECT document FROM assignments WHERE drawn IN ('random', 'sample')
                )
                AND shuffle_key <= (
                    SELECT coalesce(min(shuffle_key), {LAST_KEY}) FROM records
                    WHERE {among} AND NOT {_ASSIGNED}
                )
            )
        """
        return sorted(self._column(query))

    def teacher_answers(self) -> dict[int, tuple[float, list[list[int]]]]:
        """Return the teacher's log odds and the offsets of its quotes, by record."""
        rows = self._database.execute("SELECT record, log_odds, quotes FROM teacher_answers")
        return {record: (log_odds, json.loads(quotes)) for record, log_odds, quotes in rows}

    def replace_teacher_answers(self, answers: Mapping[int, tuple[float, list[list[int]]]]) -> None:
        if answers != self.teacher_answers():
            rows = [(number, odds, json.dumps(spans)) for number, (odds, spans) in answers.items()]
            self._database.execute("DELETE FROM teacher_answers")
            self._database.executemany("INSERT INTO teacher_answers VALUES (?, ?, ?)", rows)
            self._mark_changed()

    def _mark_changed(self) -> None:
        self._database.execute("""
            INSERT INTO settings VALUES ('pile_version', 1)
            ON CONFLICT (name) DO UPDATE SET value = value + 1
        """)

    def _column(self, query: str, *values: object) -> list[Any]:
        return [value for (value,) in self._database.execute(query, values)]

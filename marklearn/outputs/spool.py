"""The rows of a run so far, on disk, so that an interrupted run resumes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from marklearn.corpus.schema import json_line
from marklearn.errors import InputError
from marklearn.outputs.rows import Row


class Spool:
    """The first line names the job. Rows of any other job are dropped."""

    def __init__(self, file: BinaryIO, job: str) -> None:
        self._file, self._header = file, f"{job}\n".encode()
        self.count, end = 0, 0
        file.seek(0)
        if file.readline() == self._header:
            end = file.tell()
            while _is_whole(file.readline()):
                self.count, end = self.count + 1, file.tell()
        file.seek(end)
        file.truncate()
        if not end:
            file.write(self._header)

    def append(self, row: Row) -> None:
        self._file.write(json_line(row).encode())
        self._file.flush()
        self.count += 1

    def rows(self, sort_by: str | None = None) -> Iterator[Row]:
        """In input order, or by falling probability of a class. Only offsets are held in memory."""
        if sort_by is None:
            yield from (row for _, row in self._placed_rows())
            return
        places = [
            (-row["probabilities"][sort_by] if row["probabilities"] else 1, offset)
            for offset, row in self._placed_rows()
        ]
        for _, offset in sorted(places):
            self._file.seek(offset)
            yield json.loads(self._file.readline())

    def _placed_rows(self) -> Iterator[tuple[int, Row]]:
        offset = self._file.seek(len(self._header))
        for line in self._file:
            yield offset, json.loads(line)
            offset += len(line)


@contextmanager
def spool_for(output: Path, job: str) -> Iterator[Spool]:
    """A spool beside the output. It is removed once the block has succeeded."""
    output.parent.mkdir(parents=True, exist_ok=True)
    path, lock = (output.with_name(f".{output.name}.{kind}") for kind in ("resume", "lock"))
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{output}: another run is writing it. Wait, or choose another.") from None
    try:
        with held:
            with path.open("a+b") as file:
                yield Spool(file, job)
            path.unlink()
    finally:
        lock.unlink(missing_ok=True)


def _is_whole(line: bytes) -> bool:
    try:
        return line.endswith(b"\n") and isinstance(json.loads(line), dict)
    except ValueError:
        return False

"""A file that is being read, and what has been learnt about it."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TextIO, TypeVar

from marklearn.corpus import limits
from marklearn.corpus.readers.options import ReadOptions
from marklearn.corpus.readers.parsing.decoding import detect_encoding
from marklearn.corpus.readers.parsing.json_stream import json_values
from marklearn.corpus.readers.parsing.shapes import Record, expect
from marklearn.errors import InputError, at
from marklearn.progress import note

T = TypeVar("T")
_START_BYTES = 4096
_SAMPLE_RECORDS = 200
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass
class Source:
    path: Path
    options: ReadOptions
    _topics_noted: set[str] = field(default_factory=set)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def start(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(_START_BYTES)

    @cached_property
    def encoding(self) -> str:
        return detect_encoding(self.path, self.start, self.options.encoding)

    def open(self, newline: str | None = None) -> TextIO:
        return self.path.open(encoding=self.encoding, newline=newline)

    def head(self, characters: int = _START_BYTES) -> str:
        with self.open() as file:
            return file.read(characters)

    def text(self, newline: str | None = None) -> str:
        if (size := self.path.stat().st_size) > limits.WHOLE_FILE_BYTES:
            raise InputError(
                f"{self.path}: the file has {size:,} bytes, and the limit for one document's "
                f"file is {limits.WHOLE_FILE_BYTES:,}. Cut it into several."
            )
        with self.open(newline) as file:
            return file.read()

    def lines(self) -> Iterator[str]:
        """The lines, each with the ending that it has in the file."""
        with self.open(newline="") as file:
            bounded = iter(lambda: file.readline(limits.LINE_CHARACTERS + 1), "")
            for number, line in enumerate(bounded, start=1):
                if len(line) > limits.LINE_CHARACTERS:
                    raise InputError(
                        f"{self.path}, line {number}: the line is longer than the limit of "
                        f"{limits.LINE_CHARACTERS:,} characters. Cut it into several documents."
                    )
                yield line

    @cached_property
    def is_json(self) -> bool:
        return bool(_JSON_START.match(self.head()))

    def values(self) -> Iterator[tuple[str, Any]]:
        with self.open() as file:
            yield from json_values(file, self.path)

    def each(self, convert: Callable[[Record], Iterable[T]]) -> Iterator[tuple[str, T]]:
        """Whatever `convert` makes of each JSON object, with that object's place."""
        for origin, value in self.values():
            with at(origin):
                results = list(convert(expect(value, dict, "the record")))
            yield from ((origin, result) for result in results)

    @cached_property
    def sample(self) -> list[Record]:
        """The first JSON objects, if any. Faults are left for the reader to report."""
        sample = []
        if self.is_json:
            with suppress(InputError):
                for _, value in islice(self.values(), _SAMPLE_RECORDS):
                    if isinstance(value, dict):
                        sample.append(value)
        return sample

    @cached_property
    def parts(self) -> list[str]:
        """The names in a zip archive, which Office files are. Other files have none."""
        if not self.start.startswith(b"PK\x03\x04"):
            return []
        try:
            with zipfile.ZipFile(self.path) as archive:
                parts = archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise InputError(f"{self.path}: the file is damaged. Save or copy it again.") from None
        if (size := sum(part.file_size for part in parts)) > limits.UNZIPPED_BYTES:
            raise InputError(
                f"{self.path}: it unpacks to {size:,} bytes, and the limit is "
                f"{limits.UNZIPPED_BYTES:,}. Save it as CSV, or in several files."
            )
        return [part.filename for part in parts]

    def note(self, topic: str, message: str) -> None:
        """Say something once, however many records or passes it holds for."""
        if topic not in self._topics_noted:
            self._topics_noted.add(topic)
            note(f"{self.path}: {message}")

    def note_skipped(self) -> None:
        self.note("skipped", "what annotators skipped or discarded is left out.")

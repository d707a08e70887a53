"""A file that is being read: the user's options for it, its text and its notes."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeVar

from marklearn.corpus import limits
from marklearn.corpus.read_report import SKIPPED, ReadReport
from marklearn.corpus.readers.parsing.decoding import START_BYTES, detect_encoding
from marklearn.corpus.readers.parsing.json_stream import json_values
from marklearn.corpus.readers.parsing.shapes import Record, expect
from marklearn.errors import InputError
from marklearn.terminal import note, one_line

T = TypeVar("T")
_SAMPLE_RECORDS = 200
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


class SkippedError(Exception):
    """Raised for a record that its annotators skipped or discarded."""


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    # Columns of a table, or keys of a JSON record. Several text columns are joined.
    text_column: str | Sequence[str] | None = None
    label_column: str | None = None
    rationales_column: str | None = None
    id_column: str | None = None
    annotator_column: str | None = None
    # A table of ids or file names and their labels.
    labels: Path | None = None
    # For predicting: only the id and the text need make sense, and all else passes through.
    only_text: bool = False
    skip_bad_rows: bool = False
    # Labels that mean "not labelled", such as -1.
    missing_label: str | Sequence[str] | None = None
    # Whether a document without a label takes those of its highlights.
    highlight_labels: bool = False
    # A folder of text files, where the data holds their names in place of their texts.
    texts: Path | None = None
    # Whether citations are matched by DOI or title. By default, those of several exports are.
    deduplicate: bool | None = None
    # Whether a title or subject is joined to its abstract or body unaided. It is not for models
    # and projects that were made when only one column was read.
    join_title: bool = True
    # The table of the classes, which says what a highlight's colour or a comment means.
    descriptions: Path | None = None
    # Whether the texts of a table or of JSON records are HTML, to be read as a browser shows it.
    html: bool = False

    def __post_init__(self) -> None:
        # Jobs keep a digest of their options, in which one column has always been a string.
        if len(self.text_columns) == 1:
            object.__setattr__(self, "text_column", self.text_columns[0])

    @cached_property
    def text_columns(self) -> tuple[str, ...]:
        return _several(self.text_column)

    @property
    def tables(self) -> list[Path]:
        """The files that are read beside the data."""
        return [Path(each) for each in (self.labels, self.descriptions) if each]

    @cached_property
    def missing_labels(self) -> tuple[str, ...]:
        return _several(self.missing_label)


def _several(value: Any) -> tuple[str, ...]:
    values = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return tuple(dict.fromkeys(map(str, values)))


@dataclass
class Source:
    path: Path
    options: ReadOptions
    # Without a report to list them in, the first bad row is an error at once.
    report: ReadReport | None = None
    # The bytes of a mail attachment, whose path is only a name.
    content: bytes | None = None
    # The origins of the records that the reader met and did not yield.
    dropped: set[str] = field(default_factory=set)
    _topics_noted: set[str] = field(default_factory=set)

    def binary(self) -> BinaryIO:
        return self.path.open("rb") if self.content is None else io.BytesIO(self.content)

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.content is None else len(self.content)

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def start(self) -> bytes:
        with self.binary() as file:
            return file.read(START_BYTES)

    @cached_property
    def encoding(self) -> str:
        with self.binary() as file:
            return detect_encoding(file, self.path, self.options.encoding)

    def open(self, newline: str | None = None) -> TextIO:
        encoding = self.encoding
        return io.TextIOWrapper(self.binary(), encoding, newline=newline)

    def head(self, characters: int = START_BYTES) -> str:
        with self.open() as file:
            return file.read(characters)

    def text(self, newline: str | None = None) -> str:
        if (size := self.size) > limits.WHOLE_FILE_BYTES:
            raise InputError(
                f"{self.path}: the file has {size:,} bytes, and the limit for one document's "
                f"file is {limits.WHOLE_FILE_BYTES:,}. Cut it into several."
            )
        with self.open(newline) as file:
            return file.read()

    def lines(self) -> Iterator[str]:
        """Yield the lines, each with the ending that it has in the file."""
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
            yield from json_values(file, self.path, self.reject, self.note)

    def each(self, convert: Callable[[Record], Iterable[T]]) -> Iterator[tuple[str, T]]:
        """Yield what `convert` makes of each JSON object, with that object's place."""
        for origin, value in self.values():
            yield from self.attempt(
                origin, lambda it: convert(expect(it, dict, "the record")), value
            )

    def attempt(
        self, origin: str, convert: Callable[..., Iterable[T]], *arguments: Any
    ) -> list[tuple[str, T]]:
        """Return what `convert` makes of one row, or nothing if it finds the row to be bad."""
        try:
            return [(origin, result) for result in convert(*arguments)]
        except SkippedError:
            self.leave_out(origin, SKIPPED)
        except InputError as error:
            self.reject(origin, str(error))
        return []

    def reject(self, origin: str, cause: str) -> None:
        """Set a bad row aside, to be listed with the others."""
        if self.report is None:
            raise InputError(f"{origin}: {cause}") from None
        self.dropped.add(origin)
        self.report.reject(origin, cause, self.options.skip_bad_rows)

    def leave_out(self, origin: str, reason: str, detail: str = "") -> None:
        self.dropped.add(origin)
        if self.report:
            self.report.leave_out(origin, reason, detail)

    @cached_property
    def text_files(self) -> dict[str, list[Path]]:
        """The files under --texts, by name."""
        files: dict[str, list[Path]] = defaultdict(list)
        for path in Path(self.options.texts or "").rglob("*"):
            files[path.name] += [path] if path.is_file() else []
        return files

    @cached_property
    def sample(self) -> list[Record]:
        """The first JSON objects, if any. Errors are left for the reader to report."""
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
            with self.binary() as file, zipfile.ZipFile(file) as archive:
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
            note(one_line(f"{self.path}: {message}"))

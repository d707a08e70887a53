"""A file that is being read: the user's options for it, its text and its notes."""

import codecs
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
from marklearn.corpus.readers.parsing.json_stream import json_values
from marklearn.corpus.readers.parsing.shapes import Record, expect
from marklearn.errors import InputError, error_context
from marklearn.terminal import note

# UTF-32 comes first, since its mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8-sig",
}
_OTHER_KINDS = {
    (b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b"): "an archive. Unpack it and give what it holds",
    (b"\xd0\xcf\x11\xe0",): "an old or password-protected Office file. Save it as .xlsx or .docx",
    (b"%PDF-",): "a PDF. Save its text as .docx or .txt",
    (b"{\\rtf",): "an RTF file. Save it as .docx",
    (b"PAR1\x15", b"ARROW1"): "a Parquet or Arrow file. Export it as JSONL or CSV",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_DECLARED = re.compile(rb"<meta[^<>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)
# charset_normalizer takes a line that is rich in these for garbled, so it is not shown them.
_SIGNS = "\xa0‘’“”„«»–—…•·€£¥§©®™°ºª´µ×½".encode("cp1252")
T = TypeVar("T")
_START_BYTES = 4096
_SAMPLE_RECORDS = 200
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    # Columns of a table, or keys of a JSON record.
    text_column: str | None = None
    label_column: str | None = None
    rationales_column: str | None = None
    id_column: str | None = None
    annotator_column: str | None = None
    # A table of ids or file names and their labels.
    labels: Path | None = None
    # For predicting: only the id and the text need make sense, and all else passes through.
    only_text: bool = False


def detect_encoding(path: Path, start: bytes, given: str | None) -> str:
    """Return an encoding that decodes the whole file, which begins with the bytes `start`."""
    for signatures, kind in _OTHER_KINDS.items():
        if start.startswith(signatures):
            raise InputError(f"{path}: this is {kind}.")
    marked = (name for marks, name in _BYTE_ORDER_MARKS.items() if start.startswith(marks))
    stated = next(marked, given)
    if not stated and start.count(0) > 1 + len(start) // 8:
        stated = _guess(start, "utf_16_le", "utf_16_be")
    if stated and not _is_known(stated):
        raise InputError(f'--encoding: "{stated}" is unknown. Try utf-8, cp1252 or shift_jis.')
    opening = start.decode(encoding := stated or "utf-8", errors="replace")
    if len(_CONTROL.findall(opening)) > 2 + len(opening) // 50:
        raise InputError(f"{path}: this is not a text file. Export the data as CSV or JSONL.")
    if (line := _undecodable_line(path, encoding)) is None:
        return encoding
    if not stated and (legacy := _legacy_encoding(path, start)):
        return legacy
    raise InputError(
        f"{path}, line {line}: the text is not {encoding.removesuffix('-sig').upper()}. Save the "
        "file as UTF-8, or name its encoding with --encoding (such as cp1250 or shift_jis)."
    )


def _guess(sample: bytes, *encodings: str) -> str | None:
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=list(encodings), threshold=0.5).best()
    return match.encoding if match else None


def _is_known(encoding: str) -> bool:
    try:
        b"a".decode(encoding, errors="replace")
    except (LookupError, ValueError):
        return False
    return True


def _undecodable_line(path: Path, encoding: str) -> int | None:
    line = 1
    try:
        with path.open("rb") as file:
            for text in codecs.iterdecode(iter(lambda: file.read(1 << 16), b""), encoding):
                line += text.count("\n")
    except UnicodeDecodeError as error:
        return line + error.object.count(b"\n", 0, error.start)
    except UnicodeError:
        return line
    return None


def _legacy_encoding(path: Path, start: bytes) -> str | None:
    """Return the encoding that a web page declares, or else Windows-1252 if the text suits it."""
    if match := _DECLARED.search(start):
        # Browsers read this name as Windows-1252, so pages are written that way.
        declared = re.sub(r"(?i)^iso-8859-1$", "cp1252", match[1].decode())
        if _is_known(declared) and _undecodable_line(path, declared) is None:
            return declared
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(_START_BYTES), b"")
        sample = b"".join(islice((line for line in lines if not line.isascii()), 200))
    # Where most accents are UTF-8, the file is damaged and not in another encoding.
    accents = re.findall(r"[^\x00-\x7f]", sample.decode(errors="replace"))
    if 2 * accents.count("\ufffd") <= len(accents) or _undecodable_line(path, "cp1252"):
        return None
    if encoding := _guess(sample.translate(None, _SIGNS), "cp1252"):
        note(f"{path} is not UTF-8 and is read as Windows-1252. If it is not, pass --encoding.")
    return encoding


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
            yield from json_values(file, self.path)

    def each(self, convert: Callable[[Record], Iterable[T]]) -> Iterator[tuple[str, T]]:
        """Yield what `convert` makes of each JSON object, with that object's place."""
        for origin, value in self.values():
            with error_context(origin):
                results = list(convert(expect(value, dict, "the record")))
            yield from ((origin, result) for result in results)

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

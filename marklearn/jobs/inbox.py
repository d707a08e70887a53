"""Finding the new documents in a folder that others write to."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from marklearn.corpus.read_report import ReadReport
from marklearn.corpus.readers import FORMATS, ReadOptions, parse_item
from marklearn.corpus.readers.inputs import File, find_inputs, text_of, visible_names
from marklearn.corpus.readers.kinds import DATA_SUFFIXES, DOCUMENT_SUFFIXES, is_document_name
from marklearn.corpus.readers.parsing.decoding import readable
from marklearn.corpus.readers.parsing.source import Source
from marklearn.corpus.readers.project import SUFFIX
from marklearn.corpus.readers.tools import eraser
from marklearn.corpus.record import Document
from marklearn.corpus.schema import has_id, json_line
from marklearn.errors import InputError, describe_system_error
from marklearn.files import json_digest
from marklearn.jobs.base import Report, first_few
from marklearn.jobs.ledger import Ledger

_TABLES = (*DATA_SUFFIXES, SUFFIX)
# The names of files that are still being written or downloaded.
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".tmp")
# A file is read once it has rested this long. One that ends in mid-line gets longer to finish.
_REST_SECONDS, _LONG_REST_SECONDS = 2, 60
# In these, half of a row looks like a whole one.
_OPEN_ENDED = ("csv", "tsv", "lines", "fasttext", "ris", "medline", "mbox")
# They are read through the annotations beside them, and would count twice.
_ERASER_TEXTS = {"docs", "docs.jsonl"}


@dataclass
class Inbox:
    folder: Path
    path: Path
    # Its files are never read, even if it lies inside.
    output: Path
    options: ReadOptions
    _unfinished: list[str] = field(default_factory=list)
    _left_out: list[str] = field(default_factory=list)
    _faults: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        find_inputs([], self.options, ReadReport())  # Refuses an unknown format.
        if self.options.labels:
            raise InputError("classify reads no table of labels. Leave that option out.")
        if not self.path.exists():
            raise InputError(f"{self.path}: there is no such folder. Make it, or name the inbox.")
        inbox = self.path.resolve()
        if inbox == self.output.resolve() or self.folder.resolve().is_relative_to(inbox):
            raise InputError(
                f"{self.path}: the inbox would hold marklearn's own files. Give it a folder of its "
                "own."
            )

    def collect(self, ledger: Ledger) -> Report:
        """Queue the new documents."""
        reading = _options_digest(self.options)
        with ledger.transaction():
            # First, so that what a renamed file holds is not counted twice.
            for number, name, stamp in ledger.files():
                if _stamp(self.folder / os.fsdecode(name)) != stamp:
                    ledger.forget_file(number)
            for path in self._files():
                try:
                    is_read = ledger.has_read(self._name(path), _stamp(path), reading)
                    # Opening a pipe would wait for ever.
                    if not is_read and path.is_file():
                        self._read(path, ledger, reading)
                except OSError as error:
                    if self._fail(error):
                        self._offer_unread(ledger, path, describe_system_error(error))
        return Report(first_few(self._unfinished) + first_few(self._left_out), self._faults)

    def _files(self) -> Iterator[Path]:
        if not self.path.is_dir():
            yield self.path
            return
        visited = {self.output.resolve()}
        for parent, inner, names in os.walk(self.path, onerror=self._fail, followlinks=True):
            visited.add(here := Path(parent).resolve())
            if _ERASER_TEXTS & {*inner, *names} and any(map(self._is_eraser, here.glob("*.jsonl"))):
                inner[:], names = ([*{*each} - _ERASER_TEXTS] for each in (inner, names))
            inner[:] = [it for it in visible_names(inner) if (here / it).resolve() not in visited]
            for path in (Path(parent, name) for name in visible_names(names)):
                if path.suffix.lower() in _UNFINISHED:
                    self._unfinished.append(f"{path} waits until it gets its final name.")
                elif text_of(path) == path:
                    yield path

    def _is_eraser(self, path: Path) -> bool:
        with suppress(InputError, OSError):
            return path.is_file() and eraser.recognises(Source(path, self.options))
        return False

    def _read(self, path: Path, ledger: Ledger, reading: str) -> None:
        earlier = _stamp(path)
        time.sleep(max(0, _REST_SECONDS - _age(path)))
        status, stamp, name = path.stat(), _stamp(path), self._name(path)
        is_table, is_fresh = path.suffix.lower() in _TABLES, _age(path) < _LONG_REST_SECONDS
        if not status.st_size and (is_table or is_fresh):
            self._unfinished.append(f"{path} is empty so far.")
            return
        inode = f"{status.st_dev}:{status.st_ino}" if status.st_ino else None
        report = ReadReport(has_good_row=True)
        number, file = ledger.begin_file(name, inode, stamp), self._open(path, report)
        is_cut = is_fresh and _is_known(path) and not _ends_a_line(path)

        def offer(document: Document, is_named: bool) -> None:
            source = readable(os.fsdecode(name))
            if document.unread:
                # Its text does not tell it from others, so its place has to.
                is_whole_file = document.original and isinstance(document.original.content, Path)
                place = [source, document.id, stamp if is_whole_file else None]
                ledger.offer(document, source, [*place, document.text])
            else:
                identity = _identity(document, is_named)
                ledger.offer(document, source, identity, None if is_named else number)

        # A document is known to be whole once the reader has gone past it.
        last, fault = None, None
        try:
            for entry in _entries(file, report):
                if last:
                    offer(*last)
                last = entry
        except (InputError, UnicodeError) as error:
            fault = str(error) if isinstance(error, InputError) else f"{path}: {error}."
        is_growing = _stamp(path) != earlier
        if not fault and (is_growing or (is_cut and file.format in _OPEN_ENDED)):
            self._unfinished.append(
                f"{path} may still be being written. Its last document waits until the file has "
                "rested, or for a minute if its line has no end."
            )
            return
        if last:
            offer(*last)
        if fault and (is_growing or is_cut):
            self._unfinished.append(f"{fault} It may still be being written.")
        elif fault:
            self._offer_unread(ledger, path, fault)
            # A table is tried again, since the rows after a bad one have not been labelled.
            if is_table or last:
                self._faults.append(fault)
            else:
                ledger.end_file(number, reading)
                self._left_out.append(fault)
        else:
            ledger.end_file(number, reading)
            if ledger.release_lookalikes(number):
                self._read(path, ledger, reading)
            else:
                self._left_out += report.lines()

    def _offer_unread(self, ledger: Ledger, path: Path, cause: str) -> None:
        source = readable(os.fsdecode(self._name(path)))
        cause = readable(cause.removeprefix(f"{path}: "))
        ledger.offer(
            Document(readable(path.name), "", unread=cause), source, [source, _stamp(path)]
        )

    def _open(self, path: Path, report: ReadReport) -> File:
        chosen = self.options.format
        is_document = path.suffix.lower() in DOCUMENT_SUFFIXES and self.path.is_dir()
        is_document &= chosen is None or FORMATS[chosen].one_document
        is_document |= not _is_known(path) and self.path.is_dir()
        source = Source(path, replace(self.options, only_text=True), report)
        return File(source, {"id": readable(path.stem)}, is_document, readable(path.name))

    def _name(self, path: Path) -> bytes:
        """From the folder if it lies inside, so that the folder can be moved."""
        is_inside = path.is_relative_to(self.folder)
        return os.fsencode(path.relative_to(self.folder) if is_inside else path)

    def _fail(self, error: OSError) -> bool:
        """Report it and say so, unless the file was moved meanwhile: the next run finds that."""
        if is_fault := not isinstance(error, FileNotFoundError):
            self._faults.append(f"{describe_system_error(error)} Check that you may read it.")
        return is_fault


def _is_known(path: Path) -> bool:
    return is_document_name(path) or path.suffix.lower() in _TABLES


def _entries(file: File, report: ReadReport) -> Iterator[tuple[Document, bool]]:
    """Yield each document, and whether it has an id of its own: a file's name can change."""
    for number, item in enumerate(file.items(), start=1):
        if document := parse_item(item, number, file.source.options, report):
            yield document, has_id(item.record) and item.original is None
    report.raise_errors()


def _options_digest(options: ReadOptions) -> str:
    """Options that were added later count only when set, so that an upgrade rereads no file."""
    given, usual = asdict(options), asdict(ReadOptions(join_title=False))
    added = list(given)[list(given).index("only_text") + 1 :]
    kept = {key: it for key, it in given.items() if key not in added or it != usual[key]}
    return json_digest(json.loads(json_line(kept)))


def _identity(document: Document, is_named: bool) -> list[object]:
    if is_named:
        return ["id", str(document.id), document.text]
    filled = sorted((key, v) for key, v in document.extra.items() if v not in (None, "", []))
    return ["content", document.text, json_line(filled)]


def _stamp(path: Path) -> str:
    """Another whenever the file changes, and empty if it is gone."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def _age(path: Path) -> float:
    # A file server's clock can be ahead.
    return abs(time.time() - path.stat().st_mtime)


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 4))
        # UTF-16 and UTF-32 put zeros after it.
        return file.read().rstrip(b"\0").endswith((b"\n", b"\r"))

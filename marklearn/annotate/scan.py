"""A first reading of a pile, which finds its searches, records and labels before any is stored."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from marklearn.corpus.account import NO_TEXT, Account
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers import FORMATS, ReadOptions, files_read, read_documents
from marklearn.corpus.readers.inputs import find_inputs
from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.files import json_digest
from marklearn.terminal import muted, note

# Files up to this size are parsed once and held in memory. Larger ones are read again.
MOST_BYTES_HELD = 250_000_000


@dataclass
class Scan:
    """This is one search: a file or a folder, or some documents of a folder."""

    path: Path
    parts: Sequence[Path]
    # The options with which it could be read.
    reading: ReadOptions
    # Whether a row without a text is a record all the same, as it is in a review.
    keeps_empty: bool = False
    account: Account = field(default_factory=Account)
    # Each label's first spelling, by its key.
    labels: dict[str, str] = field(default_factory=dict)
    multi_label: bool = False
    _held: list[Document] | None = None

    @cached_property
    def files(self) -> list[Path]:
        with muted():
            return files_read(self.parts, self.reading)

    @cached_property
    def digest(self) -> str:
        """The digest of its files, whatever their names, and after a space that of the options."""
        contents = sorted(map(_file_digest, self.files))
        given = {name: str(it) for name, it in vars(self.reading).items() if name in _OPTIONS}
        return f"{json_digest(contents)} {json_digest(given)}"

    def read(self, hold: bool) -> None:
        """Read it through, so that a fault in it is found before anything is written."""
        try:
            self._read_through(hold)
        except InputError as error:
            # In a pile, a column called "split" or "rationales" may mean anything.
            self.reading, self.account = replace(self.reading, only_text=True), Account()
            self.labels, self.multi_label = {}, False
            with muted():
                self._read_through(hold)
            note(
                f"warning: {error} Until then, only the file's texts are used, and not its labels."
            )
            for line in self.account.lines():
                note(line)

    def documents(self) -> Iterator[Document]:
        """Yield each annotator's version of each record."""
        return filter(self._is_record, self._held or read_documents(self.parts, self.reading))

    def _is_record(self, document: Document) -> bool:
        return bool(self.keeps_empty or document.unread or document.text.strip())

    def _read_through(self, hold: bool) -> None:
        records = read_documents(self.parts, self.reading, self.account, in_memory=hold)
        self._held, has_text = list(records) if hold else None, False
        for document in self._held or records:
            has_text |= bool(document.text.strip())
            if not self._is_record(document):
                self.account.leave_out(document.origin, NO_TEXT)
            elif not self.reading.only_text:
                self.multi_label |= len(document.labels) > 1
                for label in document.labels:
                    self.labels.setdefault(label_key(label), str(label))
        if not has_text:
            raise InputError(
                f"{self.path}: no document has a text. Name their column with --text-column."
            )
        self.account.report()


_OPTIONS = ReadOptions.__dataclass_fields__.keys()


def searches_in(paths: Sequence[Path], reading: ReadOptions) -> list[Scan]:
    """Return a review's searches: each export, and each folder of documents, however named."""
    reading, parts = replace(reading, deduplicate=False), defaultdict(list)
    for each in find_inputs(paths, reading, Account()):
        is_document = each.path.is_file() and _is_document(each.path, reading)
        parts[each.path.resolve().parent if is_document else each.path.resolve()].append(each.path)
    return [Scan(path, own, reading, keeps_empty=True) for path, own in parts.items()]


def _is_document(path: Path, reading: ReadOptions) -> bool:
    (file,) = find_inputs([path, path], reading, Account())[0].files
    try:
        return FORMATS[file.format].one_document or file.format == "eml"
    except InputError:
        return file.is_document


def _file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        # The reading gives it a row, or a message.
        return ""

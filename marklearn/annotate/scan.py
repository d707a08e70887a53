"""A first reading of a pile, which finds its searches, records and labels before any is stored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from marklearn.corpus.labels import label_key
from marklearn.corpus.read_report import NO_TEXT, ReadReport
from marklearn.corpus.readers import FORMATS, ReadOptions, files_read, read_documents
from marklearn.corpus.readers.inputs import File, find_inputs
from marklearn.corpus.record import Document
from marklearn.errors import InputError
from marklearn.files import file_digest, json_digest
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
    report: ReadReport = field(default_factory=ReadReport)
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
        return f"{json_digest([contents, self.reading.sheet])} {json_digest(repr(self.reading))}"

    def has_content_of(self, digest: str) -> bool:
        return digest.split()[0] == self.digest.split()[0]

    def was_read_alike(self, digests: Sequence[str]) -> bool:
        """Tell whether the latest of these readings that had its content also had its options."""
        return [*filter(self.has_content_of, digests)][-1:] == [self.digest]

    def read(self, hold: bool) -> None:
        """Read it through, so that a fault in it is found before anything is written."""
        try:
            self._read_through(hold)
        except InputError as error:
            # In a pile, a column called "split" or "rationales" may mean anything.
            self.reading, self.report = replace(self.reading, only_text=True), ReadReport()
            self.labels, self.multi_label = {}, False
            with muted():
                self._read_through(hold)
            note(
                f"warning: {error} Until then, only the file's texts are used, and not its labels."
            )
            for line in self.report.lines():
                note(line)

    def documents(self) -> Iterator[Document]:
        """Yield each annotator's version of each record."""
        return filter(self._is_record, self._held or read_documents(self.parts, self.reading))

    def _is_record(self, document: Document) -> bool:
        return bool(self.keeps_empty or document.unread or document.text.strip())

    def _read_through(self, hold: bool) -> None:
        records = read_documents(self.parts, self.reading, self.report, in_memory=hold)
        self._held, has_text = list(records) if hold else None, False
        for document in self._held or records:
            has_text |= bool(document.text.strip() or (self.keeps_empty and document.unread))
            if not self._is_record(document):
                self.report.leave_out(document.origin, NO_TEXT)
            elif not self.reading.only_text:
                self.multi_label |= len(document.labels) > 1
                for label in document.labels:
                    self.labels.setdefault(label_key(label), str(label))
        if not has_text:
            raise InputError(
                f"{self.path}: no document has a text. Name their column with --text-column."
            )
        self.report.show()


def searches_in(paths: Sequence[Path], reading: ReadOptions) -> list[Scan]:
    """Return a review's searches: each export, and each folder of documents, however named."""
    reading, inputs = replace(reading, deduplicate=False), find_inputs(paths, reading, ReadReport())
    parts: dict[Path, list[Path]] = defaultdict(list)
    for each in inputs:
        if each.is_stray:
            for file in each.files:
                note(f"warning: {file.source.path} is not in the review: {file.refusal}")
        elif each.path.is_file() and _is_document(each.files[0]):
            own = parts[place_of(each.path).parent]
            # Named twice, it is read as one of several, and so gets a row if it cannot be read.
            own += [each.path] * (2 if len(inputs) > 1 and not own else 1)
        else:
            parts[place_of(each.path)].append(each.path)
    return [Scan(path, own, reading, keeps_empty=True) for path, own in parts.items()]


def place_of(path: Path) -> Path:
    """Return the absolute path. A file keeps its name even if it is a link."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _is_document(file: File) -> bool:
    try:
        return FORMATS[file.format].one_document or file.format == "eml"
    except (InputError, OSError):
        return file.is_document or file.source.suffix in (".pdf", ".docx", ".eml")


def _file_digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:
        # The reading gives it a row, or a message.
        return ""

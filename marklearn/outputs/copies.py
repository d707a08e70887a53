"""A folder of highlighted copies of the documents, with an index."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from marklearn.corpus.colours import WORD_COLOURS
from marklearn.corpus.readers.word.package import DAMAGE
from marklearn.corpus.record import Original
from marklearn.errors import InputError
from marklearn.files import atomic_folder, file_digest
from marklearn.outputs.page import highlight_text
from marklearn.outputs.passages import Passage, legend_of
from marklearn.outputs.rows import Row, giving_way
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.word import highlight_word
from marklearn.outputs.writers import WRITERS, replacing
from marklearn.terminal import note, one_line, progress

_COPIES = "copies"
_INDEXES = ("index.html", "index.xlsx", "index.csv")
# In the format of sha256sum. It tells our own files from those that a person has changed or added.
_CHECKSUMS = ".sha256sums"
_SUFFIXES = (".pdf", ".docx", ".html")
# What some system refuses in a name, or would hide or misread.
_UNFIT = re.compile(
    r'[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069<>:"\\|?*]|^[. ~]|[. ]$'
    r"|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))",
    re.IGNORECASE,
)
_NAME_BYTES, _DEPTH = 120, 7
_LEFT_BY_VIEWERS = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|~\$.*|\.~lock\..*#")
# Some programs put a few bytes before a PDF's header.
_PDF = re.compile(rb".{0,1024}?%PDF-\d", re.DOTALL)


class Copies:
    """Collects the documents' originals as they are read, and then writes the folder."""

    def __init__(self, folder: Path, data: Sequence[Path], attachments: BinaryIO) -> None:
        self._folder, self._attachments = folder, attachments
        self._originals: dict[int, tuple[str, Callable[[], bytes]]] = {}
        place = folder.resolve()
        for path in data:
            if place.is_relative_to(path.resolve()) or path.resolve().is_relative_to(place):
                raise InputError(
                    f"{folder}: the copies would be mixed with the originals in {path}. "
                    "Name a folder beside them."
                )
        self._check_replaceable()

    def add(self, number: int, original: Original) -> None:
        """Keep the original of the document at that position in the input."""
        read: Callable[[], bytes] = bytes
        if isinstance(content := original.content, Path):
            read = content.read_bytes
        elif content:
            # A mailbox's attachments may not fit into memory.
            start = self._attachments.tell()
            read = partial(self._attachment, start, self._attachments.write(content))
        self._originals[number] = original.name, read

    def write(self, sheet: Sheet, numbered_rows: Callable[[], Iterator[tuple[int, Row]]]) -> int:
        """Write the whole folder or nothing, and return the number of copies."""
        taken: Counter[str] = Counter()
        written = {}
        with replacing(self._folder), atomic_folder(self._folder) as draft:
            with progress("Highlighting", sheet.count) as advance:
                for number, row in numbered_rows():
                    if copy := self._copy(number, row, sheet):
                        written[number] = _copy_path(self._originals[number][0], copy[0], taken)
                        (draft / written[number]).parent.mkdir(parents=True, exist_ok=True)
                        (draft / written[number]).write_bytes(copy[1])
                    advance(1)

            def rows() -> Iterator[Row]:
                for number, row in numbered_rows():
                    yield giving_way(row, ["copy"]) | {"copy": written.get(number)}

            index = replace(sheet, rows=rows, is_index=True)
            for name in _INDEXES:
                WRITERS[Path(name).suffix](draft / name, index)
            sums = (f"{file_digest(draft / it)}  {it}\n" for it in [*_INDEXES, *written.values()])
            (draft / _CHECKSUMS).write_text("".join(sums), encoding="utf-8")
            # Someone may have saved a file there while the model ran.
            self._check_replaceable()
        return len(written)

    def _copy(self, number: int, row: Row, sheet: Sheet) -> tuple[str, bytes] | None:
        """Return the suffix and the content of the document's copy, if it has one."""
        if number not in self._originals or not row["text"].strip():
            return None
        (name, read), passages = self._originals[number], _passages_to_mark(sheet, row)
        legend = legend_of(passages) if sheet.multi_label else {}
        try:
            return _highlighted(read(), row, passages, legend)
        except (InputError, *DAMAGE) as error:
            note(
                one_line(
                    f"{name}: its copy is a web page, since the file cannot be highlighted: {error}"
                )
            )
            return ".html", highlight_text(row, passages)

    def _attachment(self, start: int, size: int) -> bytes:
        self._attachments.seek(start)
        return self._attachments.read(size)

    def _check_replaceable(self) -> None:
        """Refuse a folder that holds anything but the unchanged files of an earlier run."""
        if self._folder.is_file():
            raise InputError(f"{self._folder}: it is a file. Name a folder for the copies.")
        checksums = self._folder / _CHECKSUMS
        ours = (
            set(checksums.read_text("utf-8", "replace").split("\n")) if checksums.exists() else ()
        )
        for path in sorted(self._folder.rglob("*")):
            name = unicodedata.normalize("NFC", path.relative_to(self._folder).as_posix())
            if path.is_dir() or name == _CHECKSUMS or _LEFT_BY_VIEWERS.fullmatch(path.name):
                continue
            if not (ours and path.is_file() and f"{file_digest(path)}  {name}" in ours):
                raise InputError(
                    f"{self._folder}: writing there would lose {one_line(name)}, which is not "
                    "as marklearn wrote it. Name a new folder, or move that file."
                )


def _passages_to_mark(sheet: Sheet, row: Row) -> list[Passage]:
    passages = sheet.passages_of(row)
    if not sheet.multi_label:
        return [replace(each, needs_name=each.is_closest) for each in passages]
    # Where people gave a label one of Word's highlighters, removing that is all a correction takes.
    plain = [
        [name] for name, it in sheet.marked_colours.items() if f"#{it}" in WORD_COLOURS.values()
    ]
    # Read back, a closest passage would name no label, and so count for all of them.
    return [replace(it, needs_name=it.labels not in plain) for it in passages if not it.is_closest]


def _highlighted(
    original: bytes, row: Row, passages: Sequence[Passage], legend: Mapping[str, str]
) -> tuple[str, bytes]:
    """Return a suffix and a copy. What is neither PDF nor Word, such as mail, becomes a page."""
    if original.startswith(b"PK\x03\x04"):
        suffix, (text, copy) = ".docx", highlight_word(io.BytesIO(original), passages, legend)
    elif _PDF.match(original):
        from marklearn.outputs.pdf import highlight_pdf

        suffix, (text, copy) = ".pdf", highlight_pdf(io.BytesIO(original), passages, legend)
    else:
        return ".html", highlight_text(row, passages)
    if text != row["text"]:
        raise InputError("its text has changed since it was read.")
    return suffix, copy


def _copy_path(name: str, suffix: str, taken: Counter[str]) -> str:
    """Return a path under the folder that every system accepts, and that no other copy has."""
    *folders, last = [_fit(part) for part in name.split("/")[-_DEPTH:]]
    # An attached message called "a.pdf" must not become a folder in place of that file.
    folders = [f"{it}_" if it.lower().endswith(_SUFFIXES) else it for it in folders]
    stem = "/".join(
        [_COPIES, *folders, last[: -len(suffix)] if last.lower().endswith(suffix) else last]
    )
    path, first = stem + suffix, (stem + suffix).casefold()
    while taken[path.casefold()]:
        taken[first] += 1
        path = f"{stem} ({taken[first]}){suffix}"
    taken[path.casefold()] += 1
    return path


def _fit(part: str) -> str:
    short = unicodedata.normalize("NFC", part).encode(errors="replace")[:_NAME_BYTES]
    return _UNFIT.sub("_", short.decode(errors="ignore")) or "_"

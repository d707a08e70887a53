"""The files to read under the paths that a user gives, and what a folder's layout says."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from marklearn.corpus.read_report import ReadReport
from marklearn.corpus.readers import mail
from marklearn.corpus.readers.citations.decisions import with_decisions
from marklearn.corpus.readers.citations.exports import EXPORT_FORMATS, is_export
from marklearn.corpus.readers.formats import FORMATS, format_of_document, format_of_file
from marklearn.corpus.readers.kinds import (
    DATA_SUFFIXES,
    DOCUMENT_SUFFIXES,
    OTHER_SUFFIXES,
    is_document_name,
    why_not_read,
)
from marklearn.corpus.readers.parsing import cells
from marklearn.corpus.readers.parsing.decoding import readable
from marklearn.corpus.readers.parsing.shapes import Record, with_unread, without
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.corpus.readers.tools import eraser
from marklearn.corpus.reasons import UNREADABLE
from marklearn.corpus.record import Original
from marklearn.corpus.schema import split_named
from marklearn.errors import InputError, describe_system_error, suggest

# What systems, editors and brat leave in a folder, and what describes a corpus.
_CLUTTER = re.compile(
    r"\..*|~\$.*|__MACOSX|thumbs\.db|desktop\.ini|(annotation|visual|tools|kb_shortcuts)\.conf"
    r"|(?-i:LICEN[CS]E(\.txt|\.md)?)|readme(\.txt|\.md|\.rst)?",
    re.IGNORECASE,
)
_ZAIDAN_FOLDER = re.compile(r"(?:with|no)Rats_(.+)")


def _files_to_read(folder: Path, options: ReadOptions) -> tuple[list[Path], list[Path], bool]:
    """Return the files to read, the others, and whether those are documents and not data."""
    tables = [each.resolve() for each in options.tables]
    paths = [path for path in dict.fromkeys(_walk(folder)) if path.resolve() not in tables]
    exports = {path for path in paths if path.parent == folder and _is_citations(path, options)}
    data = [path for path in paths if path.suffix.lower() in DATA_SUFFIXES or path in exports]
    documents = [path for path in paths if is_document_name(path) and path not in exports]
    if (folder / "docs").is_dir() or (folder / "docs.jsonl").is_file():
        beside = [path for path in data if path.parent == folder and path.suffix == ".jsonl"]
        # A split's file counts even when broken, so that its fault is reported.
        annotations = [
            it for it in beside if split_named(it.stem) or eraser.recognises(Source(it, options))
        ]
        if annotations:
            return annotations, [], False

    if options.format:
        of_documents = FORMATS[options.format].one_document or FORMATS[options.format].is_mail
        chosen = documents if of_documents or options.format in ("lines", "fasttext") else data
    else:
        of_documents = len(documents) >= len(data)
        chosen = documents if of_documents else data
    if not paths:
        raise InputError(
            f"{folder}: the folder holds no file to read. "
            f"Its files should end in one of {', '.join(DOCUMENT_SUFFIXES + DATA_SUFFIXES)}."
        )
    kept = set(chosen)
    return chosen, [path for path in paths if path not in kept], of_documents


def _is_citations(path: Path, options: ReadOptions) -> bool:
    """Tell whether a .txt or .xml file is an export of citations, as some databases name them."""
    is_open = options.format is None or options.format in EXPORT_FORMATS
    if path.suffix.lower() in (".txt", ".xml", ".rdf") and path.is_file() and is_open:
        with suppress(InputError, OSError):
            return is_export(Source(path, options))
    return False


def _fields_from_paths(paths: list[Path], folder: Path, among_folders: bool) -> Iterator[Record]:
    """Yield the id, label and split of paths such as train/billing/1.txt."""
    relative = [path.relative_to(folder) for path in paths]
    is_class = among_folders and all(len(path.parts) == 1 for path in relative)
    for path, inner, id in zip(paths, relative, _ids(relative), strict=True):
        names = (folder.resolve().name,) if is_class else inner.parts[:-1]
        split = split_named(names[0]) if names else None
        label = zaidan_class(path) or "/".join(names[1:] if split else names)
        yield {"id": readable(id), "label": readable(label), "split": split}


def zaidan_class(path: Path) -> str | None:
    match = _ZAIDAN_FOLDER.fullmatch(path.absolute().parent.name)
    return match[1] if match else None


def text_of(path: Path) -> Path:
    """Return the path itself, or the text file of a brat annotation file."""
    return path.with_suffix(".txt") if path.suffix == ".ann" and path.is_file() else path


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        seen.add(here := Path(parent).resolve())
        folders[:] = [it for it in visible_names(folders) if (here / it).resolve() not in seen]
        yield from (text_of(Path(parent, name)) for name in visible_names(names))


def visible_names(names: list[str]) -> list[str]:
    """Return the names that are not clutter, sorted with 2 before 10."""
    kept = (name for name in sorted(names) if not _CLUTTER.fullmatch(name))
    return sorted(kept, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def _ids(relative: list[Path]) -> list[str]:
    """Return the shortest names that tell the files apart."""
    for ids in ([it.stem for it in relative], [it.with_suffix("").as_posix() for it in relative]):
        if len(set(ids)) == len(ids):
            return ids
    return [path.as_posix() for path in relative]


class Item(NamedTuple):
    origin: str
    record: Record
    # None for a row of a table or the like.
    original: Original | None = None


@dataclass
class File:
    source: Source
    # The id, label and split that a file of one document has from its name and its folders.
    fields: Record = field(default_factory=dict)
    is_document: bool = False
    # Its path under the folder that was given.
    name: str = ""
    # Why it is not to be read, where it does not belong with the other files of its folder.
    refusal: str = ""
    # How many files of mail it is attached within.
    depth: int = 0

    @cached_property
    def format(self) -> str:
        if self.refusal:
            raise InputError(f"{self.source.path}: {self.refusal}")
        if self.source.content is None:
            existing_file(self.source.path)
        return (format_of_document if self.is_document else format_of_file)(self.source)

    def items(self) -> Iterator[Item]:
        format, source = FORMATS[self.format], self.source
        if format.is_mail and self.depth > 2:
            raise InputError(f"{source.path}: mailboxes are nested too deep. Save it as a file.")
        if format.is_mail:
            for origin, record in format.read(source):
                yield from self._with_attachments(origin, record)
        elif format.one_document:
            original = Original(
                self.name, source.path if source.content is None else source.content
            )
            for origin, record in format.read(source):
                yield Item(origin, cells.interpret(self.fields | record, source), original)
        else:
            records = format.read(source)
            records = records if self.format == "project" else with_decisions(records, source)
            yield from (Item(*each) for each in cells.interpreted(records, source))

    def items_if_readable(self) -> Iterator[Item]:
        """Yield the items. A file that cannot be read is counted, and holds up no other."""
        try:
            yield from self.items()
        except InputError as error:
            yield from self._unreadable(str(self.source.path), str(error))
        except OSError as error:
            yield from self._unreadable(str(self.source.path), describe_system_error(error))

    def _unreadable(self, origin: str, cause: str) -> Iterator[Item]:
        origin, cause = readable(origin), readable(cause.removeprefix(f"{origin}: "))
        self.source.leave_out(origin, UNREADABLE, cause)
        # It gets a row all the same, so that nobody overlooks it.
        record = self.fields | {"text": "", UNREADABLE: cause}
        yield Item(origin, cells.interpret(record, self.source), Original(self.name, None))

    def _with_attachments(self, origin: str, record: Record) -> list[Item]:
        """Return the items of a message or an attachment. What they lack, the message lacks."""
        inner, source = record["id"] and f"/{record['id']}", self.source
        fields = self.fields | without(record, mail.CONTENT, mail.ATTACHMENTS)
        fields["id"] = self.fields["id"] + inner
        part = File(source, fields, is_document=True, name=self.name + inner, depth=self.depth + 1)
        if mail.CONTENT in record:
            options, content = replace(source.options, format=None), record[mail.CONTENT]
            part.source = Source(Path(origin), options, source.report, content, source.dropped)
            return list(part.items_if_readable())
        if "text" not in record:
            return list(part._unreadable(origin, record[UNREADABLE]))
        items = [it for each in record[mail.ATTACHMENTS] for it in self._with_attachments(*each)]
        lacking = [
            f'its attachment "{each.origin.removeprefix(f"{origin}/")}" was not read'
            + (" whole." if each.record["text"] else ".")
            for each in items
            if each.record.get(UNREADABLE)
        ]
        message = with_unread(cells.interpret(fields, source), lacking)
        return [Item(origin, message, Original(part.name, None)), *items]


@dataclass(frozen=True)
class Input:
    """A data file or a folder of documents. Each input may be another annotator's work."""

    path: Path
    files: list[File]
    # Whether a file that cannot be read is only counted.
    is_lenient: bool = False

    @property
    def is_stray(self) -> bool:
        """Whether it is only what lies beside a folder's files of data."""
        return all(file.refusal for file in self.files)

    def items(self, report: ReadReport) -> Iterator[Item]:
        count = 0
        for file in self.files:
            last = None
            for item in file.items_if_readable() if self.is_lenient else file.items():
                # Several annotators' versions may come from one record.
                count += item.origin != last and item.origin not in file.source.dropped
                last = item.origin
                yield item._replace(origin=readable(item.origin))
            count += len(file.source.dropped)
        if not count:
            raise InputError(f"{self.path}: it holds no documents. Add some, or export it again.")
        if not self.is_stray:
            report.files[readable(str(self.path))] = count


def find_inputs(paths: Sequence[Path], options: ReadOptions, report: ReadReport) -> list[Input]:
    if options.format is not None and options.format not in FORMATS:
        raise InputError(
            f'--format: "{options.format}" is unknown. {suggest(options.format, FORMATS)}'
        )
    if options.texts and not Path(options.texts).is_dir():
        raise InputError(f"{options.texts}: there is no such folder. Check the path of --texts.")
    paths = [Path(path) for path in paths]
    among_folders = sum(path.is_dir() for path in paths) > 1
    inputs: dict[Path, Input] = {}
    for path in paths:
        if path.is_dir():
            found = _folder(path, options, report, among_folders)
        else:
            found = [_file(path, options, report, among_others=len(paths) > 1)]
        for each in found:
            inputs.setdefault(each.path.resolve(), each)
    return list(inputs.values())


def existing_file(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_file():
        raise InputError(f"{path}: this is not a regular file. Save the data to a file first.")
    return path


def _file(path: Path, options: ReadOptions, report: ReadReport, among_others: bool) -> Input:
    source = Source(existing_file(text_of(path)), options, report)
    # One empty text among many, as a shell pattern gives them, must not stop the rest.
    is_document = among_others and source.suffix in DOCUMENT_SUFFIXES
    fields = {"id": readable(path.stem), "label": zaidan_class(path)}
    if is_other := among_others and source.suffix in OTHER_SUFFIXES:
        fields["id"] = readable(path.name)
    file = File(source, fields, is_other or (is_document and not source.size), readable(path.name))
    is_lone_text = not (among_others or options.format) and file.format == "text"
    if is_lone_text and "\n" in source.head().strip():
        source.note("lines", "read as one document. If each line is one, pass --format lines.")
    is_lenient = is_document or is_other or (among_others and options.skip_bad_rows)
    return Input(source.path, [file], is_lenient)


def _folder(
    folder: Path, options: ReadOptions, report: ReadReport, among_folders: bool
) -> list[Input]:
    def file(path: Path, place: Record, refusal: str = "") -> File:
        # Beside a table of labels, folders are batches rather than classes.
        fields = place | {"label": None} if options.labels else place
        name = readable(path.relative_to(folder).as_posix())
        return File(Source(path, options, report), fields, True, name, refusal)

    def stray(path: Path, place: Record) -> File:
        refusal, suffix = "", path.suffix.lower()
        if is_document_name(path) or (suffix in DATA_SUFFIXES and not of_documents):
            refusal = "its folder is read for files of another kind. Name this one to read it too."
        elif suffix in DATA_SUFFIXES or not of_documents:
            refusal = why_not_read(suffix)
        # Its id keeps the suffix, so that "nda.doc" changes nothing for "nda.docx".
        return file(path, place | {"id": readable(path.relative_to(folder).as_posix())}, refusal)

    paths, others, of_documents = _files_to_read(folder, options)
    strays = list(map(stray, others, _fields_from_paths(others, folder, among_folders)))
    if of_documents:
        files = list(map(file, paths, _fields_from_paths(paths, folder, among_folders)))
        return [Input(folder, files + strays, is_lenient=True)]
    inputs = [_file(path, options, report, among_others=True) for path in paths]
    return [*inputs, Input(folder, strays, is_lenient=True)] if strays else inputs

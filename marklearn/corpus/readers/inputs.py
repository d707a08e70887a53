"""The files to read under the paths that a user gives, and what a folder's layout says."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from marklearn.corpus.readers.formats import FORMATS, format_of_document, format_of_file
from marklearn.corpus.readers.parsing.shapes import Located, Record
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.corpus.readers.tools import eraser
from marklearn.corpus.schema import split_named
from marklearn.errors import InputError, suggest
from marklearn.terminal import counted, note

DOCUMENT_SUFFIXES = (".txt", ".text", ".md", ".html", ".htm", ".xhtml", ".docx")
DATA_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
# What systems, editors and brat leave in a folder, and what describes a corpus.
_CLUTTER = re.compile(
    r"\..*|~\$.*|__MACOSX|thumbs\.db|desktop\.ini|.*\.conf|(readme|licen[cs]e)(\..*)?",
    re.IGNORECASE,
)
_ZAIDAN_FOLDER = re.compile(r"(?:with|no)Rats_(.+)")


def _files_to_read(folder: Path, options: ReadOptions) -> tuple[list[Path], bool]:
    """Return the files to read, and whether each is one document rather than a file of data."""
    labels = options.labels and Path(options.labels).resolve()
    paths = [path for path in dict.fromkeys(_walk(folder)) if path.resolve() != labels]
    data = [path for path in paths if path.suffix.lower() in DATA_SUFFIXES]
    documents = [
        path
        for path in paths
        # Some corpora number their files, and give them no suffix.
        if path.suffix.lower() in DOCUMENT_SUFFIXES or not path.suffix.strip(".0123456789")
    ]
    if (folder / "docs").is_dir() or (folder / "docs.jsonl").is_file():
        beside = [path for path in data if path.parent == folder and path.suffix == ".jsonl"]
        # A split's file counts even when broken, so that its fault is reported.
        annotations = [
            it for it in beside if split_named(it.stem) or eraser.recognises(Source(it, options))
        ]
        if annotations:
            return annotations, False

    if options.format:
        of_documents = FORMATS[options.format].one_document
        chosen = documents if of_documents or options.format == "lines" else data
    else:
        of_documents = len(documents) >= len(data)
        chosen = documents if of_documents else data
    if not chosen:
        raise InputError(
            f"{folder}: the folder holds no file to read. "
            f"Its files should end in one of {', '.join(DOCUMENT_SUFFIXES + DATA_SUFFIXES)}."
        )
    if others := sorted(set(paths) - set(chosen)):
        note(f"{folder}: left out {counted(len(others), 'file')} of another kind ({others[0]}).")
    return chosen, of_documents


def _fields_from_paths(paths: list[Path], folder: Path, among_folders: bool) -> Iterator[Record]:
    """Yield the id, label and split of paths such as train/billing/1.txt."""
    relative = [path.relative_to(folder) for path in paths]
    is_class = among_folders and all(len(path.parts) == 1 for path in relative)
    for path, inner, id in zip(paths, relative, _ids(relative), strict=True):
        names = (folder.resolve().name,) if is_class else inner.parts[:-1]
        split = split_named(names[0]) if names else None
        label = zaidan_class(path) or "/".join(names[1:] if split else names)
        yield {"id": id, "label": label, "split": split}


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


@dataclass
class File:
    source: Source
    # The id, label and split that a file of one document has from its name and its folders.
    fields: Record = field(default_factory=dict)
    is_document: bool = False

    @cached_property
    def format(self) -> str:
        return (format_of_document if self.is_document else format_of_file)(self.source)

    def records(self) -> Iterator[Located]:
        format = FORMATS[self.format]
        for origin, record in format.read(self.source):
            yield origin, self.fields | record if format.one_document else record


@dataclass(frozen=True)
class Input:
    """A data file or a folder of documents. Each input may be another annotator's work."""

    path: Path
    files: list[File]

    def records(self) -> Iterator[Located]:
        empty = True
        for file in self.files:
            for located in file.records():
                empty = False
                yield located
        if empty:
            raise InputError(f"{self.path}: it holds no documents. Add some, or export it again.")


def find_inputs(paths: Sequence[Path], options: ReadOptions) -> list[Input]:
    if options.format is not None and options.format not in FORMATS:
        raise InputError(
            f'--format: "{options.format}" is unknown. {suggest(options.format, FORMATS)}'
        )
    paths = [Path(path) for path in paths]
    among_folders = sum(path.is_dir() for path in paths) > 1
    inputs: dict[Path, Input] = {}
    for path in paths:
        if path.is_dir():
            found = _folder(path, options, among_folders)
        else:
            found = [_file(path, options, among_others=len(paths) > 1)]
        for each in found:
            inputs.setdefault(each.path.resolve(), each)
    return list(inputs.values())


def existing_file(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_file():
        raise InputError(f"{path}: this is not a regular file. Save the data to a file first.")
    return path


def _file(path: Path, options: ReadOptions, among_others: bool) -> Input:
    source = Source(existing_file(text_of(path)), options)
    # One empty text among many, as a shell pattern gives them, must not stop the rest.
    blank = among_others and source.suffix in DOCUMENT_SUFFIXES and not source.start
    file = File(source, {"id": path.stem, "label": zaidan_class(path)}, is_document=blank)
    is_lone_text = not (among_others or options.format) and file.format == "text"
    if is_lone_text and "\n" in source.head().strip():
        source.note("lines", "read as one document. If each line is one, pass --format lines.")
    return Input(source.path, [file])


def _folder(folder: Path, options: ReadOptions, among_folders: bool) -> list[Input]:
    paths, of_documents = _files_to_read(folder, options)
    if not of_documents:
        return [_file(path, options, among_others=True) for path in paths]
    # Beside a table of labels, folders are batches rather than classes.
    unlabelled: Record = {"label": None} if options.labels else {}
    places = _fields_from_paths(paths, folder, among_folders)
    files = [
        File(Source(existing_file(path), options), place | unlabelled, is_document=True)
        for path, place in zip(paths, places, strict=True)
    ]
    return [Input(folder, files)]

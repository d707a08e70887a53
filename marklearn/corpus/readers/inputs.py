"""From the paths that a user gives to the files to read, with what their places say of them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from marklearn.corpus.readers import eraser
from marklearn.corpus.readers.formats import FORMATS, format_of_document, format_of_file
from marklearn.corpus.readers.options import ReadOptions
from marklearn.corpus.readers.parsing.shapes import Located, Record
from marklearn.corpus.readers.parsing.source import Source
from marklearn.corpus.schema import split_named
from marklearn.errors import InputError, suggest
from marklearn.progress import counted, note

DOCUMENT_SUFFIXES = (".txt", ".text", ".md", ".html", ".htm", ".xhtml", ".docx")
_DATA_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
# What systems, editors and brat leave in a folder, and what describes a corpus.
_CLUTTER = re.compile(
    r"\..*|~\$.*|__MACOSX|thumbs\.db|desktop\.ini|.*\.conf|(readme|licen[cs]e)(\..*)?",
    re.IGNORECASE,
)
_ZAIDAN_FOLDER = re.compile(r"(?:with|no)Rats_(.+)")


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
    """What one annotator could have made: a file of data, or a folder of documents."""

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
    inputs: dict[Path, Input] = {}
    for path in map(Path, paths):
        found = _folder(path, options) if path.is_dir() else [_file(path, options, len(paths) > 1)]
        for each in found:
            inputs.setdefault(each.path.resolve(), each)
    return list(inputs.values())


def existing_file(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder. Check the path.")
    if not path.is_file():
        raise InputError(f"{path}: this is not a regular file. Save the data to a file first.")
    return path


def _text_of(path: Path) -> Path:
    """A brat annotation file stands for its text."""
    return existing_file(path).with_suffix(".txt") if path.suffix == ".ann" else path


def _file(path: Path, options: ReadOptions, among_others: bool) -> Input:
    path = existing_file(_text_of(path))
    # One empty text among many, as a shell pattern gives them, must not stop the rest.
    blank = among_others and path.suffix.lower() in DOCUMENT_SUFFIXES and not path.stat().st_size
    fields = {"id": path.stem, "label": _zaidan_class(path)}
    return Input(path, [File(Source(path, options), fields, is_document=blank)])


def _folder(folder: Path, options: ReadOptions) -> list[Input]:
    labels = options.labels and Path(options.labels).resolve()
    paths = [path for path in dict.fromkeys(_walk(folder)) if path.resolve() != labels]
    data = [path for path in paths if path.suffix.lower() in _DATA_SUFFIXES]
    documents = [
        path
        for path in paths
        # Some corpora number their files, and give them no suffix.
        if path.suffix.lower() in DOCUMENT_SUFFIXES or not path.suffix.strip(".0123456789")
    ]
    if (folder / "docs").is_dir() or (folder / "docs.jsonl").is_file():
        beside = [path for path in data if path.parent == folder and path.suffix == ".jsonl"]
        if annotations := [path for path in beside if eraser.recognises(Source(path, options))]:
            return [_file(path, options, True) for path in annotations]

    if options.format:
        of_documents = FORMATS[options.format].one_document
        chosen = documents if of_documents or options.format == "lines" else data
    else:
        of_documents = len(documents) >= len(data)
        chosen = documents if of_documents else data
    if not chosen:
        raise InputError(
            f"{folder}: the folder holds no file to read. "
            f"Its files should end in one of {', '.join(DOCUMENT_SUFFIXES + _DATA_SUFFIXES)}."
        )
    if others := sorted(set(paths) - set(chosen)):
        note(f"{folder}: left out {counted(len(others), 'file')} of another kind ({others[0]}).")
    if not of_documents:
        return [_file(path, options, True) for path in chosen]
    files = [
        File(Source(existing_file(path), options), _place(path, folder, options) | {"id": id}, True)
        for path, id in zip(chosen, _ids(chosen, folder), strict=True)
    ]
    return [Input(folder, files)]


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        seen.add(here := Path(parent).resolve())
        folders[:] = [name for name in _kept(folders) if (here / name).resolve() not in seen]
        yield from (_text_of(Path(parent, name)) for name in _kept(names))


def _kept(names: list[str]) -> list[str]:
    """The names that are not clutter, with 2 before 10."""
    kept = (name for name in sorted(names) if not _CLUTTER.fullmatch(name))
    return sorted(kept, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def _ids(paths: list[Path], folder: Path) -> list[str]:
    """The shortest names that tell the files apart."""
    relative = [path.relative_to(folder) for path in paths]
    for ids in ([it.stem for it in relative], [it.with_suffix("").as_posix() for it in relative]):
        if len(set(ids)) == len(ids):
            return ids
    return [path.as_posix() for path in relative]


def _place(path: Path, folder: Path, options: ReadOptions) -> Record:
    """The label and the split in a path such as train/billing/1.txt."""
    names = path.relative_to(folder).parts[:-1]
    split = split_named(names[0]) if names else None
    classes = names[1:] if split else names
    label = _zaidan_class(path) or "/".join(classes)
    return {"label": None if options.labels else label, "split": split}


def _zaidan_class(path: Path) -> str | None:
    match = _ZAIDAN_FOLDER.fullmatch(path.absolute().parent.name)
    return match[1] if match else None

"""From the paths that a user gives to the files to read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from marklearn.corpus.readers import folders
from marklearn.corpus.readers.formats import FORMATS, format_of_document, format_of_file
from marklearn.corpus.readers.options import ReadOptions
from marklearn.corpus.readers.parsing.shapes import Located, Record
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError, suggest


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
    source = Source(existing_file(folders.text_of(path)), options)
    # One empty text among many, as a shell pattern gives them, must not stop the rest.
    blank = among_others and source.suffix in folders.DOCUMENT_SUFFIXES and not source.start
    file = File(source, {"id": path.stem, "label": folders.zaidan_class(path)}, is_document=blank)
    is_lone_text = not (among_others or options.format) and file.format == "text"
    if is_lone_text and "\n" in source.head().strip():
        source.note("lines", "read as one document. If each line is one, pass --format lines.")
    return Input(source.path, [file])


def _folder(folder: Path, options: ReadOptions, among_folders: bool) -> list[Input]:
    paths, of_documents = folders.contents(folder, options)
    if not of_documents:
        return [_file(path, options, among_others=True) for path in paths]
    # Beside a table of labels, folders are batches rather than classes.
    unlabelled: Record = {"label": None} if options.labels else {}
    files = [
        File(Source(existing_file(path), options), place | unlabelled, is_document=True)
        for path, place in zip(paths, folders.places(paths, folder, among_folders), strict=True)
    ]
    return [Input(folder, files)]

"""Which files of a folder to read, and what their places say of them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from marklearn.corpus.readers import eraser
from marklearn.corpus.readers.formats import FORMATS
from marklearn.corpus.readers.options import ReadOptions
from marklearn.corpus.readers.parsing.shapes import Record
from marklearn.corpus.readers.parsing.source import Source
from marklearn.corpus.schema import split_named
from marklearn.errors import InputError
from marklearn.progress import counted, note

DOCUMENT_SUFFIXES = (".txt", ".text", ".md", ".html", ".htm", ".xhtml", ".docx")
DATA_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
# What systems, editors and brat leave in a folder, and what describes a corpus.
_CLUTTER = re.compile(
    r"\..*|~\$.*|__MACOSX|thumbs\.db|desktop\.ini|.*\.conf|(readme|licen[cs]e)(\..*)?",
    re.IGNORECASE,
)
_ZAIDAN_FOLDER = re.compile(r"(?:with|no)Rats_(.+)")


def contents(folder: Path, options: ReadOptions) -> tuple[list[Path], bool]:
    """The files to read, and whether each is one document rather than a file of data."""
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


def places(paths: list[Path], folder: Path, among_folders: bool) -> Iterator[Record]:
    """The id, label and split in paths such as train/billing/1.txt."""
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
    """A brat annotation file stands for its text."""
    return path.with_suffix(".txt") if path.suffix == ".ann" and path.is_file() else path


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        seen.add(here := Path(parent).resolve())
        folders[:] = [it for it in uncluttered(folders) if (here / it).resolve() not in seen]
        yield from (text_of(Path(parent, name)) for name in uncluttered(names))


def uncluttered(names: list[str]) -> list[str]:
    """The names that are not clutter, with 2 before 10."""
    kept = (name for name in sorted(names) if not _CLUTTER.fullmatch(name))
    return sorted(kept, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def _ids(relative: list[Path]) -> list[str]:
    """The shortest names that tell the files apart."""
    for ids in ([it.stem for it in relative], [it.with_suffix("").as_posix() for it in relative]):
        if len(set(ids)) == len(ids):
            return ids
    return [path.as_posix() for path in relative]

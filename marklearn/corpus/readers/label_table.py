"""The file that --labels names: ids, file names or texts, and their labels."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from marklearn.corpus.labels import label_key
from marklearn.corpus.readers import delimited, xlsx
from marklearn.corpus.readers.inputs import existing_file
from marklearn.corpus.readers.kinds import DOCUMENT_SUFFIXES
from marklearn.corpus.readers.parsing import cells, columns, table
from marklearn.corpus.readers.parsing.shapes import Located, one_or_many
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.corpus.record import Document
from marklearn.corpus.schema import parse_record
from marklearn.errors import InputError, error_context

_KEYS = {"id", "file", "filename", "name", "path", "text", "document", *columns.SYNONYMS["id"]}


class LabelTable:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self._path, self._matched = path, False
        self._labels: dict[str, Any] = {}
        # By a file's name without its suffix, and without its folders, where that is enough.
        self._by_stem: dict[str, set[Any]] = {}
        self._by_name: dict[str, set[Any]] = {}
        source = Source(existing_file(path), ReadOptions(encoding=encoding))
        for origin, key, label in _entries(source):
            # "a" stands for "a.pdf" and "a.docx" alike, which may differ from each other.
            same = [self._labels[it] for it in (key, _stem(key)) if it in self._labels]
            same += self._by_stem.get(key, ())
            if others := [it for it in same if label_key(it) != label_key(label)]:
                raise InputError(
                    f'{origin}: {columns.listed([_stem(key)])} has the label "{others[0]}" '
                    'further up. Keep one row, and for several labels list them: ["a", "b"].'
                )
            label = self._labels.setdefault(key, label)
            self._by_stem.setdefault(_stem(key), set()).add(label)
            for name in (key, _stem(key)):
                self._by_name.setdefault(PurePosixPath(name).name, set()).add(label)

    def label(self, document: Document) -> Document:
        name = _key(document.id)
        keys = _key(document.text), name, _stem(name)
        found = [self._labels[key] for key in keys if key in self._labels]
        short = self._by_stem.get(name) or self._by_name.get(name) or set()
        if not found and len(short) == 1:
            found = list(short)
        self._matched |= bool(found)
        return replace(document, label=found[0]) if found else document

    @property
    def classes(self) -> set[Any]:
        labels = self._labels.values()
        return {each for it in labels for each in (it if isinstance(it, tuple) else [it])}

    def check_used(self) -> None:
        if not self._matched:
            raise InputError(
                f"{self._path}: none of its rows names a document that was read. "
                "List each document's id or file name beside its label."
            )


def _key(value: Any) -> str:
    return " ".join(str(value).split()).replace("\\", "/")


def _stem(key: str) -> str:
    stem, dot, suffix = key.rpartition(".")
    return stem if dot + suffix.lower() in (*DOCUMENT_SUFFIXES, ".ann") else key


def _entries(source: Source) -> Iterator[tuple[str, str, Any]]:
    for origin, row in _rows(source):
        with error_context(origin):
            name = columns.only("label", columns.candidates("label", row, source.options))
            keys = [value for key, value in row.items() if columns.plain(key) in _KEYS]
            if name is None or not keys:
                raise InputError(
                    f'expected the columns "id" (or "file") and "label", not {columns.listed(row)}.'
                    " Rename them."
                )
        label = cells.as_label(row[name])
        label = one_or_many(label) if label and isinstance(label, list) else label
        label = parse_record({"text": "", "label": label}, origin, 0).label
        if label is not None:
            yield from ((origin, _key(key), label) for key in table.filled(keys))


def _rows(source: Source) -> Iterable[Located]:
    if xlsx.recognises(source):
        with xlsx.open_sheet(source) as (place, rows):
            return _named(list(rows()), place, source)
    if source.is_json:
        return source.each(lambda record: [record] if "label" in record else [])
    return _named(list(delimited.rows(source)), str(source.path), source)


def _named(rows: list[table.Row], place: str, source: Source) -> list[Located]:
    sheet = table.open_table(iter(rows), place, source)
    if len(table.filled(sheet.names)) == 2 and not any(
        columns.plain(name) in _KEYS for name in sheet.names
    ):
        # Two columns need no header. If they have one, it is a row that matches nothing.
        pairs = [(number, table.filled(row)) for number, row in rows]
        named = [
            (f"{place}, row {number}", {"id": pair[0], "label": pair[1]})
            for number, pair in pairs
            if len(pair) == 2
        ]
    else:
        named = list(sheet.rows(ragged=True))
    return [
        (origin, {name: table.scalar(cell, columns.plain(name)) for name, cell in row.items()})
        for origin, row in named
    ]

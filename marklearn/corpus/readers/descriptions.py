"""The file that --descriptions names: a table of the classes, each with a sentence or keywords."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marklearn.corpus.labels import label_key
from marklearn.corpus.readers import delimited, xlsx
from marklearn.corpus.readers.inputs import existing_file
from marklearn.corpus.readers.parsing import columns, table
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.errors import InputError
from marklearn.terminal import one_line

_LABEL = ("label", "class", "category", "topic", "tag", "name")
_DESCRIPTION = ("description", "definition", "keywords", "criteria", "meaning", "text")
Entry = tuple[str, Any, Any]


def read_descriptions(path: Path) -> dict[str, str]:
    """Return each label's description, in the file's order. A class may have an empty one."""
    source = Source(existing_file(path), ReadOptions())
    found: dict[str, tuple[str, str]] = {}
    is_json = not xlsx.recognises(source) and source.is_json
    for origin, label, text in (_json_entries if is_json else _table_entries)(source):
        if isinstance(text, list):
            text = ", ".join(map(str, text))
        if isinstance(label, list | dict) or isinstance(text, dict):
            raise InputError(f"{origin}: expected one label and its description, as text.")
        label = str(table.scalar(label, "label")).strip()
        text = " ".join(str(table.scalar(text, "text")).split())
        if not text and not any(map(str.isalnum, label)):
            continue
        if not label:
            raise InputError(f"{origin}: the description has no label. Add it, or remove the row.")
        if found.setdefault(label_key(label), (label, text))[1] != text:
            raise InputError(
                f'{origin}: "{one_line(label)}" is described further up too. Join the two rows.'
            )
    if not found:
        raise InputError(
            f'{path}: it names no class. Give it the columns "label" and "description".'
        )
    return dict(found.values())


def _json_entries(source: Source) -> Iterator[Entry]:
    """Read records with the two keys, or an object that maps labels to descriptions."""
    for origin, record in source.each(lambda record: [record]):
        if positions := _positions(list(record)):
            values = list(record.values())
            yield origin, values[positions[0]], values[positions[1]]
        elif "label" in record:
            raise InputError(f'{origin}: the record has no "description". Add that key.')
        else:
            yield from ((origin, label, text) for label, text in record.items())


def _table_entries(source: Source) -> Iterator[Entry]:
    if xlsx.recognises(source):
        with xlsx.open_sheet(source) as (place, read_rows):
            rows = list(read_rows())
    else:
        place, rows = str(source.path), list(delimited.rows(source))
    for start, (_, header) in enumerate(rows[: table.ROWS_SEARCHED], 1):
        if positions := _positions(list(header)):
            for number, row in rows[start:]:
                if table.filled(row[len(header) :]):
                    raise InputError(
                        f"{place}, row {number}: it has more cells than the header. Put double "
                        "quotes around a description that holds the separator."
                    )
                padded = [*row, *[None] * len(header)]
                yield f"{place}, row {number}", padded[positions[0]], padded[positions[1]]
            return
    # Without known names, a first row could be a header or a class.
    raise InputError(
        f'{place}: it has no header with the columns "label" and "description". Add that row.'
    )


def _positions(names: list[Any]) -> tuple[int, int] | None:
    """Return where the label and the description stand among the names, if both do."""
    plain = [columns.plain(str(name)) for name in names]
    labels, texts = (
        [index for word in words for index, name in enumerate(plain) if name in (word, f"{word}s")]
        for words in (_LABEL, _DESCRIPTION)
    )
    return (labels[0], texts[0]) if labels and texts else None

"""The file that --descriptions names: a table of the classes, each with a sentence or keywords."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from marklearn.corpus.colours import parse_colour
from marklearn.corpus.labels import label_key
from marklearn.corpus.readers import delimited, xlsx
from marklearn.corpus.readers.inputs import existing_file
from marklearn.corpus.readers.parsing import columns, table
from marklearn.corpus.readers.parsing.joining import cell_text
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.errors import InputError, error_context
from marklearn.terminal import one_line

_LABEL = ("label", "class", "category", "topic", "tag", "name", "code", "clause")
_DESCRIPTION = ("description", "definition", "keywords", "criteria", "meaning", "text")
_COLOUR = ("colour", "color", "highlightcolour", "highlightcolor")
# A row's place, its label, its description and its colours.
Entry = tuple[str, Any, Any, Any]


def read_descriptions(path: Path) -> dict[str, str]:
    """Return each label's description, in the file's order. A class may have an empty one."""
    found: dict[str, tuple[str, str]] = {}
    for origin, label, text, _ in _entries(path):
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


def read_colours(path: Path) -> dict[str, str]:
    """Return the label of each colour, by its name in NAMED_COLOURS or as #rrggbb."""
    found: dict[str, str] = {}
    for origin, label, _, cell in _entries(path):
        label = str(table.scalar(label, "label")).strip()
        with error_context(origin):
            for written in table.filled(re.split(r"[,;/|]| or | and ", cell_text(cell))):
                if not label:
                    raise InputError("the colour has no label. Add it, or remove the row.")
                other = found.setdefault(colour := parse_colour(written), label)
                if label_key(other) != label_key(label):
                    raise InputError(
                        f'{colour} is the colour of "{one_line(other)}" too. Give each class its '
                        "own, as `marklearn check` names them."
                    )
    return found


def _entries(path: Path) -> Iterator[Entry]:
    source = Source(existing_file(path), ReadOptions())
    is_json = not xlsx.recognises(source) and source.is_json
    return (_json_entries if is_json else _table_entries)(source)


def _json_entries(source: Source) -> Iterator[Entry]:
    """Read records with the two keys, or an object that maps labels to descriptions."""
    for origin, record in source.each(lambda record: [record]):
        if positions := _positions(list(record)):
            yield _entry(origin, list(record.values()), positions)
        elif "label" in record:
            raise InputError(f'{origin}: the record has no "description". Add that key.')
        else:
            yield from ((origin, label, text, None) for label, text in record.items())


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
                yield _entry(f"{place}, row {number}", row, positions)
            return
    # Without known names, a first row could be a header or a class.
    raise InputError(
        f'{place}: it has no header with the columns "label" and "description". Add that row.'
    )


def _entry(origin: str, row: Sequence[Any], positions: list[int | None]) -> Entry:
    label, text, colour = (None if at is None or at >= len(row) else row[at] for at in positions)
    return origin, label, text, colour


def _positions(names: list[Any]) -> list[int | None]:
    """Return where the label, the description and the colour stand. One of the last two will do."""
    plain = [columns.plain(str(name)) for name in names]
    label, text, colour = (
        next((at for it in words for at, name in enumerate(plain) if name in (it, f"{it}s")), None)
        for words in (_LABEL, _DESCRIPTION, _COLOUR)
    )
    return [] if label is None or text is colour is None else [label, text, colour]

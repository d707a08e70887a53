"""Excel workbooks."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from marklearn.corpus.readers.parsing import columns, table
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError, suggest

_LAST_ROW = 1_048_576
# How Excel stores a carriage return and other control characters.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F])_")


def recognises(source: Source) -> bool:
    return any(part.startswith("xl/") for part in source.parts)


def read(source: Source) -> Iterator[Located]:
    with open_sheet(source) as (place, rows):
        sheet = table.open_table(rows, place, source.options)
        yield from table.records(sheet, source, ragged=True)


@contextmanager
def open_sheet(source: Source) -> Iterator[tuple[str, Iterator[table.Row]]]:
    """Yield the place and the rows of the sheet that holds the data."""
    import openpyxl

    if not recognises(source):
        raise InputError(f"{source.path}: this is not an .xlsx workbook. Leave --format out.")
    # Given a name instead of a file, openpyxl would insist on the suffix.
    with source.path.open("rb") as file:
        with _damage_explained(source):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = {str(sheet.title): sheet for sheet in book.worksheets}
        name = _chosen(sheets, source)
        place = f'{source.path}, sheet "{name}"' if len(sheets) > 1 else str(source.path)
        yield place, _rows(sheets[name], source)


@contextmanager
def _damage_explained(source: Source) -> Iterator[None]:
    try:
        # openpyxl warns of features that it would lose on saving, and we never save.
        with warnings.catch_warnings(action="ignore"):
            yield
    # It has no error of its own: a broken part raises whatever its parser trips on.
    except Exception as error:
        raise InputError(
            f"{source.path}: the workbook cannot be read. Open it in a spreadsheet program "
            "and save it again as .xlsx or CSV."
        ) from error


def _chosen(sheets: dict[str, Any], source: Source) -> str:
    if (given := source.options.sheet) is not None:
        for name in sheets:
            if name.strip().casefold() == given.strip().casefold():
                return name
        raise InputError(f'{source.path}: there is no sheet "{given}". {suggest(given, sheets)}')
    scores = {
        name: min(table.find_header(top, source.options)[1], table.SURE)
        for name, sheet in sheets.items()
        if sheet.sheet_state == "visible" and (top := table.top_rows(_rows(sheet, source)))
    }
    if not scores:
        raise InputError(f"{source.path}: no visible sheet has any rows. Export the data again.")
    best = [name for name, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"{source.path}: any of the sheets {columns.listed(best)} could hold the data. "
            "Name one with --sheet."
        )
    return best[0]


def _rows(sheet: Any, source: Source) -> Iterator[table.Row]:
    sheet.reset_dimensions()  # Some programs state a size that cuts the data off.
    rows = sheet.iter_rows(values_only=True)
    for number in count(1):
        with _damage_explained(source):
            if (row := next(rows, None)) is None:
                return
            if number > _LAST_ROW:
                raise ValueError("more rows than a sheet can have")
        yield number, [_unescaped(cell) if isinstance(cell, str) else cell for cell in row]


def _unescaped(cell: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell)

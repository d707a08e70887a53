"""Excel workbooks."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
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
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)["']""")


def recognises(source: Source) -> bool:
    return any(part.startswith("xl/") for part in source.parts)


def read(source: Source) -> Iterator[Located]:
    with open_sheet(source) as (place, rows):
        yield from table.records(lambda: table.open_table(rows(), place, source), ragged=True)


@contextmanager
def open_sheet(source: Source) -> Iterator[tuple[str, Callable[[], Iterator[table.Row]]]]:
    """Yield the place of the sheet that holds the data, and a function that reads its rows."""
    import openpyxl

    if not recognises(source):
        raise InputError(f"{source.path}: this is not an .xlsx workbook. Leave --format out.")
    # Given a name instead of a file, openpyxl would insist on the suffix.
    with source.binary() as file:
        with _damage_explained(source):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = {str(sheet.title): sheet for sheet in book.worksheets}
        name = _chosen(sheets, source)
        place = f'{source.path}, sheet "{name}"' if len(sheets) > 1 else str(source.path)
        if source.report:
            others = (f'{source.path}, sheet "{other}"' for other in sheets if other != name)
            source.report.other_files |= dict.fromkeys(others)
        with _damage_explained(source):
            merged = _merged_cells(sheets[name])
        yield place, lambda: _filled_down(_rows(sheets[name], source), merged)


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


def _merged_cells(sheet: Any) -> dict[int, dict[int, int]]:
    """Return the last row of each cell that is merged downwards, by its first row and column."""
    from openpyxl.utils import column_index_from_string

    merged: dict[int, dict[int, int]] = defaultdict(dict)
    # openpyxl reads merged cells only when it holds the whole sheet in memory.
    with sheet._get_source() as xml:
        window = b""
        while chunk := xml.read(1 << 20):
            window = window[-100:] + chunk
            for column, first, last in _MERGED.findall(window):
                merged[int(first)][column_index_from_string(column.decode()) - 1] = int(last)
    return merged


def _filled_down(
    rows: Iterator[table.Row], merged: dict[int, dict[int, int]]
) -> Iterator[table.Row]:
    """Repeat a merged cell's value in each of its rows that holds anything."""
    above: dict[int, tuple[int, Any]] = {}
    for number, row in rows:
        above = {column: held for column, held in above.items() if held[0] >= number}
        if above and table.filled(row):
            row = [*row, *[None] * (max(above) + 1 - len(row))]
            row = [above[at][1] if at in above and it is None else it for at, it in enumerate(row)]
        starts = merged.get(number, {})
        above |= {
            column: (last, row[column]) for column, last in starts.items() if column < len(row)
        }
        yield number, row


def _unescaped(cell: str) -> str:
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), cell)

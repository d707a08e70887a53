"""One writer for each kind of output file."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

from marklearn.corpus.schema import json_line
from marklearn.errors import InputError
from marklearn.files import atomic_file, atomic_text, write_csv
from marklearn.outputs.rows import Row, outcomes_of
from marklearn.outputs.sheet import Sheet
from marklearn.progress import counted, note

_XLSX_ROWS, _XLSX_CELL_CHARACTERS, _XLSX_EXACT_NUMBERS = 1_048_575, 32_767, 10**15
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _jsonl(path: Path, sheet: Sheet) -> None:
    with atomic_text(path) as file:
        file.writelines(map(json_line, sheet.rows()))


def _delimited(path: Path, sheet: Sheet, delimiter: str) -> None:
    write_csv(path, *sheet.table(), delimiter=delimiter)


def _xlsx(path: Path, sheet: Sheet) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if sheet.count > _XLSX_ROWS:
        raise InputError(f"{path}: a sheet holds {_XLSX_ROWS:,} rows at most. Write CSV instead.")
    book = Workbook(write_only=True)
    page, cut = book.create_sheet("predictions"), 0
    page.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        nonlocal cut
        # A spreadsheet would round the last digits of a long id.
        if (
            isinstance(value, int | float)
            and not -_XLSX_EXACT_NUMBERS < value < _XLSX_EXACT_NUMBERS
        ):
            value = str(value)
        if not isinstance(value, str):
            return value
        cut += len(value) > _XLSX_CELL_CHARACTERS
        escaped = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        text = WriteOnlyCell(page, escaped[:_XLSX_CELL_CHARACTERS])
        # Or one that starts with = would be stored as a formula.
        text.data_type = "s"
        return text

    columns, rows = sheet.table()
    page.append([cell(name) for name in columns])
    for row in rows:
        page.append([cell(row.get(name)) for name in columns])
    with atomic_file(path) as draft:
        book.save(draft)
    if cut:
        note(
            f"{path}: cut {counted(cut, 'cell')} to the {_XLSX_CELL_CHARACTERS:,} characters that "
            "a spreadsheet holds. CSV and JSONL keep them whole."
        )


def _html(path: Path, sheet: Sheet) -> None:
    from marklearn.pages import template

    page = template("predictions.html").generate(sheet=sheet, pieces=_pieces, outcomes=outcomes_of)
    with atomic_text(path) as file:
        file.writelines(page)


def _pieces(row: Row) -> Iterator[tuple[str, str, float]]:
    """The whole text in order: each piece, its weights, and the largest as a share of the top."""
    text, position = row["text"], 0
    in_order = sorted(row["evidence"], key=itemgetter("start"))
    for (start, end), group in groupby(in_order, itemgetter("start", "end")):
        own = list(group)
        weights = ", ".join(f"{each.get('label', 'weight')} {each['weight']:.2f}" for each in own)
        yield text[position:start], "", 0
        yield text[start:end], weights, own[0]["weight"] / row["evidence"][0]["weight"]
        position = end
    yield text[position:], "", 0


WRITERS: dict[str, Callable[[Path, Sheet], None]] = {
    ".jsonl": _jsonl,
    ".csv": partial(_delimited, delimiter=","),
    ".tsv": partial(_delimited, delimiter="\t"),
    ".xlsx": _xlsx,
    ".html": _html,
}


def writer_for(path: Path) -> Callable[[Path, Sheet], None]:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"{path}: end the output's name with one of {', '.join(WRITERS)}.")
    return WRITERS[path.suffix.lower()]

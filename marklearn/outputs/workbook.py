"""An Excel workbook: the rows, and with several labels the table of documents by label."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from marklearn.corpus.reasons import UNREADABLE
from marklearn.errors import InputError
from marklearn.files import atomic_file
from marklearn.outputs.passages import tint
from marklearn.outputs.rows import Row
from marklearn.outputs.sheet import Finding, Sheet
from marklearn.terminal import counted, note

_ROWS, _CELL_CHARACTERS, _EXACT_NUMBERS, _LINKS = 1_048_575, 32_767, 10**15, 65_530
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# In characters.
_NAME_WIDTH, _PASSAGE_WIDTH = 30, 48


def write_workbook(path: Path, sheet: Sheet) -> None:
    if sheet.count > _ROWS:
        raise InputError(f"{path}: a sheet holds {_ROWS:,} rows at most. Write CSV instead.")
    with atomic_file(path) as draft:
        book = _Workbook(draft)
        columns, rows = sheet.table()
        book.add_sheet("predictions")
        book.append([*map(book.cell, columns)])
        for row in rows:
            book.append([book.cell(row.get(name)) for name in columns])
        if sheet.multi_label:
            _add_table_by_label(book, sheet)
        book.save()
    if book.cut_cells:
        note(
            f"{path}: cut {counted(book.cut_cells, 'cell')} to the {_CELL_CHARACTERS:,} characters "
            "that a spreadsheet holds. CSV and JSONL keep them whole."
        )


def _add_table_by_label(book: "_Workbook", sheet: Sheet) -> None:
    from openpyxl.styles import Alignment, Font, PatternFill

    wrapped = Alignment(wrap_text=True, vertical="top")
    bold, faint, linked = Font(bold=True), Font(color="666666"), Font(color="0563c1", u="single")

    def styled(text: str, **style: object) -> Any:
        cell = book.cell(text)
        for name, value in {"alignment": wrapped, **style}.items():
            setattr(cell, name, value)
        return cell

    def found(row: Row, finding: Finding) -> Any:
        if not finding.passage:
            return styled(finding.remark, **{} if finding.is_found else {"font": faint})
        words = " ".join(row["text"][finding.passage.start : finding.passage.end].split())
        return styled(f"{words}\n({finding.remark})")

    book.add_sheet("by label", [_NAME_WIDTH, *[_PASSAGE_WIDTH] * len(sheet.classes), _NAME_WIDTH])
    heads = [
        styled(name, font=bold, fill=PatternFill("solid", tint(colour)))
        for name, colour in sheet.colours.items()
    ]
    book.append([styled("file", font=bold), *heads, styled("to check", font=bold)])
    for number, row in enumerate(sheet.rows()):
        name = styled(str(row["id"]))
        if sheet.is_index and row["copy"] and number < _LINKS:
            name.hyperlink, name.font = quote(row["copy"]), linked
        cells = [found(row, each) for each in sheet.findings_of(row)]
        book.append([name, *cells, styled(row.get(UNREADABLE) or row.get("reason", ""))])


class _Workbook:
    """Streams rows to its last sheet, at which it opens. Text is never taken for a formula."""

    def __init__(self, draft: Path) -> None:
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

        self._draft, self._book, self._new_cell = draft, Workbook(write_only=True), WriteOnlyCell
        self.cut_cells = 0

    def add_sheet(self, title: str, widths: Sequence[int] = ()) -> None:
        from openpyxl.utils import get_column_letter
        from openpyxl.worksheet._writer import ALL_TEMP_FILES, WorksheetWriter

        self._sheet = sheet = self._book.create_sheet(title)
        self._book.active = number = len(self._book.worksheets) - 1
        sheet.freeze_panes = "B2" if widths else "A2"
        for column, width in enumerate(widths, start=1):
            sheet.column_dimensions[get_column_letter(column)].width = width
        # openpyxl would stream the rows to the system's temporary folder, where a kill leaves
        # them for good. Beside the draft, the next run finds them.
        ALL_TEMP_FILES.append(scratch := f"{self._draft}.{number}.xml")
        vars(sheet)["_writer"] = writer = WorksheetWriter(sheet, scratch)
        writer.write_top()

    def cell(self, value: Any) -> Any:
        # A spreadsheet would round the last digits of a long id.
        if isinstance(value, int | float) and not -_EXACT_NUMBERS < value < _EXACT_NUMBERS:
            value = str(value)
        if not isinstance(value, str):
            return value
        self.cut_cells += len(value) > _CELL_CHARACTERS
        escaped = _NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        text = self._new_cell(self._sheet, escaped[:_CELL_CHARACTERS])
        # Or one that starts with = would be stored as a formula.
        text.data_type = "s"
        return text

    def append(self, cells: list[Any]) -> None:
        self._sheet.append(cells)

    def save(self) -> None:
        self._book.save(self._draft)

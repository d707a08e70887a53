import zipfile
from datetime import datetime

import openpyxl
import pytest

ROWS = [["text", "label"], ["I [[paid]]", "billing"]]


@pytest.fixture
def workbook(write):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(path := write("a.xlsx", b""))
        return path

    return workbook


def test_table_is_found_below_a_title_and_behind_a_sheet_of_notes(workbook, read):
    data = [["March"], [], *([None, *row] for row in ROWS)]
    [it] = read(workbook(Notes=[["Message"], ["from us"]], Data=data))
    assert (it.text, it.label, it.origin) == ("I paid", "billing", 'a.xlsx, sheet "Data", row 4')


def test_two_sheets_of_data_need_the_flag(workbook, refusal, seen):
    path = workbook(March=ROWS, April=[["text"], ["hi"]])
    assert "--sheet" in refusal(path)
    assert 'Did you mean "April"?' in refusal(path, sheet="Apirl")
    assert seen(path, sheet="april") == [("hi", None, [])]


def test_numbers_are_text_only_where_text_belongs(workbook, read):
    day = datetime(2025, 3, 1)
    path = workbook(S=[["id", "text", "label", "rationales", "Day"], [3.0, 502, 0, 502, day, 1.5]])
    [it] = read(path)
    assert (it.id, it.text, it.label, len(it.rationales)) == (3, "502", 0, 1)
    assert it.extra == {"Day": day, "column 6": 1.5}


def test_escaped_carriage_return_is_restored(workbook, read):
    assert read(workbook(S=[["text"], ["a_x000D_\nb"]]))[0].text == "a\r\nb"


def test_wrong_stated_size_loses_no_rows(workbook, write, seen):
    with zipfile.ZipFile(workbook(S=ROWS)) as archive:
        parts = {it: archive.read(it).replace(b"A1:B2", b"A1:A1") for it in archive.namelist()}
    assert seen(write("b.xlsx", parts)) == [("I paid", "billing", ["paid"])]


def test_damaged_workbook_is_refused(workbook, write, refusal):
    assert "damaged" in refusal(write("b.xlsx", workbook(S=ROWS).read_bytes()[:-40]))
    assert "cannot be read" in refusal(write("c.xlsx", {"xl/workbook.xml": "<"}))


def test_merged_label_cell_labels_all_of_its_rows(tmp_path, read):
    book = openpyxl.Workbook()
    for row in [["text", "label"], ["a", "x"], ["b"], [], ["c"], ["d"]]:
        book.active.append(row)
    book.active.merge_cells("B2:B5")
    book.save(tmp_path / "a.xlsx")
    assert [it.label for it in read(tmp_path / "a.xlsx")] == ["x", "x", "x", None]

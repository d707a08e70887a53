import json

import pytest
from openpyxl import Workbook

from marklearn.corpus.readers.descriptions import read_descriptions
from marklearn.errors import InputError

EXPECTED = {"billing": "Charges, refunds, fees", "1": "Café; crashes", "other": ""}
RECORDS = [{"label": label, "description": text} for label, text in EXPECTED.items()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "d.csv",
            'label,description\nbilling,"Charges, refunds, fees"\n1,Café; crashes\nother\n--',
        ),
        (
            "d.csv",
            '\ufeffCategory;Keywords\r\nbilling ;Charges, refunds, fees\r\n;\r\n1.0;"Café; crashes"'
            "\r\nother\r\n",
        ),
        (
            "d.tsv",
            "Definition\tid\tClass\nCharges, refunds, fees\t7\tbilling\nCafé; crashes\t8\t1\n"
            "\t9\tother\n",
        ),
        ("d.jsonl", "\n".join(map(json.dumps, RECORDS))),
        ("d.json", json.dumps(RECORDS)),
        ("d.json", json.dumps(EXPECTED | {"billing": ["Charges", "refunds", "fees"]})),
    ],
)
def test_every_table_gives_the_same_descriptions(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_descriptions(tmp_path / name) == EXPECTED


def test_a_workbook_with_a_title_row_reads_too(tmp_path):
    book = Workbook()
    for row in (["Our categories"], [], ["Label", "Description"], *EXPECTED.items()):
        book.active.append([1 if cell == "1" else cell for cell in row])
    book.save(tmp_path / "d.xlsx")
    assert read_descriptions(tmp_path / "d.xlsx") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("billing,Charges\ntechnical,Crashes\n", "no header"),
        ("label,description\n", "names no class"),
        ("label,description\nbilling,Fees\nBilling,Refunds\n", "row 3: .* further up"),
        ("label,description\nbilling,Fees\n,Refunds\n", "row 3: the description has no label"),
        ("label,description\nbilling,Fees, refunds\nx,y\n", "row 2: .* double quotes"),
        ('{"label": "billing", "about": "Fees"}', 'has no "description"'),
    ],
)
def test_an_unclear_table_gets_a_message(tmp_path, content, message):
    (tmp_path / "d.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        read_descriptions(tmp_path / "d.txt")

from pathlib import Path

import numpy as np
import pytest
from openpyxl import Workbook
from support import document, json_lines, multi_label_records, records, write_records

from marklearn.corpus.predictions import read_predictions
from marklearn.errors import InputError


@pytest.fixture
def read(tmp_path):
    def call(content, name="answers.csv"):
        if isinstance(content, str):
            (tmp_path / name).write_text(content)
            return read_predictions(tmp_path / name)
        return read_predictions(write_records(tmp_path / "answers.jsonl", content))

    return call


def labels(matches):
    return [row and row.label for row in matches.rows]


def quoted(row):
    return [row.text[each.start : each.end] for each in row.evidence]


@pytest.mark.parametrize(
    "make", [records, pytest.param(multi_label_records, marks=pytest.mark.slow)]
)
def test_every_output_of_predict_reads_back_alike(cli, make):
    cli("train", write_records("train.jsonl", make(60)), "-o", "model", "--encoder", "tfidf")
    pile = [{"id": it["id"], "text": "=" + it["text"]} for it in make(8, seed=1)]
    write_records("pile.jsonl", [*pile, {"id": "blank", "text": " "}])
    expected = json_lines(cli("predict", "model", "pile.jsonl", "--explain").out)[:8]
    for name in ("p.jsonl", "p.csv", "p.tsv", "p.xlsx", "p.ris", "p.html", "copies"):
        cli("predict", "model", "pile.jsonl", "--explain", "-o", name)
        file = read_predictions(Path(name))
        assert file.multi_label == (make is multi_label_records), name
        assert (file.rows[-1].label, file.rows[-1].reason) == (None, "empty text"), name
        for row, own in zip(
            file.match([document(**it) for it in pile]).rows, expected, strict=True
        ):
            assert row.label == (tuple(own["label"]) if file.multi_label else own["label"]), name
            sure = min(max(p, 1 - p) for p in own["probabilities"].values())
            assert row.confidence == pytest.approx(sure, abs=0.001), name
            spans = {(each["start"], each["end"]) for each in own["evidence"]}
            assert {(each.start, each.end) for each in row.evidence} <= spans, name
            assert bool(row.evidence) == bool(spans), name


def test_no_quote_is_called_lost_where_neither_side_has_a_text(read):
    assert read("id,label,quote\nT1,a,Hi\n").match([document("", id="T1")]).lost_quotes == 0


def test_columns_that_passed_through_predict_are_not_taken_for_its_own(read):
    own = {"id": 1, "label": "a", "probabilities": {"a": 0.6, "b": 0.4}, "text": "Hi there"}
    (row,) = read([own | {"score": 250, "rationales": ["Hi"], "prediction": "b"}]).rows
    assert (row.label, row.confidence, row.evidence) == ("a", 0.6, ())


def test_a_files_name_matches_the_id_that_it_is_read_with(read):
    file = read("file,label\n2023/acme.pdf,a\nbirch,b\ncedar.pdf,c\ncedar.docx,d\n")
    documents = [document("Terms.", id=id) for id in ("acme", "birch.docx", "cedar", "x/acme.pdf")]
    assert labels(file.match(documents)) == ["a", "b", None, None]


def test_a_vendors_workbook_is_read_by_its_usual_names(tmp_path):
    book = Workbook()
    for row in (
        ["Delivery 3"],
        [
            "Ticket ID",
            "Subject",
            "Body",
            "Label",
            "Predicted label",
            "Certainty",
            "Quote",
            "Reason",
        ],
        [7, "Bill", "I was charged twice.", "truth", "Billing ", "93%", "Charged twice", "money"],
        [8, "App", "It crashed.", "truth", "billing", "low", "not there", None],
        [9, "App", "It froze.", "truth", "billing", None, None, None],
    ):
        book.active.append(row)
    book.save(tmp_path / "vendor.xlsx")
    file = read_predictions(tmp_path / "vendor.xlsx")
    assert (file.classes, [row.id for row in file.rows]) == (["billing"], [7, 8, 9])
    assert [row.confidence for row in file.rows] == [0.93, 0.3, None]
    assert file.rows[0].text == "Bill\n\nI was charged twice."
    assert (quoted(file.rows[0]), file.rows[0].reason) == (["charged twice"], None)
    assert file.match([row.as_document() for row in file.rows]).lost_quotes == 1


def test_confidences_come_to_one_scale_or_are_refused(read):
    file = read("id,label,confidence\na,x,90\nb,y,1\n")
    assert [row.confidence for row in file.rows] == [0.9, 0.01]
    with pytest.raises(InputError, match=r"row 3: the confidence is 0.8, and others reach 90"):
        read("id,label,confidence\na,x,90\nb,y,0.8\n")
    with pytest.raises(InputError, match=r'row 2: the confidence is "sure"'):
        read("id,label,confidence\na,x,sure\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,verdict\na,x\n", 'needs the columns "id" or "text", and "label"'),
        ("id,label\na,\n", "no row has a label"),
        ("id,label\na,x\na,y\n", 'row 3: the id "a" has another label'),
    ],
)
def test_a_file_that_says_nothing_certain_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_id_never_matches_another_text(read, capsys):
    file = read(
        [
            {"id": "row-1", "text": "Second", "label": "b"},
            {"id": "row-2", "text": "first ", "label": "a"},
            {"id": "row-3", "label": "c"},
            {"id": 4, "text": "Something else", "label": "d"},
            {"id": 5, "label": "e"},
        ]
    )
    ids = ["row-1", "row-2", "row-3", "4", "5"]
    texts = ["First", "Second", "Third", "Fourth", "Fifth"]
    matches = file.match([document(text, id=id) for id, text in zip(ids, texts, strict=True)])
    assert (labels(matches), matches.missing, matches.unused) == (["a", "b", None, None, "e"], 2, 2)
    matches.report()
    assert "3 of 5 documents have a row" in capsys.readouterr().err
    with pytest.raises(InputError, match="no row matches any of the 1 document"):
        file.match([document("Third", id="row-3")]).report()


def test_repeats_of_a_text_take_its_rows_in_turn(read):
    file = read("text,label\nHi,a\nHi,b\n")
    assert file.match(3 * [document("Hi")]).places == [0, 1, 0]


def test_evidence_follows_its_words_into_the_documents_text(read):
    body = "Since Monday I was charged twice for one order."
    file = read(
        [
            {"id": "a", "text": body, "label": "1", "evidence": [{"start": 19, "end": 32}]},
            {"id": "b", "label": "1", "evidence": ["it crashed", [0, 3], [5, 99]]},
        ]
    )
    documents = [document(f"My bill\n\n{body}", id="a"), document("So, It crashed.", id="b")]
    matches = file.match(documents, classes=[0, 1])
    assert [*map(quoted, matches.rows)] == [["charged twice"], ["It crashed", "So,"]]
    assert (labels(matches), matches.lost_quotes) == ([1, 1], 1)


def test_a_text_that_a_spreadsheet_cut_still_matches(read):
    text = "word " * 9000
    file = read([{"id": "row-1", "text": text[:32_767], "label": "a"}])
    assert labels(file.match([document(text), document(text, id="x")])) == ["a", "a"]


def test_a_label_that_was_set_aside_is_kept_but_an_unread_document_has_none(read):
    stated = {"probabilities": {"a": 0.4, "b": 0.6}}
    file = read(
        [
            {"id": 1, "label": None, "reason": "low confidence", **stated},
            {"id": 2, "label": None, "reason": "unreadable", "unreadable": "page 2", **stated},
            {"id": 3, "label": None, "reason": "low confidence", "suggestion": "a"},
            {"id": 4, "label": "a", "confidence": 0.8, "channel": "mail"},
        ]
    )
    found = [(row.label, row.confidence, row.unread) for row in file.rows]
    assert found == [("b", 0.6, None), (None, None, "page 2"), ("a", None, None), ("a", 0.8, None)]
    expected = [[0.4, 0.6], [np.nan, np.nan], [1, 0], [0.8, 0.2]]
    np.testing.assert_allclose(file.probabilities(file.rows, ["a", "b"]), expected)
    assert read([row.as_record() for row in file.rows]).rows == file.rows

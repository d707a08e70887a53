"""Imperfect rows are mended where that is safe, and otherwise listed, counted and skippable."""

from pathlib import Path

import pytest

from marklearn.corpus.checked import read_answers
from marklearn.corpus.loading import read_records
from marklearn.corpus.read_report import ReadReport
from marklearn.corpus.readers import ReadOptions, detect_format, read_documents
from marklearn.errors import InputError

FILES = {
    "a.csv": 'text,rationales\nx,y\none,\n"a" b,\ntwo,\na,b,c\n',
    "a.jsonl": '{"text": "x", "label": 0.5}\n{"text": "one"}\n{"text": \n{"text": "two"}\n7',
}


@pytest.mark.parametrize("name", FILES)
def test_all_bad_rows_are_listed_and_one_flag_goes_on(name, write, refusal, capsys):
    path, report = write(name, FILES[name]), ReadReport()
    places = {"a.csv": ["row 2", "row 4", "row 6"], "a.jsonl": ["line 1", "line 3", "line 5"]}[name]
    message = refusal(path)
    found = read_documents([path], ReadOptions(skip_bad_rows=True), report)
    assert [it.text for it in found] == ["one", "two"]
    assert (report.read, report.counts()) == (5, {"bad row": 3})
    for shown in (message, capsys.readouterr().err):
        assert all(f"{name}, {place}: " in shown for place in places)
    assert "--skip-bad-rows" in message


def test_file_with_only_bad_rows_is_refused_early_and_even_with_the_flag(write, refusal):
    path = write("a.csv", "text,rationale\n" + "I paid,A complaint\n" * 60)
    assert "stopped after 50" in refusal(path)
    assert "--rationales-column none" in refusal(path, skip_bad_rows=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "text,rationales\nx,why\n"), ("a.jsonl", [{"text": "x", "rationales": "why"}])],
)
def test_rationales_can_be_switched_off(name, content, write, read):
    [it] = read(write(name, content), rationales_column="none")
    assert (it.rationales, it.extra) == ((), {"input_rationales": "why"})


@pytest.mark.parametrize(
    ("rationale", "expected"),
    [
        ("top-notch", "top notch"),
        ("Login fails.", "Login fails"),
        ("email", "e-mail"),
        ({"start": 30, "end": 99, "text": "e-mail"}, "e-mail"),
        ({"start": 1, "end": 6, "text": "Login"}, "Login"),
    ],
)
def test_inexact_highlight_is_placed_by_its_words(rationale, expected, write, seen):
    record = {"text": "Login fails, a top notch e-mail", "rationales": [rationale]}
    assert seen(write("a.jsonl", [record]))[0][2] == [expected]


def test_half_an_emoji_is_replaced_and_offsets_hold(write, seen, capsys):
    path = write("a.jsonl", [{"text": "\ud83d 🙂 paid", "rationales": [[4, 8]]}])
    assert seen(path) == [("\ufffd 🙂 paid", None, ["paid"])]
    assert "half of an emoji" in capsys.readouterr().err


def test_cell_that_swallowed_rows_gets_a_warning_and_a_letter_does_not(write, read, capsys):
    read(write("a.csv", 'text,label\n"Hi Jo,\nthanks, bye",a\n'))
    assert capsys.readouterr().err == ""
    read(write("a.csv", 'text,label\n"Best,a\nIt froze,b\nIt is 15",b\n'))
    assert "look like rows" in capsys.readouterr().err


def test_guessed_id_that_repeats_is_not_taken(write, read):
    assert [it.id for it in read(write("a.csv", "doc_id,text\n7,x\n7,y\n"))] == ["row-1", "row-2"]
    assert [it.id for it in read(write("a.csv", "doc_id,text\n7,x\n8,y\n"))] == ["7", "8"]


def test_rows_of_one_document_pool_their_highlights_and_clashes_are_bad_rows(write):
    rows = ["1,a b,x,a", "2,c,y,", "1,a b,x,b", "2,c,y,", "2,d,y,", "1,a b,y,"]
    path, report = write("a.csv", "\n".join(["id,text,label,rationale", *rows])), ReadReport()
    with pytest.raises(InputError, match=r"row 6: .*another text.*\n.*row 7: .*another label"):
        read_records([path], ReadOptions())
    records = read_records([path], ReadOptions(skip_bad_rows=True), report)
    assert [len(it.rationales) for it in records] == [2, 0]
    assert report.counts() == {"repeated text": 1, "bad row": 2}


def test_labels_that_a_model_lacks_are_bad_rows(write):
    paths = [write("a.csv", "text,label\nx,A\ny,c\nz,d\n")]
    with pytest.raises(InputError, match=r'(?s)row 3: .*"c".*row 4: .*"d".*--skip-bad-rows'):
        read_answers(paths, ReadOptions(), None, classes=["a", "b"])
    kept = read_answers(paths, ReadOptions(skip_bad_rows=True), None, classes=["a", "b"]).documents
    assert [it.text for it in kept] == ["x"]


def test_unreadable_file_is_named_and_holds_up_no_other(write, read, refusal, capsys):
    paths = write("d/a.docx", b"PK\x03\x04 broken"), write("d/b.txt", "Fine.")
    Path("d/c.txt").symlink_to("nowhere")
    assert [(it.id, it.text) for it in read(*paths)] == [("a", ""), ("b", "Fine.")]
    assert "d/a.docx: the file is damaged" in capsys.readouterr().err
    assert detect_format(Path("d")) == "text" and "damaged" in refusal(paths[0])
    assert [bool(it.unread) for it in read(Path("d"))] == [True, False, True]


def test_passage_with_a_row_for_each_code_has_them_all(write):
    paths = [write("a.csv", "id,tag,content\n1,cost,dear\n2,cost,no bus\n2,access,no bus\n")]
    records = read_records(paths, ReadOptions(label_column="tag"))
    assert [it.labels for it in records] == [("cost",), ("access", "cost")]

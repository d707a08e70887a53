"""With several labels: the table of documents by label, and copies in the labels' colours."""

import io
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from documents import PICTURE, column, pdf, run, typed, word
from openpyxl import load_workbook
from support import multi_label_records, write_records

from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.outputs.passages import Passage, class_colours
from marklearn.outputs.word import highlight_word

BILLING, TECHNICAL = "It charged bana.", "It crashed belo."
TEXT = f"Bana belo biku. {BILLING} Dana delo diku. {TECHNICAL}"
COLOURS = "label,description,colour\nbilling,charged,yellow\nshipping,parcel,green\n"


@pytest.fixture
def review(cli):
    def review(*flags, colour="pink"):
        Path("labels.csv").write_text(f"{COLOURS}technical,crashed,{colour}\n")
        data = write_records("train.jsonl", multi_label_records(60))
        cli("train", data, "-o", "model", "--encoder", "tfidf", "--descriptions", "labels.csv")
        Path("in").mkdir()
        Path("in/a.pdf").write_bytes(pdf(column([BILLING]), column([f"Dana diku. {TECHNICAL}"])))
        Path("in/b.docx").write_bytes(typed(TEXT))
        Path("in/c.pdf").write_bytes(pdf(column([BILLING]), [PICTURE]))
        Path("in/d.txt").write_text(TEXT)
        cli("predict", "model", "in", *flags)

    return review


def labelled_words(path):
    (copy,) = read_documents([Path(path)], ReadOptions(descriptions=Path("labels.csv")))
    return {(span.label, copy.text[span.start : span.end]) for span in copy.rationales}


def test_workbook_opens_at_a_column_for_each_label(review, cli):
    review("-o", "out.xlsx")
    book = load_workbook("out.xlsx")
    assert (book.sheetnames, book.active.title) == (["predictions", "by label"], "by label")
    header, first, _, partly, _ = book.active.values
    assert header[1:4] == ("billing", "shipping", "technical")
    assert first[1].startswith(f"{BILLING}\n(p. 1, ") and first[1].endswith("%)")
    assert (first[2], first[3].startswith(f"{TECHNICAL}\n(p. 2, ")) == ("not found", True)
    assert partly[1:4] == (f"{BILLING}\n(p. 1, read in part)", "not read", "not read")
    assert "page 2" in partly[4]
    assert len([*read_documents([Path("out.xlsx")], ReadOptions(only_text=True))]) == 4


@pytest.mark.parametrize("colour", ["pink", "orange"])
def test_copies_have_her_colours_and_read_back_with_their_labels(review, colour):
    review("-o", "out", "--sort-by", "shipping", colour=colour)
    for name in ("a.pdf", "b.docx", "d.txt.html"):
        found = labelled_words(f"out/copies/{name}")
        assert found == {("billing", BILLING), ("technical", TECHNICAL)}, name
    with zipfile.ZipFile("out/copies/b.docx") as archive:
        body, comments = (
            archive.read(f"word/{it}.xml").decode() for it in ("document", "comments")
        )
    assert f'"yellow"/></w:rPr><w:t xml:space="preserve">{BILLING}' in body
    assert '"yellow"/></w:rPr><w:t>This colour stands for billing' in comments
    assert comments.count("<w:comment ") == (1 if colour == "pink" else 2)


def test_comments_join_those_of_the_file_and_a_sentence_can_have_two_labels(cli):
    Path("labels.csv").write_text(COLOURS)
    copy = word(f"<w:p>{run('One <two> three.')}</w:p>")
    for start, end, labels in [(0, 3, ["billing", "shipping"]), (4, 9, ["shipping"])]:
        passage = Passage(start, end, 1, None, "9933ff", labels, needs_name=True)
        _, copy = highlight_word(io.BytesIO(copy), [passage], {"9933ff": "<&\x07"})
    with zipfile.ZipFile(io.BytesIO(copy)) as archive:
        trees = {name: ElementTree.fromstring(archive.read(name)) for name in archive.namelist()}
    assert len({tuple(each.attrib.values()) for each in trees["word/comments.xml"]}) == 4
    assert len(trees["word/_rels/document.xml.rels"]) == 1
    Path("copy.docx").write_bytes(copy)
    expected = {("billing", "One"), ("shipping", "One"), ("shipping", "<two>")}
    assert labelled_words("copy.docx") == expected


def test_no_two_of_many_labels_have_the_same_colour():
    colours = class_colours([*map(str, range(99))], {"7": "00ffff"})
    assert (len({*colours.values()}), colours["7"]) == (99, "00ffff")


def test_page_is_the_same_table_and_a_cell_opens_its_passage(review, page):
    review("-o", "out", "--sort-by", "shipping")
    page.goto(Path("out/index.html").resolve().as_uri())
    heads = page.locator("#columns > *").all_text_contents()
    assert heads == ["Document", "billing", "shipping", "technical"]
    first, partly = (page.locator("details", has=page.get_by_text(it, exact=True)) for it in "ac")
    billing, shipping, technical = first.locator(".cell").all_text_contents()
    assert billing.startswith("p. 1, ") and billing.endswith(f"%{BILLING}")
    assert shipping.startswith("not found (") and "Closest:" in shipping
    assert technical.endswith(TECHNICAL)
    assert partly.locator(".cell").last.text_content() == "not read"
    assert "page 2" in partly.locator(".problem").text_content()
    first.locator(".cell").last.click()
    assert first.locator(".whole a").get_attribute("href") == "copies/a.pdf#page=2"

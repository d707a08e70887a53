import zipfile

import documents
import pytest
from documents import picture, run

from marklearn.corpus import limits
from marklearn.corpus.readers.word.body import read_body

USUAL = documents.WORD
STRICT = "http://purl.oclc.org/ooxml/wordprocessingml/main"
YELLOW = '<w:highlight w:val="yellow"/>'


@pytest.fixture
def word(write):
    def word(*paragraphs, namespace=USUAL, prolog=""):
        body = "".join(f"<w:p>{paragraph}</w:p>" for paragraph in paragraphs)
        xml = f'{prolog}<w:document xmlns:w="{namespace}"><w:body>{body}</w:body></w:document>'
        return write("a.docx", {"word/document.xml": xml})

    return word


@pytest.mark.parametrize("namespace", [USUAL, STRICT])
def test_one_highlight_spans_many_runs(namespace, word, seen):
    link = f"<w:hyperlink>{run('twice ', YELLOW)}</w:hyperlink>"
    runs = run("I was ") + run("char", YELLOW) + run("") + run("ged ", YELLOW + "<w:b/>") + link
    path = word(runs, run("Help") + "<w:r><w:tab/><w:t>me</w:t></w:r>", namespace=namespace)
    assert seen(path) == [("I was charged twice \nHelp\tme", None, ["charged twice"])]


@pytest.mark.parametrize(
    ("settings", "phrases"),
    [
        ('<w:highlight w:val="none"/>', []),
        ('<w:shd w:val="clear" w:fill="FFFF00"/>', ["paid"]),
        ('<w:shd w:val="clear" w:fill="auto"/>', []),
        ('<w:shd w:val="clear" w:fill="F7F7F8"/>', []),
        (f"<w:rPrChange><w:rPr>{YELLOW}</w:rPr></w:rPrChange>", []),
    ],
)
def test_shading_is_a_highlight_and_a_cleared_one_is_not(settings, phrases, word, seen):
    assert seen(word(run("I ") + run("paid", settings))) == [("I paid", None, phrases)]


def test_tracked_changes_are_read_as_accepted(word, seen):
    changes = f"<w:moveFrom>{run('old')}</w:moveFrom><w:ins>{run('new', YELLOW)}</w:ins>"
    assert seen(word(changes)) == [("new", None, ["new"])]


def test_broken_xml_and_entities_are_refused(word, refusal):
    assert "cannot be read" in refusal(word("<w:r>"))
    assert "cannot be read" in refusal(word(run("&a;"), prolog='<!DOCTYPE d [<!ENTITY a "b">]>'))


def test_limits_hold_for_nesting_length_and_unzipped_size(word, refusal, monkeypatch):
    assert "nested more than 100" in refusal(word("<w:sdt>" * 100 + "</w:sdt>" * 100))
    monkeypatch.setattr(limits, "DOCUMENT_CHARACTERS", 10)
    assert "limit of 10 characters" in refusal(word(run("a" * 11)))
    monkeypatch.setattr(limits, "UNZIPPED_BYTES", 1000)
    assert "the limit is 1,000" in refusal(word(run("a" * 1000)))


def field(step):
    return f'<w:r><w:fldChar w:fldCharType="{step}"/></w:r>'


BOX = f"<w:txbxContent><w:p>{run('DRAFT')}</w:p></w:txbxContent>"
STYLES = """<w:styles><w:style w:styleId="Note"><w:basedOn w:val="Hidden"/></w:style>
    <w:style w:styleId="Hidden"><w:rPr><w:vanish/></w:rPr></w:style></w:styles>"""


@pytest.mark.parametrize(
    ("between", "after"),
    [
        (run("[ask Jo] ", "<w:vanish/>"), ""),
        (run("[ask Jo] ", '<w:rStyle w:val="Note"/>'), ""),
        (field("begin") + run("IF a = b") + field("separate") + field("end"), ""),
        ("<w:pPr><w:rPr><w:del/></w:rPr></w:pPr></w:p><w:p>", ""),
        (f"<w:r><w:pict>{BOX}</w:pict></w:r>", "\nDRAFT"),
        (f"<w:r><mc:Choice>{BOX}</mc:Choice><mc:Fallback>{BOX}</mc:Fallback></w:r>", "\nDRAFT"),
    ],
    ids=["hidden", "hidden style", "field code", "deleted break", "old box", "box"],
)
def test_what_word_does_not_show_there_cuts_no_sentence(between, after, write, seen):
    runs = run("I was ") + run("billed ", YELLOW) + between + run("twice", YELLOW)
    path = write("a.docx", documents.word(f"<w:p>{runs}</w:p>", styles_xml=STYLES))
    assert seen(path) == [(f"I was billed twice{after}", None, ["billed twice"])]


def test_deleted_row_is_gone_and_notes_follow_the_body(write, read):
    cell = f"<w:tc><w:p>{run('Old')}</w:p></w:tc>"
    body = f"<w:tbl><w:tr><w:trPr><w:del/></w:trPr>{cell}</w:tr></w:tbl><w:p>{run('Body.')}</w:p>"
    notes = f"""<w:footnotes><w:footnote w:type="separator"><w:p/></w:footnote>
        <w:footnote><w:p>{run("No poaching.")}</w:p></w:footnote></w:footnotes>"""
    [it] = read(write("a.docx", documents.word(body, footnotes_xml=notes)))
    assert it.text == "Body.\nNo poaching."


def test_symbol_fonts_are_read_as_they_look(word, read):
    signs = '<w:r><w:sym w:font="Symbol" w:char="F0B3"/><w:sym w:font="Wingdings" w:char="F0FE"/>'
    typed = run("m\uf061", '<w:rFonts w:ascii="Symbol"/>')
    assert read(word(f"{signs}</w:r>{typed}{run('m')}"))[0].text == "≥☑μαm"


MARKED = "<p>I was <span style='background:yellow'>billed twice</span>.</p>"


@pytest.mark.parametrize(
    ("id", "content"),
    [
        ("a_html", MARKED),
        ("a_mht", f"MIME-Version: 1.0\nContent-Type: text/html\n\n{MARKED}"),
        ("a_docx", documents.typed("I was [[billed twice]].")),
    ],
    ids=["html", "mht", "docx"],
)
def test_embedded_text_is_read_in_its_place(id, content, write, seen):
    body = f'<w:p>{run("Dear Jo")}</w:p><w:altChunk r:id="{id}"/><w:p>{run("Al")}</w:p>'
    path = write("a.docx", documents.word(body, **{id: content}))
    assert seen(path) == [("Dear Jo\nI was billed twice.\nAl", None, ["billed twice"])]


def drawing(across, down):
    size = f'cx="{int(across * 914400)}" cy="{int(down * 914400)}"'
    return f'<w:r><w:drawing><wp:extent {size}/><a:blip r:embed="a_png"/></w:drawing></w:r>'


@pytest.mark.parametrize(
    ("inside", "kind", "unread"),
    [
        (drawing(6.5, 9), "logo", "a scan"),
        (drawing(6, 2), "print", "a scan"),
        ('<w:r><v:shape style="width:6in;height:600pt"><v:imagedata/></v:shape></w:r>', "", "scan"),
        ('<w:r><w:object><o:OLEObject ProgID="Excel.Sheet.12"/></w:object></w:r>', "", "Excel"),
        ('<w:altChunk r:id="a_png"/>', "logo", "another program"),
        (drawing(6, 2), "logo", None),
        (drawing(2, 1), "print", None),
        ('<w:r><w:object><o:OLEObject ProgID="Equation.3"/></w:object></w:r>', "", None),
    ],
)
def test_scans_and_objects_are_unread_and_logos_are_not(inside, kind, unread, write, read):
    body = f"<w:p>{run('See below.')}{inside}</w:p>"
    [it] = read(write("a.docx", documents.word(body, a_png=picture(kind))))
    assert it.text == "See below." and (unread in it.unread if unread else it.unread is None)


def test_runs_know_their_bytes_and_their_place_in_the_text(word):
    path = word(run("é🙂 ") + f"<w:r><w:pict>{BOX}</w:pict></w:r>" + run("b"), run("c"))
    with zipfile.ZipFile(path) as archive:
        body, xml = read_body(archive), archive.read("word/document.xml")
    assert body.text == "é🙂 b\nDRAFT\nc" and len(body.runs) == 4
    for start, end, offset, lengths in body.runs:
        assert xml[start:end].decode() == run(body.text[offset : offset + sum(lengths)])


def test_file_that_is_only_a_picture_is_unreadable(write, read, capsys):
    path = write("a.docx", documents.word(f"<w:p>{drawing(1, 1)}</w:p>", a_png=picture("logo")))
    assert [(it.text, "a scan" in it.unread) for it in read(path)] == [("", True)]
    assert "1 document cannot be read" in capsys.readouterr().err

import pytest

from marklearn.corpus import limits

USUAL = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
STRICT = "http://purl.oclc.org/ooxml/wordprocessingml/main"
YELLOW = '<w:highlight w:val="yellow"/>'


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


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

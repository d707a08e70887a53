import colorsys
from pathlib import Path

import pytest
from documents import column, pdf, run, word

from marklearn.corpus.colours import NAMED_COLOURS, WORD_COLOURS, colour_name, matching_colour
from marklearn.corpus.loading import read_records
from marklearn.corpus.readers import ReadOptions

TABLE = "code,description,colour\nno-solicit,No poaching.,Yellow\nreturn,,bright green\nterm,,\n"


def marked(text, colour):
    return run(text, f'<w:highlight w:val="{colour}"/>')


def commented(runs):
    return f'<w:commentRangeStart w:id="7"/>{runs}<w:commentRangeEnd w:id="7"/>'


@pytest.fixture
def contract(write):
    def contract(runs, comment="", name="d/a.docx"):
        comments = f'<c><w:comment w:id="7"><w:p>{run(comment)}</w:p></w:comment></c>'
        return write(name, word(f"<w:p>{runs}</w:p>", comments_xml=comments))

    return contract


@pytest.fixture
def labelled(write):
    """The first document's labels, and its highlights with theirs."""

    def labelled(path, table=TABLE, **options):
        options = ReadOptions(descriptions=table and write("classes.csv", table), **options)
        it = read_records([path], options)[0]
        return it.labels, [(it.text[each.start : each.end], each.label) for each in it.rationales]

    return labelled


def test_colours_label_highlights_and_their_document(contract, labelled, capsys):
    path = contract(
        marked("Hire none. ", "yellow") + marked("Give back.", "green") + marked("Hm", "red")
    )
    assert labelled(path) == (
        ("no-solicit", "return"),
        [("Hire none.", "no-solicit"), ("Give back.", "return")],
    )
    assert (
        'Left out 1 highlight in a colour that the descriptions do not list: "red"'
        in capsys.readouterr().err
    )
    assert [label for _, label in labelled(path, table=None)[1]] == [None] * 3
    assert "each counts for every label" in capsys.readouterr().err


def test_highlight_of_a_class_that_no_document_has_teaches_no_other(contract, labelled, write):
    path = contract(marked("Hire none. ", "yellow") + marked("Give back.", "green"))
    labels = write("labels.csv", "file,label\na.docx,return\n")
    assert labelled(path, labels=labels) == (("return",), [("Give back.", "return")])


@pytest.mark.parametrize(
    ("comment", "labels"),
    [
        ("No solicit", ("no-solicit",)),
        ("This is the no-solicit clause.", ("no-solicit",)),
        ("Clause: TERM - five years", ("term",)),
        ("return; term", ("return", "term")),
        ("Return this to Jo", ()),
        ("Not a no-solicit", ()),
        ("Term?", ()),
    ],
)
def test_comment_that_names_a_class_is_its_highlight(comment, labels, contract, labelled):
    path = contract(run("1.") + commented(run(" Hire none. ")) + run("End."), comment)
    assert labelled(path) == (labels, [("Hire none.", each) for each in labels])


def test_comment_on_a_word_of_a_highlight_outranks_its_colour(contract, labelled):
    runs = marked("Five ", "yellow") + commented(marked("years", "yellow")) + run(" and ")
    found = labelled(contract(runs + marked("no hires", "yellow"), "term"))[1]
    assert found == [("Five years", "term"), ("no hires", "no-solicit")]


def test_comment_may_name_a_folders_class_without_any_table(contract, labelled):
    contract(run("I was ") + commented(run("billed twice")), "Billing", "d/billing/a.docx")
    assert labelled(Path("d"), table=None) == (("billing",), [("billed twice", "billing")])


@pytest.mark.parametrize(
    ("entries", "label"),
    [
        (b"/C[.49 .78 .41]", "return"),
        (b"/C[.49 .78 .41]/AP<</N 4 0 R>>", "return"),
        (b"/C[1 .82 0]/Contents(term)", "term"),
    ],
)
def test_pdf_highlights_have_colours_and_comments(entries, label, write, labelled):
    content = pdf(column(["You [[give it back]] soon."])).replace(b"/C[1 1 0]", entries)
    assert labelled(write("a.pdf", content))[1] == [("give it back", label)]


def test_sticky_note_labels_the_highlight_beside_it(write, labelled):
    note = b"/Annots[<</Subtype/Text/Rect[200 696 216 712]/Contents(Term)>>"
    content = pdf(column(["It [[lasts five years]]", "and so on."])).replace(b"/Annots[", note)
    assert labelled(write("a.pdf", content))[1] == [("lasts five years", "term")]


def test_html_highlights_have_colours_and_titles(write, labelled):
    page = "<p><span style='background:lightgreen'>Give</span> <mark title=term>Five</mark>"
    assert labelled(write("a.html", page))[1] == [("Give", "return"), ("Five", "term")]


@pytest.mark.parametrize(
    ("rows", "cause"), [("a,yelow", 'row 2: "yelow" is no known'), ("a,pink\nb,Magenta", "row 3")]
)
def test_unknown_or_shared_colour_is_refused(rows, cause, contract, write, refusal):
    assert cause in refusal(contract(run("a")), descriptions=write("t.csv", f"label,color\n{rows}"))


def test_each_colour_keeps_its_name_however_pale():
    assert [*map(colour_name, NAMED_COLOURS.values())] == [*NAMED_COLOURS]
    assert len({*map(colour_name, WORD_COLOURS.values())}) == len(WORD_COLOURS)
    for name, hue in {"red": 5, "yellow": 52, "green": 115, "turquoise": 190, "pink": 305}.items():
        parts = colorsys.hls_to_rgb(hue / 360, 0.93, 1)
        assert colour_name("#" + bytes(round(255 * it) for it in parts).hex()) == name


def test_a_loose_name_serves_only_where_the_exact_one_is_not_listed():
    assert matching_colour("#00ffff", ["blue"]) == "blue"
    assert matching_colour("#00ffff", ["blue", "turquoise"]) == "turquoise"
    assert matching_colour("#fff0a0", ["#ffff00", "#ffee99", "green"]) == "#ffee99"
    assert matching_colour("#ff0000", ["pink"]) is None

import io
import random
from contextlib import suppress

import pytest
from documents import LEFT, PICTURE, column, pdf, picture, typeset
from PIL import Image
from support import marked

from marklearn.corpus import limits
from marklearn.corpus.readers.pdf.file import read_record
from marklearn.errors import InputError

CLAUSE = ["The party shall [[not solicit any of", "the staff]] of the other [[party]] here."]
READ = (
    "The party shall not solicit any of the staff of the other party here.",
    None,
    ["not solicit any of the staff", "party"],
)
# The standard security handler, with a password that is not the empty one.
LOCK = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'ab' * 32}>/U<{'cd' * 32}>>>/ID[<01><01>]"


@pytest.fixture
def text_of(write, read):
    return lambda *pages: read(write("a.pdf", pdf(*pages)))[0].text


@pytest.mark.parametrize("kind", ["Highlight", "Underline", "Squiggly"])
def test_mark_over_two_lines_is_one_rationale(kind, write, seen):
    assert seen(write("a.pdf", pdf(column(CLAUSE), kind=kind))) == [READ]


@pytest.mark.parametrize("kind", ["StrikeOut", "Text", "Link", "Highlight/F 2"])
def test_strike_outs_notes_links_and_hidden_marks_are_no_highlights(kind, write, seen):
    assert seen(write("a.pdf", pdf(column(CLAUSE), kind=kind))) == [(READ[0], None, [])]


@pytest.mark.parametrize("turn", range(4))
@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_rotated_page_reads_like_an_upright_one(turn, rotate, write, seen):
    assert seen(write("a.pdf", pdf(column(CLAUSE), turn=turn, rotate=rotate))) == [READ]


def test_sentence_and_highlight_run_on_past_a_footer_and_a_header(write, read):
    bodies = (
        ["It was agreed last year.", "The Recipient [[shall not hire"],
        ["Company staff]] at any time.", "That is all there is to it."],
    )
    pages = [
        [(LEFT, 750, f"Acme NDA, sheet {number} of 2"), *column(body), (290, 40, f"- {number} -")]
        for number, body in enumerate(bodies, start=1)
    ]
    (document,) = read(write("a.pdf", pdf(*pages)))
    assert document.text == (
        "It was agreed last year. The Recipient shall not hire Company staff at any time. "
        "That is all there is to it."
    )
    assert marked(document) == ["shall not hire Company staff"]
    assert document.page_starts == (0, document.text.index("Company"))


def test_headings_that_differ_by_a_number_are_no_running_header(text_of):
    pages = ([(LEFT, 750, f"Article {number}"), *column(["Text."])] for number in (1, 7))
    assert text_of(*pages).split() == ["Article", "1", "Text.", "Article", "7", "Text."]


def test_blank_page_keeps_the_later_pages_numbers(write, read):
    (document,) = read(write("a.pdf", pdf(column(["One."]), [], column(["Three."]))))
    assert document.page_at(document.text.index("Three")) == 3


def test_ligatures_and_words_broken_at_line_ends_are_mended(text_of):
    lines = [
        "A third-party ﬁle is con-",
        "ﬁdential to any third-",
        "party or to any non-",
        "member.",
    ]
    assert text_of(column(lines)) == (
        "A third-party file is confidential to any third-party or to any non-member."
    )


def test_heading_and_paragraphs_stay_apart(text_of):
    lines = ["Term", "This agreement lasts for two years from", "today.", "", "It may be renewed."]
    assert text_of(column(lines)).split("\n\n") == [lines[0], " ".join(lines[1:3]), lines[4]]


def test_indent_after_a_full_line_starts_a_paragraph(text_of):
    lines = [(LEFT, 700, "This lasts for two years."), (LEFT + 30, 687, "It may be renewed too.")]
    assert text_of(lines) == "This lasts for two years.\n\nIt may be renewed too."


@pytest.mark.parametrize("by_rows", [False, True])
def test_two_columns_are_read_one_after_the_other(by_rows, text_of):
    lines = [f"words of the running line {name}" for name in "abcdefghij"]
    placed = [*column(lines[:5]), *column(lines[5:], left=330)]
    assert text_of(sorted(placed, key=lambda it: -it[1]) if by_rows else placed) == " ".join(lines)


def test_slanted_watermark_is_no_text(text_of):
    watermark = "BT /F 60 Tf .7 .7 -.7 .7 150 500 Tm (DRAFT) Tj ET"
    assert text_of([watermark, *column(CLAUSE)]) == READ[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pdf([PICTURE]), "OCR"),
        (pdf([PICTURE, (400, 20, "ACME-000123")]), "OCR"),
        (pdf(column(CLAUSE), trailer=LOCK), "locked"),
        (pdf(column(CLAUSE))[:90], "damaged"),
        (b"<html>Not found</html>", "damaged"),
    ],
)
def test_scan_lock_or_damage_is_named_and_holds_up_no_other(
    content, cause, write, seen, refusal, capsys
):
    assert cause in refusal(write("in/bad.pdf", content))
    write("in/good.pdf", pdf(column(CLAUSE)))
    assert seen("in") == [("", None, []), READ]
    assert "bad.pdf" in capsys.readouterr().err


def shown(kind, across, down):
    """The operators that draw a picture at the foot of the page, at a size in points."""
    image = Image.open(io.BytesIO(picture(kind)))
    head = f"q {across} 0 0 {down} 72 72 cm BI /W 900 /H 400 /BPC 8 /CS /G /F /AHx ID"
    return f"{head} {image.tobytes().hex()}> EI Q"


STRIPS = [f"q 612 0 0 99 0 {99 * n} cm BI /W 1 /H 1 /BPC 8 /CS /G ID a EI Q" for n in range(8)]
WHITE = PICTURE.replace("ID a", "/F /AHx ID ff>")


@pytest.mark.parametrize(
    ("pages", "unread"),
    [
        (lambda: [[PICTURE]] * 3, "pages 2 to 4 have"),
        (lambda: [STRIPS, [], [PICTURE, (72, 30, "ACME 0001")]], "pages 2, 4 have"),
        (lambda: [[*column(CLAUSE * 3), shown("print", 450, 150)]], "page 2 has"),
        (lambda: [[shown("print", 500, 700), *column(CLAUSE * 3)]], "page 2 has"),
        (lambda: [["0 0 m " + "9 9 l 0 9 l " * 1000 + "f"]], "page 2 has"),
        (lambda: [[], [shown("logo", 140, 60)], [PICTURE, *column(CLAUSE * 12)]], None),
        (lambda: [[PICTURE, "3 Tr", *column(["Exhibit A"])], [WHITE]], None),
    ],
    ids=["scans", "strips", "pasted", "legend", "outlines", "ordinary", "recognised"],
)
def test_pages_that_may_hold_unread_text_are_named(pages, unread, write, read):
    [it] = read(write("a.pdf", pdf(column(["Cover sheet."]), *pages())))
    assert it.text.startswith("Cover") and (unread in it.unread if unread else it.unread is None)


def test_only_what_the_crop_box_shows_is_read(write, read):
    content = pdf([(72, 700, "Shown."), (72, 100, "Proof copy.")], page="/CropBox[0 400 612 792]")
    assert read(write("a.pdf", content))[0].text == "Shown."


def test_accents_drawn_over_letters_join_them(text_of):
    drawn = r"BT /F 10 Tf 72 700 Td [(caf\264) 600 (e Zu) 600 (\250rich it\264s 2^3)] TJ ET"
    assert text_of([drawn]) == "café Zürich it´s 2^3"


@pytest.mark.parametrize("code", ["003", "014", "034"])
def test_characters_that_a_font_does_not_name_are_counted(code, write, read):
    [it] = read(write("a.pdf", pdf([rf"BT /F 10 Tf 72 700 Td (It is con\{code}dential) Tj ET"])))
    assert it.text == "It is con\ufffddential" and "1 character" in it.unread


def test_typed_notes_and_filled_fields_are_read(write, read):
    typed = (
        b"/Annots[<</Subtype/FreeText/Rect[72 600 300 612]/Contents(No poaching.)>>"
        b"<</Subtype/Widget/FT/Tx/T(a)/Rect[72 500 300 512]/V(Five years.)>>"
    )
    content = pdf(column(["Terms."])).replace(b"/Annots[", typed)
    content = content.replace(b"/Catalog", b"/Catalog/AcroForm<</Fields[]>>")
    assert read(write("a.pdf", content))[0].text.split("\n\n") == [
        "Terms.",
        "No poaching.",
        "Five years.",
    ]


def test_file_attached_to_a_pdf_is_unread(write, read):
    attached = b"/Catalog/Names<</EmbeddedFiles<</Names[(a)<</F(nda.doc)/EF<</F 4 0 R>>>>]>>>>"
    content = pdf(column(["Portfolio."])).replace(b"/Catalog", attached)
    assert '"nda.doc"' in read(write("a.pdf", content))[0].unread
    pinned = pdf(column(["See."])).replace(b"/Annots[", b"/Annots[<</Subtype/FileAttachment>>")
    assert "a file on page 1" in read(write("a.pdf", pinned))[0].unread


def test_scan_with_recognised_text_is_read(text_of):
    assert text_of([PICTURE, "3 Tr", *column(CLAUSE * 2)]) == f"{READ[0]} {READ[0]}"


@pytest.mark.parametrize(
    ("limit", "value", "unit"),
    [
        ("PDF_BYTES", 100, "bytes"),
        ("PDF_PAGES", 1, "pages"),
        ("PDF_MARKS", 1, "annotations"),
        ("PDF_MARKS", 2, "highlighted lines"),
        ("DOCUMENT_CHARACTERS", 80, "characters"),
    ],
)
def test_limits_hold(limit, value, unit, write, refusal, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    assert f"limit of {value} {unit}" in refusal(write("a.pdf", pdf(*[column(CLAUSE)] * 2)))


def test_odd_numbers_in_a_file_give_sound_offsets_or_an_input_error():
    """Such damage reaches the layout, where random bytes seldom do."""
    generator, read = random.Random(0), 0
    tokens = typeset("Head\n" + "Some [[well-marked words]] go on. " * 8, 3).split(b" ")
    numbers = [at for at, token in enumerate(tokens) if token.isdigit()]
    for _ in range(150):
        damaged = tokens.copy()
        for at in generator.sample(numbers, 4):
            damaged[at] = generator.choice([b"0", b"-1", b".00001", b"9" * 40, b"2147483647", b""])
        with suppress(InputError):
            record = read_record(io.BytesIO(b" ".join(damaged)), print)
            size = len(record["text"])
            assert all(0 <= it["start"] < it["end"] <= size for it in record["rationales"])
            read += 1
    assert read > 50


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("issue9.pdf", ["World"]),
        ("issue46.pdf", ["C – Curate", "This was a novel idea at the time"]),
        ("pr24.pdf", ["not working", "Some more text"]),
    ],
)
def test_highlights_made_in_real_readers(name, phrases, public_data, read):
    assert marked(read(public_data("pdf") / name)[0])[-2:] == phrases


def test_real_paper_in_two_columns(public_data, read):
    (paper,) = read(public_data("pdf") / "hotos17.pdf")
    pages = dict(
        zip(marked(paper), (paper.page_at(it.start) for it in paper.rationales), strict=True)
    )
    assert pages["segmentation, task switching, and 16-bit modes."] == 2
    assert (
        pages["The jump is due to extensions introduced with the “Skylake” microarchitecture"] == 2
    )

import base64
import io

import pytest
from documents import picture
from PIL import Image


@pytest.mark.parametrize(
    ("markup", "phrases"),
    [
        ("I <mark>paid <i>tw</i>ice</mark> <b>today</b>", ["paid twice"]),
        ("I <B>paid</B> twice <strong>today</strong>", ["paid", "today"]),
        ("I<span style='background: yellow'> paid </span><span>twice</span> today", ["paid"]),
        ("<span style='background-color:#fff'>I paid <b>twice</b> today</span>", ["twice"]),
        (
            "<b style='font-weight:normal'>I <span style='font-weight:700'>paid</span> twice today",
            ["paid"],
        ),
    ],
)
def test_bold_counts_only_where_nothing_is_highlighted(markup, phrases, write, seen):
    assert seen(write("a.html", markup)) == [("I paid twice today", None, phrases)]


def test_text_is_what_a_browser_shows(write, seen):
    page = """<html><head><title>No</title><style>p {}</style></head><body><!-- no -->
        <h1>Fish &amp; chips</h1><p>were
        <mark>cold &#x1F642;</mark><br>again<script>no()</script><pre>a  b</pre>"""
    assert seen(write("a.txt", page)) == [
        ("Fish & chips\nwere cold 🙂\nagain\na  b", None, ["cold 🙂"])
    ]


@pytest.mark.parametrize(("kind", "is_unread"), [("print", True), ("logo", False)])
def test_low_clipping_of_a_few_lines_is_unread(kind, is_unread, write, read):
    Image.open(io.BytesIO(picture(kind))).crop((0, 0, 900, 220)).save(file := io.BytesIO(), "PNG")
    page = f'<p>See: <img src="data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}">'
    assert bool(read(write("a.html", page))[0].unread) == is_unread


def test_declared_encoding_is_used(write, seen):
    page = '<meta charset="windows-1251"><p><mark>счёт</mark></p>'.encode("cp1251")
    assert seen(write("a.html", page)) == [("счёт", None, ["счёт"])]


def test_hidden_text_cuts_no_sentence_and_hides_nothing_after_it(write, seen):
    page = """<div style="color: red; DISPLAY: none"><div>Sale</div> now</div><img hidden>
        <p>I was <mark>billed <span hidden>not </span>twice</mark>."""
    assert seen(write("a.html", page)) == [("I was billed twice.", None, ["billed twice"])]
    assert seen(write("b.html", "<p hidden>Sale<p>I paid."))[0][0].endswith("I paid.")


def test_highlight_that_never_ends_is_named_with_its_line(write, refusal):
    assert refusal(write("a.html", "<p>\n<mark>a<p>b")).startswith("a.html, line 2: <mark> never")


def test_brackets_that_open_no_tag_are_text(write, read):
    assert read(write("a.html", "<p>" + "<a " * 50_000))[0].text.count("<a") == 50_000


TAGUETTE = "<style>.highlight { background-color: #ff0; }</style><p><b>Jo</b> said "


def test_taguettes_highlights_are_read_without_their_codes(write, seen):
    coded = '<span class="highlight">no bus</span><span class="taglist"> [access, cost]</span>.'
    paths = write("a.html", TAGUETTE + coded), write("b.html", TAGUETTE + "no.")
    assert seen(*paths) == [("Jo said no bus.", None, ["no bus"]), ("Jo said no.", None, [])]
    assert seen(paths[0], highlight_labels=True)[0][1] == ("access", "cost")


def test_bold_speaker_is_no_highlight(write, seen):
    page = "<p><b>Guest:</b> It <b>doubled</b>.<p><b>Host</b>: Why?"
    assert seen(write("a.html", page))[0][2] == ["doubled"]

from pathlib import Path

import pytest
from playwright.sync_api import expect

from marklearn.corpus.record import Document
from marklearn.outputs.rows import Answer, new_row
from marklearn.outputs.sheet import Sheet
from marklearn.outputs.writers import writer_for

MARKUP = '</script><!--<img src=x onerror="window.ran=1">'
CLASSES = ["billing", MARKUP]


def row(id, text, billing, given=None, answer=None):
    """Its last three characters are the evidence, on a second page."""
    start = len(text) - 3
    return new_row(
        Document(id, text, given, page_starts=(0, start)),
        label=CLASSES[billing < 0.5],
        probabilities=dict(zip(CLASSES, (billing, 1 - billing), strict=True)),
        evidence=[{"start": start, "end": len(text), "weight": 1.0}],
        answer=answer or Answer(),
    )


@pytest.fixture
def show(page, tmp_path):
    def show(rows):
        path, events = tmp_path / "results.html", []
        writer_for(path)(path, Sheet(lambda: iter(rows), len(rows), CLASSES, False, decided=True))
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", events.append)
        page.goto(path.as_uri())
        assert events == [path.as_uri()]

    return show


def test_page_searches_filters_sorts_and_opens_and_keeps_markup_as_text(page, show):
    def shown():
        return page.locator(".id").all_text_contents()

    text = f"😀 {MARKUP} <script>window.ran=1</script> end"
    show(
        [
            row("sure", "It’s paid\nin (full) now", 0.999, given="Billing"),
            row(MARKUP, text, 0.45),
            row("wrong", "A refund", 0.2, given="billing"),
            row("hers", "A crash", 0.7, answer=Answer(MARKUP, "ann")),
            new_row(Document("blank", ""), reason="empty text", answer=Answer()),
        ]
    )
    legend = page.locator("#legend button")
    assert legend.all_text_contents() == ["billing 1", f"{MARKUP} 3", "empty text 1"]
    colours = legend.evaluate_all("all => all.map(it => getComputedStyle(it).backgroundColor)")
    assert len(set(colours)) == 3
    assert page.locator(".sure").all_text_contents() == [">99%", "55%", "80%", "70%", ""]
    assert page.locator(".labels").nth(3).text_content() == f"{MARKUP}by ann, model: billing"

    page.locator("summary").nth(1).click()
    assert page.locator(".text").text_content() == text
    assert page.locator(".text mark[data-page='2']").text_content() == "end"
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)

    page.select_option("#sort", "doubt")
    assert shown() == [MARKUP, "hers", "wrong", "sure", "blank"]
    page.select_option("#sort", "1")
    assert shown() == ["hers", "wrong", MARKUP, "sure", "blank"]
    page.select_option("#filter", "disagrees")
    assert shown() == ["hers", "wrong"]
    page.select_option("#filter", "0.6")
    assert shown() == [MARKUP]
    page.select_option("#filter", "")
    legend.first.click()
    assert shown() == ["sure"]
    legend.first.click()
    page.fill("#search", "IT'S paid in (f")
    assert (shown(), page.locator("#count").text_content()) == (["sure"], "1 of 5")


def test_ranked_index_shows_whole_names_and_returns_from_a_copy_as_it_was(cli, model, page):
    def shown():
        return page.locator(".id").all_text_contents()

    names = [f"Mutual Non-Disclosure Agreement with Acme, signed copy {n}" for n in range(3)]
    Path("in/2023").mkdir(parents=True)
    for name, text in zip(names, ["It charged.", "It crashed.", "It charged delo."], strict=True):
        message = "From: ann@example.org\nSubject: Bana\n\n" + "Bana belo.\n\n" * 80 + text
        Path("in/2023", f"{name}.eml").write_text(message)
    cli("predict", model, "in", "-o", "out", "--sort-by", "billing")
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(Path("out/index.html").resolve().as_uri())
    assert "ranked by billing" in page.locator("h1").text_content()
    assert "given" not in page.locator("main").text_content()
    page.locator(".sure").first.evaluate("it => it.textContent = '>99%'")
    is_whole = "it => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight"
    assert page.locator(".name, .sure").evaluate_all(f"all => all.every({is_whole})")

    page.locator("#legend [value=billing]").click()
    page.fill("#search", "delo")
    page.select_option("#sort", "doubt")
    page.locator("summary").click()
    page.get_by_text("Open the highlighted copy").click()
    expect(page.locator("mark[autofocus]")).to_be_in_viewport()
    assert page.evaluate("scrollY") > 0
    page.go_back()
    assert (shown(), page.input_value("#search")) == ([names[2]], "delo")
    assert page.locator("#legend [aria-pressed=true]").get_attribute("value") == "billing"
    assert page.locator("details[open]").count() == 1


@pytest.mark.slow
def test_page_of_20000_documents_draws_only_what_is_scrolled_to_and_searches_all(page, show):
    page.set_viewport_size({"width": 375, "height": 700})
    show([row(number, f"Text number {number}. end", 0.9) for number in range(20_000)])
    assert page.locator("details").count() == 100
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.keyboard.press("End")
    page.locator("details").nth(199).wait_for()
    page.fill("#search", "number 19999")
    assert page.locator(".id").all_text_contents() == ["19999"]

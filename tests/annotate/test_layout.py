"""What stands where on the page, in a real browser."""

import pytest
from annotating import Reader
from playwright.sync_api import expect

from marklearn.annotate.advice import Advice, Suggestion

pytestmark = pytest.mark.slow
SCREENS = {"laptop": (1280, 720), "narrow": (900, 700), "phone": (375, 667)}
CLAUSES = [f"{name} of the parties" for name in "ABCDEFGHIJKLMN"]
TITLE = "Reminders by text message against missed appointments"
ABSTRACT = "(Background) " + "Clinics lose hours. " * 120 + "Attendance rose sharply."
CRITERIA = "Trials of reminders."


def resize(page, screen):
    page.set_viewport_size(dict(zip(("width", "height"), SCREENS[screen], strict=True)))


def boxes(page, selector):
    return [each.bounding_box() for each in page.locator(selector).all()]


def test_fourteen_labels_never_move_and_leave_room_for_the_text(page, light):
    text = "The recipient shall return every copy. " * 40
    server = light([text, f"{text} Again."], labels=CLAUSES, multi_label=True, overlap=1)
    for name, label in ("ann", CLAUSES[1]), ("bo", CLAUSES[2]):
        marks = [{"start": 0, "end": 400, "label": label}]
        server.answer(server.next(name), label, highlights=marks)
    for screen, (width, height) in SCREENS.items():
        resize(page, screen)
        reader = Reader(page, f"{server.url}?annotator=ann")
        places = boxes(page, "#labels button")
        for _ in range(2):
            page.locator("#labels button").first.click()
            assert boxes(page, "#labels button") == places
        reader.press("c")
        page.get_by_role("button", name="Open and settle").click()
        expect(page.locator("#others li")).to_have_count(2)
        reader.press("0", "4")
        assert boxes(page, "#labels button") == places
        assert boxes(page, "article")[0]["height"] > height / 3
        assert page.evaluate("document.documentElement.scrollWidth") == width
        reader.press("Escape")


def test_a_highlight_shows_the_name_of_its_class(page, light):
    reader = Reader(page, light(["I was charged twice."], multi_label=True).url)
    reader.drag("charged", "twice")
    reader.press("1")
    shown = "(word) => getComputedStyle(word, '::after').content"
    assert page.locator("#text .marked").last.evaluate(shown) == '"billing"'


@pytest.fixture
def paper(light):
    """A review whose one record has its likely passage at the far end."""
    record = {"title": TITLE, "abstract": ABSTRACT, "doi": "10.1002/(SICI)1<2>#3", "year": 2020}
    labels = ["relevant", "irrelevant"]
    server = light([record], labels=labels, goal="screen", criteria=CRITERIA)
    server.advice = Advice(ranking=[1])
    end = len(server.next()["text"])
    passage = Suggestion(highlights=[{"start": end - len("rose sharply."), "end": end}])
    server.advice = Advice(ranking=[1], suggestions={1: passage})
    return server


def test_title_criteria_and_doi_are_in_sight_with_the_likely_passage(page, paper):
    for screen in "phone", "laptop":
        resize(page, screen)
        Reader(page, paper.url)
        expect(page.locator("#text .passage").last).to_be_in_viewport()
        expect(page.locator("#text .title")).to_have_text(TITLE)
        expect(page.locator("#text .title")).to_be_in_viewport(ratio=1)
        expect(page.locator("#stated")).to_have_text(CRITERIA)
        page.keyboard.press("w")
        expect(page.locator("#criteria")).to_have_value(CRITERIA)
    (criteria,), (record,) = boxes(page, "#stated"), boxes(page, "article")
    assert criteria["x"] + criteria["width"] < record["x"]
    link = page.get_by_role("link", name="10.1002/")
    assert link.get_attribute("href").lower() == "https://doi.org/10.1002/(sici)1%3c2%3e%233"


def test_words_are_highlighted_in_a_pinned_title_and_under_it(page, paper):
    reader = Reader(page, paper.url)
    expect(page.locator("#text .passage").last).to_be_in_viewport()
    assert reader.text == paper.next()["text"]
    reader.drag("text", "message")
    reader.drag("Attendance", "rose")
    assert page.locator("#text .marked").all_text_contents() == [
        *("text", " ", "message"),
        *("Attendance", " ", "rose"),
    ]
    reader.press("ArrowRight")
    assert boxes(page, ".caret")[0]["y"] > boxes(page, ".title")[0]["y"] + 30
    expect(page.locator(".caret")).to_be_in_viewport()

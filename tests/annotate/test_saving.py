"""The page saves what it shows."""

import pytest
from annotating import LABELS, Reader
from playwright.sync_api import expect
from support import json_lines, marked

from marklearn.annotate.advice import Advice, Suggestion

pytestmark = pytest.mark.slow
BOTH = "I was charged twice and the app crashed badly. Please call me."


def labelled(document):
    return [(document.text[span.start : span.end], span.label) for span in document.rationales]


def span_of(phrase, **fields):
    return {"start": BOTH.index(phrase), "end": BOTH.index(phrase) + len(phrase), **fields}


def suggesting(page, server, *phrases):
    """A reader who has been dealt a document with a suggestion."""
    offer = Suggestion(labels=["billing"], confidence=0.9, highlights=[*map(span_of, phrases)])
    server.advice = Advice(ranking=[1], suggestions={1: offer})
    reader = Reader(page, server.url)
    reader.press("g")
    expect(page.locator("#accept")).to_be_visible()
    return reader


@pytest.mark.parametrize("key", ["e", "m", "c", "l", "w"])
def test_a_changed_answer_is_saved_before_anything_reads_the_answers(key, page, light):
    server = light([BOTH, f"{BOTH} Now."], multi_label=True)
    reader = Reader(page, server.url)
    reader.press("1", "Enter")
    reader.press("b", "2")
    expect(page.locator("#hint")).to_contain_text("Changed")
    route = {"e": "export", "m": "model", "c": "agreement", "l": "documents?", "w": "learnt"}[key]
    with page.expect_request(lambda request: f"api/{route}" in request.url):
        page.keyboard.press(key)
    assert [each.label for each in server.stored()] == [tuple(LABELS)]


def test_a_selection_by_keys_becomes_a_highlight_when_a_label_is_pressed(page, light):
    server = light([BOTH])
    Reader(page, server.url).press("Home", "ArrowRight", "Shift+ArrowRight", "1")
    assert marked(server.stored()[0]) == ["was charged"]


@pytest.mark.parametrize("key", ["1", "Enter", "s"])
def test_a_key_that_bounces_answers_one_document(key, page, light):
    server = light(multi_label=key == "Enter")
    reader = Reader(page, server.url)
    # Made together, the two presses have one time however slow the machine is.
    make = "(key) => presses = [0, 1].map(() => new KeyboardEvent('keydown', {key, bubbles: true}))"
    page.evaluate(make, key)
    for _ in range(2):
        page.evaluate("document.getElementById('text').dispatchEvent(presses.shift())")
        reader.settle()
    figures = server.figures()
    assert figures["labelled"] + figures["skipped"] == 1


def test_accepting_saves_all_that_is_drawn_less_what_was_removed(page, light):
    server = light([BOTH])
    reader = suggesting(page, server, "Please call me", "I was charged twice")
    reader.click("charged")
    reader.press("x")
    assert "".join(page.locator("#text .offered").all_text_contents()) == "I was charged twice"
    reader.press("a")
    (stored,) = server.stored()
    assert (marked(stored), stored.extra["suggestion"]) == (["I was charged twice"], "edited")


def test_a_suggestion_that_was_seen_is_recorded_after_a_reload(page, light):
    server = light([BOTH])
    reader = suggesting(page, server)
    reader.press("g")
    page.reload()
    reader.settle()
    reader.press("2")
    assert server.stored()[0].extra["suggestion"] == "shown"


def test_highlights_and_their_labels_may_come_in_the_natural_order(page, light):
    server = light([BOTH], multi_label=True)
    reader = Reader(page, server.url)
    reader.drag("charged", "twice")
    reader.press("1")
    reader.drag("app", "crashed")
    reader.press("2", "Enter")
    both = [("charged twice", "billing"), ("app crashed", "technical")]
    assert labelled(server.stored()[0]) == both

    reader.press("b", "1", "1", "1", "Enter")
    assert labelled(server.stored()[0]) == both
    reader.press("b", "1", "Delete", "Enter")
    assert (server.stored()[0].label, labelled(server.stored()[0])) == (("technical",), both[1:])


def test_an_older_answers_highlights_stay_with_its_label(page, light):
    single = light([BOTH])
    single.answer(single.next(), "billing", highlights=[span_of("charged")])
    server = light([BOTH], multi_label=True)
    Reader(page, server.url).press("b", "2", "Enter")
    (stored,) = server.stored()
    assert (stored.label, labelled(stored)) == (tuple(LABELS), [("charged", "billing")])


def test_imported_highlights_keep_their_labels(page, light):
    given = [span_of("charged", label="billing"), span_of("crashed", label="technical")]
    server = light([{"text": BOTH, "rationales": given}], multi_label=True)
    reader = Reader(page, server.url)
    reader.press("1", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("technical")
    reader.press("2", "Enter")
    assert labelled(server.stored()[0]) == [("charged", "billing"), ("crashed", "technical")]


def test_the_same_words_for_opposite_labels_are_a_conflict(page, light):
    server = light([BOTH], multi_label=True, overlap=1)
    for name, labels in ("me", LABELS), ("bo", LABELS[::-1]):
        marks = [span_of("charged", label=labels[0]), span_of("crashed", label=labels[1])]
        server.answer(server.next(name), None, labels=LABELS, highlights=marks)
    Reader(page, f"{server.url}?annotator=me").press("c")
    expect(page.locator(".conflict li").last).to_contain_text("charged (technical)")
    expect(page.locator("#comparison td:nth-child(5)")).to_have_text(["0.0%", "0.0%"])


def test_a_shared_server_asks_for_the_name_and_remembers_it(page, light):
    server = light(is_shared=True)
    server.answer(server.next("Alice"), "billing")
    page.goto(server.url)
    page.get_by_label("Your name", exact=True).last.fill("alice ")
    page.keyboard.press("Enter")
    expect(page.locator("#annotator")).to_have_value("Alice")
    Reader(page.context.new_page(), server.url).press("1")
    assert [each.annotator for each in server.stored()] == ["Alice", "Alice"]


def test_another_label_offers_to_change_the_old_ones_highlights(page, light):
    server = light([BOTH])
    server.answer(server.next(), "billing", highlights=[span_of("charged")])
    reader = Reader(page, server.url)
    reader.press("b", "2")
    expect(page.locator("#hint")).to_contain_text("The highlights were for billing")
    assert server.stored()[0].label == "billing"
    reader.press("Delete")
    reader.click("crashed")
    reader.press("Enter")
    assert [(each.label, marked(each)) for each in server.stored()] == [("technical", ["crashed"])]


def test_the_caret_starts_in_view_and_follows_each_paragraphs_direction(page, light):
    server = light(["one two\n" * 80 + "אחת שתיים שלוש"])
    reader = Reader(page, server.url)
    page.evaluate("document.querySelector('article').scrollTop = 1000")
    reader.press("ArrowRight")
    expect(page.locator(".caret")).to_be_in_viewport()
    assert page.evaluate("document.querySelector('article').scrollTop") > 900
    reader.press("ArrowRight")
    expect(page.locator(".caret")).to_have_text("two")
    reader.press("End", "ArrowRight")
    expect(page.locator(".caret")).to_have_text("שתיים")


def test_leaving_with_unsaved_highlights_warns(page, light):
    reader, asked = Reader(page, light([BOTH]).url), []
    page.on("dialog", lambda dialog: asked.append(dialog.type))
    reader.click("charged")
    page.reload()
    assert asked == ["beforeunload"]


def test_the_end_leads_to_the_skipped_documents(page, light):
    server = light(3)
    reader = Reader(page, server.url)
    for key in "s1s":
        reader.press(key)
    page.get_by_role("button", name="Go to the 2 skipped documents").click()
    reader.settle()
    for key in "22":
        reader.press(key)
    expect(page.locator("#finished")).to_be_visible()
    assert [each.label for each in server.stored()] == ["technical", "billing", "technical"]


def test_an_error_clears_when_the_server_is_back(page, light):
    server = light()
    reader = Reader(page, server.url)
    reader.press("1")
    server.kill()
    reader.press("e")
    expect(page.locator("#outcome")).to_have_text("The server does not answer.")
    server.start()
    expect(page.locator("#outcome")).to_be_empty()
    with page.expect_download() as download:
        reader.press("e")
    assert download.value.suggested_filename == "pile-labelled.jsonl"
    assert len(json_lines(download.value.path().read_text())) == 1

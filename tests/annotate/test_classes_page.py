"""Descriptions, doubts and the suggestions switch, in a real browser."""

import pytest
from annotating import LABELS, Reader
from playwright.sync_api import expect

from marklearn.annotate.importing import open_project
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.readers import ReadOptions

pytestmark = pytest.mark.slow


def test_descriptions_edited_on_the_page_outlast_the_same_table(page, light):
    table = {"billing": "Charges.", "technical": "Crashes."}
    Reader(page, light(descriptions=table).url).press("w")
    expect(page.get_by_label("The description of billing")).to_have_value("Charges.")
    page.get_by_label("The name of billing").fill("money")
    page.keyboard.press("Enter")
    expect(page.get_by_label("The description of money")).to_have_value("Charges.")
    page.get_by_label("A new class").fill("billing")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(3)
    page.get_by_label("The description of technical").fill("Crashes and errors.")
    page.keyboard.press("Escape")
    expect(page.locator("#labels button").nth(1)).to_have_attribute("title", "Crashes and errors.")

    Reader(page, light(descriptions=table | {"delivery": "Parcels."}).url).press("w")
    fields = page.locator(".card textarea").all()
    assert page.locator("#labels bdi").all_inner_texts() == ["money", *LABELS[::-1], "delivery"]
    assert [it.input_value() for it in fields] == [
        "Charges.",
        "Crashes and errors.",
        "",
        "Parcels.",
    ]


def test_an_answer_is_doubted_only_if_the_model_would_give_another(page, light):
    server = light([{"text": text, "label": "a"} for text in ("One.", "Two.")], labels=[*"abcd"])
    server.ask = lambda _: {1: (0.3, ["a"]), 2: (0.4, ["b"])}
    Reader(page, server.url).press("l")
    expect(page.locator(".row .error")).to_contain_text(["The model says b"])
    expect(page.locator(".row .error")).to_have_count(1)
    expect(page.locator(".row").first).to_contain_text("Two.")


def test_the_suggestions_switch_stays_with_its_project(page, light, pile):
    first = light()
    Reader(page, first.url).press("g")
    Reader(page, first.url)
    expect(page.locator("#suggesting")).to_be_checked()

    first.kill()
    other = open_project(pile(name="b.jsonl"), ProjectOverrides(LABELS), ReadOptions())
    first.setup = first.setup.model_copy(update={"project": other})
    first.start()
    Reader(page, first.url)
    expect(page.locator("#project")).to_have_text("b")
    expect(page.locator("#suggesting")).not_to_be_checked()

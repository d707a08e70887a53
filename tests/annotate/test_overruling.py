"""Only Enter overrules a colleague, and a change can be discarded."""

import pytest
from annotating import Reader
from playwright.sync_api import expect
from support import marked

pytestmark = pytest.mark.slow
TEXT = "I was charged twice and the app crashed."
CHARGED = {"start": 6, "end": 13}


def answers(server):
    return [(each.annotator, each.label, marked(each)) for each in server.stored()]


def test_a_stray_click_in_a_colleagues_answer_overrules_nobody(page, light):
    server = light([TEXT], overlap=0)
    server.answer(server.next("ann"), "billing", highlights=[CHARGED])
    before = answers(server)
    reader = Reader(page, f"{server.url}?annotator=lead")
    reader.press("l")
    page.locator(".row").click()
    expect(page.locator("#others")).to_contain_text("ann")
    reader.click("charged")
    for leaving in "fle":
        reader.press(leaving)
        expect(page.get_by_role("alert")).to_contain_text("discard it with Esc")
    reader.press("2")
    page.reload()
    reader.settle()
    assert answers(server) == before

    reader.press("Escape")
    assert reader.highlighted == "charged"
    reader.press("f")
    expect(page.locator("#finished")).to_be_visible()
    assert answers(server) == before

    reader.press("l")
    page.locator(".row").click()
    expect(page.locator("#others")).to_contain_text("ann")
    reader.press("2", "Delete", "Enter")
    assert answers(server) == [("lead", "technical", [])]


def test_a_change_to_ones_own_answer_can_be_discarded(page, light):
    server = light([TEXT])
    server.answer(server.next(), "billing", highlights=[CHARGED])
    reader = Reader(page, server.url)
    reader.press("b")
    reader.click("charged")
    page.get_by_role("button", name="Discard").click()
    reader.press("f")
    assert answers(server) == [("me", "billing", ["charged"])]

"""The page in a real browser, against the real server."""

import sqlite3
from contextlib import closing

import pytest
from annotating import LABELS, Reader
from playwright.sync_api import expect
from support import CUES, json_lines, marked, records, write_records


def test_twenty_documents_and_a_killed_server_make_a_working_model(page, serve, pile, cli):
    server = serve(pile(60), "--order", "active")
    reader, given = Reader(page, server.url), {}
    for count in range(20):
        cue = CUES[reader.label]
        reader.drag("It", cue) if count % 2 else reader.select_by_keys("It")
        given[reader.text] = (reader.label, [f"It {cue}"])
        if count == 10:
            server.kill()
            assert len(server.stored()) == 10
            reader.glance()
            page.keyboard.press(reader.key)
            expect(page.get_by_role("alert")).to_contain_text("Not saved")
            page.keyboard.press("s")  # The page does not move on.
            server.start()
            reader.settle()
            expect(page.get_by_role("alert")).to_be_hidden()
        else:
            reader.press(reader.key)
    assert len(given) == 20
    assert {each.text: (each.label, marked(each)) for each in server.stored()} == given
    expect(page.locator("#labelled")).to_have_text("20")

    page.get_by_role("button", name="Save model").click()
    expect(page.locator("#outcome")).to_contain_text("Saved the model of 20", timeout=180_000)
    unseen = write_records("unseen.jsonl", records(20, seed=1))
    rows = json_lines(cli("predict", "pile-model", unseen).out)
    assert sum(row["label"] == row["given_label"] for row in rows) >= 18

    # The model now suggests, on every document but the scored ones.
    reader.press("g")
    while "measures the accuracy" in page.locator("#suggested").text_content():
        reader.press("s")
    expect(page.locator("#suggested")).to_contain_text(f"Suggested: {reader.label}")
    assert CUES[reader.label] in "".join(page.locator("#text .offered").all_text_contents())
    label = reader.label
    reader.press("a")
    with page.expect_download() as download:
        reader.press("e")
    exported = json_lines(download.value.path().read_text())
    assert [row["suggestion"] for row in exported] == ["none"] * 20 + ["accepted"]
    assert exported[-1]["label"] == label
    assert exported[-1]["rationales"]
    reader.press("b")
    reader.click(CUES[label])
    reader.press("Enter")
    assert server.stored()[-1].extra["suggestion"] == "edited"


@pytest.mark.slow
def test_remove_skip_undo_back_and_reload(page, light):
    server = light()
    reader = Reader(page, server.url)
    first, cue = reader.text, CUES[reader.label]
    reader.drag("It", cue)
    reader.click(cue)
    assert reader.highlighted == ""
    reader.press("u")
    page.reload()
    reader.settle()
    assert (reader.text, reader.highlighted) == (first, f"It {cue}")

    reader.press("1")
    second = reader.text
    reader.press("s")
    third = reader.text
    reader.press("2")
    assert [each.text for each in server.stored()] == [first, third]
    reader.press("u")
    assert reader.text == third
    assert [each.text for each in server.stored()] == [first]

    reader.press("b")
    assert reader.text == second
    reader.press("b")
    reader.press("2", "Enter")
    assert reader.text == third
    assert [(each.label, marked(each)) for each in server.stored()] == [
        ("technical", [f"It {cue}"])
    ]
    reader.press("Control+z")
    assert [each.label for each in server.stored()] == ["billing"]
    # A change to an old answer is saved on leaving it.
    reader.press("Home", *["ArrowRight"] * first.split().index(cue), "Space", "f")
    assert reader.text == second
    assert marked(server.stored()[0]) == []


@pytest.mark.slow
def test_failed_saves_and_a_second_tab_lose_nothing(page, light):
    server = light()
    reader = Reader(page, server.url)

    def lose_the_reply(route):
        if route.request.method == "POST":
            route.fetch()
            return route.abort()
        return route.continue_()

    # The answer arrives, but the page never hears so, and is reloaded.
    page.route("**/api/assignments/*", lose_the_reply)
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    page.unroute_all(behavior="wait")
    reader.settle()
    assert [each.label for each in server.stored()] == ["billing"]

    other = Reader(page.context.browser.new_page(), server.url)
    assert other.text == reader.text
    other.press("1")
    page.keyboard.press("2")
    expect(page.get_by_role("alert")).to_contain_text("Another tab has labelled it “billing”")
    assert server.stored()[1].label == "billing"
    reader.press("Tab", "Enter")
    assert server.stored()[1].label == "technical"
    with closing(sqlite3.connect(server.project)) as database:
        assert database.execute("SELECT count(*) FROM answers").fetchone() == (3,)


@pytest.mark.slow
def test_several_labels_each_with_its_highlights_and_a_conflict(page, serve, pile):
    text = "I was charged twice and the app crashed badly."
    server = serve(pile([text]), "--multi-label", "--overlap", "1", "--annotator", "ann")
    reader = Reader(page, server.url)
    reader.select_by_keys("charged")
    reader.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Choose the label")
    reader.press("1", "2")
    reader.select_by_keys("app")
    reader.press("Enter")
    (stored,) = server.stored()
    assert (stored.annotator, stored.label) == ("ann", ("billing", "technical"))
    assert marked(stored) == ["charged twice", "app crashed"]
    assert [span.label for span in stored.rationales] == LABELS

    reader = Reader(page, f"{server.url}?annotator=bo")
    reader.press("1", "1", "Enter")
    assert server.stored()[1].label == ()
    reader.press("c")
    expect(page.locator(".conflict li")).to_have_text(
        ["ann: billing, technical charged twice (billing) app crashed (technical)", "bo: no label"]
    )
    page.get_by_role("button", name="Open and settle").click()
    expect(page.locator("#text")).to_have_text(text)


@pytest.mark.slow
def test_slips_of_the_hand_answer_nothing_unseen(page, light):
    server = light(labels=[*LABELS, *"cdefghij"])
    reader = Reader(page, server.url)
    cue = CUES[reader.label]
    reader.press("e")
    expect(page.locator("#outcome")).to_contain_text("nothing to export")
    page.mouse.dblclick(*reader.centre(cue))
    assert reader.highlighted == cue

    # The second half of a double click lands on the next document.
    page.get_by_role("button", name="billing").click()
    reader.settle()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    reader.settle()
    assert len(server.stored()) == 1
    expect(page.locator("#pace")).to_contain_text("s a document")
    expect(page.locator("#outcome")).to_be_empty()

    reader.press("1")
    page.wait_for_timeout(1600)
    reader.press("0", "2")
    assert [each.label for each in server.stored()] == LABELS

    page.keyboard.down("Control")
    for _ in range(2):
        page.keyboard.down("z")
        reader.settle()
    page.keyboard.up("z")
    page.keyboard.up("Control")
    assert [each.label for each in server.stored()] == ["billing"]

    # B on a Hebrew keyboard.
    page.dispatch_event("#text", "keydown", {"key": "נ", "code": "KeyB"})
    reader.settle()
    assert reader.highlighted == cue
    asked = []
    page.on("dialog", lambda dialog: asked.append(dialog.type))
    reader.click(cue)
    page.reload()
    reader.settle()
    assert asked == ["beforeunload"]

    reader.press("Enter")
    page.get_by_label("Annotator").fill("bo")
    with page.expect_navigation():
        page.keyboard.press("Tab")
    reader.settle()
    reader.press("0", "1")
    assert server.stored()[-1].annotator == "bo"


@pytest.mark.slow
def test_several_labels_and_their_highlights_stay_together(page, serve, pile):
    text = "I was charged twice and the app crashed badly."
    server = serve(pile([text]), "--multi-label", "--labels", "billing,technical,other")
    reader = Reader(page, server.url)
    reader.press("2")
    reader.select_by_keys("app")
    reader.press("3")
    reader.select_by_keys("I")
    reader.press("s", "b")
    expect(page.locator("#labels [aria-pressed=true]")).to_have_count(2)

    server.kill()
    server.command += ["--labels", "billing,technical"]
    server.start()
    charged = {"start": 6, "end": 13, "label": "billing"}
    offer = {"labels": ["billing"], "confidence": 0.9, "highlights": [charged]}
    page.route("**/suggestion", lambda route: route.fulfill(json=offer))
    with closing(sqlite3.connect(server.project)) as database, database:
        database.execute("UPDATE assignments SET scored = 0")
    page.reload()
    reader.settle()
    reader.press("b", "g")
    expect(page.locator("#accept")).to_be_visible()
    reader.press("a")
    (stored,) = server.stored()
    assert (stored.label, marked(stored)) == (tuple(LABELS), ["charged", "app crashed"])
    assert stored.extra["suggestion"] == "edited"

    # Leaving an old answer saves it, but not with highlights that are for no label.
    reader.press("b", "2", "Delete")
    reader.press("1", "Delete")
    reader.select_by_keys("app")
    reader.press("f")
    expect(page.get_by_role("alert")).to_contain_text("Choose the label")
    assert server.stored() == [stored]


@pytest.mark.slow
def test_a_finger_highlights_on_a_phone_without_sideways_scrolling(page, light):
    server = light([f"I was charged twice. {'x' * 300}"])
    phone = page.context.browser.new_page(
        viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True
    )
    reader = Reader(phone, server.url)
    touch = phone.context.new_cdp_session(phone)
    for kind, words in ("Start", ["was"]), ("Move", ["charged"]), ("Move", ["twice"]), ("End", []):
        points = [dict(zip("xy", reader.centre(word), strict=True)) for word in words]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(phone.locator("#text .marked")).to_have_text(["was", " ", "charged", " ", "twice"])
    assert phone.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.slow
def test_described_classes_get_a_suggestion_on_the_first_document(page, serve, pile, tmp_path):
    rows = [f"{label},It {CUES[label]}." for label in LABELS]
    (table := tmp_path / "classes.csv").write_text("\n".join(["label,description", *rows]))
    server = serve(pile(40), "--descriptions", table)
    reader = Reader(page, server.url)
    expect(page.locator("#suggested")).to_contain_text(f"Suggested: {reader.label}")
    expect(page.locator("#learner")).to_contain_text("unmeasured")
    reader.press("a")
    assert server.stored()[0].extra["suggestion"] == "accepted"

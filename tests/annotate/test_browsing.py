"""Listing, searching and correcting answers, settling conflicts, and changing classes."""

import pytest
from annotating import LABELS, Reader
from playwright.sync_api import expect
from support import CUES, marked, records

from marklearn.annotate.importing import open_project
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.readers import ReadOptions
from marklearn.project import Project

THREE = [*LABELS, "shipping"]


def listed(server, **controls):
    return [row["id"] for row in server.get("api/documents", params=controls).json()["rows"]]


def picked(server, number, name="me"):
    assignment = server.post(f"api/documents/{number}/assignment", {"annotator": name}).json()
    return server.get(f"api/assignments/{assignment['number']}").json()


def in_conflict(light, text="I was charged twice and it crashed."):
    server = light([text], overlap=1)
    server.answer(server.next("ann"), "billing", highlights=[{"start": 6, "end": 13}])
    server.answer(server.next("bo"), "technical", highlights=[{"start": 27, "end": 34}])
    return server


def test_search_covers_the_whole_pile_and_filters_narrow_it(light):
    server = light(
        [
            {"id": "a", "text": "ÉTÉ: charged\ntwice, 100%", "label": "billing"},
            {"id": "b", "text": "Twice it crashed", "label": "technical", "annotator": "bo"},
            {"id": "c", "text": "Twice charged"},
        ]
    )
    assert listed(server) == ["b", "a"]
    assert listed(server, status="all", search="twice CHARGED") == ["a", "c"]
    for search in ('"charged twice"', "été", "%"):
        assert listed(server, status="all", search=search) == ["a"]
    assert listed(server, status="all", search="' OR 1 --") == []
    assert listed(server, label="technical") == listed(server, by="bo") == ["b"]
    assert listed(server, status="unanswered") == ["c"]
    assert listed(server, status="all", offset=2) == ["c"]
    server.answer(server.next(), "billing", outcome="skipped")
    assert listed(server, status="skipped") == ["c"]
    assert "no model yet" in server.get("api/documents?sort=doubt").json()["warning"]


def test_settling_overrules_the_annotators_and_leaves_their_agreement(light):
    server = in_conflict(light)
    figures = server.figures()
    assert (figures["labelled"], figures["classes"], figures["tied"]) == (1, [], 1)
    assert listed(server, status="conflicts") == ["row-1"]

    assignment = picked(server, 1, "ann")
    assert [each["annotator"] for each in assignment["others"]] == ["ann", "bo"]
    assert len(server.stored()) == 2
    server.answer(assignment, "technical", asking={"annotator": "ann"})
    assert [(each.annotator, each.label) for each in server.stored()] == [("ann", "technical")]
    assert server.figures()["classes"] == [["technical", 1]]
    assert listed(server, status="conflicts") == []
    compared = server.get("api/agreement").json()
    assert (compared["conflicting"], compared["settled"], compared["conflicts"]) == (1, 1, [])
    assert [row[-1] for row in compared["rows"]] == ["0.0%", "0.0%"]
    assert "number" not in server.next("cy")

    server.answer(picked(server, 1), "technical", outcome="open")
    assert len(server.stored()) == 2


def test_looking_at_a_shared_document_does_not_take_it_from_a_second_annotator(light):
    server = light(["One."], overlap=1)
    server.answer(server.next("ann"), "billing")
    picked(server, 1, "lead")
    second = server.next("bo")
    assert (second["drawn"], second["others"]) == ("overlap", [])


def test_classes_that_the_page_changed_survive_the_same_command(light, pile):
    server = light(records(6, THREE), THREE, descriptions={"billing": "Fees.", "shipping": "Post."})
    for old, new in (("billing", "money"), ("shipping", "MONEY"), (None, "other")):
        assert server.post("api/classes", {"old": old, "new": new}).ok
    for old, new in (("billing", "x"), (None, "Other"), (None, " ")):
        assert server.post("api/classes", {"old": old, "new": new}).status_code == 422

    grown = pile([*records(9, THREE), "One more."])
    open_project(grown, ProjectOverrides(THREE), ReadOptions())
    with Project.open(server.project) as project:
        settings = project.settings
    assert settings["labels"] == ["money", "technical", "other"]
    assert settings["descriptions"] == {"money": "Fees. Post."}
    # A page that has not heard of the change yet.
    assert server.answer(server.next(), "shipping").ok
    assert [each.label for each in server.stored()] == ["money", "technical", "money"] * 3 + [
        "money"
    ]
    assert all(marked(each) for each in server.stored()[:9])


def test_merging_two_labels_of_one_answer_leaves_one(light):
    marks = [{"start": 0, "end": 3, "label": label} for label in LABELS]
    server = light(
        [{"text": "Two.", "label": LABELS, "rationales": marks}], THREE, multi_label=True
    )
    server.post("api/classes", {"old": "technical", "new": "billing"})
    (stored,) = server.stored()
    assert (stored.label, marked(stored)) == (("billing",), ["Two"])
    assert "needs two" in server.post("api/classes", {"old": "shipping", "new": "billing"}).text


@pytest.mark.slow
def test_a_wrong_imported_label_comes_first_and_is_corrected(page, serve, pile):
    given = records(30)
    given[7] |= {"label": "billing", "rationales": []}
    server = serve(pile([*given, "A parcel is late."]))
    reader = Reader(page, server.url)
    reader.press("l")
    expect(page.locator(".row").first).to_contain_text("The model says technical")
    page.locator(".row").first.click()
    expect(page.locator("#place")).to_contain_text(given[7]["id"])
    reader.press("2", "Enter")
    expect(page.locator("#list")).to_be_visible()
    assert {each.id: each.label for each in server.stored()}[given[7]["id"]] == "technical"
    page.get_by_label("Search").fill("PARCEL")
    expect(page.locator(".row mark")).to_have_text(["parcel"])

    page.locator("#list").get_by_role("button", name="Close").click()
    reader.press("w")
    for card, label in zip(page.locator(".card").all(), LABELS, strict=True):
        expect(card.locator(".chip").first).to_contain_text(CUES[label])
        expect(card.locator("li").first).to_contain_text(f"It {CUES[label]}")


@pytest.mark.slow
def test_a_lead_opens_a_conflict_in_full_and_settles_it(page, light):
    server = in_conflict(light, "I was charged twice and it crashed." + " More." * 100)
    reader = Reader(page, f"{server.url}?annotator=lead")
    reader.press("s", "c")
    page.get_by_role("button", name="Open and settle").click()
    expect(page.locator("#others li")).to_have_count(2)
    assert reader.text.count("More") == 100
    page.get_by_role("button", name="Use bo’s").click()
    reader.press("Enter")
    expect(page.locator("#comparison")).to_contain_text("Settled: 1")
    (stored,) = server.stored()
    assert (stored.annotator, stored.label, marked(stored)) == ("lead", "technical", ["crashed"])


@pytest.mark.slow
def test_classes_change_in_every_open_page_and_keep_its_highlights(page, light):
    server = light([*records(2), "A parcel is late."], multi_label=True)
    other = Reader(page.context.new_page(), server.url)
    other.press("1")
    other.click("late")
    Reader(page, server.url).press("w")
    page.get_by_label("A new class").fill("shipping")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(3)
    page.get_by_label("The name of billing").fill("money")
    page.keyboard.press("Enter")
    page.get_by_label("Merge money into").wait_for()
    page.get_by_label("Merge technical into").select_option("shipping")
    for each in (page, other.page):
        expect(each.locator("#labels bdi")).to_have_text(["money", "shipping"])
    other.settle()
    other.press("Enter")
    assert [each.labels for each in server.stored()] == [("money",), ("shipping",), ("money",)]
    assert marked(server.stored()[-1]) == ["late"]


@pytest.mark.slow
def test_with_a_rare_class_the_panel_gives_recalls_and_no_accuracy(page, light):
    server = light(21)
    for label in ["billing"] * 19 + ["technical"]:
        server.answer(server.next(), label)
    with Project.open(server.project, write=True) as project:
        for each in project.assignments.of_annotator("me", "labelled"):
            project.assignments.save_prediction(each.number, ["billing"])
    Reader(page, server.url)
    expect(page.locator("#recalls span")).to_have_text(["100%, 19 of 19", "0 of 1"])
    expect(page.locator("#accuracy")).to_be_hidden()

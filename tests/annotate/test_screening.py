"""Screening on the page: its starts, its order, its stop signal and its record."""

import random
import time

import pytest
from annotating import Reader
from playwright.sync_api import expect
from support import FILLERS, REPOSITORY

from marklearn.annotate.background import Advice
from marklearn.annotate.options import Setup
from marklearn.annotate.screening_learner import ScreeningLearner
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.errors import InputError
from marklearn.project.importing import open_project
from marklearn.project.screening import add_known, pile_documents, read_review
from marklearn.project.settings import ProjectOverrides

CLASSES = ["relevant", "irrelevant"]
FINDING = "Aspirin eased migraine headaches."


def citations(path, count, relevant):
    """A RIS file whose first records are relevant, with one title alone and one duplicate."""
    generator, entries = random.Random(0), []
    for number in range(count):
        sentences = [" ".join(generator.sample(FILLERS, 8)).capitalize() + "." for _ in range(30)]
        if number < relevant:
            sentences[-2] = FINDING
        abstract = f"AB  - {' '.join(sentences)}\n" if number < count - 1 else ""
        title = f"Study {number} of {' '.join(generator.sample(FILLERS, 3))}"
        entries.append(f"TY  - JOUR\nTI  - {title}\n{abstract}DO  - 10.1000/{number}\nER  - \n\n")
    path.write_text("".join([*entries, entries[0]]))
    return path


def opened(path, *more, project=None):
    overrides = ProjectOverrides(CLASSES, goal="screen")
    return open_project(path, overrides, ReadOptions(deduplicate=True), project, more)


@pytest.fixture
def screening(light):
    return lambda texts=40, **overrides: light(texts, CLASSES, goal="screen", **overrides)


def test_project_of_version_2_opens_whole():
    review = read_review(REPOSITORY / "tests" / "fixtures" / "project-2.marklearn")
    found = [(it.id, it.relevant, it.drawn, len(it.highlights)) for it in review.decisions]
    assert found == [
        ("r1", True, "known", 0),
        ("r3", True, "active", 1),
        ("r2", False, "sample", 0),
    ]
    assert (review.total, review.skipped, review.left_out) == (6, {5}, {"duplicate": 1})
    assert (review.criteria, review.recall) == ("Drugs for migraine.", 0.9)


def test_every_record_of_several_exports_is_in_the_pile_or_counted(tmp_path):
    first, second = citations(tmp_path / "a.ris", 5, 1), citations(tmp_path / "b.ris", 8, 1)
    for _ in range(2):
        review = read_review(opened(first, second))
        assert (review.sources, review.left_out) == ({"a.ris": 6, "b.ris": 9}, {"duplicate": 7})
        assert (review.identified, review.total) == (15, 8)
    pile = pile_documents(tmp_path / "a.marklearn")
    assert all(each.text.startswith("Study") for each in pile.values())


def test_known_documents_go_by_id_or_doi_with_the_files_label(pile):
    given = [{"id": "a", "text": "One.", "label": 0}, {"text": "Two.", "doi": "10.1/X", "label": 1}]
    project = opened(pile([*given, {"text": "Three.", "label": 1}]))
    for _ in range(2):
        add_known(project, ["10.1/x", "a"], "me")
    decisions = read_review(project).decisions
    assert [(each.number, each.relevant) for each in decisions] == [(2, True), (1, False)]
    assert {each.at(0).drawn for each in decisions} == {"chosen"}
    with pytest.raises(InputError, match='no document has the id or DOI "z"'):
        add_known(project, ["z"], "me")


def test_a_project_keeps_its_goal(pile):
    project = opened(path := pile())
    for named in (path, project):
        with pytest.raises(InputError, match="a project of `marklearn screen`"):
            open_project(named, ProjectOverrides(["a", "b"]), ReadOptions())


def test_the_page_waits_for_a_start_and_a_ranking_unless_the_learner_fails(screening):
    server = screening()
    assert server.next()["awaiting"] == "start"
    server.post("api/screening", {"criteria": "charged"})
    assert server.next()["awaiting"] == "ranking"
    server.advice = Advice(ranking=[7, 3])
    assert [server.next(name)["id"] for name in ("ann", "bo")] == ["row-7", "row-3"]
    server.advice = Advice(fault="It has stopped.")
    assert server.next()["drawn"] == "random"
    assert "accuracy" not in server.figures()


def test_a_document_is_relevant_if_any_reviewer_says_so_until_it_is_settled(screening):
    server = screening(overlap=1, criteria="charged")
    server.advice = Advice(ranking=[7, 3])
    server.answer(server.next("ann"), "irrelevant")
    server.answer(server.next("bo"), "relevant")
    (decision,) = read_review(server.project).decisions
    assert (decision.relevant, decision.drawn, decision.annotators) == (
        True,
        "active",
        ("ann", "bo"),
    )
    turn = server.post("api/documents/7/turn", {"annotator": "me"}).json()
    server.answer(turn | {"revision": None}, "irrelevant")
    assert [server.figures()[name] for name in ("read", "found")] == [1, 0]
    assert read_review(server.project).decisions[0].drawn == "active"


def test_the_sample_has_the_offered_size_and_then_proves_the_recall(screening):
    found = [{"text": f"Relevant {number}.", "label": "relevant"} for number in range(40)]
    server = screening([*found, *(f"Other {number}." for number in range(40))], recall=0.8)
    server.advice = Advice(ranking=[*range(41, 81)])
    size = server.figures()["sample_size"]
    assert 0 < size < 30
    server.post("api/screening", {"sampling": True})
    for _ in range(size):
        turn = server.next()
        assert turn["drawn"] == "sample"
        server.answer(turn, "irrelevant")
    figures = server.figures()
    assert figures["is_reached"] and figures["sample_bound"] >= 0.8
    assert server.next()["drawn"] == "active"


@pytest.mark.parametrize("is_missing", [False, True])
def test_words_rank_at_once_and_vectors_follow_if_there_is_an_encoder(
    is_missing, tmp_path, tiny_transformer
):
    project = opened(citations(tmp_path / "search.ris", 12, 3))
    add_known(project, ["10.1000/1"], "me")
    encoder = "gone.vec" if is_missing else str(tiny_transformer)
    learner = ScreeningLearner(
        Setup(project=project, model=tmp_path, annotator="me", encoder=encoder)
    )
    learner.refit()
    first = learner.advise()
    assert (len(first.ranking), first.candidates) == (11, 0)
    while learner.is_reading:
        learner.read_on()
    last = learner.advise()
    assert (len(last.ranking), last.candidates) == (11, 0 if is_missing else 12)
    assert bool(last.warning) == is_missing
    assert read_review(project).settings["encoder"] == (None if is_missing else encoder)


@pytest.mark.slow
def test_a_search_starts_a_review(page, serve, tmp_path):
    server = serve(citations(tmp_path / "search.ris", 40, 4), command="screen")
    reader = Reader(page, server.url)
    page.get_by_role("button", name="Search for a relevant one").click()
    page.get_by_label("Search").fill("migraine")
    expect(page.locator(".row")).to_have_count(4)
    page.locator(".row").first.click()
    expect(page.locator("#text")).to_contain_text(FINDING)
    reader.page.locator("#text").get_by_text("Aspirin").scroll_into_view_if_needed()
    reader.drag("Aspirin", "migraine")
    reader.press("1")
    page.locator("#list").get_by_role("button", name="Close").click()
    expect(page.locator("#text")).to_contain_text(FINDING)
    expect(page.locator("#helped")).to_contain_text("migraine")


@pytest.mark.slow
def test_a_ris_file_is_screened_from_criteria_to_the_stop_signal(page, serve, tmp_path):
    path = citations(tmp_path / "search.ris", 90, 20)
    server = serve(path, "--criteria", "Aspirin for migraine", "--recall", 0.8, command="screen")
    reader = Reader(page, server.url)
    expect(page.locator("#text .passage").first).to_be_in_viewport()
    assert "".join(page.locator("#text .passage").all_text_contents()) in FINDING
    title = "".join(page.locator("#text .title").all_text_contents())
    assert title.strip() == reader.text.split("\n")[0]

    decided = {}
    while not server.figures()["is_reached"]:
        expect(page.locator("#text")).to_be_visible()
        decided[reader.text] = FINDING in reader.text
        if len(decided) == 10:
            server.kill()
            server.start()
            page.reload()
            reader.settle()
            expect(page.locator("#read")).to_contain_text("9 read of 90")
            time.sleep(0.3)
        reader.press("1" if FINDING in reader.text else "2")
    assert list(decided.values())[:20] == [True] * 20
    assert len(decided) < 70
    expect(page.locator("#stop")).to_contain_text("You can stop")
    expect(page.locator("#bound")).to_contain_text("at 95% confidence")
    expect(page.locator("#found")).to_have_text("20")
    assert "accura" not in page.locator("aside").inner_text().lower()

    with page.expect_download() as download:
        reader.press("e")
    assert download.value.suggested_filename == "search-screened.ris"
    download.value.save_as(exported := tmp_path / "exported.ris")
    back = list(read_documents([exported]))
    assert len(back) == 90
    for each in back:
        word = {True: "relevant", False: "irrelevant", None: "unread"}[decided.get(each.text)]
        keywords = [value for tag, value in each.extra["ris"] if tag == "KW"]
        assert [keyword.split()[-1] for keyword in keywords] == [word]
    with page.expect_download() as download:
        reader.press("r")
    assert "Aspirin for migraine" in download.value.path().read_text()

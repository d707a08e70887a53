"""Screening on the page: its starts, its order, its stop signal and its record."""

import random
import time
import uuid

import pytest
from annotating import Reader
from playwright.sync_api import expect
from support import FILLERS, records

from marklearn.annotate.advice import Advice
from marklearn.annotate.importing import open_project
from marklearn.annotate.options import Setup
from marklearn.annotate.screening import Screener, add_known
from marklearn.annotate.screening_learner import ScreeningLearner
from marklearn.annotate.screening_teacher import add_teacher
from marklearn.annotate.settings import ProjectOverrides
from marklearn.corpus.predictions import read_predictions
from marklearn.corpus.readers import ReadOptions, read_documents
from marklearn.errors import InputError
from marklearn.project import Project
from marklearn.project.review import read_review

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
    return open_project(path, overrides, ReadOptions(), project, more)


@pytest.fixture
def screening(light):
    return lambda texts=40, **overrides: light(texts, CLASSES, goal="screen", **overrides)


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


def chosen(server, document, name, settle=False):
    assignment = server.post(
        f"api/documents/{document}/assignment", {"annotator": name, "settle": settle}
    )
    return server.get(f"api/assignments/{assignment.json()['number']}").json()


def figures(server, name):
    return server.get("api/figures", params={"annotator": name}).json()


def test_a_record_is_relevant_if_anyone_says_so_until_it_is_settled_and_the_votes_stay(screening):
    server = screening(overlap=1, criteria="charged")
    server.advice = Advice(ranking=[7, 3])
    server.answer(server.next("ann"), "irrelevant")
    server.answer(server.next("bo"), "relevant")
    assert [server.figures()[name] for name in ("read", "found", "conflicts")] == [1, 1, 1]
    server.answer(chosen(server, 7, "ANN", settle=True), "irrelevant", asking={"annotator": "ANN"})
    assert [server.figures()[name] for name in ("read", "found", "conflicts")] == [1, 0, 0]
    (settled,) = read_review(server.project).decided
    assert [(it.annotator, it.relevant) for it in settled.votes] == [("ann", False), ("bo", True)]
    assert (settled.drawn, settled.settlement.annotator) == ("active", "ann")
    assert server.get("api/agreement").json()["kappa_rows"] == [["ann and bo", 1, "0.0%", "0.00"]]


@pytest.mark.parametrize("settle", [False, True])
def test_a_colleagues_decision_is_hidden_until_ones_own_and_opening_overrules_nobody(
    settle, screening
):
    def rows(**controls):
        return server.get("api/documents", params={"annotator": "bo", **controls}).json()["rows"]

    server = screening(["It was charged twice.", "Another."], overlap=1, criteria="charged")
    server.advice = Advice(ranking=[1])
    server.answer(server.next("ann"), "relevant", highlights=[{"start": 7, "end": 14}])
    assert rows() == rows(status="all", label="relevant") == rows(status="all", by="ann") == []
    (row,) = rows(status="waiting")
    assert (row["answers"], row["hidden"], row["excerpt"][1]) == ([], True, "")
    assert figures(server, "bo")["mine"] == {
        "read": 0,
        "found": 0,
        "skipped": 0,
        "curve": [],
        "waiting": 1,
    }
    assignment = chosen(server, 1, "bo", settle)
    assert (assignment["others"], assignment["answer"]["labels"]) == ([], [])
    server.answer(assignment, "irrelevant")
    assert [each["annotator"] for each in rows(status="conflicts")[0]["answers"]] == ["ann", "bo"]
    assert figures(server, "bo")["found"] == 1


def nearly_done(screening, **overrides):
    found = [{"text": f"Relevant {number}.", "label": "relevant"} for number in range(40)]
    others = [{"text": f"Other {number}."} for number in range(40)]
    server = screening([*found, *others], recall=0.8, **overrides)
    server.advice = Advice(ranking=[*range(41, 81)])
    return server, [*found, *others]


def screen_to_the_signal(server, name="me"):
    assignments = []
    while not figures(server, name)["is_reached"]:
        assignments.append(server.next(name))
        server.answer(assignments[-1], "irrelevant")
    return assignments


def test_a_record_that_is_skipped_or_open_elsewhere_holds_up_the_signal_and_is_led_to(screening):
    server, _ = nearly_done(screening, overlap=0)
    elsewhere, skipped = server.next("bo"), server.next()
    server.answer(skipped, "irrelevant", outcome="skipped")
    holding = [(it["id"], it["why"], it["annotator"]) for it in server.figures()["holding"]]
    assert holding == [(elsewhere["id"], "open", "bo"), (skipped["id"], "skipped", "me")]
    assignments = screen_to_the_signal(server)
    assert [each["id"] for each in assignments[-2:]] == [elsewhere["id"], skipped["id"]]
    assert len(assignments) < 30


def test_the_second_reviewer_has_all_that_the_first_decided_still_before_her(screening):
    server, _ = nearly_done(screening, overlap=1)
    assignments = screen_to_the_signal(server, "ann")
    for left, assignment in zip(range(len(assignments), 0, -1), assignments, strict=True):
        assert figures(server, "bo")["mine"]["waiting"] == left
        own = server.next("bo")
        assert own["id"] == assignment["id"]
        server.answer(own, "irrelevant")
    assert figures(server, "bo")["mine"]["waiting"] == 0


def test_an_update_takes_the_signal_back_until_the_new_records_are_covered(screening, pile):
    server, first = nearly_done(screening)
    screen_to_the_signal(server)
    opened(pile([*first, *(f"Late {number}." for number in range(30))]))
    assert not server.figures()["is_reached"]
    assert any(each["text"].startswith("Late") for each in screen_to_the_signal(server))


def test_random_draws_after_an_update_favour_neither_search(screening, pile):
    server, first = screening(200), [each["text"] for each in records(200)]
    screener, advice = Screener(random.Random(0)), Advice()

    def draw(count):
        with Project.open(server.project, write=True) as project:
            return [
                project.assignments.get(
                    screener.next_assignment(project, uuid.uuid4().hex, advice, True)
                ).document
                for _ in range(count)
            ]

    draw(100)
    opened(pile([*first, *(f"Late {number}." for number in range(100))]))
    # In a stored order, the first 50 would all be late ones.
    assert 15 < sum(number > 200 for number in draw(50)) < 35


def test_what_could_not_be_read_is_put_before_a_person_before_the_signal(screening, pile):
    server, first = nearly_done(screening)
    cover = {"text": "The same cover.", "unreadable": "pages 2 to 4 are scans"}
    opened(pile([*first, cover, cover, {"text": "", "doi": "10.1000/1"}]))
    unread = [each["unread"] for each in screen_to_the_signal(server) if each["unread"]]
    assert unread == [cover["unreadable"]] * 2 + ["it has no text"]


def test_a_teacher_gives_the_first_order_and_decides_nothing(pile, tmp_path):
    texts = [each["text"] for each in records(20)]
    answers = [
        {"text": text, "label": CLASSES[number != 7], "decided_by": "a-model"}
        for number, text in enumerate(texts, 1)
    ]
    add_teacher(project := opened(pile(texts)), read_predictions(pile(answers, "answers.jsonl")))
    learner = ScreeningLearner(Setup(project=project, model=tmp_path, annotator="me"))
    learner.refit()
    assert learner.advise().ranking[0] == 7
    review = read_review(project)
    assert (review.screenings, review.settings["teacher"]) == ([], "a-model")


def test_a_teachers_answers_for_an_update_keep_the_earlier_ones_and_their_name(pile):
    project = opened(pile(texts := [each["text"] for each in records(6)]))
    for name, part in ("first", texts[:4]), ("second", texts[4:]), ("first", texts[:4]):
        answers = [{"text": text, "label": "relevant", "decided_by": name} for text in part]
        add_teacher(project, read_predictions(pile(answers, "answers.jsonl")))
    with Project.open(project) as stored:
        assert len(stored.records.teacher_answers()) == 6
        assert stored.settings["teacher"] == "first and second"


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

"""Who gets which document, and what the accuracy estimate may count."""

import uuid

import pytest
from scipy.stats import binomtest

from marklearn.annotate import assignments, summary
from marklearn.annotate.candidates import Candidates
from marklearn.corpus.readers import ReadOptions
from marklearn.corpus.readers.project import settings_of, transaction
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.terms import TermEncoder
from marklearn.project.answers import Submission, find_turn, submit
from marklearn.project.importing import open_project
from marklearn.project.settings import ProjectOverrides


@pytest.fixture
def project(pile):
    return open_project(pile(100), ProjectOverrides(["a", "b"]), ReadOptions())


@pytest.fixture
def database(project):
    with transaction(project, write=True) as database:
        yield database


def deal(database, name="me", order="random", ranking=(), suggesting=True):
    number = assignments.next_turn(database, name, order, ranking, suggesting)
    return number and find_turn(database, number)


def answer(database, turn, label="a", predicted=None, outcome="labelled"):
    given = Submission(
        key=uuid.uuid4().hex,
        identity=settings_of(database)["identity"],
        revision=find_turn(database, turn["number"])["revision"],
        outcome=outcome,
        labels=[label],
    )
    submit(database, turn["number"], given, {turn["document"]: [predicted]} if predicted else {})
    return turn


def test_a_share_goes_to_every_annotator_and_the_rest_to_one(database):
    dealt = {
        name: [answer(database, deal(database, name)) for _ in range(20)] for name in ("ann", "bo")
    }
    ann, bo = ({turn["document"] for turn in own} for own in dealt.values())
    assert len(ann & bo) == 4
    assert {assignments.withholding(turn) for turn in dealt["bo"] if turn["document"] in ann} == {
        "overlap"
    }


def test_a_document_that_someone_abandoned_comes_last(database):
    abandoned = deal(database, "gone")["document"]
    documents = [answer(database, deal(database))["document"] for _ in range(100)]
    assert (len(set(documents)), documents[-1]) == (100, abandoned)
    assert deal(database) is None


def test_scored_documents_do_not_depend_on_what_active_selection_takes(project):
    candidates = Candidates(project, TermEncoder(), Splitter())
    while candidates.grow():
        pass
    scored = []
    for ranking in (candidates.numbers, candidates.numbers[::-1]):
        with transaction(project, write=True) as database:
            dealt = [answer(database, deal(database, "me", "active", ranking)) for _ in range(60)]
            database.execute("DELETE FROM turns")
        assert [turn["document"] for turn in dealt if not turn["scored"]] == ranking[:45]
        scored.append([turn["document"] for turn in dealt if turn["scored"]])
    assert scored[0] == scored[1]


def test_what_active_selection_has_picked_over_is_not_scored(database):
    query = "SELECT number FROM documents WHERE lot >= ? ORDER BY lot"
    lowest, *rest = [it for (it,) in database.execute(query, (assignments.FIRST_ACTIVE_LOT,))]
    answer(database, deal(database, order="active", ranking=[lowest]))
    dealt = [answer(database, deal(database, suggesting=False)) for _ in range(99)]
    assert [turn["document"] for turn in dealt if not turn["scored"]] == rest


def test_only_random_documents_without_a_suggestion_are_scored(database):
    for _ in range(20):
        turn = deal(database)
        answer(database, turn, predicted="b" if assignments.withholding(turn) else "a")
    assert summary.figures(database, "me")["accuracy"]["right"] == 0
    for _ in range(7):
        answer(database, deal(database, suggesting=False), predicted="a")
    accuracy = summary.figures(database, "me")["accuracy"]
    assert (accuracy["right"], accuracy["scored"]) == (7, 12)
    assert accuracy["interval"] == pytest.approx(binomtest(7, 12).proportion_ci(method="wilson"))


def test_a_prediction_made_after_an_answer_never_counts(database):
    turn = answer(database, deal(database, suggesting=False))
    answer(database, turn, outcome="open")
    answer(database, turn, predicted="a")
    assert summary.figures(database, "me")["accuracy"] is None


def test_the_window_of_candidates_is_bounded_and_moves_over_the_pile(project, monkeypatch):
    monkeypatch.setattr("marklearn.annotate.candidates.MOST_DOCUMENTS", 30)
    candidates, considered = Candidates(project, TermEncoder(), Splitter()), set()
    for _ in range(4):
        while not candidates.is_full:
            candidates.grow()
        assert len(set(candidates.numbers)) == len(candidates.numbers) < 55
        considered |= set(candidates.numbers)
        candidates.move_on(dealt=())
    with transaction(project) as database:
        query = "SELECT number FROM documents WHERE lot >= ?"
        assert considered == {
            it for (it,) in database.execute(query, (assignments.FIRST_ACTIVE_LOT,))
        }

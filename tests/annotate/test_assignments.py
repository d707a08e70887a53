"""Who gets which document, and what the accuracy estimate may count."""

import shutil
import uuid

import pytest
from scipy.stats import binomtest

from marklearn.annotate import assignments, summary
from marklearn.annotate.candidates import Candidates
from marklearn.annotate.importing import open_project
from marklearn.annotate.settings import ProjectOverrides
from marklearn.annotate.view import withholding
from marklearn.corpus.readers import ReadOptions
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.terms import TermEncoder
from marklearn.project import Project


@pytest.fixture
def path(pile):
    return open_project(pile(100), ProjectOverrides(["a", "b"]), ReadOptions())


@pytest.fixture
def project(path):
    with Project.open(path, write=True) as project:
        yield project


def assign(project, name="me", order="random", ranking=(), suggesting=True):
    number = assignments.next_assignment(project, name, order, ranking, suggesting)
    return number and project.assignments.get(number)


def answer(project, given, label="a", predicted=None, outcome="labelled"):
    sent = assignments.Submission(
        key=uuid.uuid4().hex,
        identity=project.settings["identity"],
        revision=project.assignments.get(given.number).revision,
        outcome=outcome,
        labels=[label],
    )
    assignments.submit(
        project, given.number, sent, {given.document: [predicted]} if predicted else {}
    )
    return given


def open_to_selection(project):
    shuffled = project.records.next_shuffled(100)
    return [number for number, key in shuffled if key >= assignments.FIRST_ACTIVE_KEY]


def test_a_share_goes_to_every_annotator_and_the_rest_to_one(project):
    given = {
        name: [answer(project, assign(project, name)) for _ in range(20)] for name in ("ann", "bo")
    }
    ann, bo = ({each.document for each in own} for own in given.values())
    assert len(ann & bo) == 4
    assert {
        withholding(each, project.settings) for each in given["bo"] if each.document in ann
    } == {"overlap"}


def test_a_document_that_someone_abandoned_comes_last(project):
    abandoned = assign(project, "gone").document
    documents = [answer(project, assign(project)).document for _ in range(100)]
    assert (len(set(documents)), documents[-1]) == (100, abandoned)
    assert assign(project) is None


def test_scored_documents_do_not_depend_on_what_active_selection_takes(path):
    candidates = Candidates(path, TermEncoder(), Splitter())
    while candidates.grow():
        pass
    scored = []
    for ranking in (candidates.numbers, candidates.numbers[::-1]):
        with Project.open(shutil.copy(path, path.with_name("copy")), write=True) as project:
            given = [answer(project, assign(project, "me", "active", ranking)) for _ in range(60)]
        assert [each.document for each in given if not each.scored] == ranking[:45]
        scored.append([each.document for each in given if each.scored])
    assert scored[0] == scored[1]


def test_what_active_selection_has_picked_over_is_not_scored(project):
    lowest, *rest = open_to_selection(project)
    answer(project, assign(project, order="active", ranking=[lowest]))
    given = [answer(project, assign(project, suggesting=False)) for _ in range(99)]
    assert [each.document for each in given if not each.scored] == rest


def test_only_random_documents_without_a_suggestion_are_scored(project):
    for _ in range(20):
        each = assign(project)
        answer(project, each, predicted="b" if withholding(each, project.settings) else "a")
    assert summary.figures(project, "me")["accuracy"]["right"] == 0
    for _ in range(7):
        answer(project, assign(project, suggesting=False), predicted="a")
    accuracy = summary.figures(project, "me")["accuracy"]
    assert (accuracy["right"], accuracy["scored"]) == (7, 12)
    assert accuracy["interval"] == pytest.approx(binomtest(7, 12).proportion_ci(method="wilson"))


def test_a_prediction_made_after_an_answer_never_counts(project):
    each = answer(project, assign(project, suggesting=False))
    answer(project, each, outcome="open")
    answer(project, each, predicted="a")
    assert summary.figures(project, "me")["accuracy"] is None


def test_the_window_of_candidates_is_bounded_and_moves_over_the_pile(path, monkeypatch):
    monkeypatch.setattr("marklearn.annotate.candidates.MOST_DOCUMENTS", 30)
    candidates, considered = Candidates(path, TermEncoder(), Splitter()), set()
    for _ in range(4):
        while not candidates.is_full:
            candidates.grow()
        assert len(set(candidates.numbers)) == len(candidates.numbers) < 55
        considered |= set(candidates.numbers)
        candidates.move_on(assigned=())
    with Project.open(path) as project:
        assert considered == set(open_to_selection(project))

"""`annotate --teacher`: its suggestions, the order, and the model that is saved."""

import pytest
from annotating import LABELS, LightServer, Reader, Server
from playwright.sync_api import expect
from support import CUES, json_lines, marked, records, write_records

from marklearn.annotate.active_learner import ActiveLearner
from marklearn.annotate.importing import open_project
from marklearn.annotate.options import Setup
from marklearn.annotate.settings import ProjectOverrides, change_class
from marklearn.annotate.teacher import Teacher
from marklearn.corpus.readers import ReadOptions
from marklearn.errors import InputError
from marklearn.project import Project

BOTH = "I was charged twice and the app crashed."


def taught(tmp_path, given, wrong=()):
    """Write a pile and a teacher's answers to it, which are wrong at the positions in `wrong`."""
    answers = []
    for at, each in enumerate(given):
        label = LABELS[LABELS.index(each["label"]) ^ (at in wrong)]
        quotes = [] if at in wrong else [f"It {CUES[label]}"]
        answers.append({"id": each["id"], "label": label, "confidence": 0.9, "evidence": quotes})
    pile = [{"id": each["id"], "text": each["text"]} for each in given]
    return write_records(tmp_path / "pile.jsonl", pile), write_records(
        tmp_path / "t.jsonl", answers
    )


def project_of(pile, **overrides):
    return open_project(pile, ProjectOverrides(LABELS, **overrides), ReadOptions())


def test_suggestions_need_no_model_and_scored_documents_have_none(tmp_path):
    pile, teacher = taught(tmp_path, records(40))
    server = LightServer(project_of(pile), teacher=teacher)
    try:
        for count in range(1, 9):
            assignment = server.next(suggesting=True)
            label = next(each for each in LABELS if CUES[each] in assignment["text"])
            if count % 4:
                (quote,) = assignment["suggestion"]["highlights"]
                assert assignment["text"][quote["start"] : quote["end"]] == f"It {CUES[label]}"
                assert assignment["suggestion"]["labels"] == [label]
            else:
                assert (assignment["withheld"], assignment["suggestion"]) == ("scored", None)
            server.answer(assignment, label)
    finally:
        server.kill()


def test_suggestions_follow_the_projects_classes(pile, tmp_path):
    quotes = [{"text": "harged", "label": "Billing"}, {"text": "app", "label": "spam"}]
    answer = {"text": BOTH, "label": ["Billing", "spam"], "evidence": quotes}
    teacher, path = write_records(tmp_path / "t.jsonl", [answer]), project_of(pile([BOTH]))
    with pytest.raises(InputError, match="Add --multi-label"):
        Teacher(teacher, path)
    answers = Teacher(teacher, project_of(path, multi_label=True))
    with Project.open(path, write=True) as project:
        change_class(project, "billing", "money", None)
        suggestion = answers.suggestion(1, project.settings)
    assert suggestion.labels == ["money"]
    assert [(BOTH[it.start : it.end], it.label) for it in suggestion.highlights] == [
        ("charged", "money")
    ]


def test_disputed_answers_come_first_and_random_draws_are_predicted_unseen(tmp_path):
    wrong = set(range(5, 80, 7))
    pile, teacher = taught(tmp_path, given := records(80), wrong)
    path = project_of(pile)
    setup = Setup(project=path, model=tmp_path, annotator="me", encoder="tfidf", teacher=teacher)
    learner = ActiveLearner(setup)
    learner.refit()
    advice = learner.advise()
    assert len(advice.ranking) >= 5
    assert {number - 1 for number in advice.ranking[:5]} <= wrong
    with Project.open(path) as project:
        drawn = [number for number, _ in project.records.next_shuffled(6)]
    assert advice.taught == len(given) - len(drawn)
    assert set(drawn) <= advice.suggestions.keys()


@pytest.mark.slow
def test_save_model_gives_what_train_gives_with_the_teacher(page, cli, tmp_path):
    pile, teacher = taught(tmp_path, records(40))
    server = Server(pile, "--teacher", teacher)
    try:
        reader = Reader(page, server.url)
        label = reader.label
        expect(page.locator("#suggested")).to_have_text(f"The teacher suggests: {label} (90%)")
        reader.press("a")
        assert [(it.label, marked(it)) for it in server.stored()] == [
            (label, [f"It {CUES[label]}"])
        ]
        for _ in range(4):
            reader.press(reader.key)
        expect(page.locator("#learner")).to_contain_text("of the teacher, t.jsonl")
        reader.press("m")
        expect(page.locator("#outcome")).to_contain_text("Saved the model of 5 documents and")
        reader.press("w")
        expect(page.locator(".card li").first).to_contain_text(f"It {CUES['billing']}")
    finally:
        server.kill()
    cli("train", server.project, "--teacher", teacher, "-o", "model", "--encoder", "tfidf")
    unseen = write_records("unseen.jsonl", records(10, seed=1))
    ours, theirs = (json_lines(cli("predict", it, unseen).out) for it in ("pile-model", "model"))
    assert ours == theirs

"""Learning from somebody's predictions."""

import random
from pathlib import Path

import pandas as pd
import pytest
from support import CUES, document, json_lines, multi_label_records, records, write_records

from marklearn import InputError, RationaleClassifier
from marklearn.model.storage import load_model

OTHER = {"billing": "technical", "technical": "billing"}


def answers(some, **changes):
    return [
        {"id": it["id"], "text": it["text"], "label": it["label"], "evidence": it["rationales"]}
        | changes
        for it in some
    ]


def train(cli, taught, people=(), *flags, code=0):
    data = [write_records("people.jsonl", people)] if people else []
    teacher = "--teacher", write_records("answers.jsonl", taught)
    return cli("train", *data, *teacher, "-o", "m", "--encoder", "tfidf", *flags, code=code)


def accuracy(cli, some):
    rows = json_lines(cli("predict", "m", write_records("new.jsonl", some), "--explain").out)
    return sum(a["label"] == b["label"] for a, b in zip(rows, some, strict=True)) / len(some)


def has_learnt(some):
    return load_model(Path("m")).has_learnt([document(each["text"]) for each in some]).tolist()


@pytest.mark.parametrize(
    "make", [records, pytest.param(multi_label_records, marks=pytest.mark.slow)]
)
def test_answers_alone_give_a_model_whose_figure_is_called_agreement(cli, make):
    out = train(cli, answers(make(50))).out
    assert "unmeasured: no person" in out and "Agreement with the teacher" in out
    assert "Accuracy" not in out and "Cross-validated" not in out
    assert "Agreement with the teacher" in Path("m/README.md").read_text()
    assert RationaleClassifier.load("m").cv_scores_ is None
    assert accuracy(cli, make(20, seed=1)) > 0.9


def test_figures_are_measured_on_peoples_labels_alone(cli):
    generator = random.Random(0)
    people = [
        {"text": it["text"], "label": generator.choice([*OTHER])} for it in records(30, seed=1)
    ]
    assert "on your labels" in train(cli, answers(records(80)), people).out
    scores = RationaleClassifier.load("m").cv_scores_
    assert scores["documents"] == 30 and scores["accuracy"] < 0.8


@pytest.mark.parametrize("overlaps", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ["right", "swapped", "shuffled"])
def test_peoples_labels_decide_how_far_the_teacher_is_trusted(cli, kind, overlaps):
    taught, generator = answers(records(90)), random.Random(0)
    if kind == "swapped":
        taught = [each | {"label": OTHER[each["label"]]} for each in taught]
    elif kind == "shuffled":
        taught = [it | {"label": generator.choice([*OTHER]), "evidence": []} for it in taught]
    train(cli, taught, records(14, seed=0 if overlaps else 1))
    teacher = load_model(Path("m")).training.teacher
    assert teacher.weight > 0.6 if kind == "right" else teacher.weight < 0.2
    assert (teacher.checked, teacher.answers) == ((14, 76) if overlaps else (0, 90))
    assert accuracy(cli, records(20, seed=2)) == 1


def test_the_teacher_adds_a_class_and_takes_peoples_spelling(cli):
    taught = [it | {"label": it["label"].upper()} for it in answers(records(60, [*CUES]))]
    train(cli, taught, records(6, seed=1))
    assert load_model(Path("m")).classes == ["SHIPPING", "billing", "technical"]
    assert accuracy(cli, [it | {"label": "SHIPPING"} for it in records(5, ["shipping"], 2)]) == 1


def test_none_of_these_is_learnt_as_a_class(cli):
    others = answers(records(15, ["shipping"], seed=1), label=None, reason="none of these")
    train(cli, answers(records(30)) + others)
    new = [each | {"label": "none of these"} for each in records(5, ["shipping"], seed=2)]
    assert accuracy(cli, new) == 1


def test_none_of_these_is_the_class_that_people_have_for_it(cli):
    def called(name, *arguments, **seed):
        return [each | {"label": name} for each in records(*arguments, ["shipping"], **seed)]

    others = answers(called(None, 15, seed=1), reason="none of these")
    train(cli, answers(records(30)) + others, [*records(4, seed=3), *called("Other", 2, seed=4)])
    assert {*load_model(Path("m")).classes} == {"billing", "technical", "Other"}
    assert accuracy(cli, called("Other", 5, seed=2)) == 1


def test_no_held_out_document_is_learnt_through_the_teacher(cli):
    tests = [each | {"split": "test"} for each in records(3, seed=1)]
    tests[2] = {"id": "bare", "text": tests[2]["text"], "split": "test"}
    theirs, free = records(1, seed=2), records(20)
    copies = [{"id": it["id"] + "c", "text": f"Fwd: {it['text']}"} for it in [*tests[1:], *theirs]]
    taught = [
        *answers([*free, tests[0]]),
        *answers(theirs, split="test"),
        *(each | {"label": "billing"} for each in copies),
    ]
    told = train(cli, taught, [*records(4, seed=3), *tests])
    assert "the teacher's 5 answers to held-out documents" in told.err
    assert has_learnt([*tests, *theirs, *free]) == [False] * 4 + [True] * 20


def test_a_language_models_answers_are_not_taken_for_peoples(cli):
    write_records("answers.jsonl", answers(records(10), decided_by="big"))
    assert "--teacher" in cli("train", "answers.jsonl", "-o", "m", "--encoder", "tfidf", code=2).err


def test_rows_with_only_ids_take_their_texts_from_the_pile(cli):
    taught = [{k: v for k, v in it.items() if k != "text"} for it in answers(records(30))]
    assert "Name the documents as DATA" in train(cli, taught, code=2).err
    taught += [{"id": "unknown", "label": "billing"}]
    taught[0] |= {"label": None, "reason": "no reply"}
    told = train(cli, taught, [{"id": it["id"], "text": it["text"]} for it in records(30)])
    assert "1 row without a text" in told.err and "1 row without an answer" in told.err
    assert "the teacher's 29 answers, 29 with quotes" in told.out


@pytest.mark.parametrize(
    ("changes", "people", "flags", "message"),
    [
        ({"label": "spam"}, 4, [], "none of the teacher's labels"),
        ({"label": "spam"}, 0, [], "two or more classes"),
        ({"split": "test"}, 4, [], "no document outside"),
        ({}, 4, ["--method", "svm"], "cannot use --teacher"),
        ({}, 0, ["answers.jsonl"], "would pass for people's"),
    ],
)
def test_a_teacher_that_cannot_teach_gets_a_message(cli, changes, people, flags, message):
    told = train(cli, answers(records(6), **changes), records(people, seed=1), *flags, code=2)
    assert message in told.err and not Path("m").exists()


def test_python_takes_a_file_or_its_rows(tmp_path):
    taught = [it | {"label": int(it["label"] == "billing")} for it in answers(records(30))]
    new = [each["text"] for each in records(4, seed=1)]
    classifier = RationaleClassifier(encoder="tfidf")
    for teacher in (taught, pd.DataFrame(taught), write_records(tmp_path / "a.jsonl", taught)):
        assert classifier.fit(teacher=teacher).predict(new).tolist() == [1, 0, 1, 0]
    before = classifier.fit(new, [1, 0, 1, 0], teacher=taught).predict_proba(new)
    classifier.save(tmp_path / "m")
    assert (RationaleClassifier.load(tmp_path / "m").predict_proba(new) == before).all()
    with pytest.raises(InputError, match="teacher must be"):
        classifier.fit(teacher=[1, 0])

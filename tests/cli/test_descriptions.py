import json
from pathlib import Path

import pytest
from support import multi_label_records, records, write_records

from marklearn import RationaleClassifier
from marklearn.model import training

TRAIN = "train", "-o", "m", "--encoder", "tfidf", "--descriptions", "classes.csv"


@pytest.fixture
def tasks(cli, monkeypatch):
    """The tasks that reach the learner."""
    Path("classes.csv").write_text("label,description\nTechnical,It crashed\nbilling,It charged\n")
    given, fit = [], training.fit
    monkeypatch.setattr(training, "fit", lambda *both: given.append(both[1]) or fit(*both))
    return given


def test_descriptions_reach_the_learner_in_the_order_of_the_classes(cli, tasks):
    cli(*TRAIN, write_records("train.jsonl", multi_label_records(20)))
    assert tasks[0].class_names == ["billing", "shipping", "technical"]
    assert tasks[0].descriptions == ["It charged", "", "It crashed"]
    assert RationaleClassifier.load("m").descriptions["technical"] == "It crashed"


def test_a_described_class_needs_no_documents(cli, tasks):
    cli(*TRAIN, write_records("train.jsonl", records(6, classes=["billing"])))
    stored = json.loads(Path("m/model.json").read_text())
    assert stored["classes"] == ["Technical", "billing"]
    assert stored["training"]["documents_by_class"] == [0, 6]


def test_python_names_its_classes_to_the_learner(tasks):
    texts = [each["text"] for each in records(6)]
    classifier = RationaleClassifier(encoder="tfidf", descriptions={7: "charged", 9: "parcel"})
    with pytest.warns(UserWarning, match='No document has the label "9"'):
        assert classifier.fit(texts, [7, 8] * 3).classes_.tolist() == [7, 8, 9]
    assert (tasks[0].class_names, tasks[0].descriptions) == (
        ["7", "8", "9"],
        ["charged", "", "parcel"],
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [([], "need a pile"), (["x.jsonl", "--method", "svm"], "Only auto does")],
)
def test_descriptions_that_cannot_be_used_get_a_message(cli, tasks, flags, message):
    assert message in cli(*TRAIN, *flags, code=2).err


def test_descriptions_and_a_pile_give_an_unmeasured_model(cli, tasks):
    pile = write_records("pile.jsonl", [{"text": each["text"]} for each in records(30)])
    for where in ([pile], ["--unlabelled", pile]):
        assert "unmeasured: it has learnt from descriptions alone" in cli(*TRAIN, *where).out
    fresh = records(10, seed=1)
    found = RationaleClassifier.load("m").predict([each["text"] for each in fresh])
    assert [label.lower() for label in found] == [each["label"] for each in fresh]


def test_descriptions_alone_start_a_multi_label_model(cli, tasks):
    texts = [each["text"] for each in multi_label_records(40)]
    cli(*TRAIN, write_records("pile.jsonl", [{"text": text} for text in texts]), "--multi-label")
    described = {"Technical": "It crashed", "billing": "It charged"}
    in_python = RationaleClassifier(encoder="tfidf", descriptions=described, multi_label=True)
    fresh = ["Bana delo. It crashed gana. It charged melo.", "Bana delo kiku fosi."]
    for classifier in (RationaleClassifier.load("m"), in_python.fit(texts)):
        assert [*map(list, classifier.predict(fresh))] == [["Technical", "billing"], []]


def test_python_needs_no_labels_with_descriptions():
    texts = [each["text"] for each in records(30)]
    classifier = RationaleClassifier(encoder="tfidf", descriptions={0: "charged", 1: "crashed"})
    assert classifier.fit(texts).predict(texts[:4]).tolist() == [0, 1, 0, 1]
    assert classifier.cv_scores_ is None and classifier.predict_proba([""]).tolist() == [[0.5] * 2]

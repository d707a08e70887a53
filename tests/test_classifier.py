import datetime
import doctest
import enum
import json
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from support import json_lines, multi_label_records, records

from marklearn import InputError, RationaleClassifier
from marklearn.learners.settings import TrainConfig

FRAME = pd.DataFrame(records(12), index=range(500, 488, -1))
FRESH = pd.DataFrame(records(40, seed=1))
Team = enum.Enum("Team", "BILLING TECHNICAL")


def fitted(texts=FRAME.text, labels=FRAME.label, rationales=FRAME.rationales, **params):
    return RationaleClassifier(**{"encoder": "tfidf"} | params).fit(
        texts, labels, rationales=rationales
    )


def test_lists_columns_phrases_and_offsets_give_one_model():
    expected = fitted().predict_proba(FRESH.text)
    starts = [text.index(cue) for text, (cue,) in zip(FRAME.text, FRAME.rationales, strict=True)]
    for rationales in (
        [[(start, start + 7)] for start in starts],
        [[{"start": start, "end": start + 7}] for start in starts],
        np.array([[[start, start + 7]] for start in starts]),
        FRAME.rationales.str[0],
    ):
        classifier = fitted(FRAME[["text"]], list(FRAME.label), rationales)
        np.testing.assert_array_equal(classifier.predict_proba(list(FRESH.text)), expected)


@pytest.mark.parametrize(
    "pair",
    [
        (10, 2),
        (True, False),
        (0.5, 1.5),
        ("b", 1),
        ("A", "a"),
        ((1, 2), (3, 4)),
        tuple(Team),
        (datetime.date(2026, 1, 1), datetime.date(2025, 1, 1)),
    ],
)
def test_labels_of_any_type_come_back_as_they_were(pair):
    classifier = fitted(labels=[pair[label == "technical"] for label in FRAME.label])
    assert classifier.predict(["It charged.", "It crashed."]).tolist() == list(pair)


def test_predict_agrees_with_predict_proba_even_on_empty_text():
    classifier, texts = fitted(), [*FRESH.text, "", None, float("nan"), pd.NA]
    probabilities = classifier.predict_proba(texts)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (classifier.predict(texts) == classifier.classes_[probabilities.argmax(axis=1)]).all()
    assert classifier.predict([]).shape == (0,)


def test_prediction_does_not_depend_on_its_batch(tiny_transformer, monkeypatch, tmp_path):
    classifier = fitted(encoder=str(tiny_transformer))
    together = classifier.predict_proba(FRESH.text)
    monkeypatch.setenv("MARKLEARN_CACHE", str(tmp_path))
    np.testing.assert_allclose(classifier.predict_proba(FRESH.text[3:4]), together[3:4], atol=1e-5)


@pytest.mark.parametrize("routing", [False, True])
def test_model_selection_routes_the_rationales(routing):
    classifier = RationaleClassifier(encoder="tfidf")
    with sklearn.config_context(enable_metadata_routing=routing):
        plain = cross_val_score(classifier, FRAME.text, FRAME.label, cv=2, scoring="neg_log_loss")
        params = {"rationales": FRAME.rationales}
        helped = cross_val_score(
            classifier, FRAME.text, FRAME.label, cv=2, scoring="neg_log_loss", params=params
        )
        grid = {"method": ["labels-only", "lwr-rc"]}
        search = GridSearchCV(classifier, grid, cv=2, scoring="neg_log_loss")
        search.fit(list(FRAME.text), list(FRAME.label), rationales=list(FRAME.rationales))
    assert helped.mean() > plain.mean()
    assert search.best_params_ == {"method": "lwr-rc"}


def test_clone_keeps_the_parameters_and_forgets_the_fit():
    copy = clone(fitted(random_state=3))
    assert copy.get_params()["random_state"] == 3
    with pytest.raises(NotFittedError):
        copy.predict(["Hi."])


def test_every_flag_of_train_is_a_parameter():
    flags = {name for name, field in TrainConfig.model_fields.items() if field.description}
    assert flags - {"seed"} <= set(RationaleClassifier().get_params())


def test_the_docstrings_example_runs():
    assert doctest.testmod(sys.modules[RationaleClassifier.__module__]) == (0, 5)


def test_unlabelled_texts_and_lambdas_reach_the_learner(tmp_path):
    def stored(classifier, **more):
        classifier.fit(FRAME.text, FRAME.label, FRAME.rationales, **more).save(tmp_path)
        return json.loads((tmp_path / "model.json").read_text())

    pile = [each["text"] for each in records(30, seed=5)]
    found = stored(RationaleClassifier(encoder="tfidf"), unlabelled=pile)
    assert found["training"]["unlabelled_documents"] == 30
    found = stored(RationaleClassifier(encoder="tfidf", method="lwr-rc", lambdas=[0.125]))
    assert found["chosen"]["lambda_1"] == 0.125


def test_python_and_the_command_line_train_and_read_the_same_models(cli, model):
    frame = pd.DataFrame(records(120))
    fitted(frame.text, frame.label, frame.rationales).save("saved")
    rows = json_lines(cli("predict", "saved", "train.jsonl", "--explain").out)
    loaded = RationaleClassifier.load(model)
    assert loaded.explain(frame.text) == [row["evidence"] for row in rows]
    expected = [list(row["probabilities"].values()) for row in rows]
    np.testing.assert_allclose(loaded.predict_proba(frame.text), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"texts": "one text"}, "must be a list"),
        ({"labels": ["a", "b"]}, "12 texts and 2 labels"),
        ({"labels": [("a", "b"), ("a",)] * 6}, "give lists"),
        ({"labels": np.linspace(0, 1, 12)}, "continuous"),
        ({"labels": ["a"] * 12}, "two or more classes"),
        ({"labels": [None, *FRAME.label[1:]]}, r"texts\[0\]: it has no label"),
        ({"rationales": [["absent"]] * 12}, r'texts\[0\]: the phrase "absent"'),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        fitted(**arguments)


def test_labels_that_json_cannot_hold_are_refused_on_saving(tmp_path):
    with pytest.raises(InputError, match="cannot be stored"):
        fitted(labels=[Team[label.upper()] for label in FRAME.label]).save(tmp_path / "model")


@pytest.mark.parametrize("form", ["lists", "matrix", "frame"])
def test_several_labels_come_back_in_the_form_they_were_given(form, tmp_path):
    def labels_of(frame):
        flags = frame.label.str.join("|").str.get_dummies()
        return {"lists": frame.label, "matrix": flags.to_numpy(), "frame": flags.astype("Int64")}[
            form
        ]

    train, fresh = (pd.DataFrame(multi_label_records(80, seed)) for seed in (0, 1))
    if form == "matrix":
        with pytest.raises(InputError, match="no column of the labels"):
            fitted(train.text, labels_of(train), train.rationales)
        number = {"billing": 0, "shipping": 1, "technical": 2}
        train["rationales"] = [
            [each | {"label": number[each["label"]]} for each in own] for own in train.rationales
        ]
    fitted(train.text, labels_of(train), train.rationales).save(tmp_path / "model")
    classifier = RationaleClassifier.load(tmp_path / "model")
    assert classifier.score(fresh.text, labels_of(fresh)) > 0.8
    if form == "frame":
        assert classifier.score(fresh.text, labels_of(fresh).iloc[:, ::-1]) > 0.8
    text = "Bana belo. It charged dana. It crashed fana. Gana gelo."
    expected = ["billing", "technical"] if form == "lists" else [1, 0, 1]
    assert list(classifier.predict([text])[0]) == expected
    named = {each["label"] for each in classifier.explain([text])[0]}
    assert named == ({0, 2} if form == "matrix" else {"billing", "technical"})


def test_fine_tuned_classifier_survives_saving(tiny, tmp_path):
    classifier = fitted(encoder=str(tiny()), finetune=1, epochs=1)
    classifier.save(tmp_path / "model")
    loaded = RationaleClassifier.load(tmp_path / "model")
    assert loaded.get_params()["finetune"] == 1
    np.testing.assert_array_equal(
        *(each.predict_proba(FRESH.text) for each in (classifier, loaded))
    )

import numpy as np
import pytest
from support import CUES, encoded, records

from marklearn.learners import fit as fit_method
from marklearn.learners.base import Task
from marklearn.learners.scaler import Scaler
from marklearn.learners.settings import LearnerSettings

CLASSES = ["billing", "technical"]
FRESH = encoded(records(200, seed=99))


def fit(method, train, classes=CLASSES, **rest):
    return fit_method(method, Task(classes, encoded(train), **rest))


def accuracy(predictor, corpus=FRESH, classes=CLASSES):
    predicted = np.array(classes)[predictor.probabilities(corpus).argmax(axis=1)]
    return np.mean(predicted == [each.label for each in corpus.documents])


@pytest.mark.parametrize("method", ["lwr-rc", "lwr-rc-dvm", "lwr-rc-rvm"])
def test_highlights_beat_labels_alone_on_few_documents(method):
    assert accuracy(fit(method, records(6))) > accuracy(fit("labels-only", records(6))) + 0.05


@pytest.mark.parametrize("method", ["lwr-rc", "lwr-rc-dvm", "lwr-rc-rvm", "labels-only"])
def test_every_method_learns_three_classes(method):
    classes = sorted(CUES)
    predictor = fit(method, records(60, classes), classes)
    assert accuracy(predictor, encoded(records(90, classes, seed=5)), classes) > 0.9


def test_labels_only_is_blind_to_highlights_and_equals_lwr_rc_without_them():
    plain = [record | {"rationales": []} for record in records(10)]
    expected = fit("labels-only", records(10)).probabilities(FRESH)
    for method in ("labels-only", "lwr-rc"):
        np.testing.assert_allclose(fit(method, plain).probabilities(FRESH), expected, atol=1e-5)


def test_plain_and_wholly_highlighted_documents_train_beside_the_others():
    mixed = records(20)
    mixed[0]["rationales"], mixed[1]["rationales"] = [], [mixed[1]["text"]]
    assert accuracy(fit("lwr-rc", mixed)) > 0.9


def test_validation_turns_misleading_highlights_down():
    validation = encoded(records(60, seed=7))
    misled = [
        each | {"rationales": [next(s for s in each["text"].split(". ") if "It " not in s)]}
        for each in records(12)
    ]
    sound, wary = (
        fit("lwr-rc", each, validation=validation).fitted_params for each in (records(12), misled)
    )
    assert sound["lambda_1"] + sound["lambda_2"] > 0
    assert wary["lambda_1"] + wary["lambda_2"] == 0


def test_validation_stops_training_before_it_overfits():
    flipped = [
        each | {"label": CLASSES[each["label"] == "billing"]} for each in records(20, seed=3)
    ]
    fitted_params = fit("labels-only", records(20), validation=encoded(flipped)).fitted_params
    assert fitted_params["step"] == 5 < fitted_params["steps_run"]


def test_training_stops_because_it_has_converged():
    stopped = fit("lwr-rc", records(20))
    assert stopped.fitted_params["steps_run"] < LearnerSettings().max_steps
    slower = fit("lwr-rc", records(20), settings=LearnerSettings(learning_rate=0.004))
    assert np.abs(stopped.probabilities(FRESH) - slower.probabilities(FRESH)).mean() < 0.02


def test_same_seed_gives_the_same_weights():
    first, again, other = (fit("lwr-rc", records(8), seed=seed).tensors() for seed in (1, 1, 2))
    assert all(np.array_equal(first[name], again[name]) for name in first)
    assert not np.array_equal(first["hidden_weight"], other["hidden_weight"])


def test_vocabulary_and_idf_come_from_the_training_documents_alone():
    train = encoded([{"text": "common rare"}, {"text": "common"}])
    scaler = Scaler.fit(train.document_means)
    assert sorted(scaler.weights / scaler.weights.min()) == pytest.approx([1, 1 + np.log(3 / 2)])
    known, padded = scaler(encoded([{"text": "rare"}, {"text": "rare unseen"}]).document_means)
    assert known.tolist() == padded.tolist()

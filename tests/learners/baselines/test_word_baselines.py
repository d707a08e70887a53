"""What RA-SVM, RA-LR, RB-BOW-PROTO and their twins have in common."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from safetensors import numpy as safetensors
from support import CUES, encoded, records

from marklearn.corpus.record import Span
from marklearn.encoders.base import unencoded
from marklearn.errors import InputError
from marklearn.learners import METHODS, fit, restore
from marklearn.learners.base import Task

RATIONALE_METHODS = ["ra-svm", "ra-lr", "rb-bow-proto"]
ALL = [*RATIONALE_METHODS, *(METHODS[name].twin for name in RATIONALE_METHODS)]
CLASSES = ["billing", "technical"]
FRESH = encoded(records(200, seed=99))
VALIDATION = encoded(records(30, seed=7))


def fitted(method, train, classes=CLASSES, validation=None):
    return fit(method, Task(classes, encoded(train), validation))


def accuracy(predictor, corpus=FRESH, classes=CLASSES):
    predicted = np.array(classes)[predictor.probabilities(corpus).argmax(axis=1)]
    return np.mean(predicted == [each.label for each in corpus.documents])


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_highlights_beat_labels_alone_on_few_documents(method):
    twin = fitted(METHODS[method].twin, records(4))
    assert accuracy(fitted(method, records(4))) > accuracy(twin) + 0.05


@pytest.mark.parametrize("method", ALL)
def test_three_classes_are_learnt(method):
    classes = sorted(CUES)
    predictor = fitted(method, records(90, classes), classes, encoded(records(30, classes, 3)))
    fresh = encoded(records(90, classes, seed=5))
    assert accuracy(predictor, fresh, classes) > 0.8
    np.testing.assert_allclose(predictor.probabilities(fresh).sum(axis=1), 1)


@pytest.mark.parametrize("validation", [None, VALIDATION])
@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_without_highlights_a_method_is_its_twin_which_is_blind_to_them(method, validation):
    plain = [record | {"rationales": []} for record in records(10)]
    own = fitted(method, plain, validation=validation)
    twin = fitted(METHODS[method].twin, records(10), validation=validation)
    assert own.fitted_params == twin.fitted_params
    np.testing.assert_array_equal(own.probabilities(FRESH), twin.probabilities(FRESH))


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_highlights_for_another_label_are_ignored(method):
    train = encoded(records(10))
    against = [
        replace(each, rationales=(*each.rationales, Span(0, 9, "other")))
        for each in train.documents
    ]
    one, other = (fit(method, Task(CLASSES, c)) for c in (train, replace(train, documents=against)))
    np.testing.assert_array_equal(one.probabilities(FRESH), other.probabilities(FRESH))


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_plain_and_wholly_highlighted_documents_train_beside_the_others(method):
    mixed = records(20)
    mixed[0]["rationales"], mixed[1]["rationales"] = [], [mixed[1]["text"]]
    assert accuracy(fitted(method, mixed)) > 0.85


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_validation_turns_misleading_highlights_down(method):
    misled = [
        each | {"rationales": [next(s for s in each["text"].split(". ") if "It " not in s)]}
        for each in records(30)
    ]
    tuned = fitted(method, misled, validation=VALIDATION)
    untuned = accuracy(fitted(method, misled))
    if method == "ra-svm":
        # Its cross-validation does the same without validation documents.
        assert min(accuracy(tuned), untuned) > 0.95
    else:
        assert accuracy(tuned) > untuned + 0.05


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_validation_documents_of_one_class_choose_nothing(method):
    lopsided = fitted(method, records(10), validation=encoded(records(6, ["billing"], seed=2)))
    assert lopsided.fitted_params == fitted(method, records(10)).fitted_params


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_a_class_with_no_training_documents_is_not_predicted(method):
    predictor = fitted(method, records(30), [*CLASSES, "shipping"])
    assert accuracy(predictor, FRESH, [*CLASSES, "shipping"]) > 0.9


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_several_labels_a_document_are_learnt(method):
    def tagged(count, seed):
        made = []
        for index, own in enumerate(records(count, sorted(CUES), seed)):
            parts = [own, *records(index % 2, ["shipping"], seed + index + 1)]
            labels = sorted({part["label"] for part in parts})
            text = " ".join(part["text"] for part in parts)
            starts = {label: text.index(CUES[label]) for label in labels}
            spans = [{"start": at, "end": at + 4, "label": name} for name, at in starts.items()]
            made.append({"text": text, "label": labels, "rationales": spans})
        return encoded(made)

    task, fresh = Task(sorted(CUES), tagged(90, 0), tagged(30, 200)), tagged(60, 400)
    predicted = fit(method, task).probabilities(fresh) > 0.5
    assert np.mean(predicted == task.targets(fresh)) > 0.9


@pytest.mark.parametrize("method", ALL)
def test_support_singles_out_the_deciding_sentence(method):
    predictor, targets = fitted(method, records(60)), np.arange(len(FRESH)) % 2
    support = predictor.attributions(FRESH, targets)
    assert np.mean(FRESH.is_rationale[FRESH.bounds[:-1] + support.reshape(-1, 5).argmax(1)]) > 0.95
    np.testing.assert_allclose(predictor.attributions(FRESH, 1 - targets), -support)


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_only_the_sentences_that_a_corpus_keeps_are_read(method):
    predictor = fitted(method, records(20))
    assert accuracy(predictor) > 0.95
    assert accuracy(predictor, FRESH.keep_sentences(~FRESH.is_rationale)) < 0.65


@pytest.mark.parametrize("method", ALL)
def test_tensors_and_chosen_restore_the_model_without_sentence_vectors(method):
    predictor = fitted(method, records(10), validation=VALIDATION)
    stored = safetensors.save({k: np.ascontiguousarray(v) for k, v in predictor.tensors().items()})
    restored = restore(method, safetensors.load(stored), dict(predictor.fitted_params), False)
    bare = unencoded(FRESH.encoder, FRESH.documents)
    np.testing.assert_array_equal(restored.probabilities(bare), predictor.probabilities(FRESH))
    assert b"charged" not in stored


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_confidence_follows_how_well_the_model_does_on_validation(method):
    shuffled = [each | {"label": CLASSES[i // 2 % 2]} for i, each in enumerate(records(60, seed=4))]
    sure, unsure = (
        fitted(method, records(20), validation=validation).probabilities(FRESH).max(axis=1).mean()
        for validation in (VALIDATION, encoded(shuffled))
    )
    assert unsure < 0.7 and 0.9 < sure < 0.999


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_text_with_no_known_word_gets_finite_scores(method):
    predictor = fitted(method, records(10))
    for text in ("?!", "Unheard of."):
        corpus = encoded([{"text": text}])
        assert predictor.probabilities(corpus).sum() == pytest.approx(1)
        assert predictor.attributions(corpus, np.array([0])).tolist() == [0]


@pytest.mark.parametrize("method", RATIONALE_METHODS)
def test_training_text_without_words_is_refused(method):
    with pytest.raises(InputError, match="share no words"):
        fitted(method, [{"text": "?!", "label": label} for label in CLASSES])


def test_fits_on_threads_equal_a_fit_alone():
    task = Task(CLASSES, encoded(records(200)))
    methods = ["ra-svm", "svm", "lr"] * 8
    alone = {method: fit(method, task).weights for method in set(methods)}
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(lambda method: fit(method, task).weights, methods)
    for method, weights in zip(methods, together, strict=True):
        np.testing.assert_array_equal(weights, alone[method])

"""Class names and descriptions help where they are true, and fade where they are not."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors import numpy as safetensors
from support import CUES, encoded, records

from marklearn.learners import fit, restore
from marklearn.learners.auto.descriptions import query
from marklearn.learners.base import Task

CLASSES = sorted(CUES)
DESCRIPTIONS = [CUES[name] for name in CLASSES]
FRESH = encoded(records(90, CLASSES, seed=99))


def plain(count, classes=CLASSES):
    return encoded([each | {"rationales": []} for each in records(count, classes)])


def pile():
    corpus = encoded(records(60, CLASSES, seed=7))
    bare = [replace(each, label=None, rationales=()) for each in corpus.documents]
    return replace(corpus, documents=bare)


def recalls(task):
    right = fit("auto", task).probabilities(FRESH).argmax(axis=1) == task.targets(FRESH)
    return np.array([right[task.targets(FRESH) == index].mean() for index in range(len(CLASSES))])


@pytest.mark.parametrize("name", ["0", "-1", "B", "True", "no", "LABEL_1", "class 2", ""])
def test_a_name_that_only_numbers_or_flags_a_class_is_not_looked_for(name):
    assert (query(name, ""), query(name, "Late parcels")) == ("", "Late parcels")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("late_parcel", "late parcel"), ("lateParcel", "late Parcel"), ("税", "税")],
)
def test_a_name_is_read_as_words(name, expected):
    assert query(name, "") == expected


@pytest.mark.parametrize("field", ["names", "descriptions"])
def test_true_words_help_with_few_documents(field):
    task = Task(CLASSES, plain(6))
    assert recalls(replace(task, **{field: DESCRIPTIONS})).mean() > recalls(task).mean() + 0.15


def test_swapped_descriptions_are_outweighed_by_the_labels():
    task = Task(
        CLASSES, encoded(records(30, CLASSES)), descriptions=np.roll(DESCRIPTIONS, 1).tolist()
    )
    assert recalls(task).min() > 0.95


@pytest.mark.parametrize("labelled", [0, 2])
def test_descriptions_and_a_pile_give_a_first_model_that_claims_no_accuracy(labelled):
    train = plain(2, CLASSES[:1]).take(range(labelled))
    task = Task(CLASSES, train, unlabelled=pile(), descriptions=DESCRIPTIONS)
    predictor = fit("auto", task)
    assert recalls(task).min() > 0.9
    assert predictor.out_of_fold is None
    restored = restore("auto", safetensors.load(safetensors.save(predictor.tensors())), {}, False)
    assert np.array_equal(restored.probabilities(FRESH), predictor.probabilities(FRESH))


def test_a_described_class_without_documents_is_found_in_the_pile():
    train = encoded(records(12, CLASSES[:2]))
    task = Task(CLASSES, train, unlabelled=pile(), descriptions=DESCRIPTIONS)
    assert recalls(task).min() > 0.8
    assert len(fit("auto", task).out_of_fold) == len(train)


def test_one_of_several_labels_that_no_document_has_is_learnt_from_its_description():
    some = [each | {"label": [each["label"]]} for each in records(8, CLASSES[:2])]
    predictor = fit("auto", Task(CLASSES, encoded(some), descriptions=DESCRIPTIONS))
    chances = restore("auto", predictor.tensors(), {}, True).probabilities(FRESH)[:, 2]
    assert chances[2::3].min() > chances[::3].max()


def test_the_class_without_highlights_is_not_looked_for_by_its_description():
    train = [r | {"rationales": []} if r["label"] == "billing" else r for r in records(20)]
    descriptions = [f"Nothing {CUES['technical']}", CUES["technical"]]
    task = Task(["billing", "technical"], encoded(train), descriptions=descriptions)
    scores = fit("auto", task).views["described"].scores(FRESH)
    assert not scores[:, 0].any()
    assert scores[:, 1].any()


def test_a_name_of_unknown_words_is_not_looked_for():
    task = Task(CLASSES, plain(12), names=[DESCRIPTIONS[0], "zebra", "quagga"])
    scores = fit("auto", task).views["described"].scores(FRESH)
    assert scores.any(axis=0).tolist() == [True, False, False]

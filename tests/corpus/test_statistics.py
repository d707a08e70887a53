import random

import pytest
from sklearn.metrics import cohen_kappa_score

from marklearn.corpus.record import Document
from marklearn.corpus.statistics import cohens_kappa, kappas


@pytest.mark.parametrize("seed", range(5))
def test_kappa_is_scikit_learns(seed):
    draw = random.Random(seed)
    first = draw.choices("abc", [8, 3, 1], k=60)
    second = [each if draw.random() < 0.7 else draw.choice("abd") for each in first]
    found = cohens_kappa(zip(first, second, strict=True))
    assert found == pytest.approx(cohen_kappa_score(first, second))


def test_kappa_is_withheld_where_chance_explains_everything():
    assert cohens_kappa([]) is None
    assert cohens_kappa([("no", "no")] * 9) is None
    assert cohens_kappa([("no", "no")] * 9 + [("yes", "no")]) == 0


def test_each_pair_is_compared_on_the_documents_that_both_labelled():
    given = {"ann": "aabb", "bob": "abbb", "cy": ["a", None]}
    records = [
        Document(number, f"Text {number}.", label, annotator=name)
        for name, labels in given.items()
        for number, label in enumerate(labels)
    ]
    assert [row.formatted() for row in kappas(records)] == [
        ["ann and bob", 4, "75.0%", "0.50"],
        ["ann and cy", 1, "100.0%", "–"],
        ["bob and cy", 1, "100.0%", "–"],
    ]

import numpy as np
import pytest

from marklearn.corpus.record import Document
from marklearn.model.comparison import difference
from marklearn.model.predictions import Predictions
from marklearn.model.scores import flags


def predictions(labels):
    given, no = flags(labels, 4), np.zeros(len(labels), dtype=bool)
    return Predictions(range(4), False, given, 1.0 * given, 1.0 * no, ~no, no, no, no)


@pytest.mark.parametrize(("size", "accuracies"), [(8, (0.3, 0.3)), (100, (0.8, 0.7))])
def test_the_paired_interval_holds_with_few_documents_and_a_rare_class(size, accuracies):
    generator = np.random.default_rng(0)
    truth = generator.choice(4, 5000, p=[0.5, 0.3, 0.17, 0.03])
    # The two find the same documents hard.
    hardness = generator.random(5000)
    sides = [
        np.where(hardness < each, truth, generator.integers(4, size=5000)) for each in accuracies
    ]

    def compared(rows):
        documents = [Document(0, "", label) for label in truth[rows].tolist()]
        return difference(*(predictions(each[rows]) for each in sides), documents)

    true, held = compared(np.arange(5000)), []
    for _ in range(100):
        found = compared(generator.integers(5000, size=size))
        (a, b), (c, d) = found.accuracy_interval, found.macro_f1_interval
        held.append([a <= true.accuracy <= b, c <= true.macro_f1 <= d])
    assert np.mean(held, axis=0).min() >= 0.9


def test_the_paired_interval_reaches_the_difference_between_all_right_and_all_wrong():
    truth = np.arange(100) % 4
    documents = [Document(0, "", label) for label in truth.tolist()]
    # The first is wrong once in the sample, and may be as good as never wrong beyond it.
    found = difference(predictions(np.r_[1, truth[1:]]), predictions((truth + 1) % 4), documents)
    assert found.macro_f1_interval[1] > 0.995

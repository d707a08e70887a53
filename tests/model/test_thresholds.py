import numpy as np
import pytest

from marklearn.model.thresholds import documents_needed, find_threshold


@pytest.mark.parametrize(("precision", "fewest"), [(0.8, 14), (0.9, 29), (0.95, 59), (0.99, 299)])
def test_the_fewest_documents_prove_a_precision_and_one_less_does_not(precision, fewest):
    def found(size):
        return find_threshold(np.linspace(0.6, 1, size), np.ones(size, bool), precision, 0.95)

    assert documents_needed(precision, 0.95) == fewest
    assert found(fewest).let_through == fewest
    assert found(fewest - 1) is None


@pytest.mark.parametrize(
    "accuracy",
    [lambda c: c, lambda c: 0.895 + 0 * c, lambda c: 1.7 - c],
    ids=["calibrated", "just short everywhere", "worst where surest"],
)
def test_the_promise_fails_no_more_often_than_stated(accuracy):
    generator, population = np.random.default_rng(0), np.linspace(0.7, 1, 3000)
    failures = 0
    for _ in range(300):
        sample = generator.choice(population, 300)
        if found := find_threshold(sample, generator.random(300) < accuracy(sample), 0.9, 0.9):
            failures += accuracy(population[population >= found.min_confidence]).mean() < 0.9
    assert failures <= 30


def test_an_early_error_does_not_hide_a_long_run_of_right_labels():
    is_right = np.arange(200) != 199
    found = find_threshold(np.linspace(0.6, 1, 200), is_right, 0.95, 0.95)
    assert (found.let_through, found.right) == (200, 199)


def test_documents_of_equal_confidence_go_through_together():
    confidences = np.repeat([0.9, 0.8, 0.0], 100)
    found = find_threshold(confidences, np.arange(300) < 170, 0.9, 0.95)
    assert (found.min_confidence, found.let_through, found.documents) == (0.9, 100, 300)

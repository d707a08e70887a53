import numpy as np
import pytest

from marklearn.model.thresholds import Curve, Threshold, fewest_documents, prove


def proven(confidences, is_right, precision, level=0.95):
    """Return the lowest proven threshold and how many documents it lets through, or None."""
    curve = Curve.of(confidences, is_right)
    at = prove({"all": curve}, precision, level).get("all")
    return None if at is None else (curve.thresholds[at], curve.sizes[at])


@pytest.mark.parametrize(("precision", "fewest"), [(0.8, 14), (0.9, 29), (0.95, 59), (0.99, 299)])
def test_the_fewest_documents_prove_a_precision_and_one_less_does_not(precision, fewest):
    def found(size):
        return proven(np.linspace(0.6, 1, size), np.ones(size, bool), precision)

    assert fewest_documents(precision, 0.05) == fewest
    assert found(fewest) == (0.6, fewest)
    assert found(fewest - 1) is None


@pytest.mark.parametrize("values", [3000, 4, 1], ids=["fine", "coarse", "missing"])
@pytest.mark.parametrize(
    "accuracy",
    [lambda c: c, lambda c: 0.895 + 0 * c, lambda c: 1.7 - c],
    ids=["calibrated", "just short everywhere", "worst where surest"],
)
def test_the_promise_fails_no_more_often_than_stated(accuracy, values):
    generator, true = np.random.default_rng(0), np.linspace(0.7, 0.999, 3000)
    stated, failures = np.floor((true - 0.7) / 0.3 * values), 0
    for _ in range(300):
        sample = generator.integers(3000, size=300)
        is_right = generator.random(300) < accuracy(true[sample])
        if found := proven(stated[sample], is_right, 0.9, 0.9):
            failures += accuracy(true[stated >= found[0]]).mean() < 0.9
    assert failures <= 30


def test_promises_for_many_classes_hold_together():
    generator, failures = np.random.default_rng(0), 0
    for _ in range(300):
        curves = {
            str(name): Curve.of(generator.random(60), generator.random(60) < 0.899)
            for name in range(8)
        }
        failures += bool(prove(curves, 0.9, 0.9))
    assert failures <= 30


def test_classes_too_small_to_pass_cost_the_others_nothing():
    def clean(size):
        return Curve.of(np.ones(size), np.ones(size, bool))

    assert prove({"a": clean(59), "b": clean(17), "c": clean(58)}, 0.95, 0.95) == {"a": 0}


def test_an_early_error_does_not_hide_a_long_run_of_right_labels():
    assert proven(np.linspace(0.6, 1, 200), np.arange(200) != 199, 0.95) == (0.6, 200)


def test_documents_of_equal_confidence_go_through_together():
    assert proven(np.repeat([0.9, 0.8], 100), np.arange(200) < 170, 0.9) == (0.9, 100)


def test_a_threshold_says_why_a_document_goes_to_a_person():
    threshold = Threshold(0.6, 0.95, 0.95, 9, 9, 9, {"a": 0.6, "b": 0.9}, ("Other",))
    reasons = [threshold.reason([label], 0.8) for label in ("a", "b", "c", "other")]
    assert reasons == [None, "low confidence", "unproven class", "none of these"]

import numpy as np
import pytest
from sklearn import metrics

from marklearn.model.scores import flags, macro_f1_bias, score


def simulated(generator, count, shares=(0.85, 0.1, 0.05)):
    truth = generator.choice(3, count, p=shares)
    predicted = np.where(generator.random(count) < 0.75, truth, generator.choice(3, count))
    return flags(truth, 3), flags(predicted, 3)


def test_figures_agree_with_scikit_learn():
    truth, predicted = simulated(np.random.default_rng(0), 200)
    found = score(truth, predicted)
    assert found.macro_f1 == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
    recalls = metrics.recall_score(truth, predicted, average=None)
    assert [own.recall for own in found.per_class] == pytest.approx(recalls)
    assert found.baseline_accuracy == truth[:, 0].mean()
    guessed = metrics.f1_score(truth.argmax(1), np.zeros(200), average="macro")
    assert found.baseline_macro_f1 == pytest.approx(guessed)


def test_the_interval_holds_as_often_as_stated_with_a_rare_class():
    generator = np.random.default_rng(0)
    true = score(*simulated(generator, 20_000)).macro_f1
    intervals = np.array([score(*simulated(generator, 80)).macro_f1_interval for _ in range(200)])
    assert np.mean((intervals[:, 0] <= true) & (true <= intervals[:, 1])) >= 0.92
    assert np.diff(intervals).mean() < 0.4


def test_the_bias_of_a_class_of_three_documents_is_mostly_found():
    generator, truth = np.random.default_rng(0), np.arange(30)[:, None] < 3
    # On average there are 1.8 hits, 1.2 misses and 0.54 false alarms.
    wrong, true_f1 = np.where(truth, 0.4, 0.02), 3.6 / (3.6 + 1.2 + 0.54)
    samples = [truth ^ (generator.random(truth.shape) < wrong) for _ in range(1000)]
    plain = np.mean([metrics.f1_score(truth, each) for each in samples]) - true_f1
    found = np.mean([macro_f1_bias(truth, each) for each in samples])
    assert plain < -0.01 and abs(plain - found) < abs(plain) / 2
    assert macro_f1_bias(truth, truth) == pytest.approx(0)


def test_a_perfect_record_on_few_documents_leaves_room_for_errors():
    truth = flags(np.arange(10) % 2, 2)
    low, high = score(truth, truth).macro_f1_interval
    assert low < 0.82 and high == 1


def test_copies_narrow_no_interval():
    sides = simulated(np.random.default_rng(0), 60)
    once = score(*sides)
    repeated = score(*(np.tile(side, (5, 1)) for side in sides), distinct=np.arange(60))
    assert repeated.macro_f1_interval == pytest.approx(once.macro_f1_interval, abs=0.02)
    assert repeated.per_class[2].recall_interval == pytest.approx(once.per_class[2].recall_interval)


def test_the_interval_holds_for_a_class_that_is_never_found():
    generator, true = np.random.default_rng(0), 0.9 / 1.9
    samples = (flags((generator.random(60) < 0.1).astype(int), 2) for _ in range(100))
    never, both = flags(np.zeros(60, dtype=int), 2), np.ones(2, dtype=bool)
    lows, highs = np.array([score(it, never, averaged=both).macro_f1_interval for it in samples]).T
    assert np.mean((lows <= true) & (true <= highs)) >= 0.92


def test_documents_picked_by_class_give_the_figures_of_the_real_shares():
    generator, held = np.random.default_rng(0), 0
    real = score(*simulated(generator, 20_000)).macro_f1
    for _ in range(60):
        truth, predicted = simulated(generator, 150, shares=(1 / 3,) * 3)
        importance = truth @ (150 * np.array([0.85, 0.1, 0.05]) / truth.sum(axis=0))
        found = score(truth, predicted, importance=importance)
        held += found.macro_f1_interval[0] <= real <= found.macro_f1_interval[1]
    assert held >= 54 and found.macro_f1 < score(truth, predicted).macro_f1
    assert found.baseline_accuracy == pytest.approx(0.85)

import numpy as np
import pytest
from sklearn.metrics import f1_score

from marklearn.study.protocol import predictions
from marklearn.study.protocol.predictions import as_text
from marklearn.study.protocol.statistics import Curve, gains


def held_out(labels, classes=2, groups=None):
    size = len(labels)
    groups = range(size) if groups is None else groups
    return predictions.Tested(range(classes), range(size), as_text(labels), groups, [0] * size, 1)


def curve(truth, by_seed, average="micro", groups=None):
    tested, is_macro = held_out(truth[:, None], groups=groups), average == "macro"
    hits = by_seed == truth
    scores = (
        [f1_score(truth, row, average="macro") for row in by_seed] if is_macro else hits.mean(1)
    )
    jackknife = tested.jackknife(enumerate(as_text(row[:, None]) for row in by_seed), is_macro)
    return Curve([10], np.array([scores]), jackknife[None], tested.effective_size(is_macro))


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_jackknife_is_the_score_without_each_group(average):
    truth, predicted = np.random.default_rng(0).random((2, 30, 3)) < 0.4
    groups = np.arange(30) // 4
    tested = held_out([*map(np.flatnonzero, truth)], 3, groups)
    found = tested.jackknife([(0, as_text(map(np.flatnonzero, predicted)))], average == "macro")
    kept = groups != np.arange(8)[:, None]
    assert found == pytest.approx([f1_score(truth[k], predicted[k], average=average) for k in kept])


@pytest.mark.parametrize("copies", [1, 4])
def test_intervals_cover_the_truth_where_the_seeds_alone_would_not(copies):
    generator, covered = np.random.default_rng(0), []
    groups = np.arange(40).repeat(copies)
    truth = np.zeros(len(groups), dtype=int)

    def method(accuracy):
        """Every seed finds the same documents hard, and nearly the same."""
        hardness = generator.random(40) + generator.normal(0, 0.05, (5, 40))
        return curve(truth, (hardness > accuracy)[:, groups].astype(int), groups=groups)

    for _ in range(150):
        ours, theirs = method(0.8), method(0.7)
        ((low, high),), (gain,) = ours.intervals(0.05), gains(ours, theirs)
        by_seeds = abs(ours.means[0] - 0.8) < 2.78 * ours.standard_errors[0]
        covered.append([low < 0.8 < high, gain.low < 0.1 < gain.high, by_seeds])
    level, gain, by_seeds = np.mean(covered, axis=0)
    assert 0.9 < level < 1 and 0.9 < gain < 1 and by_seeds < 0.6


def test_no_mistake_on_two_rare_documents_leaves_a_wide_interval():
    truth = np.array([1, 1] + [0] * 198)
    perfect = np.tile(truth, (3, 1))
    assert 0.97 < curve(truth, perfect).intervals(0.05)[0][0] < 0.99
    assert curve(truth, perfect, "macro").intervals(0.05)[0][0] < 0.75
    assert curve(truth, perfect[:1]).intervals(0.05) == [None]


def test_gain_on_two_documents_does_not_hold_however_well_the_seeds_agree():
    truth, theirs = np.zeros(20, dtype=int), np.zeros((5, 20), dtype=int)
    theirs[:, 0] = theirs[1:, 1] = 1
    (gain,) = gains(curve(truth, 0 * theirs), curve(truth, theirs))
    assert gain.p_holm < 0.001 and gain.low < 0 and not gain.holds(0.05)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from marklearn.study.protocol.statistics import Curve, gains, holm, paired_t_test


def curve(*rows, budgets=(10, 30, 50)):
    return Curve(budgets[: len(rows)], np.array(rows))


def test_gain_has_the_values_worked_out_on_paper():
    (gain,) = gains(curve([0.6, 0.7, 0.8]), curve([0.5, 0.5, 0.5]))
    # Differences 0.1, 0.2 and 0.3: t = 0.2 / (0.1 / √3), on two degrees of freedom.
    assert (gain.absolute, gain.relative, gain.t) == pytest.approx((0.2, 0.4, 12**0.5))
    assert gain.p == pytest.approx(0.5 - 12**0.5 / (2 * 14**0.5))


@given(st.integers(0, 1000), st.integers(2, 8))
def test_one_tailed_paired_test_agrees_with_scipy(seed, seeds):
    ours, theirs = np.random.default_rng(seed).random((2, seeds))
    both_tails = stats.ttest_1samp(ours - theirs, 0)
    expected = both_tails.pvalue / 2 if both_tails.statistic > 0 else 1 - both_tails.pvalue / 2
    assert paired_t_test(ours, theirs) == pytest.approx((both_tails.statistic, expected))


@pytest.mark.parametrize(
    ("ours", "theirs"), [([0.7], [0.6]), ([0.7, 0.8], [0.7, 0.8]), ([0.7, 0.8], [0.6, 0.7])]
)
def test_equal_differences_give_no_p_value(ours, theirs):
    assert paired_t_test(np.array(ours), np.array(theirs)) == (None, None)


def test_holm_steps_down_and_counts_undefined_tests():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([None, 0.02]) == [None, 0.04]


def test_standard_error_agrees_with_scipy_and_needs_two_seeds():
    assert curve([0.6, 0.7, 0.9]).standard_errors == pytest.approx([stats.sem([0.6, 0.7, 0.9])])
    assert curve([0.6]).standard_errors == [None]


@pytest.mark.parametrize(
    ("target", "shown"), [(0.5, "≤ 10"), (0.6, "≤ 10"), (0.65, "15"), (0.8, "30"), (0.9, "> 50")]
)
def test_documents_needed_is_the_first_crossing_or_a_bound(target, shown):
    assert str(curve([0.6], [0.8], [0.7]).documents_needed(target)) == shown


def test_extrapolation_follows_a_power_law_and_only_so_far():
    falling = curve([0.6], [0.8], [0.9], budgets=(10, 40, 160))
    assert falling.extrapolate(0.95) == pytest.approx(640)
    assert falling.extrapolate(0.99) is None
    assert curve([0.7], [0.7], [0.69]).extrapolate(0.75) is None

import numpy as np
import pytest
from scipy.special import expit

from marklearn.corpus.statistics import wilson_interval
from marklearn.model.shares import Sample, checked_shares


def scored(generator, truth, skill):
    """A model that was trained on equal classes, and so is biased for a rare one."""
    probability = expit(skill * (truth - 0.5) + generator.normal(size=len(truth)))
    return np.column_stack([probability, 1 - probability]), np.column_stack([truth, ~truth])


@pytest.mark.parametrize("share", [0.02, 0.3])
@pytest.mark.parametrize("skill", [0, 4])
def test_intervals_hold_and_a_good_model_narrows_them(share, skill):
    generator, held, widths, alone = np.random.default_rng(0), [], [], []
    for _ in range(300):
        probabilities, y = scored(generator, generator.random(3000) < share, skill)
        expected = np.tile(probabilities[100:].mean(axis=0), (100, 1))
        sample = Sample(y[:100], probabilities[:100], expected)
        found = checked_shares(sample, sample, 2900)
        held.append(found.low[0] <= y[100:, 0].mean() <= found.high[0])
        widths.append(found.high[0] - found.low[0])
        alone.append(np.diff(wilson_interval(y[:100, 0].sum(), 100))[0])
    assert np.mean(held) >= 0.92
    assert np.mean(widths) / np.mean(alone) < (0.95 if skill else 1.1)

"""From cells to learning curves, and the tests between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

# Accuracies are fractions of a test set, so anything smaller is rounding.
_EPSILON = 1e-9


@dataclass(frozen=True)
class Needed:
    """A number of documents, or a bound on it where the curve cannot say."""

    documents: float
    # "=", or "≤" if the first budget already suffices, or ">" if the last does not.
    relation: str = "="

    def __str__(self) -> str:
        return f"{self.relation} {self.documents:,.0f}".removeprefix("= ")


@dataclass(frozen=True)
class Curve:
    budgets: Sequence[float]
    accuracies: np.ndarray  # [budgets, seeds]

    @property
    def means(self) -> list[float]:
        return self.accuracies.mean(axis=1).tolist()

    @property
    def standard_errors(self) -> list[float | None]:
        if self.accuracies.shape[1] < 2:
            return [None] * len(self.budgets)
        spread = self.accuracies.std(axis=1, ddof=1)
        return (spread / math.sqrt(self.accuracies.shape[1])).tolist()

    def documents_needed(self, target: float) -> Needed:
        """Return where the mean first reaches the target, interpolated between budgets."""
        means = self.means
        reached = next((i for i, mean in enumerate(means) if mean >= target - _EPSILON), None)
        if reached is None:
            return Needed(self.budgets[-1], ">")
        if reached == 0:
            return Needed(self.budgets[0], "≤")
        around = slice(reached - 1, reached + 1)
        return Needed(float(np.interp(target, means[around], self.budgets[around])))

    def extrapolate(self, target: float, reach: float = 10) -> float | None:
        """Estimate the documents for a target beyond the curve, if error falls as a power law.

        The slope is that of the curve's later half. None if it shows no fall, or if the answer
        is more than `reach` times the last budget.
        """
        later = slice(min(len(self.budgets) // 2, len(self.budgets) - 3), None)
        errors = 1 - np.array(self.means)
        if len(self.budgets) < 3 or errors.min() <= 0 or target >= 1:
            return None
        slope = np.polyfit(np.log(self.budgets[later]), np.log(errors[later]), 1)[0]
        if slope > -_EPSILON:
            return None
        growth = math.log((1 - target) / errors[-1]) / slope
        return self.budgets[-1] * math.exp(growth) if growth <= math.log(reach) else None


@dataclass(frozen=True)
class Gain:
    budget: float
    absolute: float
    # As a share of the baseline's accuracy.
    relative: float | None
    # None where the test is undefined: one seed, or the same difference on all of them.
    t: float | None
    p: float | None
    p_holm: float | None


def gains(method: Curve, baseline: Curve) -> list[Gain]:
    """Test at each budget, paired by seed, whether the method is the more accurate."""
    tests = list(map(paired_t_test, method.accuracies, baseline.accuracies))
    adjusted = holm([p for _, p in tests])
    rows = zip(method.budgets, method.means, baseline.means, tests, adjusted, strict=True)
    return [
        Gain(budget, ours - theirs, (ours - theirs) / theirs if theirs else None, t, p, p_holm)
        for budget, ours, theirs, (t, p), p_holm in rows
    ]


def paired_t_test(
    ours: np.ndarray, theirs: np.ndarray, alternative: str = "greater"
) -> tuple[float | None, float | None]:
    if np.ptp(ours - theirs) < _EPSILON:
        return None, None
    result = stats.ttest_rel(ours, theirs, alternative=alternative)
    return float(result.statistic), float(result.pvalue)


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Holm's step-down adjustment. An undefined test still counts towards the family's size."""
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    defined = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    for rank, (p, index) in enumerate(defined):
        adjusted[index] = highest = max(highest, min(1.0, p * (len(p_values) - rank)))
    return adjusted

"""From cells to learning curves, and the tests between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from marklearn.corpus.statistics import wilson_interval

Interval = tuple[float, float]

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
    # [budgets, groups]: each mean without one group of test documents. None if they are unknown.
    jackknife: np.ndarray | None = None
    # The number of test documents that a score rests on.
    test_size: float = 0

    def take(self, rows: Sequence[int]) -> "Curve":
        jackknife = None if self.jackknife is None else self.jackknife[list(rows)]
        budgets = [self.budgets[row] for row in rows]
        return Curve(budgets, self.accuracies[list(rows)], jackknife, self.test_size)

    def interpolated(self, budgets: Sequence[float]) -> "Curve":
        basis = [np.interp(budgets, self.budgets, row) for row in np.eye(len(self.budgets))]
        weights = np.column_stack(basis)
        jackknife = None if self.jackknife is None else weights @ self.jackknife
        return Curve(budgets, weights @ self.accuracies, jackknife, self.test_size)

    def intervals(self, alpha: float) -> list[Interval | None]:
        """Return each mean's interval over other seeds and other test documents.

        It is Wilson's, for as many documents as would give the margin, and no more than were
        tested. So it keeps a width where every prediction was right.
        """
        if self.jackknife is None:
            return [None] * len(self.budgets)
        found: list[Interval | None] = []
        z = stats.norm.isf(alpha / 2)
        for mean, *spread in zip(self.means, self.accuracies, self.jackknife, strict=True):
            if (margin := _margin(spread[0], spread[1], alpha)) is None:
                found.append(None)
                continue
            size = mean * (1 - mean) * (z / margin) ** 2 if margin > _EPSILON else math.inf
            size = min(size, self.test_size)
            found.append(wilson_interval(mean * size, size, 1 - alpha))
        return found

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
    # The interval over other seeds and other test documents, where it can be estimated.
    low: float | None = None
    high: float | None = None

    def holds(self, alpha: float) -> bool:
        """Return whether it is significant after Holm's adjustment, with an interval above 0."""
        is_significant = self.p_holm is not None and self.p_holm < alpha
        return is_significant and (self.low is None or self.low > 0)


def gains(method: Curve, baseline: Curve, alpha: float = 0.05) -> list[Gain]:
    """Test at each budget, paired by seed, whether the method is the more accurate."""
    tests = list(map(paired_t_test, method.accuracies, baseline.accuracies))
    adjusted, found = holm([p for _, p in tests]), []
    for row, (ours, theirs) in enumerate(zip(method.means, baseline.means, strict=True)):
        gain, margin = ours - theirs, None
        if method.jackknife is not None and baseline.jackknife is not None:
            by_seed = method.accuracies[row] - baseline.accuracies[row]
            by_group = method.jackknife[row] - baseline.jackknife[row]
            # One more disagreement, since two methods may agree on a small test set by chance.
            margin = _margin(by_seed, by_group, alpha, method.test_size**-2)
        ends = () if margin is None else (max(gain - margin, -1), min(gain + margin, 1))
        relative = gain / theirs if theirs else None
        found.append(Gain(method.budgets[row], gain, relative, *tests[row], adjusted[row], *ends))
    return found


def _margin(
    by_seed: np.ndarray, jackknife: np.ndarray, alpha: float, extra_variance: float = 0
) -> float | None:
    """Return half the width of a t interval whose variance sums the seeds' and the test set's."""
    freedom = np.array([len(by_seed), len(jackknife)]) - 1
    if not freedom.all():
        return None
    parts = np.array([by_seed.var() / freedom[0], jackknife.var() * freedom[1] + extra_variance])
    if parts.sum() < _EPSILON**2:
        return 0.0
    # Satterthwaite's degrees of freedom.
    degrees = parts.sum() ** 2 / (parts**2 / freedom).sum()
    return float(stats.t.isf(alpha / 2, degrees) * math.sqrt(parts.sum()))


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

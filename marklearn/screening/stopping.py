"""When to stop reading: a lower bound on recall, and an estimate of what remains.

The bound is Callaghan and Müller-Hansen's (2020) test, which assumes that documents come in an
order no worse than random. Once it is half-way to stopping, documents are drawn at random, which
checks that assumption. While the ranking has not earned it, the bound rests on the random draws
alone, by Waudby-Smith and Ramdas's (2020) confidence sequence, which holds for any ranking.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import gammaincc, gammaln, logsumexp, softmax
from scipy.stats import hypergeom

from marklearn.errors import InputError
from marklearn.screening import DEFAULT_RECALL, Decision

CONFIDENCE = 0.95
_ALPHA = 0.05
# The test's p-value below which documents are drawn at random.
_CHECKING_BELOW = 0.5
# How rarely a random order would find the relevant documents as early as a trusted ranking has.
_BY_LUCK = 0.01
# This many relevant documents among the random draws show that the ranking buries some.
_BURIED = 3
_LEAST_FOUND_FOR_ESTIMATE, _LEAST_READ_FOR_ESTIMATE = 5, 30


def check_recall(target: float) -> float:
    if not 0 < target <= 1:
        raise InputError(f"the recall cannot be {target:g}. Give a share up to 1, such as 0.95.")
    return target


def percent(bound: float) -> str:
    """Format a lower bound, rounded down so that it stays one."""
    return f"{math.floor(100 * bound + 1e-9)}%"


class Progress:
    """What the decisions so far show about the recall.

    Args:
        decisions: One for each document that is read, in the order in which they were dealt.
        total: The number of documents in the pile.
        target: The recall at which to stop.
        skipped: How many were dealt and passed over. Any of them may be relevant.
    """

    def __init__(
        self,
        decisions: Sequence[Decision],
        total: int,
        target: float = DEFAULT_RECALL,
        skipped: int = 0,
    ) -> None:
        self.total, self.target, self.skipped = total, check_recall(target), skipped
        relevant = np.array([each.relevant for each in decisions], dtype=bool)
        drawn = np.array([each.drawn for each in decisions], dtype="U6")
        self.read, self.found = len(decisions), int(relevant.sum())
        # How many documents had been read when each relevant one was found.
        self.curve: list[int] = (np.flatnonzero(relevant) + 1).tolist()
        self._undealt = total - self.read - skipped
        self._relevant = relevant
        # Random draws up to the first find only look for a start, and check no ranking.
        self._random = (drawn == "random") & (np.cumsum(relevant) > relevant)
        # What a person picked counts as found, and is no evidence about the rest.
        self._draws = relevant[drawn != "chosen"]
        self.sampled = int(self._random.sum())
        self.sampled_relevant = int(relevant[self._random].sum())

    @property
    def recall_bound(self) -> float:
        return self._recall(self.most_missing)

    @property
    def sample_bound(self) -> float:
        """The bound from the random draws alone, which assumes nothing about the ranking."""
        return self._recall(self._most_missing_by_sample)

    @property
    def rests_on_ranking(self) -> bool:
        """Whether the bound claims more than the random draws alone show."""
        return self.most_missing < self._most_missing_by_sample

    @cached_property
    def most_missing(self) -> int:
        """The most relevant documents that can be among those not dealt, at `CONFIDENCE`."""
        most = self._most_missing_by_sample
        if not self.trusts_ranking:
            return most
        return bisect_left(range(1, most + 1), True, key=lambda k: self._is_below(k, _ALPHA))

    @cached_property
    def is_reached(self) -> bool:
        if self._too_many < 1:
            return False
        if self.trusts_ranking and self._is_below(self._too_many, _ALPHA):
            return True
        return self._most_missing_by_sample < self._too_many

    @property
    def statement(self) -> str:
        if self.read == self.total:
            return "Every document is read."
        if not self.found:
            return "No relevant document is found yet, so there is no bound on the recall."
        return (
            f"At least {percent(self.recall_bound)} of the relevant documents "
            f"are found, at {CONFIDENCE:.0%} confidence."
        )

    @property
    def needs_random_draw(self) -> bool:
        """Whether the next document must be drawn at random instead of from the ranking."""
        is_near = self.found > 0 and self._is_below(max(self._too_many, 1), _CHECKING_BELOW)
        return is_near and not self.is_reached

    @cached_property
    def trusts_ranking(self) -> bool:
        """Whether the ranking beat chance, and random draws found little that it had buried."""
        places = np.flatnonzero(self._draws) + 1
        if not len(places) or self.sampled_relevant >= min(_BURIED, max(self._too_many, 1)):
            return False
        # In a random order the places of the finds are uniform over the documents drawn.
        earliness = -np.log(places / len(self._draws)).sum()
        return bool(gammaincc(len(places), earliness) < _BY_LUCK)

    @cached_property
    def sample_size(self) -> int | None:
        """How many more random draws, if none is relevant, bring `sample_bound` to the target."""
        if self._too_many < 1 or not self.found:
            return None
        return bisect_left(
            range(self._undealt), True, key=lambda n: self._most_missing_after(n) < self._too_many
        )

    @cached_property
    def estimate(self) -> float | None:
        """The relevant documents left, if finds go on thinning out as they have. It is no bound."""
        places, drawn = np.flatnonzero(self._draws) + 0.5, len(self._draws)
        if not self._undealt:
            return 0.0
        if len(places) < _LEAST_FOUND_FOR_ESTIMATE or drawn < _LEAST_READ_FOR_ESTIMATE:
            return None
        return min(_extrapolated(places, drawn, drawn + self._undealt), float(self.most_missing))

    def p_value(self, missing: int) -> float:
        """The published test's p-value for "at least `missing` relevant documents are left"."""
        finds, sizes = self._windows
        return self._least_p(finds, sizes, missing)

    @property
    def _too_many(self) -> int:
        """The fewest relevant documents among those not dealt that would miss the target."""
        return math.floor(self.found / self.target + 1e-9) + 1 - self.found - self.skipped

    def _recall(self, missing: int) -> float:
        return self.found / most if (most := self.found + missing + self.skipped) else 1.0

    @cached_property
    def _windows(self) -> tuple[np.ndarray, np.ndarray]:
        """The finds and sizes of the runs of latest draws that start just after a find."""
        sizes = np.append(np.flatnonzero(self._draws[::-1]), len(self._draws))
        return np.arange(len(sizes)), sizes

    def _is_below(self, missing: int, level: float) -> bool:
        finds, sizes = self._windows
        # With a find more than expected, p is over a half. That spares most windows the sum.
        few = (finds - 1) * (self._undealt + sizes) <= (missing + finds) * sizes
        return self._least_p(finds[few], sizes[few], missing) < level

    def _least_p(self, finds: np.ndarray, sizes: np.ndarray, missing: int) -> float:
        if missing > self._undealt:
            return 0.0
        return float(hypergeom.cdf(finds, self._undealt + sizes, missing + finds, sizes).min())

    @cached_property
    def _most_missing_by_sample(self) -> int:
        return self._most_missing_after(0)

    def _most_missing_after(self, more: int) -> int:
        """The confidence sequence's upper end, after `more` random draws that find nothing."""
        if not (self.sampled or more):
            return self._undealt
        prior, likelihood = self._sample_evidence
        left = self._undealt - more
        factorials = self._log_factorials
        # [missing]: the log likelihood, if that many relevant documents are left.
        likelihood = (
            likelihood[: left + 1]
            + factorials[more : self._undealt + 1][::-1]
            - factorials[: left + 1][::-1]
        )
        average = logsumexp(prior[: left + 1] + likelihood)
        return int(np.flatnonzero(likelihood > average + math.log(_ALPHA))[-1])

    @cached_property
    def _log_factorials(self) -> np.ndarray:
        return gammaln(np.arange(self.total + 1) + 1.0)

    @cached_property
    def _sample_evidence(self) -> tuple[np.ndarray, np.ndarray]:
        """The log prior and the random draws' log likelihood, for each count that can be left."""
        missing, factorials = np.arange(self._undealt + 1), self._log_factorials
        # [read + 1]: how many documents of each kind were read from that place on.
        finds, others = (
            np.append(np.cumsum(kind[::-1])[::-1], 0) for kind in (self._relevant, ~self._relevant)
        )
        likelihood = np.zeros(len(missing))
        runs = np.flatnonzero(np.diff(self._random, prepend=False, append=False)).reshape(-1, 2)
        for start, end in runs:
            likelihood += factorials[missing + finds[start]] - factorials[missing + finds[end]]
            rest = self._undealt - missing
            likelihood += factorials[rest + others[start]] - factorials[rest + others[end]]
        # The prior is on the count left at the first random draw, and favours small ones.
        at_first = missing + (finds[runs[0, 0]] if len(runs) else 0)
        return -np.log((at_first + 1.0) * (at_first + 2.0)), likelihood


def _extrapolated(places: np.ndarray, drawn: int, end: int) -> float:
    """Fit the rate of finds as (place + delay) ** -power, and sum it over the rest of the pile.

    It is the geometric mean over a grid of delays and powers, each weighted by its likelihood.
    """
    delay, power = np.geomspace(1, end, 24)[:, None], np.geomspace(2, 8, 12)
    start, now, last = ((place + delay) ** (1 - power) for place in (0, drawn, end))
    logs = np.log(places + delay).sum(axis=1, keepdims=True)
    likelihood = -power * logs - len(places) * np.log((start - now) / (power - 1))
    left = len(places) * (now - last) / (start - now)
    return max(float(np.exp((softmax(likelihood) * np.log(left + 0.5)).sum())) - 0.5, 0.0)

"""When to stop reading: what to read next, a lower bound on recall, and what may remain.

The bound rests on random draws alone (`sampling.py`), so nothing here can make it wrong. The rest
of this module only decides how much is read before it is reached.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import softmax

from marklearn.errors import InputError
from marklearn.screening import DEFAULT_RECALL, Decision
from marklearn.screening.sampling import ALPHA, Sample, most_missing, samples_of

CONFIDENCE = 1 - ALPHA
Step = Literal["ranked", "random", "added", "waiting", "stop"]
# Draws begin once the reading since the last find has cost this share of the draws needed.
_PATIENCE = 0.1
# It is at least this share of the unread documents, or a large review would draw among many finds.
_LEAST_DRY = 0.03
# No sample shows that every relevant document is found.
_HIGHEST_BOUND = 0.999
_LEAST_FOUND_FOR_ESTIMATE, _LEAST_READ_FOR_ESTIMATE = 5, 30


def check_recall(target: float) -> float:
    if not 0 < target <= 1:
        raise InputError(f"the recall cannot be {target:g}. Give a share up to 1, such as 0.95.")
    return target


def percent(bound: float) -> str:
    """Format a lower bound, rounded down so that it stays one."""
    return f"{math.floor(100 * bound + 1e-9)}%"


class Progress:
    """What the decisions so far show about the recall, and what to read next.

    Args:
        decisions: One for each document that was handed out, in the order of that.
        joined: For each position of the pile, how many documents had been handed out when it
            joined. That is 0 for the first search.
        target: The recall at which to stop.
        tested: The target when the draws began, if that was another. The test stays the one for
            it, since a test that is chosen after seeing the draws would prove less than it says.
    """

    def __init__(
        self,
        decisions: Sequence[Decision],
        joined: Sequence[int] | np.ndarray,
        target: float = DEFAULT_RECALL,
        tested: float | None = None,
    ) -> None:
        self.target, self._joined = check_recall(target), np.asarray(joined, dtype=int)
        self.total, self._tested = len(self._joined), tested or target
        self.waiting = [each.position for each in decisions if each.relevant is None]
        # Those handed out since the latest decision are simply unread, and the bound covers them.
        end = len(decisions)
        while end and decisions[end - 1].relevant is None:
            end -= 1
        self._decisions, self._open = decisions[:end], len(decisions) - end
        # How many documents were passed over. They count as missed, and hold up the signal.
        self.passed_over = len(self.waiting) - self._open
        decided = [each for each in self._decisions if each.relevant is not None]
        self._relevant = np.array([each.relevant for each in decided], dtype=bool)
        self._drawn = np.array([each.drawn for each in decided], dtype="U6")
        self.read, self.found = len(decided), int(self._relevant.sum())
        # How many documents had been read when each relevant one was found.
        self.curve: list[int] = (np.flatnonzero(self._relevant) + 1).tolist()
        self.sampled = int((self._drawn == "random").sum())
        self.sampled_relevant = int(self._relevant[self._drawn == "random"].sum())
        self._unread = self.total - end

    @cached_property
    def most_missing(self) -> int:
        """The most relevant documents that can still be unfound, at `CONFIDENCE`."""
        unread = most_missing(self._samples, self._tested) if self.sampled else self._unread
        return unread + self.passed_over

    @property
    def recall_bound(self) -> float:
        return 1.0 if self.read == self.total else self._recall(self.most_missing)

    @property
    def is_reached(self) -> bool:
        return not self.passed_over and self.recall_bound >= self.target - 1e-9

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

    @cached_property
    def next_step(self) -> Step:
        """Where the next document comes from: the ranking, a random draw, `added` or `waiting`."""
        if self.is_reached:
            return "stop"
        if self._unread == self._open:
            return "waiting"
        if self.passed_over:
            step = self._hoped.next_step
            return "waiting" if step == "stop" else step
        if 0 < len(self.added) <= self._share_to_draw * self._unread:
            return "added"
        return "ranked" if self.ranked_left else "random"

    @cached_property
    def added(self) -> np.ndarray:
        """The positions of unread documents that joined after the latest random draw."""
        if not (self.sampled and self._joined.any()):
            return np.zeros(0, dtype=int)
        latest = max(at for at, each in enumerate(self._decisions) if each.drawn == "random")
        handed_out = [*self.waiting, *(each.position for each in self._decisions)]
        return np.setdiff1d(np.flatnonzero(self._joined > latest), handed_out)

    @cached_property
    def ranked_left(self) -> int:
        """How many more documents come from the ranking, if none is relevant, before the draws."""
        if not self.found or self.target > _HIGHEST_BOUND:
            return self._unread
        dry = self.read - max(self.curve[-1], int(self._joined.max()))
        # A ranked document costs only 1 - share, since it also makes the sample smaller.
        share = self._share_to_draw
        ratio = max(_PATIENCE * share / (1 - share), _LEAST_DRY)
        return max(math.ceil((ratio * self._unread - dry) / (1 + ratio)), 0)

    @cached_property
    def sample_size(self) -> int | None:
        """How many more random draws reach the target, if no more documents prove relevant."""
        if self.passed_over:
            return self._hoped.sample_size
        if not self.found or self.target > _HIGHEST_BOUND:
            return None
        *earlier, latest = self._samples

        def is_enough(draws: int) -> bool:
            missing = most_missing([*earlier, latest.after(draws)], self._tested)
            return self._recall(missing) >= self.target - 1e-9

        return bisect_left(range(self._unread), True, key=is_enough)

    @cached_property
    def estimate(self) -> float | None:
        """The relevant documents left, if finds go on thinning out as they have. It is no bound.

        There is none after an update, since the first search's finds say nothing of the second's.
        """
        relevant = self._relevant[self._drawn != "chosen"]
        places, drawn = np.flatnonzero(relevant) + 0.5, len(relevant)
        if self.read == self.total:
            return 0.0
        is_early = len(places) < _LEAST_FOUND_FOR_ESTIMATE or drawn < _LEAST_READ_FOR_ESTIMATE
        if is_early or self._joined.any():
            return None
        end = drawn + self.total - self.read
        return min(_extrapolated(places, drawn, end), float(self.most_missing))

    def _recall(self, missing: int) -> float:
        return min(self.found / max(self.found + missing, 1), _HIGHEST_BOUND)

    @property
    def _share_to_draw(self) -> float:
        """About what share of the unread documents must be drawn, if none is relevant."""
        too_many = math.floor(self.found / self.target + 1e-9) + 1 - self.found
        return 1 - ALPHA ** (1 / too_many)

    @cached_property
    def _samples(self) -> list[Sample]:
        return samples_of(self._decisions, self._joined)

    @cached_property
    def _hoped(self) -> "Progress":
        """The progress if those that were passed over all prove irrelevant."""
        decisions = [
            replace(each, relevant=False) if each.relevant is None else each
            for each in self._decisions
        ]
        return Progress(decisions, self._joined, self.target, self._tested)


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

"""What random draws prove about the relevant documents that nobody has read.

Each possible number of them is tested by a likelihood ratio for sampling without replacement. For
the true number that ratio is a martingale with mean 1, whatever is read between the draws. By
Ville's inequality the chance that it ever reaches 1 / ALPHA is at most ALPHA. So the numbers whose
ratio is below that hold the true one at every look of a review, through any updates.

The ratio is a weighted mean of two. Wald's (1945) sets a number against one that is smaller by
just the misses that would break the target, and needs the fewest draws to reach it. Waudby-Smith
and Ramdas's (2020) sets it against all numbers, and gives the bound on the way there.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.special import gammaln

from marklearn.screening import Decision

ALPHA = 0.05
_WALD_WEIGHT = 0.8


@dataclass(frozen=True)
class Sample:
    """The random draws that were made while the pile stood unchanged."""

    # Of the pile as it then was: the documents found by now, and those still unread.
    found: int
    unread: int
    # How many of the unread joined with the search that made it so.
    added: int
    # How many of the finds came at or after the first draw.
    found_since: int
    # [count]: the draws' log likelihood, if that many relevant documents were unread at the first.
    log_likelihood: np.ndarray

    def after(self, draws: int) -> "Sample":
        """Return the sample with more draws, of which none is relevant."""
        log_likelihood = self.log_likelihood[: len(self.log_likelihood) - draws]
        relevant = np.arange(len(log_likelihood)) - self.found_since
        more = _log_likelihood(relevant, self.unread, draws, 0)
        return replace(self, unread=self.unread - draws, log_likelihood=log_likelihood + more)

    def log_ratios(self, target: float) -> np.ndarray:
        """Return the log evidence against each number of unread relevant documents, from 0."""
        counts, own = np.arange(len(self.log_likelihood)), self.log_likelihood[self.found_since :]
        # This prior sums to 1, and has half of its weight on "none".
        weighted = self.log_likelihood - np.log((counts + 1.0) * (counts + 2.0))
        against_all = weighted.max() + np.log(np.exp(weighted - weighted.max()).sum())
        relevant = self.found + np.arange(self.unread + 1)
        too_many = relevant - np.ceil(target * relevant - 1e-9).astype(int) + 1
        fewer = counts[self.found_since :] - too_many
        # A number that met the target before the first draw needs no test.
        against_fewer = np.where(fewer < 0, own, self.log_likelihood[fewer.clip(min=0)])
        weights = math.log(_WALD_WEIGHT), math.log(1 - _WALD_WEIGHT)
        return np.logaddexp(weights[0] + against_fewer, weights[1] + against_all) - own


def samples_of(decisions: Sequence[Decision], joined: np.ndarray) -> list[Sample]:
    """Return a sample for each state of the pile, oldest first. Undecided counts as relevant."""
    relevant = np.array([each.relevant is not False for each in decisions], dtype=bool)
    at_random = np.array([each.drawn == "random" for each in decisions], dtype=bool)
    arrived = joined[np.array([each.position for each in decisions], dtype=int)]
    samples: list[Sample] = []
    updates = np.flatnonzero(np.bincount(joined)).tolist()
    for start, end in pairwise([*updates, max(updates, default=0) + len(decisions)]):
        size, is_own = int((joined <= start).sum()), arrived <= start
        unread = size - int(is_own.sum())
        # [place]: how many of this pile's documents were found from that place on.
        finds = np.append(np.cumsum((relevant & is_own)[::-1])[::-1], 0)
        edges = np.flatnonzero(np.diff(at_random[start:end], prepend=False, append=False))
        runs = (start + edges).reshape(-1, 2)
        since = int(finds[runs[0, 0]]) if len(runs) else 0
        missing, log_likelihood = np.arange(-since, unread + 1), np.zeros(since + unread + 1)
        for first, last in runs:
            log_likelihood += _log_likelihood(
                missing + finds[first], size - first, last - first, finds[first] - finds[last]
            )
        added = unread - (samples[-1].unread if samples else 0)
        samples.append(Sample(int(finds[0]), unread, added, since, log_likelihood))
    return samples


def most_missing(samples: Sequence[Sample], target: float) -> int:
    """Return the largest number of unread relevant documents that the samples leave possible."""
    # [missing]: the least evidence against that number, however it is spread over the searches.
    evidence = np.zeros(1)
    for sample in samples:
        # A draw says nothing of the documents that joined after it, and any may be relevant.
        padded, added = np.append(evidence, np.full(sample.added, np.inf)), sample.added
        evidence = minimum_filter1d(padded, added + 1, mode="nearest", origin=added // 2)
        evidence = evidence[: sample.unread + 1] + sample.log_ratios(target)
    return int(np.flatnonzero(evidence < -math.log(ALPHA)).max(initial=0))


def _log_likelihood(relevant: np.ndarray, size: int, draws: int, finds: int) -> np.ndarray:
    """Return the log chance of a run of draws from `size` documents, up to a constant.

    A count of `relevant` ones that later finds have used up stands for none.
    """
    factorials, relevant = _log_factorials(1 << int(size).bit_length()), relevant.clip(min=0)
    others = size - relevant
    ways = factorials[others] - factorials[others - (draws - finds)]
    if finds:
        ways += factorials[relevant] - factorials[(relevant - finds).clip(min=0)]
        ways[relevant < finds] = -np.inf
    return ways


@lru_cache(maxsize=32)
def _log_factorials(length: int) -> np.ndarray:
    return gammaln(np.arange(length) + 1.0)

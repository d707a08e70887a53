"""Count how often the stopping rule, watched after every document, stops short of 95% recall.

The rankings are synthetic and never learn. buscarpy reads the same ranking, with no random draws.
"""

import argparse
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
from buscarpy import calculate_h0

from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.screening.simulation import Reviewer, Truth
from marklearn.terminal import table

MOST_SHORT = 0.05
# Documents, and relevant ones among them.
PILES = ((200, 15), (300, 50), (500, 100), (400, 130))
LARGE, LARGE_RELEVANT, LARGE_SEEDS = 20_000, (100, 400, 1000), 5
# buscarpy is slow, and gets only the first reviews.
PEER_REVIEWS = 200
# What is added to a relevant document's standard normal score, by its place among them (0 to 1).
RANKINGS: dict[str, Callable[[np.ndarray], np.ndarray | float]] = {
    "very good": lambda _: 3.5,
    "good": lambda _: 2.5,
    "fair": lambda _: 1.3,
    "useless": lambda _: 0,
    "inverted": lambda _: -1,
    "blind to a fifth": lambda place: np.where(place < 0.2, 0, 3),
    "scatters a tenth in the tail": lambda place: np.where(place < 0.1, -0.5, 4),
    "buries a fifth": lambda place: np.where(place < 0.2, -6, 4),
    "buries just over 5%": lambda place: np.where(place <= 0.05, -6, 4),
}


def buscar_stop(finds: Sequence[int], total: int) -> int:
    """Return how many documents buscarpy reads. Between two finds its p-value only falls."""
    labels = np.isin(np.arange(1, total + 1), finds).astype(int)

    def stops(read: int) -> bool:
        # It gives NaN once too few documents are left to miss the target.
        return not calculate_h0(labels[:read], total) >= 0.05

    def may_stop(read: int) -> bool:
        """It is slow, and so is asked only if some run has a standard deviation too few finds."""
        found, sizes = np.cumsum(labels[:read][::-1]), np.arange(1, read + 1)
        left, among = int(found[-1] / 0.95) + 1 - found[-1] + found, total - read + sizes
        mean, drawn = sizes * left / among, sizes / among
        return bool((mean - found > np.sqrt(mean * (1 - drawn) * abs(1 - left / among))).any())

    for start, end in zip(finds, [*finds[1:], total], strict=True):
        if end > start and may_stop(end - 1) and stops(end - 1):
            return start + bisect_left(range(start, end), True, key=stops)
    return total


def ranked_pile(ranking: str, total: int, count: int, seed: int) -> tuple[Truth, np.ndarray]:
    """Return a pile and its order. Its end, which an update brings, is the richest in relevant."""
    generator = np.random.default_rng(seed)
    relevant, scores = np.arange(total) < count, generator.normal(size=total)
    scores[:count] += RANKINGS[ranking](np.arange(count) / count)
    arrival = np.argsort(generator.random(total) ** np.where(relevant, 0.5, 1))
    return Truth(relevant[arrival], [()] * total), np.argsort(-scores[arrival])


def ours(truth: Truth, order: np.ndarray, seed: int, update: str = "none") -> tuple[bool, float]:
    """Return whether the last signal comes too soon, and the share of the pile read by then."""
    total, generator = len(order), np.random.default_rng([seed, 2])
    reviewer = Reviewer(lambda _: order, truth, seed)
    first = total if update == "none" else int(total * generator.uniform(0.5, 0.97))
    reviewer.add(first)
    if first < total:
        midway = int(first * generator.uniform(0.2, 0.8))
        reviewer.read_to_signal(midway if update == "midway" else None)
        reviewer.add(total - first)
    reviewer.read_to_signal()
    found = sum(bool(each.relevant) for each in reviewer.decisions)
    return found / truth.relevant.sum() < 0.95, len(reviewer.decisions) / total


def theirs(truth: Truth, order: np.ndarray) -> tuple[bool, float]:
    relevant = truth.relevant[order]
    read = buscar_stop((np.flatnonzero(relevant) + 1).tolist(), len(order))
    return relevant[:read].sum() / relevant.sum() < 0.95, read / len(order)


def print_savings() -> None:
    rows = []
    for ranking, count in product(("very good", "good"), LARGE_RELEVANT):
        piles = [ranked_pile(ranking, LARGE, count, seed) for seed in range(LARGE_SEEDS)]
        own = np.mean([ours(*pile, seed)[1] for seed, pile in enumerate(piles)])
        peer = np.mean([theirs(*pile)[1] for pile in piles])
        rows.append([ranking, f"{count:,}", *(f"{each * LARGE:,.0f}" for each in (own, peer))])
    print(table(["Ranking", f"Relevant of {LARGE:,}", "Read", "buscarpy"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=1000, help="For each ranking and update.")
    count, rows, missed = parser.parse_args().reviews, [], []
    for ranking in RANKINGS:
        piles = [ranked_pile(ranking, *PILES[seed % len(PILES)], seed) for seed in range(count)]
        short, read = np.transpose(
            [
                np.mean([ours(*pile, seed, update) for seed, pile in enumerate(piles)], axis=0)
                for update in ("none", "midway", "after the signal")
            ]
        )
        peer_short, peer_read = np.mean([theirs(*pile) for pile in piles[:PEER_REVIEWS]], axis=0)
        rows.append([ranking, *(f"{it:.1%}" for it in (*short, peer_short, read[0], peer_read))])
        missed += [ranking] * int(max(short) > MOST_SHORT)
    columns = ["Stops short", "update midway", "after the signal", "buscarpy", "Read", "buscarpy"]
    print(table(["Ranking", *columns], rows), end="\n\n")
    print_savings()
    if missed:
        raise MarklearnError(f"stops short in over {MOST_SHORT:.0%}: {', '.join(missed)}.")


if __name__ == "__main__":
    with exit_on_failure():
        main()

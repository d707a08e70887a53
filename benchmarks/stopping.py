"""Count how often the stopping rule, watched after every document, stops short of 95% recall.

The rankings are synthetic and never learn. buscarpy reads the same ranking, with no random draws.
"""

import argparse
from bisect import bisect_left
from collections.abc import Callable, Sequence

import numpy as np
from buscarpy import calculate_h0

from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.screening.simulation import Truth, simulate
from marklearn.terminal import table

MOST_SHORT = 0.05
# Documents, and relevant ones among them.
PILES = ((200, 15), (300, 50), (400, 130))
# What is added to a relevant document's standard normal score, by its place among them (0 to 1).
RANKINGS: dict[str, Callable[[np.ndarray], np.ndarray | float]] = {
    "good": lambda _: 2.5,
    "fair": lambda _: 1.3,
    "useless": lambda _: 0,
    "inverted": lambda _: -1,
    "blind to a fifth": lambda place: np.where(place < 0.2, 0, 3),
    "buries a fifth": lambda place: np.where(place < 0.2, -6, 4),
    "buries just over 5%": lambda place: np.where(place <= 0.05, -6, 4),
}


def buscar_stop(finds: Sequence[int], total: int) -> int:
    """Return how many documents buscarpy reads. Between two finds its p-value only falls."""
    labels = np.isin(np.arange(1, total + 1), finds).astype(int)

    def stops(read: int) -> bool:
        # It gives NaN once too few documents are left to miss the target.
        return not calculate_h0(labels[:read], total) >= 0.05

    for start, end in zip(finds, [*finds[1:], total], strict=True):
        if end > start and stops(end - 1):
            return start + bisect_left(range(start, end), True, key=stops)
    return total


def review(ranking: str, seed: int) -> tuple[bool, bool, float, float]:
    """Return whether we and buscarpy stop short, and the share that each reads."""
    total, count = PILES[seed % len(PILES)]
    relevant, scores = np.arange(total) < count, np.random.default_rng(seed).normal(size=total)
    scores[:count] += RANKINGS[ranking](np.arange(count) / count)
    order = np.argsort(-scores)
    ours = simulate(lambda _: order, Truth(relevant, [()] * total), [], seed)
    theirs = buscar_stop((np.flatnonzero(relevant[order]) + 1).tolist(), total)
    short = relevant[order][:theirs].sum() / count < 0.95
    return ours.recall_at_stop < 0.95, short, ours.stopped_at / total, theirs / total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reviews", type=int, default=150, help="For each ranking.")
    count, rows, missed = parser.parse_args().reviews, [], []
    for ranking in RANKINGS:
        means = np.mean([review(ranking, seed) for seed in range(count)], axis=0)
        rows.append([ranking, *(f"{each:.1%}" for each in means)])
        missed += [ranking] * int(means[0] > MOST_SHORT)
    print(table(["Ranking", "Stops short", "buscarpy", "Read", "buscarpy"], rows))
    if missed:
        raise MarklearnError(f"stops short in over {MOST_SHORT:.0%}: {', '.join(missed)}.")


if __name__ == "__main__":
    with exit_on_failure():
        main()

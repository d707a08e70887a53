"""RA-LR (Sharma and Bilgic, 2018), and the plain logistic regression that is its twin.

In a training document, the rationales' terms are multiplied by r and the other terms by o.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from sklearn.linear_model import LogisticRegression

from marklearn.learners.bags import term_matrix
from marklearn.learners.baselines.term_weights import (
    C_VALUES,
    Examples,
    Point,
    TermLearner,
    fit_liblinear,
    unigrams,
    with_bias,
)


class ReweightedLR(TermLearner):
    grid: ClassVar[Mapping[str, Sequence[float]]] = {
        "r": (1, 10, 100),
        "o": (0.01, 0.1, 1),
        "C": C_VALUES,
    }
    untuned: ClassVar[list[Point]] = [{"r": 10, "o": 1, "C": 10}]
    untuned_twin: ClassVar[list[Point]] = [{"C": 0.1}]

    def solve(self, examples: Examples, sides: np.ndarray, points: list[Point]) -> list[np.ndarray]:
        rows = [bag.terms for bag in examples.bags]
        marked = [
            bag.counts_under(spans) > 0
            for bag, spans in zip(examples.bags, examples.rationales, strict=True)
        ]

        # Highlighting no term, or every term, says nothing of which matter more.
        is_weighted = np.array([each.any() and not each.all() for each in marked])

        @lru_cache(maxsize=1)
        def reweighted(r: float, o: float) -> sparse.csr_array:
            pairs = zip(marked, is_weighted, strict=True)
            values = [np.where(each, r, o) if used else np.ones(len(each)) for each, used in pairs]
            return with_bias(term_matrix(rows, examples.terms, values), 1)

        # A class with no highlights would be told from the others by the reweighting itself.
        is_one_sided = [is_weighted[y > 0].any() != is_weighted[y < 0].any() for y in sides]
        plain = unigrams(examples.bags, examples.terms)

        weights = []
        for point in points:
            x = reweighted(point.get("r", 1), point.get("o", 1))
            model = LogisticRegression(
                C=point["C"], solver="liblinear", fit_intercept=False, random_state=0
            )
            weights.append(np.column_stack([fit_liblinear(model, x, y) for y in sides]))
            for column in np.flatnonzero(is_one_sided):
                weights[-1][-1, column] += _shift(plain @ weights[-1][:, column], sides[column])
        return weights


def _shift(scores: np.ndarray, sides: np.ndarray) -> float:
    """Return the change of bias that best fits the unweighted documents that prediction sees."""
    reach = np.abs(scores).max() + 1

    def loss(shift: float) -> float:
        return np.logaddexp(0, -sides * (scores + shift)).sum()

    return minimize_scalar(loss, bounds=(-reach, reach), method="bounded").x


RA_LR = ReweightedLR(uses_rationales=True)
LR = ReweightedLR(uses_rationales=False)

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

from marklearn.encoders.terms import hashed_terms
from marklearn.learners.baselines.term_weights import (
    C_VALUES,
    Examples,
    Point,
    TermLearner,
    fit_liblinear,
    with_bias,
)
from marklearn.learners.terms import Terms


class ReweightedLR(TermLearner):
    grid: ClassVar[Mapping[str, Sequence[float]]] = {
        "r": (1, 10, 100),
        "o": (0.01, 0.1, 1),
        "C": C_VALUES,
    }
    untuned: ClassVar[list[Point]] = [{"r": 10, "o": 1, "C": 10}]
    untuned_twin: ClassVar[list[Point]] = [{"C": 0.1}]

    def solve(self, examples: Examples, sides: np.ndarray, points: list[Point]) -> list[np.ndarray]:
        found = Terms.of_documents(examples.documents, hashed_terms)
        under = Terms.under(((each, each.rationales) for each in examples.documents), hashed_terms)
        held, touched = (each.flags(found.vocabulary()).sum(axis=1) for each in (found, under))
        # Highlighting no term, or every term, says nothing of which matter more.
        is_weighted = (touched > 0) & (touched < held)
        holds, marked = found.flags(examples.terms), under.flags(examples.terms)

        @lru_cache(maxsize=1)
        def reweighted(r: float, o: float) -> sparse.csr_array:
            inside, outside = (np.where(is_weighted, each, 1.0)[:, None] for each in (r, o))
            return with_bias(sparse.csr_array(marked * inside + (holds - marked) * outside), 1)

        # A class with no highlights would be told from the others by the reweighting itself.
        is_one_sided = [is_weighted[y > 0].any() != is_weighted[y < 0].any() for y in sides]
        plain = with_bias(holds, 1)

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

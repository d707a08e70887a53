"""RA-SVM (Zaidan, Eisner and Piatko, 2007), and the plain SVM that is its twin.

With v_ij for document i less its rationale j, and x_ij = (x_i − v_ij)/μ, it minimises

    ½‖w‖² + C Σ_i hinge(y_i w·x_i) + C_contrast Σ_ij hinge(y_i w·x_ij)
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn.svm import LinearSVC

from marklearn.encoders.terms import hashed_terms
from marklearn.learners.baselines.term_weights import (
    C_VALUES,
    Examples,
    Point,
    TermLearner,
    fit_liblinear,
    unigrams,
    with_bias,
)
from marklearn.learners.terms import Terms

# In units of the margin.
_TOLERANCE = 0.01
# Most fits need fewer. Those with contradictory contrasts at a high cost would need millions.
_MAX_PASSES = 100


class ContrastSVM(TermLearner):
    grid: ClassVar[Mapping[str, Sequence[float]]] = {
        "mu": (0.01, 0.1, 1, 10),
        "C": C_VALUES,
        "C_contrast": C_VALUES,
    }
    # No one point suits all tasks: strong contrasts win on short texts with a rare class, and
    # lose 20 points on others. Low costs suit long documents, whose vectors are long.
    untuned: ClassVar[list[Point]] = [
        {"mu": 1, "C": 1, "C_contrast": 1},
        {"mu": 1, "C": 1, "C_contrast": 0.1},
        {"mu": 1, "C": 1, "C_contrast": 0.001},
        {"mu": 0.1, "C": 0.003, "C_contrast": 0.0003},
    ]
    untuned_twin: ClassVar[list[Point]] = [{"C": 1}, {"C": 0.003}]

    def solve(self, examples: Examples, sides: np.ndarray, points: list[Point]) -> list[np.ndarray]:
        documents = unigrams(examples.documents, examples.terms)
        contrasts, doc_index = _contrasts(examples)
        models = [_fits(documents, contrasts, np.r_[y, y[doc_index]], points) for y in sides]
        return [np.column_stack(columns) for columns in zip(*models, strict=True)]


def _contrasts(examples: Examples) -> tuple[sparse.csr_array, np.ndarray]:
    """Return each x_i − v_ij and its i: the terms that occur only in that rationale."""
    documents, terms = examples.documents, examples.terms
    doc_index = np.repeat(np.arange(len(documents)), [len(each.rationales) for each in documents])
    whole = Terms.of_documents(documents, hashed_terms).counts(terms)[doc_index]
    spans = ((each, [span]) for each in documents for span in each.rationales)
    lost = whole.sign() - (whole - Terms.under(spans, hashed_terms).counts(terms)).sign()
    has_any = np.diff(lost.indptr) > 0
    # The bias cancels in the difference.
    return with_bias(lost[has_any], 0), doc_index[has_any]


def _fits(
    documents: sparse.csr_array, contrasts: sparse.csr_array, y: np.ndarray, points: list[Point]
) -> Iterator[np.ndarray]:
    """Yield the weights at each point. A higher cost changes nothing where there is no slack."""
    is_document = np.arange(len(y)) < documents.shape[0]
    svm = LinearSVC(
        loss="hinge", fit_intercept=False, tol=_TOLERANCE, max_iter=_MAX_PASSES, random_state=0
    )
    for mu, neighbours in groupby(points, lambda point: point.get("mu", 1)):
        x = sparse.vstack([documents, contrasts / mu], format="csr")
        # Weights, with the lowest and the highest costs at which they hold.
        solved: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        for point in neighbours:
            costs = np.array([point["C"], point.get("C_contrast", 0)])
            known = [w for w, low, high in solved if all((low <= costs) & (costs <= high))]
            if known:
                yield known[0]
                continue
            w = fit_liblinear(svm, x, y, np.where(is_document, *costs))
            has_slack = y * (x @ w) < 1 - _TOLERANCE
            binds = [has_slack[is_document].any(), has_slack[~is_document].any()]
            solved.append((w, costs, np.where(binds, costs, np.inf)))
            yield w


RA_SVM = ContrastSVM(uses_rationales=True)
SVM = ContrastSVM(uses_rationales=False)

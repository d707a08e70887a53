"""What the baselines share: choosing from a grid, and linear models on binary unigrams."""

import threading
import warnings
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, product
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from marklearn.corpus.record import Document
from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.terms import hashed_terms
from marklearn.errors import InputError
from marklearn.learners.base import Learner, Predictor, Task
from marklearn.learners.folds import NEVER_LEFT_OUT, assign_folds, copies
from marklearn.learners.metrics import leads, macro_f1
from marklearn.learners.rare_words import kept_terms
from marklearn.learners.terms import Terms

Point = Mapping[str, float]
C_VALUES = (0.01, 0.1, 1, 10, 100)
# liblinear has one random generator for the whole process, which every fit seeds anew.
_LIBLINEAR = threading.Lock()


def tuning_documents(task: Task) -> EncodedCorpus | None:
    """Return the validation documents, or None if a constant model would win on them."""
    if task.validation and len(np.unique(task.targets(task.validation))) > 1:
        return task.validation
    return None


def choose(scores: Sequence[np.ndarray], targets: np.ndarray) -> tuple[int, float]:
    """Return the most accurate of several [documents, classes], and its factor to logits.

    A tie goes to the lower log loss, and then to the earlier.
    """
    correct = np.array([np.sum(each.argmax(axis=1) == targets) for each in scores])
    tied = {scores[i].tobytes(): int(i) for i in np.flatnonzero(correct == correct.max())[::-1]}
    calibrated = {index: _calibrate(scores[index], targets) for index in sorted(tied.values())}
    best = min(calibrated, key=lambda index: round(calibrated[index][0], 6))
    return best, calibrated[best][1]


def _calibrate(scores: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """Return the least log loss of softmax(factor × scores), and that factor.

    The factor is positive and there is no offset, so no decision changes.
    """
    count, classes = scores.shape
    behind = scores - scores.max(axis=1, keepdims=True)
    unit = float(-behind.mean()) or 1.0
    behind = behind / unit
    # Laplace's rule: a few documents, all classed rightly, do not justify certainty.
    expected = ((np.arange(classes) == targets[:, None]) * count + 1) / (count + classes)
    fit = (expected * behind).sum(axis=1).mean()

    def loss(exponent: float) -> float:
        factor = np.exp(exponent)
        return np.log(np.exp(factor * behind).sum(axis=1)).mean() - factor * fit

    best = minimize_scalar(loss, bounds=(-3, 4), method="bounded", options={"xatol": 0.01})
    return float(best.fun), float(np.exp(best.x) / unit)


@dataclass(frozen=True)
class TermWeights(Predictor):
    terms: np.ndarray  # hashed, ascending
    weights: np.ndarray  # [terms + 1, classes], the bias last. Two classes share one column.
    fitted_params: Point

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        return softmax(_scores(unigrams(corpus.documents, self.terms), self.weights), axis=1)

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """Return the target's lead in the weights of the sentence's terms."""
        sentences = Terms.of(corpus.sentence_texts(), hashed_terms).flags(self.terms)
        scores = _scores(sentences, self.weights[:-1])
        return leads(scores, targets[corpus.doc_index])

    def tensors(self) -> dict[str, np.ndarray]:
        return {"terms": self.terms, "weights": self.weights}


@dataclass(frozen=True)
class Examples:
    # With the rationales that are to be learnt from.
    documents: Sequence[Document]
    terms: np.ndarray

    def take(self, chosen: np.ndarray) -> "Examples":
        return Examples([*compress(self.documents, chosen)], self.terms)


@dataclass(frozen=True)
class TermLearner(Learner):
    # Each setting's published values, which validation documents choose among.
    grid: ClassVar[Mapping[str, Sequence[float]]]
    # Without them, cross-validation chooses among these few. A tie goes to the earlier.
    untuned: ClassVar[list[Point]]
    # The twin has only C to set.
    untuned_twin: ClassVar[list[Point]]

    uses_rationales: bool

    @abstractmethod
    def solve(self, examples: Examples, sides: np.ndarray, points: list[Point]) -> list[np.ndarray]:
        """Return each point's [terms + 1, models]. `sides` is [models, documents] of ±1."""

    def fit(self, task: Task) -> TermWeights:
        targets, terms = task.targets(task.train), training_terms(task)
        documents = [
            replace(it, rationales=(*it.supporting_rationales(),) if self.uses_rationales else ())
            for it in task.train.documents
        ]
        points = self.untuned if any(it.rationales for it in documents) else self.untuned_twin
        if held_out := tuning_documents(task):
            names = list(points[0])
            grid = product(*(self.grid[name] for name in names))
            points = [dict(zip(names, values, strict=True)) for values in grid]
        positives = np.arange(len(task.classes)) if len(task.classes) > 2 else np.array([1])
        sides = np.where(targets == positives[:, None], 1, -1)
        examples = Examples(documents, terms)
        if not held_out and len(points) > 1:
            points = [self._cross_validated(task, examples, sides, points)]
        weights = self.solve(examples, sides, points)

        judges = held_out or task.train
        features = unigrams(judges.documents, terms)
        best, factor = choose([_scores(features, each) for each in weights], task.targets(judges))
        return TermWeights(terms, weights[best] * factor, points[best])

    def _cross_validated(
        self, task: Task, examples: Examples, sides: np.ndarray, points: list[Point]
    ) -> Point:
        """Return the point with the best macro-F1 on training documents that it was not shown."""
        targets, features = task.targets(task.train), unigrams(examples.documents, examples.terms)
        # Where all the slack together costs less than 1, a model only guesses the largest class.
        points = [point for point in points if point["C"] * len(targets) >= 1]
        folds = assign_folds(copies(task.train.documents), targets, task.seed)
        is_scored = folds != NEVER_LEFT_OUT
        decided = np.zeros((len(points), len(targets)), dtype=int)
        for fold in np.unique(folds[is_scored]):
            shown = folds != fold
            fits = self.solve(examples.take(shown), sides[:, shown], points)
            decided[:, ~shown] = [_scores(features[~shown], w).argmax(axis=1) for w in fits]
        return points[np.argmax([macro_f1(targets[is_scored], row[is_scored]) for row in decided])]

    def restore(self, tensors: Mapping[str, np.ndarray], fitted_params: Point) -> TermWeights:
        return TermWeights(tensors["terms"], tensors["weights"], fitted_params)


def training_terms(task: Task) -> np.ndarray:
    """Return the hashed words of the training documents that a model may hold."""
    terms = Terms.of_documents(task.train.documents, hashed_terms).vocabulary()
    return check_vocabulary(kept_terms(terms, task.vocabulary))


def check_vocabulary(vocabulary: np.ndarray) -> np.ndarray:
    if not len(vocabulary):
        raise InputError(
            "the training documents share no words, or none that has a word vector. Check which "
            "column is read and the encoder's language, or pass --keep-rare-words."
        )
    return vocabulary


def unigrams(documents: Sequence[Document], terms: np.ndarray) -> sparse.csr_array:
    """Return [documents, terms + 1], with 1 for each term that is present, and for the bias."""
    return with_bias(Terms.of_documents(documents, hashed_terms).flags(terms), 1)


def with_bias(features: sparse.csr_array, value: float) -> sparse.csr_array:
    column = sparse.csr_array(np.full((features.shape[0], 1), float(value)))
    return sparse.hstack([features, column], format="csr")


def fit_liblinear(
    model: Any, features: sparse.csr_array, sides: np.ndarray, costs: np.ndarray | None = None
) -> np.ndarray:
    """Return the weights that a scikit-learn model without an intercept learns."""
    if len(np.unique(sides)) == 1:
        # It insists on both sides, and an example means the same as its mirror image.
        signs = np.where(np.arange(len(sides)), 1, -1)
        features, sides = (
            sparse.csr_array(sparse.diags_array(1.0 * signs) @ features),
            sides * signs,
        )
    with _LIBLINEAR, warnings.catch_warnings():
        # A grid's far corners stop at the limit on passes, and are judged as they then stand.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(features, sides, sample_weight=costs).coef_[0]


def _scores(features: sparse.csr_array, weights: np.ndarray) -> np.ndarray:  # [rows, classes]
    scores = features @ weights
    return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores

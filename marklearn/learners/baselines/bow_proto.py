"""RB-BOW-PROTO (Melamud, Bornea and Barker, 2019), and its twin, which weighs all words alike.

A class's bias vector is the mean of its rationales' word vectors. A word weighs
exp(its highest cosine with a bias vector)^α, a document is the weighted mean of its words, and
the nearest class centroid wins.

Unlike the paper, we take the cosines with the bias vectors about the mean training word. Seen from
the origin, any mean of a transformer's embeddings points at "the", and the highlights do harm.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.utils.extmath import row_norms

from marklearn.encoders import TFIDF
from marklearn.encoders.base import EncodedCorpus, Matrix
from marklearn.encoders.static import word_vectors
from marklearn.encoders.terms import hashed_terms
from marklearn.learners.base import Learner, Predictor, Task
from marklearn.learners.baselines.term_weights import (
    check_vocabulary,
    choose,
    training_terms,
    tuning_documents,
)
from marklearn.learners.metrics import leads
from marklearn.learners.terms import Terms, Tokeniser

ALPHAS = (1, 3, 6, 12)
# For when there are no validation documents to choose on.
UNTUNED_ALPHA = 12


@dataclass(frozen=True)
class Words:
    """A corpus as counts of its distinct words, and their vectors."""

    tokenise: Tokeniser
    terms: np.ndarray
    counts: sparse.csr_array  # [documents, terms]
    vectors: Matrix  # [terms, features]

    @classmethod
    def of(cls, corpus: EncodedCorpus, one_hot: np.ndarray) -> "Words":
        """The tfidf encoder has no word vectors, so there each term of `one_hot` is an axis."""
        table = None if len(one_hot) else word_vectors(corpus.encoder)
        tokenise = table.tokenise if table else hashed_terms
        found = Terms.of_documents(corpus.documents, tokenise)
        if table:
            vectors = table.vectors[terms := found.vocabulary()]
        else:
            terms, vectors = one_hot, sparse.eye_array(len(one_hot), dtype=np.float32, format="csr")
        return cls(tokenise, terms, found.counts(terms).astype(np.float32), vectors)

    def weights(self, centre: np.ndarray, biases: np.ndarray, alpha: float) -> np.ndarray:
        """Return a value a term. Centring is implicit, which keeps one-hot vectors sparse."""
        if not len(biases):
            return np.ones(len(self.terms), dtype=np.float32)
        directions = _unit(biases - centre).T
        squares = row_norms(self.vectors) ** 2 - 2 * (self.vectors @ centre) + centre @ centre
        highest = (self.vectors @ directions - centre @ directions).max(axis=1)
        cosines = highest / np.sqrt(squares.clip(min=1e-12))
        return np.exp(cosines.clip(-1, 1)) ** alpha

    def documents(self, weights: np.ndarray) -> Matrix:
        """Return each document's weighted sum, which points the same way as its mean."""
        return sparse.csr_array(self.counts * weights) @ self.vectors


@dataclass(frozen=True)
class Prototypes(Predictor):
    centre: np.ndarray  # [features]
    biases: np.ndarray  # [classes that have rationales, features]
    centroids: np.ndarray  # [classes, features], of length 1
    one_hot: np.ndarray  # hashed terms, or none if there are word vectors
    sharpness: np.ndarray  # [1]: from cosines to logits
    fitted_params: Mapping[str, float]

    def cosines(self, words: Words) -> np.ndarray:  # [documents, classes]
        documents = words.documents(self._weights(words))
        return documents @ self.centroids.T / _lengths(documents)

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        return softmax(self.sharpness * self.cosines(Words.of(corpus, self.one_hot)), axis=1)

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """Return the target's lead in what the sentence's words add to the document's logits."""
        words = Words.of(corpus, self.one_hot)
        weights = self._weights(words)
        by_word = weights[:, None] * (words.vectors @ self.centroids.T)
        added = Terms.of(corpus.sentence_texts(), words.tokenise).counts(words.terms) @ by_word
        lengths = _lengths(words.documents(weights))[corpus.doc_index]
        return leads(self.sharpness * added / lengths, targets[corpus.doc_index])

    def tensors(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if name != "fitted_params"}

    def _weights(self, words: Words) -> np.ndarray:
        return words.weights(self.centre, self.biases, self.fitted_params.get("alpha", 0))


@dataclass(frozen=True)
class BiasedPrototypes(Learner):
    uses_rationales: bool

    def fit(self, task: Task) -> Prototypes:
        is_one_hot = task.train.encoder.spec.name == TFIDF
        one_hot = training_terms(task) if is_one_hot else np.zeros(0, dtype=np.int64)
        words, held_out = Words.of(task.train, one_hot), tuning_documents(task)
        check_vocabulary(words.terms)
        members = np.eye(len(task.classes))[task.targets(task.train)].T  # [classes, documents]
        marked = (
            (each, each.supporting_rationales() if self.uses_rationales else [])
            for each in task.train.documents
        )
        by_class = members @ Terms.under(marked, words.tokenise).counts(words.terms)
        biases = _mean_vector(by_class[by_class.any(axis=1)], words)
        centre = _mean_vector(words.counts.sum(axis=0), words)

        points: list[dict[str, float]] = [{}]
        if len(biases):
            points = [{"alpha": alpha} for alpha in (ALPHAS if held_out else [UNTUNED_ALPHA])]
        models = []
        for point in points:
            documents = words.documents(words.weights(centre, biases, point.get("alpha", 0)))
            centroids = _unit((members / _lengths(documents).T) @ documents)
            models.append(Prototypes(centre, biases, centroids, one_hot, np.ones(1), point))

        judges = Words.of(held_out, one_hot) if held_out else words
        scores = [model.cosines(judges) for model in models]
        best, factor = choose(scores, task.targets(held_out or task.train))
        return replace(models[best], sharpness=np.array([factor]))

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Prototypes:
        return Prototypes(**tensors, fitted_params=fitted_params)


def _mean_vector(counts: np.ndarray, words: Words) -> np.ndarray:
    return (counts / counts.sum(axis=-1, keepdims=True)).astype(np.float32) @ words.vectors


def _unit(rows: np.ndarray) -> np.ndarray:
    # In the layout that a saved model has, so that it gives the very same numbers.
    return np.ascontiguousarray(rows / _lengths(rows))


def _lengths(rows: Matrix) -> np.ndarray:
    """Return the rows' lengths, with 1 for a row of zeros so that its cosines are 0."""
    lengths = row_norms(rows)
    return np.where(lengths > 0, lengths, 1)[:, None]


RB_BOW_PROTO = BiasedPrototypes(uses_rationales=True)
BOW_PROTO = BiasedPrototypes(uses_rationales=False)

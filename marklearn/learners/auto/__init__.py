"""The default learner: several views of a document, weighed by cross-validation.

It needs no validation documents and no torch.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.auto.blend import Blend, OutOfFold
from marklearn.learners.auto.vectors import KeySentences, MeanEmbedding, WeightedEmbedding
from marklearn.learners.auto.view import FoldData, View, totals
from marklearn.learners.auto.words import KeyWords, SimilarWords
from marklearn.learners.base import Learner, Predictor, Task, strip_prefix
from marklearn.learners.folds import FOLDS, NEVER_LEFT_OUT, assign_folds, copies

_FROM_LABELS: dict[str, type[View]] = {
    "gist": MeanEmbedding,
    "focus": WeightedEmbedding,
    "sentences": KeySentences,
    "words": KeyWords,
    "kindred": SimilarWords,
}
# In the order of a stored blend's weights. A model has those of them that applied to its data.
_VIEWS = _FROM_LABELS | {"pile": MeanEmbedding}
# Their relative weights before any evidence, where that is not 1.
_FAVOURED = {"kindred": 1.5}


@dataclass(frozen=True)
class Blended(Predictor):
    views: Mapping[str, View]
    blend: Blend
    # [the task's classes] of flags: those that had documents. The views know no others.
    seen: np.ndarray
    fitted_params: Mapping[str, float]
    # [training documents, the task's classes], or NaN where one was never left out. Not stored.
    out_of_fold: np.ndarray | None = None

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        probabilities = np.zeros((len(corpus), len(self.seen)))
        logits = self.blend.logits(_scores(self.views, corpus))
        probabilities[:, self.seen] = softmax(logits, axis=1)
        return probabilities

    def attributions(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """Its share of the target's lead in logits over the document's likeliest other class."""
        shares = np.zeros((len(corpus.doc_index), len(self.seen)))
        by_view = np.stack([view.shares(corpus) for view in self.views.values()])
        shares[:, self.seen] = self.blend.weighted(by_view)
        shares[:, self.seen] += self.blend.biases / np.diff(corpus.bounds)[corpus.doc_index, None]
        is_other = self.seen & (np.arange(len(self.seen)) != targets[:, None])
        rivals = np.where(is_other, totals(corpus, shares), -np.inf).argmax(axis=1)
        rows = np.arange(len(shares))
        return shares[rows, targets[corpus.doc_index]] - shares[rows, rivals[corpus.doc_index]]

    def tensors(self) -> dict[str, np.ndarray]:
        parts = {**self.views, "blend": self.blend}
        own = {f"{name}.{key}": v for name, part in parts.items() for key, v in vars(part).items()}
        return own | {"seen": self.seen}


class Auto(Learner):
    def fit(self, task: Task) -> Blended:
        train, targets = task.train, task.targets(task.train)
        y_onehot = targets[:, None] == np.arange(len(task.classes))
        seen = y_onehot.any(axis=0)
        originals = copies(train.documents)
        folds = assign_folds(originals, targets, task.seed)
        # One model leaves out each fold, and the last learns from everything.
        fold_data = FoldData(train, y_onehot[:, seen], folds[:, None] != np.arange(FOLDS + 1))
        trials = {
            name: OutOfFold.of(view.fit(fold_data), fold_data, folds)
            for name, view in _FROM_LABELS.items()
            if view.applies(fold_data)
        }
        blend = _blend(trials, fold_data)
        if pile := task.unlabelled:
            guesses = [
                softmax(blend.logits(_scores(_views(trials, model), pile)), axis=1)
                for model in range(FOLDS + 1)
            ]
            trials["pile"] = OutOfFold.of(MeanEmbedding.imitating(pile, guesses), fold_data, folds)
            blend = _blend(trials, fold_data)
            if task.equal_classes:
                blend = blend.levelled(_scores(_views(trials), pile))

        logits = blend.logits(np.stack([trial.scores for trial in trials.values()]))
        out_of_fold = np.zeros(y_onehot.shape)
        out_of_fold[:, seen] = softmax(logits, axis=1)
        out_of_fold[folds == NEVER_LEFT_OUT] = np.nan
        return Blended(_views(trials), blend, seen, {}, out_of_fold)

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Blended:
        views = {
            name: view(**own)
            for name, view in _VIEWS.items()
            if (own := strip_prefix(f"{name}.", tensors))
        }
        return Blended(
            views, Blend(**strip_prefix("blend.", tensors)), tensors["seen"], fitted_params
        )


def _views(trials: Mapping[str, OutOfFold], model: int = -1) -> dict[str, View]:
    return {name: trial.models[model] for name, trial in trials.items()}


def _scores(views: Mapping[str, View], corpus: EncodedCorpus) -> np.ndarray:
    return np.stack([view.scores(corpus) for view in views.values()])


def _blend(trials: Mapping[str, OutOfFold], fold_data: FoldData) -> Blend:
    return Blend.fit(
        np.stack([trial.scores for trial in trials.values()]),
        fold_data.y_onehot,
        np.array([_FAVOURED.get(name, 1) * trial.prior_weight for name, trial in trials.items()]),
        np.array([trial.least_spread for trial in trials.values()]),
    )


AUTO = Auto()

"""The default learner: four views of a document, weighed by cross-validation.

It needs no validation documents and no torch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from marklearn.encoders.encoded import EncodedCorpus
from marklearn.learners.auto.blend import Blend
from marklearn.learners.auto.folds import (
    FOLDS,
    NEVER_LEFT_OUT,
    accuracy_estimate,
    assign_folds,
    copies,
)
from marklearn.learners.auto.vectors import Focus, Gist, KeySentences
from marklearn.learners.auto.view import Lessons, View, totals
from marklearn.learners.auto.words import KeyWords
from marklearn.learners.base import Learner, Predictor, Task, under

_VIEWS: dict[str, type[View]] = {
    "gist": Gist,
    "focus": Focus,
    "sentences": KeySentences,
    "words": KeyWords,
}
# Their relative weights before any evidence.
_WITH_HIGHLIGHTS, _WITHOUT_HIGHLIGHTS = np.array([0.7, 1, 1, 0.7]), np.array([1.0, 0, 0, 0])


@dataclass(frozen=True)
class Blended(Predictor):
    views: Sequence[View]
    blend: Blend
    # [the task's classes] of flags: those that had documents. The views know no others.
    seen: np.ndarray
    chosen: Mapping[str, float]

    def probabilities(self, corpus: EncodedCorpus) -> np.ndarray:
        scores = np.stack([view.scores(corpus) for view in self.views])
        probabilities = np.zeros((len(corpus), len(self.seen)))
        probabilities[:, self.seen] = softmax(self.blend.logits(scores), axis=1)
        return probabilities

    def support(self, corpus: EncodedCorpus, targets: np.ndarray) -> np.ndarray:
        """Its share of the target's lead in logits over the document's likeliest other class."""
        shares = np.zeros((len(corpus.owners), len(self.seen)))
        shares[:, self.seen] = self.blend.weighted(np.stack([v.shares(corpus) for v in self.views]))
        shares[:, self.seen] += self.blend.biases / np.diff(corpus.bounds)[corpus.owners, None]
        is_other = self.seen & (np.arange(len(self.seen)) != targets[:, None])
        rivals = np.where(is_other, totals(corpus, shares), -np.inf).argmax(axis=1)
        rows = np.arange(len(shares))
        return shares[rows, targets[corpus.owners]] - shares[rows, rivals[corpus.owners]]

    def tensors(self) -> dict[str, np.ndarray]:
        parts = dict(zip(_VIEWS, self.views, strict=True)) | {"blend": self.blend}
        own = {f"{name}.{key}": v for name, part in parts.items() for key, v in vars(part).items()}
        return own | {"seen": self.seen}


class Auto(Learner):
    def fit(self, task: Task) -> Blended:
        train, targets = task.train, task.targets(task.train)
        belongs = targets[:, None] == np.arange(len(task.classes))
        seen = belongs.any(axis=0)
        originals = copies(train.documents)
        folds = assign_folds(originals, targets, task.seed)
        # One model leaves out each fold, and the last learns from everything.
        lessons = Lessons(train, belongs[:, seen], folds[:, None] != np.arange(FOLDS + 1))
        models = list(zip(*(view.fit(lessons) for view in _VIEWS.values()), strict=True))

        scores = np.zeros((len(_VIEWS), *lessons.belongs.shape))
        for fold in np.unique(folds):
            members = np.flatnonzero(folds == fold)
            left_out = train.take(members.tolist())
            # NEVER_LEFT_OUT picks the last model.
            scores[:, members] = [view.scores(left_out) for view in models[fold]]
        expected = _WITH_HIGHLIGHTS if lessons.highlighted.any() else _WITHOUT_HIGHLIGHTS
        blend = Blend.fit(scores, lessons.belongs, expected, _least_spreads(models[-1], train))

        counted = (folds != NEVER_LEFT_OUT) & (originals == np.arange(len(train)))
        correct = blend.logits(scores).argmax(axis=1) == lessons.belongs.argmax(axis=1)
        return Blended(models[-1], blend, seen, accuracy_estimate(correct[counted]))

    def restore(self, tensors: Mapping[str, np.ndarray], chosen: Mapping[str, float]) -> Blended:
        views = [view(**under(f"{name}.", tensors)) for name, view in _VIEWS.items()]
        return Blended(views, Blend(**under("blend.", tensors)), tensors["seen"], chosen)


def _least_spreads(views: Sequence[View], train: EncodedCorpus) -> np.ndarray:
    """A tenth of how the views' scores vary on documents that they did see."""
    some = train.take(range(0, len(train), 1 + len(train) // 50))
    return np.sqrt([view.scores(some).var(axis=0).mean() for view in views]) / 10


AUTO = Auto()

"""The default learner: several views of a document, weighed by cross-validation.

It needs no validation documents and no torch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from marklearn.encoders import TFIDF
from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.auto.blend import Blend, OutOfFold
from marklearn.learners.auto.descriptions import class_queries, query, with_stand_ins
from marklearn.learners.auto.first_pass import safe_margin
from marklearn.learners.auto.predictor import VIEWS, Blended, view_scores
from marklearn.learners.auto.teacher import STUDENT_WEIGHT, Taught
from marklearn.learners.auto.vectors import MeanEmbedding
from marklearn.learners.auto.view import FoldData, View
from marklearn.learners.base import Learner, Task
from marklearn.learners.folds import FOLDS, NEVER_LEFT_OUT, assign_folds, copies
from marklearn.learners.rare_words import without_rare_words

# The views that are learnt from labels, each with a relative weight of 1 before any evidence.
_FROM_LABELS = ("gist", "focus", "words", "kindred", "strongest", "terms")
# A student has these too.
_FROM_QUOTES = ("best", "best_words")
# The relative weights of those that are made from descriptions. Names alone get a share of that.
_FROM_QUERIES = {"described": 2.5, "described_words": 2.0}
_NAMES_ONLY = 0.55
# Those weights are doubled at this many documents a class.
_FEW_DOCUMENTS = 3
# The classes' shares count this many imagined documents, spread evenly, so that a rare class is
# still predicted.
_IMAGINED_DOCUMENTS = 14
# Log odds that are added to a class, and the number of documents at which they are halved. The
# first documents are mostly picked by class, and hide how common "none of these" is. And a label
# among several is more useful if it is found a little too often than too seldom.
_BACKGROUND_TILT, _LABEL_TILT = (1.0, 25), (0.5, 300)
# With fewer left-out documents of a class, nothing shows when the words alone can be trusted.
_LEAST_FOR_FIRST_PASS = 5


class Auto(Learner):
    def fit(self, task: Task) -> Blended | Taught:
        task = without_rare_words(task)
        if not task.teacher:
            return _from_labels(task)
        student = _from_labels(replace(task, train=task.taught), _FROM_QUOTES)
        has_two = len({each.label for each in task.train.documents}) > 1
        return Taught.of(task, student, _from_labels(task) if has_two else None)

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Blended | Taught:
        kind = Taught if STUDENT_WEIGHT in fitted_params else Blended
        return kind.restore(tensors, fitted_params)


def _from_labels(task: Task, more_views: Sequence[str] = ()) -> Blended:
    labelled = {each.label for each in task.train.documents}
    if task.unlabelled and len(labelled) < 2 and any(task.descriptions):
        return _from_descriptions(task, task.unlabelled)
    train = with_stand_ins(task)
    targets = task.targets(train)
    y_onehot = targets[:, None] == np.arange(len(task.classes))
    seen = y_onehot.any(axis=0)
    folds = assign_folds(copies(train.documents), targets, task.seed)
    fold_data = FoldData(
        train,
        y_onehot[:, seen],
        # One model leaves out each fold, and the last learns from everything.
        folds[:, None] != np.arange(FOLDS + 1),
        [each for each, is_seen in zip(class_queries(task), seen, strict=True) if is_seen],
        [query(*label) for label in task.other_labels],
        task.vocabulary,
    )
    views = {
        name: OutOfFold.of(VIEWS[name].fit(fold_data), fold_data, folds)
        for name in (*_FROM_LABELS, *more_views, *_FROM_QUERIES)
        if VIEWS[name].applies(fold_data)
    }
    if pile := task.unlabelled:
        blend = _blend(views, fold_data, task)
        guesses = [
            softmax(blend.logits(view_scores(_models(views, model), pile)), axis=1)
            for model in range(FOLDS + 1)
        ]
        views["pile"] = OutOfFold.of(MeanEmbedding.imitating(pile, guesses), fold_data, folds)
    blend = _blend(views, fold_data, task)

    logits, is_left_out = _left_out_logits(views, blend), folds != NEVER_LEFT_OUT
    out_of_fold = np.zeros(y_onehot.shape)
    out_of_fold[:, seen] = softmax(logits, axis=1)
    out_of_fold[~is_left_out] = np.nan
    predictor = Blended(_models(views), blend, seen, {}, out_of_fold[: len(task.train)])

    words = {name: view for name, view in views.items() if not VIEWS[name].reads_vectors}
    spec = train.encoder.spec
    is_slow = spec.name != TFIDF and spec.pooling != "static"
    fewest = fold_data.y_onehot[is_left_out].sum(axis=0).min()
    if not (is_slow and words and seen.sum() > 1 and fewest >= _LEAST_FOR_FIRST_PASS):
        return predictor
    quick = _blend(words, fold_data, task)
    sides = _left_out_logits(words, quick), logits, fold_data.y_onehot
    margin = safe_margin(*(side[is_left_out] for side in sides))
    if np.isinf(margin):
        return predictor
    return replace(predictor, word_blend=quick, margin=margin)


def _from_descriptions(task: Task, pile: EncodedCorpus) -> Blended:
    """Give each document the class whose description it matches most, compared with the pile."""
    classes = len(task.classes)
    no_labels, everything = np.zeros((len(pile), classes), bool), np.ones((len(pile), 1), bool)
    fold_data = FoldData(pile, no_labels, everything, class_queries(task))
    views = {
        name: VIEWS[name].fit(fold_data)[0]
        for name in _FROM_QUERIES
        if VIEWS[name].applies(fold_data)
    }
    scores, weights = view_scores(views, pile), [_FROM_QUERIES[name] for name in views]
    guesses = softmax(Blend.standardising(scores, np.array(weights)).logits(scores), axis=1)
    # What the likely documents have in common reaches those that use other words.
    views["pile"] = MeanEmbedding.imitating(pile, [guesses])[0]
    scores = view_scores(views, pile)
    blend = Blend.standardising(scores, np.array([*weights, sum(weights)]))
    blend = blend.levelled(scores) if task.equal_classes else blend
    return Blended(views, blend, np.ones(classes, dtype=bool), {})


def _blend(views: Mapping[str, OutOfFold], fold_data: FoldData, task: Task) -> Blend:
    counts = fold_data.y_onehot.sum(axis=0)
    boost = (1 if any(task.descriptions) else _NAMES_ONLY) * (1 + _FEW_DOCUMENTS / counts.mean())
    expected = [boost * _FROM_QUERIES[name] if name in _FROM_QUERIES else 1 for name in views]
    is_query = np.array([name in _FROM_QUERIES for name in views])
    blend = Blend.fit([*views.values()], fold_data, np.array(expected, dtype=float), is_query)
    if task.unlabelled and task.equal_classes:
        return blend.levelled(view_scores(_models(views), task.unlabelled))
    favoured, (tilt, half) = fold_data.background, _BACKGROUND_TILT
    if task.other_labels:
        favoured, (tilt, half) = np.arange(len(counts)) == 1, _LABEL_TILT
    log_shares = np.log(counts + _IMAGINED_DOCUMENTS / len(counts))
    log_shares += favoured * tilt / (1 + (counts.sum() / half) ** 2)
    return replace(blend, biases=blend.biases + log_shares)


def _models(views: Mapping[str, OutOfFold], model: int = -1) -> dict[str, View]:
    return {name: view.models[model] for name, view in views.items()}


def _left_out_logits(views: Mapping[str, OutOfFold], blend: Blend) -> np.ndarray:
    return blend.logits(np.stack([view.scores for view in views.values()]))


AUTO = Auto()

"""Fitting the views that apply to a task, and their blend."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from marklearn.encoders import TFIDF
from marklearn.encoders.base import EncodedCorpus
from marklearn.learners.auto.blend import Blend, OutOfFold
from marklearn.learners.auto.class_shares import log_prior, pile_shares
from marklearn.learners.auto.descriptions import class_queries, query, with_stand_ins
from marklearn.learners.auto.first_pass import safe_margin
from marklearn.learners.auto.predictor import VIEWS, Blended, view_scores
from marklearn.learners.auto.vectors import MeanEmbedding
from marklearn.learners.auto.view import FoldData, View
from marklearn.learners.base import Task
from marklearn.learners.folds import FOLDS, NEVER_LEFT_OUT, assign_folds, copies

# In the order of VIEWS. A model has those that apply to its data.
_FROM_LABELS = ("gist", "focus", "words", "kindred", "terms", "best_vector", "best_words", "tuned")
_FROM_QUERIES = ("described", "described_words")
# With fewer left-out documents of a class, nothing shows when the words alone can be trusted.
_LEAST_FOR_FIRST_PASS = 5


def in_folds(task: Task) -> tuple[FoldData, np.ndarray]:
    """Return the documents dealt into folds, and flags for the task's classes that they have."""
    train = with_stand_ins(task)
    targets = task.targets(train)
    y_onehot = targets[:, None] == np.arange(len(task.classes))
    seen = y_onehot.any(axis=0)
    return FoldData(
        train,
        y_onehot[:, seen],
        assign_folds(copies(train.documents), targets, task.seed),
        [each for each, is_seen in zip(class_queries(task), seen, strict=True) if is_seen],
        [query(*label) for label in task.other_labels],
        task.vocabulary,
        np.array(task.logit_columns)[seen] if max(task.logit_columns, default=-1) >= 0 else None,
    ), seen


def cross_validated_views(fold_data: FoldData) -> dict[str, OutOfFold]:
    return {
        name: OutOfFold.of(VIEWS[name].fit(fold_data), fold_data)
        for name in (*_FROM_LABELS, *_FROM_QUERIES)
        if VIEWS[name].applies(fold_data)
    }


def fit_blended(task: Task) -> Blended:
    """Learn a task that has one label a document."""
    pile, labelled = task.unlabelled, {each.label for each in task.train.documents}
    if pile and len(labelled) < 2 and any(task.descriptions):
        return _from_descriptions(task, pile)
    fold_data, seen = in_folds(task)
    views, y_onehot, folds = cross_validated_views(fold_data), fold_data.y_onehot, fold_data.folds
    prior, is_left_out = log_prior(y_onehot.sum(axis=0)), folds != NEVER_LEFT_OUT
    if pile:
        blend = Blend.fit([*views.values()], y_onehot)
        guesses = [blend.logits(view_scores(_models(views, i), pile)) for i in range(FOLDS + 1)]
        # The folds' models score the pile as they score left-out documents.
        by_folds = softmax(guesses[:FOLDS], axis=2).mean(axis=0)
        shares = pile_shares(y_onehot, softmax(_left_out_logits(views, blend), axis=1), by_folds)
        prior = log_prior(shares * len(y_onehot))
        imitating = MeanEmbedding.imitating(pile, softmax(guesses + prior, axis=2))
        views["pile"] = OutOfFold.of(imitating, fold_data)

    def blended(views: Mapping[str, OutOfFold]) -> tuple[Blend, np.ndarray]:
        """Return the blend, and each document's logits by a blend that its fold had no part in."""
        blend, shifts = Blend.fit([*views.values()], y_onehot), prior
        if pile and task.equal_classes:
            shifts = blend.levelling(view_scores(_models(views), pile))
        logits = _left_out_logits(views, blend)
        for fold in np.unique(folds[is_left_out]):
            if y_onehot[folds != fold].any(axis=0).all():
                own = Blend.fit([*views.values()], y_onehot, folds != fold)
                logits[folds == fold] = _left_out_logits(views, own)[folds == fold]
        return blend.shifted(shifts), logits + shifts

    blend, logits = blended(views)
    out_of_fold = np.zeros((len(y_onehot), len(seen)))
    out_of_fold[:, seen] = softmax(logits, axis=1)
    out_of_fold[~is_left_out] = np.nan
    predictor = Blended(_models(views), blend, seen, {}, out_of_fold[: len(task.train)])

    words = {name: view for name, view in views.items() if not VIEWS[name].reads_vectors}
    spec = task.train.encoder.spec
    is_slow = spec.name != TFIDF and spec.pooling != "static"
    fewest = y_onehot[is_left_out].sum(axis=0).min()
    if not (is_slow and words and seen.sum() > 1 and fewest >= _LEAST_FOR_FIRST_PASS):
        return predictor
    quick, quick_logits = blended(words)
    margin = safe_margin(*(side[is_left_out] for side in (quick_logits, logits, y_onehot)))
    return predictor if np.isinf(margin) else replace(predictor, word_blend=quick, margin=margin)


def _from_descriptions(task: Task, pile: EncodedCorpus) -> Blended:
    """Give each document the class whose description it matches most, compared with the pile."""
    classes, others = len(task.classes), [query(*label) for label in task.other_labels]
    no_labels, no_folds = np.zeros((len(pile), classes), bool), np.full(len(pile), NEVER_LEFT_OUT)
    fold_data = FoldData(pile, no_labels, no_folds, class_queries(task), others)
    views = {
        name: VIEWS[name].fit(fold_data)[-1]
        for name in _FROM_QUERIES
        if VIEWS[name].applies(fold_data)
    }
    scores, evenly = view_scores(views, pile), [1] * len(views)
    guesses = softmax(Blend.standardising(scores, evenly).logits(scores), axis=1)
    # What the likely documents have in common reaches those that use other words.
    views["pile"] = MeanEmbedding.imitating(pile, [guesses])[0]
    scores = view_scores(views, pile)
    blend = Blend.standardising(scores, [*evenly, sum(evenly)])
    blend = blend.shifted(blend.levelling(scores)) if task.equal_classes else blend
    blend = blend.shifted(blend.splitting(scores)) if others else blend
    return Blended(views, blend, np.ones(classes, dtype=bool), {})


def _models(views: Mapping[str, OutOfFold], model: int = -1) -> dict[str, View]:
    return {name: view.models[model] for name, view in views.items()}


def _left_out_logits(views: Mapping[str, OutOfFold], blend: Blend) -> np.ndarray:
    return blend.logits(np.stack([view.scores for view in views.values()]))

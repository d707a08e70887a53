"""The default learner: several views of a document, weighed by cross-validation.

It needs no validation documents. With enough highlights it also tunes a layer of the encoder, and
keeps that model if it cross-validates better. Only the tuning needs torch.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from marklearn.encoders import TFIDF
from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.int8.branch import Branch
from marklearn.learners import fit
from marklearn.learners.auto.blend import Blend, OutOfFold
from marklearn.learners.auto.class_shares import log_prior, pile_shares
from marklearn.learners.auto.descriptions import class_queries, query, with_stand_ins
from marklearn.learners.auto.first_pass import safe_margin
from marklearn.learners.auto.predictor import VIEWS, Blended, view_scores
from marklearn.learners.auto.teacher import STUDENT_WEIGHT, Taught
from marklearn.learners.auto.tuned import BRANCH, Branched, TunedSentence
from marklearn.learners.auto.tuning import is_worth_tuning, tune
from marklearn.learners.auto.vectors import MeanEmbedding
from marklearn.learners.auto.view import FoldData, View
from marklearn.learners.base import Learner, Predictor, Task, strip_prefix
from marklearn.learners.folds import FOLDS, NEVER_LEFT_OUT, assign_folds, copies
from marklearn.learners.metrics import log_loss
from marklearn.learners.one_vs_rest import OneVsRest
from marklearn.learners.rare_words import without_rare_words
from marklearn.terminal import note

# A model has those that apply to its data.
_FROM_LABELS = ("gist", "focus", "words", "kindred", "terms", "best")
_FROM_QUERIES = ("described", "described_words")
# With fewer left-out documents of a class, nothing shows when the words alone can be trusted.
_LEAST_FOR_FIRST_PASS = 5


class Auto(Learner):
    # One tuned encoder serves all labels.
    learns_multi_label = True

    def fit(self, task: Task) -> Predictor:
        frozen = fit(_VIEWS, task)
        if not (is_worth_tuning(task) and _heeds_teacher(frozen)):
            return frozen
        reread, branch = tune(task)
        top = fit(_VIEWS, reread)
        if _left_out_loss(task, top) < _left_out_loss(task, frozen):
            return Branched(top, branch, top.fitted_params, top.out_of_fold, top.imitation, reread)
        note("The tuned encoder cross-validated no better, so the frozen one is kept.")
        return frozen

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Predictor:
        top = (OneVsRest(_VIEWS) if "shares" in tensors else _VIEWS).restore(tensors, fitted_params)
        branch = strip_prefix(BRANCH, tensors)
        return Branched(top, Branch.restore(branch), fitted_params) if branch else top


class _Views(Learner):
    learns_descriptions = True

    def fit(self, task: Task) -> Blended | Taught:
        task = without_rare_words(task)
        if not task.teacher:
            return _from_labels(task)
        student = _from_labels(replace(task, train=task.taught))
        has_two = len({each.label for each in task.train.documents}) > 1
        # The tuned layer has learnt the teacher's answers, which this model must do without.
        own = _from_labels(replace(task, logit_columns=())) if has_two else None
        return Taught.of(task, student, own)

    def restore(
        self, tensors: Mapping[str, np.ndarray], fitted_params: Mapping[str, float]
    ) -> Blended | Taught:
        kind = Taught if STUDENT_WEIGHT in fitted_params else Blended
        return kind.restore(tensors, fitted_params)


def _heeds_teacher(predictor: Predictor) -> bool:
    """Return False if its teacher counts for less than people's labels alone, for most labels."""
    weights = [v for name, v in predictor.fitted_params.items() if name.endswith(STUDENT_WEIGHT)]
    return not weights or bool(np.median(weights) >= 0.5)


def _left_out_loss(task: Task, predictor: Predictor) -> float:
    """Return the cross-validated log loss, on people's labels and the teacher's other answers."""
    assert predictor.out_of_fold is not None
    answered = task.taught.documents[len(task.train) :]
    imitated = [(predictor.imitation or {})[each.text] for each in answered]
    probabilities = np.vstack([predictor.out_of_fold, *imitated])
    rows = ~np.isnan(probabilities).any(axis=1)
    return log_loss(task.targets(task.taught)[rows], probabilities[rows]) if rows.any() else np.inf


def _from_labels(task: Task) -> Blended:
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
    fitted = {
        name: VIEWS[name].fit(fold_data)
        for name in (*_FROM_LABELS, *_FROM_QUERIES)
        if VIEWS[name].applies(fold_data)
    }
    if max(task.logit_columns, default=-1) >= 0:
        # The training documents' logits already come from encoders that had not learnt them.
        tuned = TunedSentence.of(train, np.array(task.logit_columns)[seen])
        fitted["tuned"] = [tuned] * (FOLDS + 1)
    views = {name: OutOfFold.of(fitted[name], fold_data, folds) for name in VIEWS if name in fitted}
    y_seen, everything = fold_data.y_onehot, np.ones(len(train), dtype=bool)
    shares = y_seen.mean(axis=0)
    if pile := task.unlabelled:
        blend = Blend.fit([*views.values()], y_seen, everything)
        guesses = [blend.logits(view_scores(_models(views, i), pile)) for i in range(FOLDS + 1)]
        # The folds' models score the pile as they score left-out documents.
        by_folds = softmax(guesses[:FOLDS], axis=2).mean(axis=0)
        shares = pile_shares(y_seen, softmax(_left_out_logits(views, blend), axis=1), by_folds)
        imitated = softmax(guesses + log_prior(shares, len(train)), axis=2)
        views["pile"] = OutOfFold.of(MeanEmbedding.imitating(pile, imitated), fold_data, folds)

    def blended(views: Mapping[str, OutOfFold]) -> tuple[Blend, np.ndarray]:
        """Return the blend, and each document's logits by a blend that its fold had no part in."""
        blend, shifts = (
            Blend.fit([*views.values()], y_seen, everything),
            log_prior(shares, len(train)),
        )
        if pile and task.equal_classes:
            shifts = blend.levelling(view_scores(_models(views), pile))
        logits = _left_out_logits(views, blend)
        for fold in np.unique(folds[is_left_out]):
            if y_seen[folds != fold].any(axis=0).all():
                own = Blend.fit([*views.values()], y_seen, folds != fold)
                logits[folds == fold] = _left_out_logits(views, own)[folds == fold]
        return blend.shifted(shifts), logits + shifts

    is_left_out = folds != NEVER_LEFT_OUT
    blend, logits = blended(views)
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
    quick, quick_logits = blended(words)
    margin = safe_margin(*(side[is_left_out] for side in (quick_logits, logits, y_seen)))
    if np.isinf(margin):
        return predictor
    return replace(predictor, word_blend=quick, margin=margin)


def _from_descriptions(task: Task, pile: EncodedCorpus) -> Blended:
    """Give each document the class whose description it matches most, compared with the pile."""
    classes = len(task.classes)
    no_labels, everything = np.zeros((len(pile), classes), bool), np.ones((len(pile), 1), bool)
    others = [query(*label) for label in task.other_labels]
    fold_data = FoldData(pile, no_labels, everything, class_queries(task), others)
    views = {
        name: VIEWS[name].fit(fold_data)[0]
        for name in _FROM_QUERIES
        if VIEWS[name].applies(fold_data)
    }
    scores, weights = view_scores(views, pile), [1] * len(views)
    guesses = softmax(Blend.standardising(scores, np.array(weights)).logits(scores), axis=1)
    # What the likely documents have in common reaches those that use other words.
    views["pile"] = MeanEmbedding.imitating(pile, [guesses])[0]
    scores = view_scores(views, pile)
    blend = Blend.standardising(scores, np.array([*weights, sum(weights)]))
    blend = blend.shifted(blend.levelling(scores)) if task.equal_classes else blend
    blend = blend.shifted(blend.splitting(scores)) if others else blend
    return Blended(views, blend, np.ones(classes, dtype=bool), {})


def _models(views: Mapping[str, OutOfFold], model: int = -1) -> dict[str, View]:
    return {name: view.models[model] for name, view in views.items()}


def _left_out_logits(views: Mapping[str, OutOfFold], blend: Blend) -> np.ndarray:
    return blend.logits(np.stack([view.scores for view in views.values()]))


AUTO, _VIEWS = Auto(), _Views()

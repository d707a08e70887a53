"""Counting a pile's documents by class, in all and in groups such as months."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from marklearn.corpus.grouping import grouped, no_such_column, value_of
from marklearn.corpus.near_copies import near_copy_groups
from marklearn.corpus.record import Document
from marklearn.encoders.base import Encoder
from marklearn.errors import InputError
from marklearn.learners.folds import FOLDS
from marklearn.learners.metrics import decide
from marklearn.learners.settings import TrainConfig
from marklearn.model.scores import flags, label_flags
from marklearn.model.shares import Sample, Shares, adjusted_shares, checked_shares
from marklearn.model.trained import Model, in_batches, text_hashes
from marklearn.model.training import train
from marklearn.terminal import counted, note, progress

_FEWEST_CHECKED, _FEWEST_TO_LEARN = 3, 10


@dataclass(frozen=True)
class Counts:
    """The counts among some documents. The arrays are [classes]."""

    documents: int
    checked: int
    # How often the model gave each class.
    tally: np.ndarray
    estimate: np.ndarray
    # [2, classes]: the interval's ends, or None where nothing supports one.
    interval: np.ndarray | None


@dataclass(frozen=True)
class PileCounts:
    # The model's, and then any other labels of the sample.
    classes: Sequence[str]
    total: Counts
    groups: dict[str, Counts]
    # What the figures rest on, for the user.
    basis: str


def count_pile(
    model: Model,
    encoder: Encoder,
    pile: Callable[[], Iterable[Document]],
    sample: Sequence[Document] = (),
    others: Sequence[Document] = (),
    by: str | None = None,
) -> PileCounts:
    """Count the documents that `pile` yields. It is called twice, and none may be blank.

    `sample` is a labelled random sample of them. `others` are further labelled documents, which
    help where the model has learnt the sample. `by` names a column to group by.
    """
    if 0 < len(sample) < _FEWEST_CHECKED:
        raise InputError(
            f"--checked: a sample of {len(sample)} shows nothing. Label more, such as 100."
        )
    values, places = _locate(pile(), sample, by)
    size, is_inside = len(values), places >= 0
    own = [values[at] if at >= 0 else value_of(d, by) for at, d in zip(places, sample, strict=True)]
    names, codes = grouped([*values, *own], by, size) if by else ([], np.zeros(size + len(own)))
    scorers, scorer_of = _scorers(model, encoder, sample, others)
    with progress("Predicting", size) as advance:
        scores = _probabilities(scorers, encoder, pile(), advance)  # [scorers, pile, classes]
    tallied = flags(decide(scores[0], model.multi_label), len(model.classes))
    parts = [np.ones(len(codes), dtype=bool), *(codes == code for code in range(len(names)))]

    if not sample:
        counts = [_unchecked(model, scores[0][part], tallied[part]) for part in parts]
        groups = dict(zip(names, counts[1:], strict=True))
        return PileCounts([*map(str, model.classes)], counts[0], groups, _assumptions(model))

    y_onehot, strangers = label_flags(sample, model.classes)
    y_onehot = np.column_stack([y_onehot, *strangers.values()])
    scored = _probabilities(scorers, encoder, sample)[scorer_of, np.arange(len(sample))]
    scores, scored = (_with_doubt(each, len(strangers)) for each in (scores, scored))
    tallied = np.pad(tallied, ((0, 0), (0, len(strangers))))
    is_unread = ~np.isin(np.arange(size), places)

    def sample_of(part: np.ndarray) -> Sample:
        unread, rows = part[:size] & is_unread, part[size:]
        means = scores[:, unread].sum(axis=1, dtype=float) / max(unread.sum(), 1)
        return Sample(y_onehot[rows], scored[rows], means[scorer_of[rows]])

    whole, counts = sample_of(parts[0]), []
    for part in parts:
        unread, checked = part[:size] & is_unread, int(part[size:].sum())
        if checked >= _FEWEST_CHECKED:
            shares = checked_shares(sample_of(part), whole, max(unread.sum(), 1))
        else:
            shares = _extrapolated(whole, scores[scorer_of[0], unread], scores[scorer_of[0]])
        known = y_onehot[part[size:] & is_inside].sum(axis=0)
        tally = tallied[part[:size]].sum(axis=0)
        estimate, interval = _as_counts(shares, int(unread.sum()), model.multi_label)
        counts.append(
            Counts(int(part[:size].sum()), checked, tally, known + estimate, known + interval)
        )
    basis = (
        f"The counts are corrected by {counted(len(sample), 'checked document')}. The intervals "
        "hold 95% of the time if those were drawn at random from the pile."
    )
    if outside := int((~is_inside).sum()):
        basis += f" {outside:,} of them are not in the pile: they are taken to be like it."
    classes = [*map(str, model.classes), *strangers]
    return PileCounts(classes, counts[0], dict(zip(names, counts[1:], strict=True)), basis)


def _locate(
    pile: Iterable[Document], sample: Sequence[Document], by: str | None
) -> tuple[list[str | None], np.ndarray]:
    """Return the pile's values of the column, and each checked document's place in it or −1."""
    waiting = defaultdict(list)
    for index, digest in enumerate(text_hashes(sample)):
        waiting[digest, value_of(sample[index], by)].append(index)
    values: list[str | None] = []
    places = np.full(len(sample), -1)
    for document in pile:
        value, digest = value_of(document, by), text_hashes([document])[0]
        if matches := waiting.get((digest, value)) or waiting.get((digest, None)):
            places[matches.pop()] = len(values)
        values.append(value)
    if not values:
        raise InputError("the pile has no document with a text. Check --text-column.")
    if by and all(value is None for value in values):
        raise no_such_column(by, document)
    return values, places


def _scorers(
    model: Model, encoder: Encoder, sample: Sequence[Document], others: Sequence[Document]
) -> tuple[list[Model | None], np.ndarray]:
    """Return the models, and for each checked document the place of one that has not learnt it.

    What the model has learnt is dealt into folds, each scored by a model of the other labelled
    documents (cross-fitting). None stands for a model that there was too little to train.
    """
    is_learnt = model.has_learnt(sample)
    if not is_learnt.any():
        return [model], np.zeros(len(sample), dtype=int)
    note(
        f"The model has learnt {counted(int(is_learnt.sum()), 'checked document')}, so models "
        "that are trained without them score those."
    )
    labelled = [*sample, *others]
    folds = np.unique(near_copy_groups(labelled), return_inverse=True)[1] % FOLDS
    used, positions = np.unique(folds[: len(sample)][is_learnt], return_inverse=True)
    y_onehot, strangers = label_flags(labelled, model.classes)
    is_usable = ~np.any([np.zeros(len(labelled)), *strangers.values()], axis=0)
    labels = [tuple(compress(model.classes, row)) for row in y_onehot]
    config = TrainConfig(language=model.splitter.language, card_examples=0)
    # Fine-tuned layers have learnt the sample too.
    can_refit = model.training.finetune == "none"
    scorers: list[Model | None] = [model]
    for fold in used:
        documents = [
            replace(
                labelled[i], split="train", label=labels[i] if model.multi_label else labels[i][0]
            )
            for i in np.flatnonzero(is_usable & (folds != fold))
        ]
        is_enough = can_refit and len(documents) >= _FEWEST_TO_LEARN
        scorers.append(
            train(documents, config, encoder, classes=model.classes) if is_enough else None
        )
    scorer_of = np.zeros(len(sample), dtype=int)
    scorer_of[is_learnt] = 1 + positions
    return scorers, scorer_of


def _probabilities(
    scorers: Sequence[Model | None],
    encoder: Encoder,
    documents: Iterable[Document],
    advance: Callable[[int], None] = lambda _: None,
) -> np.ndarray:  # [scorers, documents, classes]
    parts = []
    for batch in in_batches(documents):
        assert scorers[0]
        corpus = scorers[0].encode(batch, encoder)
        blank = np.zeros((len(batch), len(scorers[0].classes)))
        rows = [each.predictor.probabilities(corpus) if each else blank for each in scorers]
        parts.append(np.array(rows, dtype=np.float32))
        advance(len(batch))
    return np.concatenate(parts, axis=1)


def _with_doubt(probabilities: np.ndarray, columns: int) -> np.ndarray:
    """Add the model's doubt as its guess at each label that it lacks."""
    doubt = 1 - probabilities.max(axis=-1, keepdims=True)
    return np.concatenate([probabilities, *columns * [doubt]], axis=-1)


def _extrapolated(whole: Sample, part: np.ndarray, pile: np.ndarray) -> Shares:
    """Carry the whole sample's correction over to a group with too few checked documents."""
    slopes = whole.slopes()
    overall = (whole.y_onehot - slopes * (whole.probabilities - whole.expected)).mean(axis=0)
    estimate = overall + slopes * (part.sum(axis=0) / max(len(part), 1) - pile.mean(axis=0))
    return Shares(estimate.clip(0, 1), np.zeros(len(slopes)), np.ones(len(slopes)))


def _unchecked(model: Model, probabilities: np.ndarray, tallied: np.ndarray) -> Counts:
    size, tally = len(probabilities), tallied.sum(axis=0)
    if not _can_adjust(model):
        mean = probabilities.mean(axis=0, dtype=float)
        estimate, _ = _as_counts(Shares(mean, mean, mean), size, model.multi_label)
        return Counts(size, 0, tally, estimate, None)
    assert model.out_of_fold
    held_out, y_onehot = model.out_of_fold
    if model.multi_label:
        # Each label is a task of two classes.
        sides = [
            np.stack([each, 1 - each], axis=2) for each in (probabilities, held_out, 1 * y_onehot)
        ]
        each = [adjusted_shares(*(side[:, c] for side in sides)) for c in range(len(tally))]
        shares = Shares(*np.array([[s.estimate[0], s.low[0], s.high[0]] for s in each]).T)
    else:
        shares = adjusted_shares(probabilities, held_out, y_onehot)
    return Counts(size, 0, tally, *_as_counts(shares, size, model.multi_label))


def _can_adjust(model: Model) -> bool:
    """Tell whether cross-validation has shown each class, and each label's absence."""
    if not model.out_of_fold:
        return False
    y_onehot = model.out_of_fold[1]
    return bool(min(y_onehot.sum(axis=0).min(), (1 - y_onehot).sum(axis=0).min()) >= 2)


def _assumptions(model: Model) -> str:
    remedy = "For counts that assume nothing, label a random sample of the pile and pass --checked."
    if _can_adjust(model):
        return (
            "No sample was checked, so the counts are corrected by the errors that the model made "
            "in cross-validation. They and their intervals are rough, and assume that every "
            "document belongs to one of these classes, and that each class looks as it did in "
            f"training. {remedy}"
        )
    return (
        "No sample was checked, and the model has no cross-validation of every class. The counts "
        "are sums of its probabilities, which assume the class shares of training, and nothing "
        f"supports an interval. {remedy}"
    )


def _as_counts(shares: Shares, size: int, multi_label: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return whole numbers, which add up to `size` if each document has one class."""
    exact = size * shares.estimate
    estimate = exact.round().astype(int)
    if not multi_label and exact.any():
        exact *= size / exact.sum()
        estimate = exact.astype(int)
        estimate[np.argsort(estimate - exact, kind="stable")[: size - estimate.sum()]] += 1
    low, high = np.floor(size * shares.low), np.ceil(size * shares.high)
    return estimate, np.array([np.minimum(low, estimate), np.maximum(high, estimate)], dtype=int)

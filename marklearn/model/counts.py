"""Counting a pile's documents by class, in all and in groups such as months."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from marklearn.corpus.checked import Checked
from marklearn.corpus.grouping import grouped, no_such_column, value_of
from marklearn.corpus.near_copies import near_copy_groups
from marklearn.corpus.partition import text_key
from marklearn.corpus.predictions import Predicted, PredictionFile
from marklearn.corpus.reasons import EMPTY
from marklearn.corpus.record import Document, Label
from marklearn.encoders.base import Encoder
from marklearn.errors import InputError
from marklearn.learners.folds import FOLDS
from marklearn.learners.metrics import decide
from marklearn.learners.settings import TrainConfig
from marklearn.model.predictions import Predictions, in_peoples_words, matched_rows
from marklearn.model.scores import flags, label_flags
from marklearn.model.shares import Sample, Shares, checked_shares
from marklearn.model.trained import Model, in_batches
from marklearn.model.training import train
from marklearn.terminal import counted, note, progress

# The lines for documents that are in no class's tally.
UNREAD, UNANSWERED, NOT_SAMPLED = "(unreadable)", "(no answer)", "(not sampled)"
_FEWEST_CHECKED, _FEWEST_TO_LEARN = 3, 10


@dataclass(frozen=True)
class Counts:
    """The counts among some documents. The arrays are [classes]."""

    documents: int
    checked: int
    # How often each class was predicted.
    tally: np.ndarray
    lines: dict[str, int]
    # These two need a checked sample. The interval is [2, classes].
    estimate: np.ndarray | None = None
    interval: np.ndarray | None = None


@dataclass(frozen=True)
class PileCounts:
    # The predicted ones, and then any other labels of the sample.
    classes: Sequence[str]
    total: Counts
    groups: dict[str, Counts]
    # How many of the checked documents are not in the pile.
    outside: int


@dataclass(frozen=True)
class _Pile:
    """What was predicted of a pile, and where the checked documents stand in it."""

    classes: Sequence[Label]
    multi_label: bool
    values: list[str | None]  # [documents]: of the column to group by
    labels: np.ndarray  # [documents, classes] of flags
    is_unread: np.ndarray  # [documents]
    is_answered: np.ndarray  # [documents]
    # The first scorer made the labels. The others stand in for it on what it has learnt.
    scores: np.ndarray  # [scorers, documents, classes]
    sample: list[Document]
    # For each checked document: its place in the pile or −1, a scorer that has not learnt it, and
    # what that one makes of it.
    places: np.ndarray
    scorer_of: np.ndarray
    sample_scores: np.ndarray
    # The places of the records that the sample could not draw, or −1.
    withheld: np.ndarray


def count_with_model(
    model: Model,
    encoder: Encoder,
    pile: Callable[[], Iterable[Document]],
    checked: Checked,
    by: str | None = None,
) -> PileCounts:
    """Count the documents that `pile` yields, which is called twice. `by` names a column."""
    model = in_peoples_words(model, checked.documents)
    sought = [*checked.withheld, *checked.documents, *checked.doubled]
    values, is_unread, places = _locate(pile(), sought, by)
    withheld, places = np.split(places, [len(checked.withheld)])
    is_kept = _belongs(checked, places, is_unread)
    sample = [*compress(sought[len(withheld) :], is_kept)]
    scorers, scorer_of = _scorers(model, encoder, sample, checked.others)
    scores = np.zeros((len(scorers), len(values), len(model.classes)), dtype=np.float32)
    with progress("Predicting", int((~is_unread).sum())) as advance:
        readable = (each for each in pile() if not each.unread)
        scores[:, ~is_unread] = _probabilities(scorers, encoder, readable, advance)
    labels = flags(decide(scores[0], model.multi_label), len(model.classes))
    own = _probabilities(scorers, encoder, sample)[scorer_of, np.arange(len(sample))]
    predicted = values, labels & ~is_unread[:, None], is_unread, ~is_unread, scores
    sampled = sample, places[is_kept], scorer_of, own, withheld
    return _count(_Pile(model.classes, model.multi_label, *predicted, *sampled), checked, by)


def count_file(
    file: PredictionFile, pile: Sequence[Document] | None, checked: Checked, by: str | None = None
) -> PileCounts:
    """Count the file's rows, or else the pile's documents by their rows."""
    file = _as_pile(in_peoples_words(file, checked.documents), pile)
    columns = [Document("", "", extra=row.extra) for row in file.rows]
    values = [value_of(each, by) for each in columns]
    if by and all(value is None for value in values):
        raise no_such_column(by, columns[0])
    predictions = Predictions.of_rows(file, file.rows)
    sought = [*checked.documents, *checked.doubled]
    if sought:
        matched_rows(file, sought)
    found = file.match([*checked.withheld, *sought]).places
    rows = np.array([-1 if at is None else at for at in found], dtype=int)
    # A row stands for one document, however many of the sample share its text.
    places = np.full(len(rows), -1)
    firsts = np.unique(rows, return_index=True)[1]
    places[firsts] = rows[firsts]
    (withheld, places), rows = (
        np.split(places, [len(checked.withheld)]),
        rows[len(checked.withheld) :],
    )
    is_kept = _belongs(checked, places, predictions.is_unread) & (rows >= 0)
    is_kept &= ~predictions.is_unread[rows]
    # Where its model had learnt a document, a row says nothing of others: the sample stands alone.
    scores = np.stack([predictions.probabilities, np.zeros_like(predictions.probabilities)])
    scorer_of = predictions.is_learnt[rows[is_kept]].astype(int)
    own = scores[scorer_of, rows[is_kept]]
    predicted = values, predictions.labels, predictions.is_unread, predictions.is_answered, scores
    sampled = [*compress(sought, is_kept)], places[is_kept], scorer_of, own, withheld
    return _count(_Pile(file.classes, file.multi_label, *predicted, *sampled), checked, by)


def _count(pile: _Pile, checked: Checked, by: str | None) -> PileCounts:
    sample, size, is_inside = pile.sample, len(pile.values), pile.places >= 0
    if checked.documents and len(sample) < _FEWEST_CHECKED:
        raise InputError(
            f"--checked: a sample of {len(sample)} shows nothing. Label more, such as 100."
        )
    pairs = zip(pile.places, sample, strict=True)
    values = [*pile.values, *(pile.values[at] if at >= 0 else value_of(it, by) for at, it in pairs)]
    names, codes = grouped(values, by, size) if by else ([], np.zeros(len(values)))

    # The withheld records are no part of what the sample stands for. Their own answers count.
    answers = {text_key(each.text): each for each in checked.others}
    withheld = zip(pile.withheld, checked.withheld, strict=True)
    known = {at: answers.get(text_key(it.text)) for at, it in withheld if at >= 0}
    labelled = {at: it for at, it in known.items() if it and not pile.is_unread[at]}
    y_onehot, strangers = label_flags([*sample, *labelled.values()], pile.classes)
    y_onehot = np.column_stack([y_onehot, *strangers.values()])
    multi_label = pile.multi_label or bool((y_onehot.sum(axis=1) != 1).any())
    truth = np.zeros((size, y_onehot.shape[1]), dtype=bool)
    truth[[*labelled]], y_onehot = y_onehot[len(sample) :], y_onehot[: len(sample)]
    truth[pile.places[is_inside]] = y_onehot[is_inside]
    is_left_out = np.isin(np.arange(size), [*known.keys() - labelled.keys()]) & ~pile.is_unread
    is_open = ~np.isin(np.arange(size), [*pile.places, *known]) & ~pile.is_unread
    lines = {
        UNANSWERED: ~pile.is_answered & ~pile.is_unread & ~is_left_out,
        UNREAD: pile.is_unread,
        NOT_SAMPLED: is_left_out,
    }
    scores, scored = (_with_doubt(it, len(strangers)) for it in (pile.scores, pile.sample_scores))
    tallied = np.pad(pile.labels & ~is_left_out[:, None], ((0, 0), (0, len(strangers))))

    def sample_of(part: np.ndarray) -> Sample:
        unknown, rows = part[:size] & is_open, part[size:]
        means = scores[:, unknown].sum(axis=1, dtype=float) / max(unknown.sum(), 1)
        return Sample(y_onehot[rows], scored[rows], means[pile.scorer_of[rows]])

    def counts_of(part: np.ndarray) -> Counts:
        own, unknown, drawn = part[:size], part[:size] & is_open, int(part[size:].sum())
        aside = {name: int((each & own).sum()) for name, each in lines.items() if each.any()}
        counts = Counts(int(own.sum()), drawn, tallied[own].sum(axis=0), aside)
        if not sample:
            return counts
        if drawn >= _FEWEST_CHECKED:
            shares = checked_shares(sample_of(part), whole, max(unknown.sum(), 1))
        else:
            unbiased = scores[pile.scorer_of[0]]
            shares = _extrapolated(whole, unbiased[unknown], unbiased)
        estimate, interval = _as_counts(shares, int(unknown.sum()), multi_label)
        certain = truth[own].sum(axis=0)
        return replace(counts, estimate=certain + estimate, interval=certain + interval)

    whole = sample_of(everything := np.ones(len(codes), dtype=bool))
    groups = {name: counts_of(codes == code) for code, name in enumerate(names)}
    classes = [*map(str, pile.classes), *strangers]
    return PileCounts(classes, counts_of(everything), groups, int((~is_inside).sum()))


def _as_pile(file: PredictionFile, pile: Sequence[Document] | None) -> PredictionFile:
    """Return the file with a row for each document that is to be counted."""
    if pile is None:
        rows = [row for row in file.rows if row.reason != EMPTY]
        if empty := len(file.rows) - len(rows):
            note(f"Left out {counted(empty, 'record')} with no text.")
        return replace(file, rows=rows)
    matches = file.match(pile)
    matches.report()
    rows = [
        replace(row, id=it.id, unread=row.unread or it.unread, extra={**row.extra, **it.extra})
        for it, found in zip(pile, matches.rows, strict=True)
        for row in [found or Predicted(it.id, it.text, None)]
    ]
    return replace(file, rows=rows)


def _belongs(checked: Checked, places: np.ndarray, is_unread: np.ndarray) -> np.ndarray:
    """Flag the checked documents that were read in full, and the doubled ones that the pile has."""
    documents = [*checked.documents, *checked.doubled]
    is_read = np.array([not each.unread for each in documents], dtype=bool)
    is_drawn = np.arange(len(documents)) < len(checked.documents)
    return is_read & np.where(places >= 0, ~is_unread[places], is_drawn)


def _locate(
    pile: Iterable[Document], sought: Sequence[Document], by: str | None
) -> tuple[list[str | None], np.ndarray, np.ndarray]:
    """Return the pile's values of the column, which are unread, and the sought places or −1."""
    waiting = defaultdict(list)
    for index, document in reversed([*enumerate(sought)]):
        waiting[text_key(document.text), value_of(document, by)].append(index)
    values: list[str | None] = []
    is_unread, places = [], np.full(len(sought), -1)
    for document in pile:
        value, key = value_of(document, by), text_key(document.text)
        if matches := waiting.get((key, value)) or waiting.get((key, None)):
            places[matches.pop()] = len(values)
        values.append(value)
        is_unread.append(bool(document.unread))
    if not values:
        raise InputError("the pile has no document with a text. Check --text-column.")
    if by and all(value is None for value in values):
        raise no_such_column(by, document)
    return values, np.array(is_unread), places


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
    labelled = [*sample, *(each for each in others if each.text.strip())]
    folds = np.unique(near_copy_groups(labelled), return_inverse=True)[1] % FOLDS
    used, positions = np.unique(folds[: len(sample)][is_learnt], return_inverse=True)
    y_onehot, strangers = label_flags(labelled, model.classes)
    is_usable = ~np.any([np.zeros(len(labelled)), *strangers.values()], axis=0)
    labels = [tuple(compress(model.classes, row)) for row in y_onehot]
    config = TrainConfig(language=model.splitter.language, card_examples=0).frozen()
    # Fine-tuned layers have learnt the sample too. Auto's vectors come from below its tuned one.
    can_refit = model.training.finetune in ("none", "auto")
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
    assert scorers[0]
    parts = [np.zeros((len(scorers), 0, len(scorers[0].classes)), dtype=np.float32)]
    for batch in in_batches(documents):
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

"""How often the promises of `calibrate` and `count` hold, and what is set aside as novel."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from peers import documents
from suite import TASKS

from marklearn.corpus.record import Document
from marklearn.corpus.sources.card import read_card
from marklearn.corpus.statistics import wilson_interval
from marklearn.errors import exit_on_failure
from marklearn.learners.metrics import confidence, decide
from marklearn.learners.settings import TrainConfig
from marklearn.model.scores import flags, label_flags
from marklearn.model.shares import Sample, adjusted_shares, checked_shares
from marklearn.model.thresholds import find_threshold
from marklearn.model.trained import Model
from marklearn.model.training import train
from marklearn.study.protocol.budgets import document_sequence
from marklearn.terminal import table
from marklearn.version import LIBRARY

TRAINED, RESAMPLINGS, LEVEL = 50, 200, 0.95
PRECISIONS, CALIBRATED = (0.9, 0.95), 300
PILE, CHECKED, LEAST_COVERAGE = 2000, 100, 0.93
NOVEL_TASK, NOVEL_TRAINED, SURE = "privacy-policies", (30, 100), 0.8
# What the previous release routed of the held-out classes in this set-up, by training documents.
RELEASED_ROUTED, MOST_SET_ASIDE = {30: 32 / 600, 100: 202 / 600}, 0.05


@dataclass(frozen=True)
class Scored:
    """A model, and what it makes of some documents that it has not learnt."""

    model: Model
    probabilities: np.ndarray  # [documents, classes]
    y_onehot: np.ndarray  # [documents, classes]
    novelty_scores: np.ndarray  # [documents]


def split_of(task: str, split: str) -> list[Document]:
    return [each for each in documents(task) if each.split == split]


def scored(
    task: str, learnt: Sequence[Document], new: Sequence[Document], pile: Sequence[Document] = ()
) -> Scored:
    language = read_card(LIBRARY / "datasets" / f"{task}.toml").language
    config = TrainConfig(language=language, card_examples=0)
    encoder = config.open_encoder()
    model = train(learnt, config, encoder, unlabelled=pile)
    corpus = model.encode(new, encoder, f"Encoding {task}")
    scores = model.novelty.scores(corpus) if model.novelty else np.zeros(len(corpus))
    y_onehot, _ = label_flags(corpus.documents, model.classes)
    return Scored(model, model.predictor.probabilities(corpus), y_onehot, scores)


def drawn(pool: Sequence[Document], count: int) -> list[Document]:
    return [pool[index] for index in document_sequence(pool, 0)[:count]]


def on_task(task: str, split: str) -> Scored:
    """Score the test split, or the "rest": all other documents that the model has not learnt."""
    learnt = drawn(split_of(task, "train"), TRAINED)
    rest = [each for each in documents(task) if each.split != "test" and each not in learnt]
    return scored(task, learnt, rest if split == "rest" else split_of(task, split))


def thresholds(misses: list[str]) -> Iterator[list[str]]:
    """The scored documents stand for all those to come, so a threshold's precision is known."""
    for task in TASKS:
        own, generator = on_task(task, "rest"), np.random.default_rng(0)
        model, size = own.model, len(own.y_onehot)
        predicted = flags(decide(own.probabilities, model.multi_label), len(model.classes))
        is_right = (predicted == own.y_onehot).all(axis=1)
        sure = np.array([confidence(row, model.multi_label) for row in own.probabilities])
        row = [task]
        for precision in PRECISIONS:
            shares, broken = [], 0
            for _ in range(RESAMPLINGS):
                sample, passing = generator.integers(size, size=CALIBRATED), sure
                if model.novelty:
                    cut = model.novelty.cut_on(own.novelty_scores[sample]).cut
                    passing = np.where(own.novelty_scores < cut, 0, sure)
                if found := find_threshold(passing[sample], is_right[sample], precision, LEVEL):
                    through = passing >= found.min_confidence
                    shares.append(through.mean())
                    broken += is_right[through].mean() < precision
            running = is_right[np.argsort(-sure)].cumsum() / np.arange(1, size + 1)
            best = np.flatnonzero(np.r_[True, running >= precision])[-1] / size
            refused = RESAMPLINGS - len(shares)
            row += [str(broken), str(refused), f"{np.mean(shares):.0%}" if shares else "–"]
            row.append(f"{best:.0%}")
            if wilson_interval(broken, RESAMPLINGS)[0] > 1 - LEVEL:
                misses.append(f"{task} broke its promise of {precision} {broken} times")
        yield row


def counts(misses: list[str]) -> Iterator[list[str]]:
    """Each pile has class shares of its own, drawn uniformly from all that are possible."""
    overall = []
    for task in TASKS:
        own, generator = on_task(task, "test"), np.random.default_rng(0)
        figures = np.mean([_counted(own, generator) for _ in range(RESAMPLINGS)], axis=0)
        overall.append(figures)
        yield [task, *(f"{100 * each:.1f}" for each in figures)]
    held, width, alone, *_ = mean = np.nanmean(overall, axis=0)
    yield ["mean", *(f"{100 * each:.1f}" for each in mean)]
    if held < LEAST_COVERAGE or width >= alone:
        misses.append(f"the counts' intervals held {held:.1%}, at {width / alone:.2f} of the width")


def _counted(own: Scored, generator: np.random.Generator) -> list[float]:
    y, model = own.y_onehot, own.model
    weights = (y / y.sum(axis=0).clip(min=1)) @ generator.dirichlet(np.ones(y.shape[1]))
    weights += ~y.any(axis=1) * weights.mean()
    pile = generator.choice(len(y), PILE, p=weights / weights.sum())
    y, probabilities, truth = y[pile], own.probabilities[pile], y[pile].mean(axis=0)

    expected = np.tile(probabilities[CHECKED:].mean(axis=0), (CHECKED, 1))
    sample = Sample(y[:CHECKED], probabilities[:CHECKED], expected)
    # The sample alone, under the same formula, is a model that says nothing.
    plain = replace(sample, probabilities=expected)
    known, unread = y[:CHECKED].sum(axis=0) / PILE, 1 - CHECKED / PILE
    found, alone = (checked_shares(each, each, PILE - CHECKED) for each in (sample, plain))
    holds = (known + unread * found.low <= truth + 1e-9) & (
        truth - 1e-9 <= known + unread * found.high
    )
    wilson = [np.diff(wilson_interval(hits, CHECKED)) for hits in y[:CHECKED].sum(axis=0)]
    tally = flags(decide(probabilities, model.multi_label), y.shape[1]).mean(axis=0)
    figures = [
        holds.mean(),
        unread * np.mean(found.high - found.low),
        min(unread * np.mean(alone.high - alone.low), np.sqrt(unread) * np.mean(wilson)),
        np.abs(known + unread * found.estimate - truth).mean(),
        np.abs(tally - truth).mean(),
    ]
    if model.multi_label or not model.out_of_fold:
        return [*figures, *3 * [np.nan]]
    bare = adjusted_shares(probabilities, *model.out_of_fold)
    holds = (bare.low <= truth) & (truth <= bare.high)
    return [
        *figures,
        holds.mean(),
        np.mean(bare.high - bare.low),
        np.abs(bare.estimate - truth).mean(),
    ]


def novelty(misses: list[str]) -> Iterator[list[str]]:
    """One class at a time is held out of the labels, and stays in the pile."""
    pool, tests = split_of(NOVEL_TASK, "train"), split_of(NOVEL_TASK, "test")
    for count in NOVEL_TRAINED:
        for has_pile in (False, True):
            routed = unguarded = 0
            aside: list[bool] = []
            for label in sorted({str(each.label) for each in pool}):
                learnt = drawn([each for each in pool if each.label != label], count)
                pile = [each for each in pool if has_pile and each not in learnt]
                own = scored(NOVEL_TASK, learnt, tests, pile)
                assert own.model.novelty
                is_new = np.array([each.label == label for each in tests])
                is_novel = own.novelty_scores < own.model.novelty.cut
                is_sure = is_new & (own.probabilities.max(axis=1) >= SURE)
                unguarded, routed = unguarded + is_sure.sum(), routed + (is_sure & ~is_novel).sum()
                aside += compress(is_novel, ~is_new)
            shares = (
                RELEASED_ROUTED[count],
                unguarded / len(tests),
                routed / len(tests),
                np.mean(aside),
            )
            yield [str(count), "yes" if has_pile else "no", *(f"{each:.1%}" for each in shares)]
            if shares[2] > shares[0] / 2 or shares[3] > MOST_SET_ASIDE:
                misses.append(
                    f"novelty at {count} documents {'with' if has_pile else 'without'} a pile"
                )


PARTS = {
    "thresholds": (
        thresholds,
        ["task"]
        + [
            f"{name} at {p}"
            for p in PRECISIONS
            for name in ("broken", "refused", "through", "best")
        ],
    ),
    "counts": (
        counts,
        ["task", "held", "width", "alone", "error", "tally's", "bare held", "width", "error"],
    ),
    "novelty": (novelty, ["documents", "pile", "released", "no cut", "routed", "others set aside"]),
}


def main(parts: Sequence[str]) -> None:
    misses: list[str] = []
    for name in parts:
        measure, columns = PARTS[name]
        print(table(columns, [*measure(misses)]), end="\n\n", flush=True)
    if misses:
        raise SystemExit(f"Missed: {'; '.join(misses)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*PARTS], help=", ".join(PARTS))
    with exit_on_failure():
        main(parser.parse_args().parts)

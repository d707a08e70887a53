"""What `predict --skim` saves and costs, and both ways' speed against sentence-transformers.

Models learn from 50 documents. Both sides are timed in CPU seconds, from raw test documents of
real length, with no cache. sentence-transformers only encodes their sentences, in float32.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from corpora import encoded
from peers import documents, training_documents
from scipy.stats import gmean
from sentence_transformers import SentenceTransformer

from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.errors import exit_on_failure
from marklearn.learners.base import Task
from marklearn.learners.metrics import macro_f1
from marklearn.learners.settings import TrainConfig
from marklearn.model.evaluation import calibration
from marklearn.model.trained import Model, in_batches
from marklearn.model.training import train
from marklearn.study.protocol.budgets import shuffled
from marklearn.terminal import table

DATASETS, BUDGET, SEEDS = ("asrs", "imdb", "nda-solicitation", "terms-en"), 50, range(5)
LEAST_MEAN_SPEED_UP, LEAST_SPEED_UP, MOST_MEAN_COST, MOST_COST = 10, 5, 0.5, 1


def sample(pool: Sequence[Document], characters: int) -> list[Document]:
    """Return the first documents that reach this length, as raw text."""
    ends = np.cumsum([len(each.text) for each in pool])
    count = int(np.searchsorted(ends, characters)) + 1
    return [replace(each, sentences=None) for each in pool[:count]]


def seconds_a_character(
    run: Callable[..., object], texts: Sequence[Document], *rest: object
) -> float:
    began = time.process_time()
    run(texts, *rest)
    return (time.process_time() - began) / sum(len(each.text) for each in texts)


def speed_ups(dataset: str, models: Sequence[Model], characters: int) -> list[float]:
    """Time the default and `--skim`, with evidence. Each model has documents of its own."""
    encoder = open_encoder(encoder_spec(), "cpu", cached=False)
    peer = SentenceTransformer(encoder.spec.name, revision=encoder.spec.revision, device="cpu")
    test = [each for each in documents(dataset) if each.split == "test"]
    test = [test[index] for index in shuffled(test, "speed")]

    def theirs(texts: Sequence[Document]) -> None:
        cut = [text for each in texts for text in Splitter().with_sentences(each).sentence_texts()]
        peer.encode(cut, prompt=encoder.spec.prefix)

    def ours(texts: Sequence[Document], model: Model, read_all: bool) -> None:
        for batch in in_batches(texts):
            model.predict(batch, encoder, explain=True, read_all=read_all)

    peer.encode(["To warm up."])
    encoder.encode(["To warm up."], lambda _: None)
    samples = [sample(test[seed :: len(models)], characters) for seed in range(len(models))]
    skimming, reading = (
        np.mean(
            [seconds_a_character(ours, *each, way) for each in zip(samples, models, strict=True)]
        )
        for way in (False, True)
    )
    peers = seconds_a_character(theirs, sample(test, characters // 2))
    return [peers / float(reading), peers / float(skimming)]


def quality(dataset: str, model: Model) -> list[float]:
    """Return the share of documents that are encoded, and each figure before and after."""
    test = encoded(dataset, "test", encoder_spec())
    truth = Task(model.classes, test).targets(test)
    both = full = model.predictor.probabilities(test)
    if quick := model.predictor.first_pass():
        first = quick.probabilities(test)
        both = np.where(quick.settles(first)[:, None], first, full)
    return [
        100 * np.mean((full == both).all(axis=1)),
        *(100 * macro_f1(truth, each.argmax(axis=1)) for each in (full, both)),
        *(100 * calibration(each, truth)["expected_error"] for each in (full, both)),
    ]


def misses(ratios: np.ndarray, costs: np.ndarray) -> Iterator[str]:
    if gmean(ratios) < LEAST_MEAN_SPEED_UP or ratios.min() < LEAST_SPEED_UP:
        yield f"The targets are {LEAST_MEAN_SPEED_UP}x on the mean and {LEAST_SPEED_UP}x on each."
    if costs.mean() >= MOST_MEAN_COST or costs.max() >= MOST_COST:
        yield f"It should cost under {MOST_MEAN_COST} points on the mean and {MOST_COST} on each."


def main(datasets: Sequence[str], characters: int) -> None:
    encoder, rows = open_encoder(encoder_spec(), "cpu"), []
    for dataset in datasets:
        models = [
            train(training_documents(dataset, BUDGET, seed), TrainConfig(seed=seed), encoder)
            for seed in SEEDS
        ]
        # Timed first, while no word of the test documents has been looked up.
        ratios = speed_ups(dataset, models, characters)
        rows.append([*ratios, *np.mean([quality(dataset, model) for model in models], axis=0)])
    titles = ["speed-up", "skimmed", "% encoded", "macro-F1", "skimmed"]
    titles += ["calibration error", "skimmed"]
    cells = ([name, *(f"{x:.1f}" for x in row)] for name, row in zip(datasets, rows, strict=True))
    print(table(["dataset", *titles], [*cells]))
    read, skimmed, _, before, after, *_ = np.transpose(rows)
    cost = np.mean(before - after)
    print(
        f"On the mean: {gmean(read):.1f}x, and skimmed {gmean(skimmed):.1f}x for {cost:.2f} points."
    )
    if missed := [*misses(skimmed, before - after)]:
        raise SystemExit("\n".join(missed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--characters", type=int, default=70_000, help="That each model reads.")
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    arguments = parser.parse_args()
    with exit_on_failure():
        main(arguments.datasets, arguments.characters)

"""Encoding at each quality against sentence-transformers, a refit, and `--help`.

The encoders read the same sentences of the training splits in turns, so that a busy spell slows
them all. sentence-transformers comes with the `bench` extra, and runs at its defaults.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from corpora import SPECS
from peers import training_documents

from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.device import cpu_threads
from marklearn.encoders.loading import DEFAULT_QUALITY, encoder_spec, open_encoder
from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.learners.settings import TrainConfig
from marklearn.model.training import drop_test_and_leaks, train
from marklearn.terminal import table

DATASETS, REPEATS = ("asrs", "imdb"), 5
PEER = "sentence-transformers"
LEAST_SPEED_UP, MOST_REFIT_SECONDS, MOST_HELP_SECONDS = 2.5, 1, 0.3
Pools = Mapping[str, Sequence[Document]]


def seconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def encoders() -> dict[str, Callable[[list[str]], Any]]:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise MarklearnError(f"this benchmark needs {PEER}. Install the bench extra.") from None
    ours = {name: open_encoder(spec, "cpu", cached=False) for name, spec in SPECS.items()}
    default = ours[DEFAULT_QUALITY].spec
    peer = SentenceTransformer(default.name, revision=default.revision, device="cpu")
    return {
        PEER: partial(peer.encode, prompt=default.prefix),
        **{name: partial(each.encode, advance=lambda _: None) for name, each in ours.items()},
    }


def encoding(pools: Pools, size: int, rounds: int) -> Iterator[str]:
    ways, rows = encoders(), []
    for dataset, pool in pools.items():
        texts = (text for each in pool for text in Splitter().with_sentences(each).sentence_texts())
        # Distinct, since only ours would skip a repeat.
        sentences = random.Random(0).sample(list(dict.fromkeys(texts)), size * rounds + 32)
        totals = dict.fromkeys(ways, 0.0)
        for encode in ways.values():
            encode(sentences[-32:])
        for start in range(0, size * rounds, size):
            for name, encode in ways.items():
                totals[name] += seconds(encode, sentences[start : start + size])
        ratio = totals[PEER] / totals[DEFAULT_QUALITY]
        rates = [f"{size * rounds / total:.0f}" for total in totals.values()]
        rows.append([dataset, *rates, f"{ratio:.2f}x"])
        if ratio < LEAST_SPEED_UP:
            yield f"encoding {dataset} {LEAST_SPEED_UP} times as fast as {PEER}"
    print(f"{encoder_spec().name} on {cpu_threads()} threads, {size:,} sentences a call")
    print(table(["Sentences a second", *ways, "the default's speed-up"], rows))


def refits(pools: Pools, documents: int) -> Iterator[str]:
    """As the annotation page does it: the encoder is loaded, and only the last document is new."""
    encoder, rows = open_encoder(encoder_spec(), "cpu"), []

    def fit(pool: Sequence[Document]) -> None:
        train(
            drop_test_and_leaks(pool, "the pool"),
            TrainConfig(device="cpu", card_examples=0),
            encoder,
        )

    for dataset, pool in pools.items():
        fit(pool[:documents])
        times = [seconds(fit, pool[: documents + more]) for more in range(1, REPEATS + 1)]
        rows.append([dataset, f"{median(times):.2f}", f"{max(times):.2f}"])
        if median(times) >= MOST_REFIT_SECONDS:
            yield f"a refit on {dataset} in under {MOST_REFIT_SECONDS} s"
    print(table([f"Seconds to refit, from {documents} documents", "median", "slowest"], rows))


def start_up() -> Iterator[str]:
    def median_of(*arguments: str) -> float:
        call = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)
        return median(seconds(call, [sys.executable, *arguments]) for _ in range(REPEATS))

    ours, bare = median_of("-m", "marklearn", "--help"), median_of("-c", "")
    print(f"marklearn --help takes {ours:.2f} s, and Python alone {bare:.2f} s.")
    if ours >= MOST_HELP_SECONDS:
        yield f"--help in under {MOST_HELP_SECONDS} s"


def main(sentences: int, rounds: int, documents: int) -> None:
    missed = [*start_up()]
    pools = {dataset: training_documents(dataset, sys.maxsize, 0) for dataset in DATASETS}
    with TemporaryDirectory() as cache:
        # Empty, or an earlier run would have encoded the new documents.
        os.environ["MARKLEARN_CACHE"] = cache
        missed += refits(pools, documents)
    missed += encoding(pools, sentences, rounds)
    if missed:
        raise SystemExit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=1000, help="In each call of an encoder.")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--documents", type=int, default=50, help="Before the first refit.")
    with exit_on_failure():
        main(**vars(parser.parse_args()))

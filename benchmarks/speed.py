"""Encoding at each quality against sentence-transformers, a refit, and `--help`.

The encoders read the same sentences of the training splits in turns, so that a busy spell slows
them all. sentence-transformers comes with the `bench` extra, and runs at its defaults.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from corpora import SPECS
from peers import training_documents
from sklearn.preprocessing import normalize

from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.device import cpu_threads
from marklearn.encoders.loading import DEFAULT_QUALITY, encoder_spec, open_encoder
from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.learners.settings import TrainConfig
from marklearn.model.training import drop_test_and_leaks, train
from marklearn.terminal import table

DATASETS, REPEATS = ("asrs", "imdb"), 5
PEER, INT8_PEER = "sentence-transformers", "with OpenVINO in int8"
CALIBRATION_SENTENCES = 300
LEAST_SPEED_UP, MOST_REFIT_SECONDS, MOST_HELP_SECONDS = 2.5, 1, 0.3
Pools = Mapping[str, Sequence[Document]]
Encode = Callable[[list[str]], Any]


def seconds(call: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - began


def sentences_of(pool: Sequence[Document]) -> list[str]:
    """Return distinct ones, since only our encoders would skip a repeat."""
    texts = (text for each in pool for text in Splitter().with_sentences(each).sentence_texts())
    return list(dict.fromkeys(texts))


def start_openvino(python: str, spec: EncoderSpec, calibration: list[str]) -> Encode:
    """Start that back end in its own environment. It ends with this process."""
    script = Path(__file__).with_name("speed_openvino.py")
    peer = subprocess.Popen(
        [python, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    )
    print(json.dumps([spec.name, spec.revision, spec.prefix, calibration]), file=peer.stdin)

    def encode(sentences: list[str]) -> np.ndarray:
        print(json.dumps(sentences), file=peer.stdin)
        if not (answer := peer.stdout and peer.stdout.readline()):
            raise MarklearnError(f"{script.name} failed under {python}. Its message is above.")
        return np.frombuffer(bytes.fromhex(answer), "<f4").reshape(len(sentences), -1)

    return encode


def encoders(pools: Pools, openvino: str | None) -> dict[str, Encode]:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise MarklearnError(f"this benchmark needs {PEER}. Install the bench extra.") from None
    ours = {name: open_encoder(spec, "cpu", cached=False) for name, spec in SPECS.items()}
    default = ours[DEFAULT_QUALITY].spec
    peer = SentenceTransformer(default.name, revision=default.revision, device="cpu")
    ways: dict[str, Encode] = {PEER: partial(peer.encode, prompt=default.prefix)}
    if openvino:
        sentences = [text for pool in pools.values() for text in sentences_of(pool)]
        calibration = random.Random(1).sample(sentences, CALIBRATION_SENTENCES)
        ways[INT8_PEER] = start_openvino(openvino, default, calibration)
    return ways | {
        name: partial(each.encode, advance=lambda _: None) for name, each in ours.items()
    }


def error(vectors: np.ndarray, exact: np.ndarray) -> float:
    """Return the error of the vectors' directions, as a share of the spread between sentences."""
    vectors, exact = normalize(vectors), normalize(exact)
    return float(np.linalg.norm(vectors - exact) / np.linalg.norm(exact - exact.mean(axis=0)))


def encoding(pools: Pools, size: int, rounds: int, openvino: str | None) -> Iterator[str]:
    ways, rows = encoders(pools, openvino), []
    for dataset, pool in pools.items():
        sentences = random.Random(0).sample(sentences_of(pool), size * rounds + 32)
        totals = dict.fromkeys(ways, 0.0)
        warm_up = {name: encode(sentences[-32:]) for name, encode in ways.items()}
        for name in (DEFAULT_QUALITY, INT8_PEER) if openvino else ():
            print(f"{dataset}, {name}: an error of {error(warm_up[name], warm_up[PEER]):.0%}.")
        for start in range(0, size * rounds, size):
            for name, encode in ways.items():
                totals[name] += seconds(encode, sentences[start : start + size])
        ratio = totals[PEER] / totals[DEFAULT_QUALITY]
        rates = [f"{size * rounds / total:.0f}" for total in totals.values()]
        rows.append([dataset, *rates, f"{ratio:.2f}x"])
        if ratio < LEAST_SPEED_UP:
            yield f"encoding {dataset} {LEAST_SPEED_UP} times as fast as {PEER}"
        if totals.get(INT8_PEER, np.inf) <= totals[DEFAULT_QUALITY]:
            yield f"encoding {dataset} faster than {PEER} {INT8_PEER}"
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


def main(sentences: int, rounds: int, documents: int, openvino: str | None) -> None:
    missed = [*start_up()]
    pools = {dataset: training_documents(dataset, sys.maxsize, 0) for dataset in DATASETS}
    with TemporaryDirectory() as cache:
        # Empty, or an earlier run would have encoded the new documents.
        os.environ["MARKLEARN_CACHE"] = cache
        missed += refits(pools, documents)
    missed += encoding(pools, sentences, rounds, openvino)
    if missed:
        raise SystemExit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=1000, help="In each call of an encoder.")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--documents", type=int, default=50, help="Before the first refit.")
    parser.add_argument("--openvino", help="The Python of an environment with that back end.")
    with exit_on_failure():
        main(**vars(parser.parse_args()))

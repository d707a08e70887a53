"""The time and memory of `train` and `predict`, and `predict` against sentence-transformers.

Every way reads the same documents in turns, from raw text and without a cache, so that a busy
spell slows them all. sentence-transformers comes with the `bench` extra, and runs at its defaults.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from peers import documents, training_documents

from marklearn.corpus.record import Document
from marklearn.corpus.schema import write_jsonl
from marklearn.corpus.sentences import Splitter
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.device import cpu_threads
from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.learners.auto.tuned import Branched
from marklearn.learners.metrics import macro_f1
from marklearn.learners.settings import TrainConfig
from marklearn.model.storage import load_model
from marklearn.model.trained import Model
from marklearn.model.training import train
from marklearn.terminal import table

# Its reports have about 220 words.
DATASET, TRAINED, PAGE, ROUNDS = "asrs", 300, 50, 2
PEER, INT8_PEER = "sentence-transformers, float32", "sentence-transformers, OpenVINO in int8"
CALIBRATION_SENTENCES, SHORT_WORDS, GROWTH = 300, 4, 10
LEAST_SPEED_UPS = {"default": 5, "default, --skim": 20}
MOST_TRAIN_SECONDS, MOST_REFIT_SECONDS, MOST_MEMORY_GROWTH = 120, 1, 1.2
Way = Callable[[Sequence[Document]], list]


def command(*arguments: object) -> tuple[float, float]:
    """Run marklearn with an empty cache, and return its seconds and peak gigabytes."""
    with TemporaryDirectory() as cache:
        began, env = time.monotonic(), os.environ | {"MARKLEARN_CACHE": cache}
        line = [sys.executable, "-m", "marklearn", *map(str, arguments)]
        _, status, usage = os.wait4(subprocess.Popen(line, stdout=sys.stderr, env=env).pid, 0)
    if status:
        raise MarklearnError(f"marklearn {arguments[0]} failed. Its message is above.")
    return time.monotonic() - began, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def training(folder: Path) -> Iterator[str]:
    write_jsonl(folder / "train.jsonl", training_documents(DATASET, TRAINED, 0))
    ways = {"default": [], "frozen": ["--finetune", "none"], "fast": ["--quality", "fast"]}
    for way, flags in ways.items():
        seconds, memory = command("train", folder / "train.jsonl", "-o", folder / way, *flags)
        kind = "tuned" if isinstance(load_model(folder / way).predictor, Branched) else "frozen"
        print(f"train, {way}: {seconds:.0f} s and {memory:.1f} GB. The model is {kind}.")
        if seconds > MOST_TRAIN_SECONDS:
            yield f"train in {MOST_TRAIN_SECONDS} s"


def refits() -> Iterator[str]:
    """As the annotation page does it, once the latest document has been encoded."""
    config, pool = TrainConfig(device="cpu").frozen(), training_documents(DATASET, PAGE + 5, 0)
    encoder, times = config.open_encoder(), []
    for size in range(len(pool), PAGE - 1, -1):
        began = time.perf_counter()
        train(pool[:size], config, encoder)
        times.append(time.perf_counter() - began)
    print(f"A refit on {PAGE} documents: {median(times[1:]):.2f} s.")
    if median(times[1:]) > MOST_REFIT_SECONDS:
        yield f"a refit in {MOST_REFIT_SECONDS} s"


def sentences_of(some: Sequence[Document]) -> list[str]:
    """Return distinct ones, since our encoders would skip a repeat."""
    texts = (text for each in some for text in Splitter().with_sentences(each).sentence_texts())
    return list(dict.fromkeys(texts))


def openvino_way(python: str, spec: EncoderSpec) -> Way:
    """Start that back end in its own environment. It ends with this process."""
    script = Path(__file__).with_name("speed_openvino.py")
    peer = subprocess.Popen(
        [python, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    )
    calibration = sentences_of(training_documents(DATASET, PAGE, 0))[:CALIBRATION_SENTENCES]
    print(json.dumps([spec.name, spec.revision, spec.prefix, calibration]), file=peer.stdin)

    def encode(some: Sequence[Document]) -> list:
        print(json.dumps(sentences_of(some)), file=peer.stdin)
        if not (peer.stdout and peer.stdout.readline()):
            raise MarklearnError(f"{script.name} failed under {python}. Its message is above.")
        return []

    return encode


def our_way(model: Model, read_all: bool = True) -> Way:
    encoder = model.open_encoder("cpu", cached=False)
    predict = partial(model.predict, encoder=encoder, explain=True, read_all=read_all)
    return lambda some: [model.label_for(each.probabilities) for each in predict(some) if each]


def prediction(folder: Path, openvino: str | None) -> Iterator[str]:
    from sentence_transformers import SentenceTransformer

    models = {way: load_model(folder / way) for way in ("default", "frozen", "fast")}
    spec = models["frozen"].encoder_spec
    peer = SentenceTransformer(spec.name, revision=spec.revision, device="cpu")
    ways: dict[str, Way] = {
        PEER: lambda some: [*peer.encode(sentences_of(some), prompt=spec.prefix)[:0]],
        **({INT8_PEER: openvino_way(openvino, spec)} if openvino else {}),
        **{way: our_way(model) for way, model in models.items()},
        "default, --skim": our_way(models["default"], read_all=False),
    }
    test = [replace(each, sentences=None) for each in documents(DATASET) if each.split == "test"]
    seconds = dict.fromkeys(ways, 0.0)
    labels: dict[str, list] = {way: [] for way in ways}
    for call in ways.values():
        call(training_documents(DATASET, 20, 1))
    rounds = [test[start::ROUNDS] for start in range(ROUNDS)]
    for some in rounds:
        for way, call in ways.items():
            began = time.perf_counter()
            labels[way] += call(some)
            seconds[way] += time.perf_counter() - began

    truth = np.array([each.label for some in rounds for each in some])
    f1 = {way: f"{100 * macro_f1(truth, np.array(own)):.1f}" for way, own in labels.items() if own}
    rows = [
        [way, f"{len(test) / own:.1f}", f"{seconds[PEER] / own:.1f}", f1.get(way, "")]
        for way, own in seconds.items()
    ]
    print(table([f"{cpu_threads()} threads", "documents a second", "speed-up", "macro-F1"], rows))
    for way, least in LEAST_SPEED_UPS.items():
        if seconds[PEER] / seconds[way] < least:
            yield f"{way} at {least} times {PEER}"
    if seconds.get(INT8_PEER, np.inf) < seconds["default"]:
        yield f"the default ahead of {INT8_PEER}"


def memory(folder: Path, count: int) -> Iterator[str]:
    """The documents are distinct runs of a few words, so that this takes a minute."""
    words = [word for each in documents(DATASET) for word in each.text.split()]
    texts = dict.fromkeys(" ".join(words[at : at + SHORT_WORDS]) for at in range(len(words)))
    peaks = []
    for size in (count // GROWTH, count):
        data = folder / f"{size}.jsonl"
        write_jsonl(data, (Document(index, text) for index, text in enumerate(islice(texts, size))))
        flags = "--explain", "-o", folder / f"{size}.csv"
        seconds, peak = command("predict", folder / "default", data, *flags)
        print(f"predict, {size:,} short documents: {seconds:.0f} s and {peak:.2f} GB.")
        peaks.append(peak)
    if peaks[1] > MOST_MEMORY_GROWTH * peaks[0]:
        yield "flat memory"


def main(openvino: str | None, documents: int) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # The commands go first, since a child's peak memory starts at its parent's.
        steps = training(folder), memory(folder, documents), refits(), prediction(folder, openvino)
        if missed := [miss for step in steps for miss in step]:
            raise SystemExit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--openvino", help="The Python of an environment with that back end.")
    parser.add_argument("--documents", type=int, default=20_000, help="For the test of memory.")
    with exit_on_failure():
        main(**vars(parser.parse_args()))

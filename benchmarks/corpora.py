"""The public corpora, encoded as `train` would, and `auto` fitted on them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache

import numpy as np
from peers import documents

from marklearn.corpus.record import Label
from marklearn.corpus.sentences import Splitter
from marklearn.corpus.sources.card import Card, read_card
from marklearn.encoders.base import EncodedCorpus, EncoderSpec, encode_documents
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.learners import fit, single_threaded
from marklearn.learners.auto.tuning import open_trunk
from marklearn.learners.base import Predictor, Task
from marklearn.learners.metrics import decide, macro_f1
from marklearn.learners.settings import LearnerSettings
from marklearn.study.protocol.budgets import document_sequence
from marklearn.version import LIBRARY

# Bytes of the frozen layers' work that the fits on one corpus share.
_ROOM = 3_000_000_000


@cache
def card(name: str) -> Card:
    return read_card(LIBRARY / "datasets" / f"{name}.toml")


def classes_of(name: str) -> Sequence[Label]:
    return sorted({label for each in documents(name) for label in each.labels})


@cache
def encoded(name: str, *splits: str) -> EncodedCorpus:
    """Return these splits, or without any the whole corpus."""
    language = card(name).language
    chosen = (each for each in documents(name) if not splits or each.split in splits)
    own = [*map(Splitter(language).with_sentences, chosen)]
    return encode_documents(open_encoder(encoder_spec(language=language)), own, f"Encoding {name}")


def described_task(name: str, pool: EncodedCorpus, budget: int, seed: int) -> Task:
    """Return the seed's first documents, with the card's descriptions if it has any."""
    train = pool.take(document_sequence(pool.documents, seed)[:budget])
    descriptions = [card(name).descriptions.get(str(label), "") for label in classes_of(name)]
    return Task(classes_of(name), train, seed=seed, descriptions=descriptions)


@dataclass(frozen=True)
class Run:
    probabilities: np.ndarray
    is_tuned: bool
    # The cross-validated macro-F1 of the training documents, in per cent, if there are any.
    estimate: float
    # CPU time of the fit, without reading the sentences that an earlier fit has read.
    seconds: float


def run_auto(name: str, task: Task, held_out: EncodedCorpus, finetune: str = "auto") -> Run:
    shared = _shared(name.partition("-")[0], held_out.encoder.spec)
    task = replace(task, settings=LearnerSettings(finetune=finetune), shared=shared)
    with single_threaded():
        began = time.process_time()
        predictor = fit("auto", task)
        seconds = time.process_time() - began
        encoder = predictor.encoder(held_out.encoder)
        if is_tuned := encoder is not held_out.encoder:
            held_out = encode_documents(encoder, held_out.documents)
        return Run(predictor.probabilities(held_out), is_tuned, _estimate(task, predictor), seconds)


def _estimate(task: Task, predictor: Predictor) -> float:
    if not task.train or (left_out := predictor.out_of_fold) is None:
        return np.nan
    rows = ~np.isnan(left_out).any(axis=1)
    return 100 * macro_f1(task.targets(task.train)[rows], decide(left_out[rows], task.multi_label))


@lru_cache(maxsize=1)
def _shared(corpus: str, spec: EncoderSpec) -> dict:
    trunk = open_trunk(spec, _ROOM)
    return {trunk.spec: trunk}

"""Auto with descriptions and 10 documents, against a zero-shot model, on samples of the suite.

The peer takes about 40 minutes on one core, so its probabilities are kept in zero_shot.json.
"""

import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from corpora import described_task, encoded
from scipy.stats import sem
from suite import SEEDS, TASKS

from marklearn.encoders.base import EncodedCorpus
from marklearn.encoders.device import has_bfloat16, torch_device
from marklearn.errors import MarklearnError, exit_on_failure
from marklearn.files import json_digest, read_json, write_json
from marklearn.learners import fit, single_threaded
from marklearn.learners.base import Task
from marklearn.learners.metrics import decide, macro_f1
from marklearn.study.protocol.budgets import stratified_subset
from marklearn.terminal import note, table

PEER, KEPT = "facebook/bart-large-mnli", Path(__file__).with_name("zero_shot.json")
BUDGET = 10
# It reads a document once for each class, so the long NDAs have smaller samples.
SAMPLE, SAMPLES = 50, {"nda-solicitation": 16, "nda-retention": 16, "nda-provisions": 6}


@cache
def peer() -> Any:
    from transformers import pipeline

    device = torch_device("auto")
    dtype = "bfloat16" if has_bfloat16(device) else "float32"
    return pipeline("zero-shot-classification", PEER, device=device, dtype=dtype)


def draw(name: str) -> tuple[list[Task], EncodedCorpus]:
    """Return each seed's task, and a sample of the test split in proportion to the classes."""
    corpus = encoded(name)
    pool, test = corpus.of_split("train"), corpus.of_split("test")
    sample = test.take(stratified_subset(test.documents, SAMPLES.get(name, SAMPLE)))
    return [described_task(name, pool, BUDGET, seed) for seed in SEEDS], sample


def run_peer(task: Task, texts: list[str]) -> dict[str, object]:
    """Each description is a hypothesis. A document's probabilities are one line of text."""
    hypotheses = list(task.descriptions)
    answers = peer()(texts, hypotheses, hypothesis_template="{}", multi_label=task.multi_label)
    scores = (dict(zip(each["labels"], each["scores"], strict=True)) for each in answers)
    rows = [" ".join(f"{own[each]:.4f}" for each in hypotheses) for own in scores]
    return {"dtype": str(peer().dtype), "probabilities": rows}


def peer_probabilities(name: str, task: Task, sample: EncodedCorpus, recompute: bool) -> np.ndarray:
    """Return [documents, classes]."""
    texts = [each.text for each in sample.documents]
    digest = json_digest([PEER, texts, task.descriptions])[:16]
    if recompute:
        note(f"{PEER} is reading {len(texts)} documents of {name}.")
        computed = {"hash": digest} | run_peer(task, texts)
        write_json(KEPT, read_json(KEPT) | {name: computed})
    if (kept := read_json(KEPT).get(name, {})).get("hash") != digest:
        raise MarklearnError(
            f"{KEPT}: it lacks these documents and descriptions of {name}. Give --recompute."
        )
    return np.loadtxt(kept["probabilities"], ndmin=2)


def measure(name: str, recompute: bool) -> tuple[int, float, float]:
    """Return the sample's size, the peer's macro-F1, and the mean of ours over the seeds."""
    tasks, sample = draw(name)
    theirs = peer_probabilities(name, tasks[0], sample, recompute)
    with single_threaded():
        ours = [fit("auto", task).probabilities(sample) for task in tasks]
    truth, multi_label = tasks[0].targets(sample), tasks[0].multi_label
    scores = [100 * macro_f1(truth, decide(each, multi_label)) for each in (theirs, *ours)]
    return len(sample), scores[0], float(np.mean(scores[1:]))


def main(tasks: Sequence[str], recompute: bool) -> None:
    sizes, theirs, ours = np.transpose([measure(name, recompute) for name in tasks])
    columns = [*tasks, "mean"], [*sizes.astype(int), ""]
    figures = ([f"{x:.1f}" for x in (*each, each.mean())] for each in (theirs, ours))
    rows = [*zip(*columns, *figures, strict=True)]
    print(table(["Macro-F1", "documents", PEER, f"auto at {BUDGET}"], rows))
    leads = ours - theirs
    print(f"Auto leads by {leads.mean():+.1f} ± {sem(leads):.1f}, over the tasks.")
    if leads.mean() <= 0:
        raise SystemExit("The target is a lead on the mean.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--recompute", action="store_true", help="Each task is kept as it ends.")
    with exit_on_failure():
        main(**vars(parser.parse_args()))

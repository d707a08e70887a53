"""How well the evidence on IMDb agrees with its human rationales, against labels-only's own."""

import argparse
from dataclasses import replace

import numpy as np

from marklearn.corpus.sources import fetch
from marklearn.encoders import DEFAULT_ENCODER
from marklearn.encoders.base import EncoderSpec, encode_documents
from marklearn.encoders.loading import open_encoder
from marklearn.errors import exit_on_failure
from marklearn.learners.settings import TrainConfig
from marklearn.model import training
from marklearn.model.evaluation import evidence_quality
from marklearn.study.protocol.budgets import document_sequence
from marklearn.terminal import table
from marklearn.version import LIBRARY

BUDGETS, SEEDS = (10, 50, 310), range(5)
FIGURES = ("auprc", "comprehensiveness", "sufficiency", "share_of_sentences")
TARGET_GAIN = 0.10


def main(split: str) -> None:
    _, documents = fetch(LIBRARY / "datasets" / "imdb.toml")
    pool = [document for document in documents if document.split == "train"]
    encoder = open_encoder(EncoderSpec(DEFAULT_ENCODER))
    held_out = encode_documents(encoder, [d for d in documents if d.split == split], "Encoding")

    rows, misses = [], []
    for budget in BUDGETS:
        scores: dict[str, list[list[float]]] = {}
        for seed in SEEDS:
            train = [pool[index] for index in document_sequence(pool, seed)[:budget]]
            models = {
                method: training.train(train, TrainConfig(method=method, seed=seed), encoder)
                for method in ("labels-only", "lwr-rc", "auto")
            }
            models["auto, no highlighter"] = replace(models["auto"], highlighter=None)
            for name, model in models.items():
                predicted = model.predictor.probabilities(held_out).argmax(axis=1)
                quality = evidence_quality(model, held_out, predicted)
                scores.setdefault(name, []).append([quality[figure] for figure in FIGURES])
        means = {name: np.mean(values, axis=0) for name, values in scores.items()}
        for name, mean in means.items():
            gain = mean[0] - means["labels-only"][0]
            rows.append([budget, name, f"{gain:+.3f}", *(f"{value:.3f}" for value in mean)])
            if name == "auto" and gain < TARGET_GAIN:
                misses.append(budget)
    print(table(["documents", "model", "auprc_gain", *FIGURES], rows))
    if misses:
        raise SystemExit(f"The gain is below {TARGET_GAIN} at {misses} documents.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    with exit_on_failure():
        main(parser.parse_args().split)

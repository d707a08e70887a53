"""How well the listed evidence agrees with human rationales, and how long it is."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from corpora import encoded
from peers import training_documents

from marklearn.corpus.record import Document
from marklearn.encoders.loading import encoder_spec, open_encoder
from marklearn.errors import exit_on_failure
from marklearn.learners.settings import TrainConfig
from marklearn.model import training
from marklearn.model.evaluation import evidence_quality
from marklearn.model.trained import Model
from marklearn.terminal import table

DATASETS = (
    *("imdb", "nda-solicitation", "nda-retention", "terms-en"),
    *("laptop-support", "privacy-policies", "exploration"),
)
BUDGET, SEEDS = 50, range(3)
FIGURES = ("auprc", "comprehensiveness", "sufficiency", "share_of_sentences")
TARGET_GAIN, LONGEST = 0.10, 1.3


def trained(dataset: str, seed: int, method: str = "auto") -> Model:
    config, encoder = TrainConfig(method=method, seed=seed), open_encoder(encoder_spec())
    return training.train(training_documents(dataset, BUDGET, seed), config, encoder)


def agreement(model: Model, documents: Sequence[Document], read_all: bool) -> list[float]:
    """Return the listed sentences' F1 against the highlighted ones, and their relative number."""
    predictions = model.predict(documents, model.open_encoder(), explain=True, read_all=read_all)
    pairs: list[tuple[bool, bool]] = []
    for document, prediction in zip(documents, predictions, strict=True):
        assert prediction and document.sentences
        starts = {each["start"] for each in prediction.evidence}
        is_listed = [span.start in starts for span in document.sentences]
        pairs += zip(is_listed, document.rationale_flags(), strict=True)
    listed, marked = np.transpose(pairs)
    return [
        200 * (listed & marked).sum() / (listed.sum() + marked.sum()),
        listed.sum() / marked.sum(),
    ]


def lengths(datasets: Sequence[str], split: str) -> Iterator[str]:
    rows = []
    for dataset in datasets:
        held_out = [d for d in encoded(dataset, split, encoder_spec()).documents if d.rationales]
        runs = []
        for model in (trained(dataset, seed) for seed in SEEDS):
            record = model.training.model_copy(update={"highlighted_share": None})
            ways = (replace(model, training=record), True), (model, True), (model, False)
            runs.append([agreement(each, held_out, read_all) for each, read_all in ways])
        means = np.mean(runs, axis=0)
        rows.append([dataset, *(f"{f1:.1f} at {length:.2f}x" for f1, length in means)])
        (before, _), (f1, length), _ = means
        if f1 <= before or length > LONGEST:
            yield f"{dataset}: an F1 of {f1:.1f} against {before:.1f}, at {length:.2f}x."
    print(table(["Sentence F1 and length", "version 2's rule", "default", "--skim"], rows))


def against_labels_only(split: str) -> Iterator[str]:
    held_out, means = encoded("imdb", split, encoder_spec()), {}
    for method in ("labels-only", "lwr-rc", "auto"):
        runs = []
        for model in (trained("imdb", seed, method) for seed in SEEDS):
            predicted = model.predictor.probabilities(held_out).argmax(axis=1)
            quality = evidence_quality(model, held_out, predicted)
            runs.append([quality[figure] for figure in FIGURES])
        means[method] = np.mean(runs, axis=0)
    rows = [[method, *(f"{each:.3f}" for each in mean)] for method, mean in means.items()]
    print(table(["IMDb", *FIGURES], rows))
    if (gain := means["auto"][0] - means["labels-only"][0]) < TARGET_GAIN:
        yield f"Auto's AUPRC is {gain:.3f} above labels-only's, and the target is {TARGET_GAIN}."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    chosen = parser.parse_args()
    with exit_on_failure():
        missed = [*lengths(chosen.datasets, chosen.split)]
        missed += against_labels_only(chosen.split) if "imdb" in chosen.datasets else ()
        if missed:
            raise SystemExit("\n".join(missed))

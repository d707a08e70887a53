"""Estimates of the device hours and storage of the `paper-gpu` study, from rates measured here.

It fine-tunes BERT-base's shape, from random weights, on a sample of each of the preset's corpora.
The hours are those of one cell at a time.
"""

import argparse
import json
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers
from ruamel.yaml import YAML
from transformers import AutoTokenizer, BertConfig, BertModel

from marklearn.corpus.merge import merge
from marklearn.corpus.record import Document
from marklearn.corpus.sentences import Splitter
from marklearn.corpus.sources import fetch
from marklearn.encoders import DEFAULT_ENCODER
from marklearn.encoders.base import EncoderSpec, encode_documents, unencoded
from marklearn.encoders.device import peak_memory_mb, torch_device
from marklearn.encoders.loading import open_encoder
from marklearn.encoders.torch.tunable import TunableEncoder, TunedEncoder
from marklearn.errors import exit_on_failure
from marklearn.learners.base import Task
from marklearn.learners.finetune.checkpoint import FileCheckpoint
from marklearn.learners.finetune.trainer import Trainer
from marklearn.learners.lwr_rc import UNTUNED_LAMBDAS
from marklearn.learners.lwr_rc.training import RankingObjective
from marklearn.learners.rb_wavg.training import WeightingObjective
from marklearn.study.protocol.budgets import stratified_subset
from marklearn.study.protocol.cells import Splits, run_cell
from marklearn.study.protocol.plan import Plan
from marklearn.study.results import Cell
from marklearn.study.settings import Settings, TrainSettings
from marklearn.study.workspace.presets import PRESETS
from marklearn.terminal import table

REPOSITORY = Path(__file__).parents[1]
SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Rates:
    """Documents a second, and seconds."""

    ranking: float
    weighting: float
    # In the precision of training, after each epoch.
    validation: float
    # In float32 and whole, once a cell has been trained.
    scoring: float
    loading_seconds: float

    def seconds(self, cell: Cell, settings: TrainSettings, validation: int, test: int) -> float:
        """Checkpoints aside."""
        training = cell.budget / (self.weighting if cell.method == "rb-wavg" else self.ranking)
        scored = min(validation, settings.validation_ratio * cell.budget or validation)
        each_epoch = training + scored / self.validation
        once = 2 * self.loading_seconds + (validation + test) / self.scoring
        return epochs_of(cell, settings) * each_epoch + once


def epochs_of(cell: Cell, settings: TrainSettings) -> int:
    points = len(set(settings.lambdas)) ** 2 if cell.method == "lwr-rc" else 1
    return points * settings.epochs


def preset_settings() -> Settings:
    values = YAML(typ="safe").load(REPOSITORY / "params.yaml")
    for name, value in PRESETS["paper-gpu"].items():
        group, key = name.split(".")
        values[group][key] = value
    return Settings.model_validate(values)


def timed(work: Callable[[], object]) -> float:
    """Each work ends by fetching its result, so a GPU has finished too."""
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def sampled(documents: Sequence[Document], size: int) -> list[Document]:
    splits = ([each for each in documents if each.split == split] for split in SPLITS)
    chosen = (split[index] for split in splits for index in stratified_subset(split, size))
    return list(map(Splitter().with_sentences, chosen))


def trainer_for(task: Task, is_weighting: bool) -> Trainer:
    encoder = TunableEncoder(task.train.encoder.spec, task.device, is_weighting)
    encoder.prepare(task.settings.finetune, task.settings.gradient_checkpointing)
    if is_weighting:
        return Trainer(task, encoder, WeightingObjective(task, encoder.width))
    return Trainer(task, encoder, RankingObjective(task, UNTUNED_LAMBDAS, encoder.width))


def training_rate(trainer: Trainer) -> float:
    train = trainer.task.train
    float(trainer.step(train.take([0]))["loss"])
    return len(train) / timed(partial(trainer.epoch, 1))


def measure(task: Task, splits: Splits) -> tuple[Rates, Trainer]:
    weighting = training_rate(trainer_for(task, is_weighting=True))
    trainer = trainer_for(task, is_weighting=False)
    ranking = training_rate(trainer)
    read = splits.validation.keep_sentences(
        splits.validation.positions < (task.settings.max_sentences or float("inf"))
    )
    validation = len(read) / timed(partial(encode_documents, trainer.encoder, read.documents))
    reader = TunedEncoder(task.train.encoder.spec, {}, task.device)
    loading = timed(partial(reader.encode, ["It loads on first use."], lambda _: None))
    scoring = len(splits.test) / timed(partial(encode_documents, reader, splits.test.documents))
    return Rates(ranking, weighting, validation, scoring, loading), trainer


def checkpoint_cost(trainer: Trainer, path: Path) -> tuple[float, int]:
    """Seconds and bytes. Like a real one, it holds the best epoch's weights too."""
    best = {f"best:{name}": weight for name, weight in trainer.snapshot().items()}
    seconds = timed(lambda: FileCheckpoint(path).save(trainer.state() | best, {}))
    return seconds, path.stat().st_size


def main(device: str, sample: int | None, scratch: Path) -> None:
    transformers.logging.disable_progress_bar()
    device, settings = torch_device(device), preset_settings()
    sample, train = sample or (2 if device == "cpu" else 50), settings.train
    learner = train.for_learners()
    # The default encoder has BERT's vocabulary, and is a smaller download.
    AutoTokenizer.from_pretrained(DEFAULT_ENCODER).save_pretrained(scratch)
    BertModel(BertConfig()).save_pretrained(scratch)
    reading = settings.encode.model_dump(include={"pooling", "max_tokens"})
    encoder = open_encoder(EncoderSpec(str(scratch), **reading), device, cached=False)

    rate_rows, sizes = [], {}
    for name, card in settings.fetch.datasets.items():
        documents = merge(fetch(REPOSITORY / card)[1]).documents
        splits = Splits.of(unencoded(encoder, sampled(documents, sample)))
        task = Task(splits.classes, splits.pool, settings=learner, device=device)
        rates, trainer = measure(task, splits)
        saving, checkpoint_bytes = checkpoint_cost(trainer, scratch / "checkpoint")
        interval = trainer.checkpoint_interval
        del trainer
        *speeds, _ = asdict(rates).values()
        rate_rows.append([name, *(f"{each:.1f}" for each in (*speeds, saving))])

        cells = Plan.checked(settings, documents, name).curve_cells()
        tuned = [cell for cell in cells if train.fine_tunes(cell.method)]
        held_out = [sum(each.split == split for each in documents) for split in SPLITS[1:]]
        epochs = sum(epochs_of(cell, train) for cell in tuned)
        hours = sum(rates.seconds(cell, train, *held_out) for cell in tuned) / 3600
        saves = min(epochs, hours * 3600 / interval)
        sizes[name] = [len(cells), len(tuned), epochs, saves, hours, saves * saving / 3600]

    # A real cell, on the last corpus's sample, checks the sum and gives a result's size.
    cell = Cell("lwr-rc-dvm", min(sample, train.budgets[0]), 0)
    peak, began = peak_memory_mb(device), time.perf_counter()
    result = run_cell(cell, splits.pool.take(range(cell.budget)), splits, learner, device)
    took, expected = time.perf_counter() - began, rates.seconds(cell, train, sample, sample)

    card = torch.cuda.get_device_name() if device == "cuda" else device
    print(f"{card}. Documents a second over {sample} documents, and a checkpoint's seconds:")
    titles = ["LwR-RC training", "RB-WAVG training", "validation", "scoring", "checkpoint"]
    print(table(["dataset", *titles], rate_rows))
    sizes["all"] = [sum(column) for column in zip(*sizes.values(), strict=True)]
    titles = [
        "cells",
        "fine-tuned",
        "epochs",
        "checkpoints",
        "hours computing",
        "hours checkpointing",
    ]
    rows = [[name, *(f"{each:,.0f}" for each in row)] for name, row in sizes.items()]
    print("Estimated for the whole study:")
    print(table(["dataset", *titles], rows))
    all_cells, _, _, all_saves, *_ = sizes["all"]
    result_bytes = len(json.dumps(asdict(result), indent=2))
    print(
        f"A real cell took {took:.1f} s, and these rates give it {expected:.1f} s.\n"
        f"Peak memory is {peak / 1e3:.1f} GB. A running cell's checkpoint is "
        f"{checkpoint_bytes / 1e9:.2f} GB, and twice that while it is replaced: "
        f"at most {all_saves * checkpoint_bytes / 1e12:.1f} TB are written in all.\n"
        f"The cells' results, which stay, are at most {all_cells * result_bytes / 1e6:.0f} MB."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["auto", "cpu", "cuda", "mps"], default="auto")
    parser.add_argument("--sample", type=int, help="Documents a split: 2 on a CPU, and else 50.")
    arguments = parser.parse_args()
    with exit_on_failure(), TemporaryDirectory() as folder:
        main(arguments.device, arguments.sample, Path(folder))

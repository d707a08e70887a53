"""Training an encoder end to end under a method's losses, an epoch at a time."""

import math
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import torch
from sklearn.utils import resample
from torch import Tensor, nn

from marklearn.encoders import TFIDF
from marklearn.encoders.base import EncodedCorpus, encode_documents
from marklearn.encoders.device import memory_explained, peak_memory_mb, repeatable
from marklearn.encoders.torch.tunable import TunableEncoder
from marklearn.errors import InputError
from marklearn.learners.base import Predictor, Task, Trace, strip_prefix
from marklearn.learners.finetune import Tuned
from marklearn.learners.metrics import decide, log_loss, micro_f1
from marklearn.terminal import note, progress

# A head starts from nothing, so it must move faster than the pretrained layers.
_HEAD_RATE_FACTOR = 20
# Checkpoints are spaced to average this rate at most: about six minutes apart for all of BERT.
_CHECKPOINT_BYTES_A_SECOND = 5_000_000
_MEMORY_REMEDY = (
    "Lower batch_documents, max_sentences or max_tokens, turn gradient_checkpointing on, or set "
    "finetune to a few top layers."
)


class Objective(nn.Module, ABC):
    """A method's layers above the encoder, and its losses."""

    # Its point of the grid.
    fitted_params: Mapping[str, float]

    @abstractmethod
    def losses(self, encoder: TunableEncoder, batch: EncodedCorpus) -> dict[str, Tensor]:
        """Return the losses as means over the batch. The one named "loss" is minimised."""

    @abstractmethod
    def predictor(self) -> Predictor:
        """Return a predictor of the present weights, over vectors of `TunableEncoder.encode`."""


@dataclass
class _Progress:
    """The state that a checkpoint holds beside the weights."""

    # For each point of the grid that has begun, a row for each epoch done.
    histories: list[list[dict[str, float]]] = field(default_factory=list)
    best_point: int = 0
    best_epoch: int = 0
    peak_memory_mb: float = 0.0

    def is_best(self, row: Mapping[str, float]) -> bool:
        """Rank by validation accuracy and then loss. Without validation, the latest wins."""
        if not self.best_epoch or "validation_loss" not in row:
            return True
        best = self.histories[self.best_point][self.best_epoch - 1]
        rank = [(each["validation_accuracy"], -each["validation_loss"]) for each in (row, best)]
        return rank[0] > rank[1]


class Trainer:
    """One point of the grid: an encoder, the objective above it, and their optimiser."""

    def __init__(self, task: Task, encoder: TunableEncoder, objective: Objective) -> None:
        self.task, self.encoder, self.objective = task, encoder, objective.to(encoder.device)
        both = nn.ModuleDict({"encoder": encoder, "objective": objective})
        self.weights = {name: each for name, each in both.named_parameters() if each.requires_grad}
        rate = task.settings.encoder_learning_rate
        groups = [
            {
                "params": [w for k, w in self.weights.items() if ("encoder.model." in k) == is_old],
                "lr": rate if is_old else rate * _HEAD_RATE_FACTOR,
            }
            for is_old in (True, False)
        ]
        self.optimiser = torch.optim.Adam(groups, fused=True)
        self._rates = [group["lr"] for group in self.optimiser.param_groups]

    @property
    def checkpoint_interval(self) -> int:
        """The least seconds between checkpoints, which hold four copies of the trained weights."""
        size = 4 * sum(weight.nbytes for weight in self.weights.values())
        return size // _CHECKPOINT_BYTES_A_SECOND

    def step(self, batch: EncodedCorpus) -> dict[str, Tensor]:
        self.encoder.train()
        self.objective.train()
        with repeatable(self.encoder.device.type):
            losses = self.objective.losses(self.encoder, batch)
            losses["loss"].backward()
        if self.task.settings.clip_norm:
            nn.utils.clip_grad_norm_(self.weights.values(), self.task.settings.clip_norm)
        self.optimiser.step()
        self.optimiser.zero_grad()
        return {name: loss.detach() for name, loss in losses.items()}

    def epoch(self, number: int) -> dict[str, float]:
        """Train one epoch, seeded by its number alone so that a resumed run repeats it."""
        train, size = _read_part(self.task, self.task.train), self.task.settings.batch_documents
        generator = np.random.default_rng([self.task.seed, number])
        order = generator.permutation(len(train)).tolist()
        steps = _steps_an_epoch(self.task)
        totals: Counter = Counter()
        seed = int(generator.integers(2**32))
        with _seeded(seed), progress(f"Epoch {number}", len(train)) as advance:
            for step, start in enumerate(range(0, len(order), size), (number - 1) * steps + 1):
                self._set_rates(step, steps * _epochs(self.task))
                batch = train.take(order[start : start + size])
                totals.update({name: loss * len(batch) for name, loss in self.step(batch).items()})
                advance(len(batch))
        row = {name: float(total) / len(train) for name, total in totals.items()}
        if not np.isfinite(row["loss"]):
            raise InputError("fine-tuning diverged. Lower encoder_learning_rate.")
        is_early = self.task.settings.decay and number < _epochs(self.task)
        return row if is_early else row | self._validation_scores()

    def snapshot(self) -> dict[str, Tensor]:
        return {name: each.detach().to("cpu", copy=True) for name, each in self.weights.items()}

    @torch.no_grad()
    def load(self, weights: Mapping[str, Tensor]) -> None:
        for name in weights.keys() & self.weights.keys():
            self.weights[name].copy_(weights[name])

    def state(self) -> dict[str, Tensor]:
        moments = {
            f"{name}/{kind}": value
            for name, weight in self.weights.items()
            for kind, value in self.optimiser.state.get(weight, {}).items()
        }
        return {name: each.detach().cpu() for name, each in (self.weights | moments).items()}

    def resume(self, state: Mapping[str, Tensor]) -> None:
        self.load(state)
        for key, value in state.items():
            name, _, kind = key.partition("/")
            if kind and name in self.weights:
                self.optimiser.state[self.weights[name]][kind] = value.to(self.encoder.device)

    def _set_rates(self, step: int, steps: int) -> None:
        """Set the rates from the step's number, so that a checkpoint needs no schedule."""
        rising = self.task.settings.warmup * steps
        share = min(step / rising, 1) if rising else 1
        if self.task.settings.decay:
            share = min(share, (steps - step + 1) / max(steps - rising, 1))
        for group, rate in zip(self.optimiser.param_groups, self._rates, strict=True):
            group["lr"] = rate * share

    def _validation_scores(self) -> dict[str, float]:
        if not self.task.validation:
            return {}
        documents = _read_part(self.task, self.task.validation).documents
        corpus = encode_documents(self.encoder, documents)
        probabilities = self.objective.predictor().probabilities(corpus)
        truth = self.task.targets(corpus)
        return {
            "validation_accuracy": micro_f1(truth, decide(probabilities, self.task.multi_label)),
            "validation_loss": log_loss(truth, probabilities),
        }


def tune(
    task: Task, grid: Sequence[Callable[[int], Objective]], has_token_head: bool = False
) -> Tuned:
    """Train each point of the grid from the pretrained weights, and keep the best epoch of all.

    A point makes its objective from the width of the encoder's vectors.
    """
    spec, settings = task.train.encoder.spec, task.settings
    if spec.name == TFIDF or spec.pooling == "static":
        raise InputError(
            f'finetune is {settings.finetune}, and the encoder "{spec.name}" has no layers to '
            "train here. Name a transformer, or set finetune to none."
        )
    task = _with_validation_sample(task)
    with memory_explained(_MEMORY_REMEDY), torch.enable_grad(), _seeded(task.seed):
        encoder = _pretrained(task, has_token_head)
        # A document at a time, so that no rounding depends on the epoch that a run resumes at.
        for document in _read_part(task, task.train).documents:
            encoder.preload(document.sentence_texts())
        if task.vocabulary is not None:
            # Only the vectors of the tokens that occurred would change, and so give them away.
            encoder.model.get_input_embeddings().requires_grad_(False)
        peak_memory_mb(encoder.device.type, reset=True)

        def start(point: int) -> Trainer:
            with _seeded(task.seed):
                return Trainer(task, encoder, grid[point](encoder.width))

        done, best = _search(task, len(grid), start)
        trainer = start(done.best_point)
        trainer.load(best)

    fitted_params = {**trainer.objective.fitted_params, "epoch": done.best_epoch}
    if settings.max_sentences:
        fitted_params["max_sentences"] = settings.max_sentences
    weights = {name: weight.numpy() for name, weight in strip_prefix("encoder.", best).items()}
    trace = Trace(encoder.device.type, done.peak_memory_mb, done.histories[done.best_point])
    network = None if task.shared is None else encoder
    return Tuned(trainer.objective.predictor(), weights, fitted_params, trace, network)


def _pretrained(task: Task, has_token_head: bool) -> TunableEncoder:
    """Return an encoder to train. Fits that train only its top layers share the rest."""
    spec, settings = task.train.encoder.spec, task.settings
    key = (spec, task.device, settings.finetune, settings.gradient_checkpointing)
    loaded = {} if task.shared is None or settings.finetune == "all" else task.shared
    if key not in loaded:
        # Loading draws random numbers, and only the first fit loads.
        with _seeded(0):
            encoder = TunableEncoder(spec, task.device)
        encoder.prepare(settings.finetune, settings.gradient_checkpointing)
        loaded[key] = encoder
    return loaded[key].copy(has_token_head)


def _read_part(task: Task, corpus: EncodedCorpus) -> EncodedCorpus:
    return corpus.keep_sentences(corpus.positions < (task.settings.max_sentences or np.inf))


def _steps_an_epoch(task: Task) -> int:
    return math.ceil(len(task.train) / task.settings.batch_documents)


def _epochs(task: Task) -> int:
    epochs, limit = task.settings.epochs, task.settings.max_tuning_steps
    return min(epochs, max(limit // _steps_an_epoch(task), 1)) if limit else epochs


def _with_validation_sample(task: Task) -> Task:
    """Cut the validation documents, by class, to what costs less than an epoch of training."""
    validation, ratio = task.validation, task.settings.validation_ratio
    if not validation or not ratio or len(validation) <= ratio * len(task.train):
        return task
    size = math.ceil(ratio * len(task.train))
    note(f"Scoring each epoch on {size} of the {len(validation)} validation documents.")
    strata = [str(document.label) for document in validation.documents]
    drawn = resample(
        range(len(validation)), replace=False, n_samples=size, stratify=strata, random_state=0
    )
    return replace(task, validation=validation.take(sorted(drawn)))


def _search(
    task: Task, points: int, start: Callable[[int], Trainer]
) -> tuple[_Progress, dict[str, Tensor]]:
    pretrained = start(0).snapshot() if points > 1 else {}
    state, stored = (task.checkpoint and task.checkpoint.load()) or ({}, {})
    done = _Progress(**stored)
    best = {k.removeprefix("best:"): state.pop(k) for k in list(state) if k.startswith("best:")}
    saved_at, epochs = time.monotonic(), _epochs(task)
    for point in range(max(len(done.histories) - 1, 0), points):
        trainer = start(point)
        if point < len(done.histories):
            note(f"Resuming after epoch {len(done.histories[point])}.")
            trainer.resume(state)
            state.clear()
        else:
            trainer.load(pretrained)
            done.histories.append([])
        history = done.histories[point]
        for epoch in range(len(history) + 1, epochs + 1):
            began = time.monotonic()
            history.append(trainer.epoch(epoch))
            if (epoch == epochs or not task.settings.decay) and done.is_best(history[-1]):
                best, done.best_point, done.best_epoch = trainer.snapshot(), point, epoch
            done.peak_memory_mb = max(
                done.peak_memory_mb, peak_memory_mb(trainer.encoder.device.type)
            )
            if task.checkpoint and time.monotonic() - saved_at >= trainer.checkpoint_interval:
                kept = {f"best:{name}": weight for name, weight in best.items()}
                task.checkpoint.save(trainer.state() | kept, asdict(done))
                saved_at = time.monotonic()
            figures = ", ".join(f"{k.replace('_', ' ')} {v:.3f}" for k, v in history[-1].items())
            run = f" (run {point + 1} of {points})" if points > 1 else ""
            seconds = time.monotonic() - began
            note(f"Epoch {epoch} of {epochs}{run}, {seconds:.0f} s: {figures}.")
    return done, best


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed torch's global generator, which dropout draws from, and restore it afterwards."""
    with torch.random.fork_rng(range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield

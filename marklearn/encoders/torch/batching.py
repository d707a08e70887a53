"""Running a transformer on less: batches with little padding, and frozen lower layers run once."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

Ids = tuple[int, ...]
# Rows come in few widths, since a CPU compiles its matrix products anew for each shape.
_WIDTH_STEP, _NARROWEST_ROW = 32, 64
# Sentences past this are computed again each time.
_CACHE_BYTES = 1_500_000_000


@dataclass(frozen=True)
class Batch:
    sentences: Sequence[Ids]
    inputs: dict[str, Tensor]
    # Where each token lies among the rows laid end to end, sentence by sentence.
    places: Tensor

    def flat(self, laid_out: Tensor) -> Tensor:  # [rows, width, H] to [tokens, H]
        return laid_out.flatten(0, 1)[self.places]

    def laid_out(self, flat: Tensor) -> Tensor:
        shape = self.inputs["input_ids"].shape
        empty = flat.new_zeros(shape.numel(), flat.shape[1])
        return empty.index_copy(0, self.places, flat).unflatten(0, shape)


@dataclass(frozen=True)
class Batcher:
    """Packs several sentences into a row where the model allows it, or else sorts by length."""

    device: torch.device
    pad_id: int
    # The position of a sentence's first token, or None for one sentence a row.
    first_position: int | None = None

    @classmethod
    def fitting(cls, model: Any, pad_id: int, probe: Sequence[Ids]) -> "Batcher":
        """One that shares rows, if this model then gives the vectors that it gives without."""
        plain = cls(model.device, pad_id)

        def read(batcher: Batcher) -> Tensor:
            batch = batcher.batch(probe)
            with torch.no_grad():
                return batch.flat(model(**batch.inputs).last_hidden_state)

        expected = read(plain)
        # BERT counts from 0, and RoBERTa from after its padding id.
        for first_position in (0, pad_id + 1):
            sharing = cls(model.device, pad_id, first_position)
            try:
                if are_alike(read(sharing), expected):
                    return sharing
            except (RuntimeError, ValueError, TypeError, IndexError):
                break
        return plain

    def batches(self, sentences: Sequence[Ids]) -> Iterator[Batch]:
        limit = 2048 if self.device.type == "cpu" else 32768
        group: list[Ids] = []
        size = 0
        # Sentences of mixed lengths fill a shared row best.
        shares_rows = self.first_position is not None
        for ids in sentences if shares_rows else sorted(sentences, key=len, reverse=True):
            width = len(group[0] if group and not shares_rows else ids)
            if group and (size + width > limit or 2 * len(ids) < width):
                yield self.batch(group)
                group, size, width = [], 0, len(ids)
            group.append(ids)
            size += width
        if group:
            yield self.batch(group)

    def batch(self, sentences: Sequence[Ids]) -> Batch:
        lengths = [len(ids) for ids in sentences]
        if self.first_position is None:
            count, width = len(lengths), max(lengths)
            starts = list(range(0, count * width, width))
        else:
            least = max(_NARROWEST_ROW, _WIDTH_STEP * math.ceil(max(lengths) / _WIDTH_STEP))
            layouts = (_packed(lengths, width) for width in (least, least + _WIDTH_STEP))
            count, width, starts = min(layouts, key=lambda layout: layout[0] * layout[1])

        doc_index = torch.repeat_interleave(torch.tensor(lengths))
        positions = torch.cat([torch.arange(length) for length in lengths])
        places = torch.tensor(starts)[doc_index] + positions

        def rows(values: Tensor, padding: int) -> Tensor:
            padded = torch.full((count * width,), padding).index_copy(0, places, values)
            return padded.view(count, width).to(self.device)

        owner = rows(doc_index, -1)
        inputs = {"input_ids": rows(torch.tensor([*chain(*sentences)]), self.pad_id)}
        if self.first_position is None:
            inputs["attention_mask"] = (owner >= 0).long()
        else:
            is_foreign = owner[:, None, :, None] != owner[:, None, None, :]
            inputs["attention_mask"] = is_foreign * torch.finfo(torch.bfloat16).min
            inputs["position_ids"] = rows(positions, 0) + self.first_position
        return Batch(sentences, inputs, places.to(self.device))


def _packed(lengths: Sequence[int], width: int) -> tuple[int, int, list[int]]:
    """Pack by first fit, longest first. Return the rows, their width, and each sentence's start."""
    filled: list[int] = []
    starts = [0] * len(lengths)
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        room = width - lengths[index]
        row = next((row for row, used in enumerate(filled) if used <= room), len(filled))
        if row == len(filled):
            filled.append(0)
        starts[index] = row * width + filled[row]
        filled[row] += lengths[index]
    return len(filled), width, starts


def are_alike(ours: Tensor, expected: Tensor) -> bool:
    return bool((ours - expected).norm() <= 1e-4 * expected.norm())


class _Enough(Exception):
    """Ends a forward pass that has got as far as is needed."""


def layer_stack(model: Any) -> Sequence[nn.Module]:
    """Empty if the model has no plain list of its layers."""
    depth = getattr(model.config, "num_hidden_layers", None)
    lists = (each for each in model.modules() if isinstance(each, nn.ModuleList))
    return next((list(each) for each in lists if len(each) == depth), [])


@dataclass
class BatchStates:
    """What the lower layers gave for whole batches. Copies of a model may share one.

    Rounding depends on the other sentences of a batch. Were these kept by sentence, a fit's result
    would depend on which fits came before it.
    """

    flat: dict[tuple[Ids, ...], Tensor] = field(default_factory=dict)
    size: int = 0
    # Some layers return a tuple. This is how many items follow the vectors in it.
    extras: int | None = None


class LowerLayers:
    """Stands in for the layers, so that the model's own forward pass drives those above."""

    def __init__(self, model: Any, layers: Sequence[nn.Module]) -> None:
        self._model, self._layers = model, layers
        self.batches = BatchStates()
        # The training sentences, which each epoch may batch in another way.
        self._kept: dict[Ids, Tensor] = {}
        self._room = _CACHE_BYTES

    def states(self, batch: Batch, keep: bool) -> Tensor:  # [tokens, H]
        """With `keep`, these sentences are not computed again in any batch of kept ones."""
        if all(ids in self._kept for ids in batch.sentences):
            return torch.cat([self._kept[ids] for ids in batch.sentences])
        if (flat := self.batches.flat.get(key := tuple(batch.sentences))) is None:
            flat = self._compute(batch)
            if self.batches.size + flat.nbytes <= _CACHE_BYTES:
                self.batches.size += flat.nbytes
                self.batches.flat[key] = flat = flat.cpu()
        if keep and flat.nbytes <= self._room:
            self._room -= flat.nbytes
            parts = flat.cpu().split([len(ids) for ids in batch.sentences])
            self._kept |= zip(batch.sentences, parts, strict=True)
        return flat

    @contextmanager
    def replayed(self, batch: Batch) -> Iterator[None]:
        flat = self.states(batch, keep=self._model.training).to(self._model.device)
        vectors, extras = batch.laid_out(flat), self.batches.extras
        output = vectors if extras is None else (vectors, *[None] * extras)
        for layer in self._layers:
            vars(layer)["forward"] = lambda *_, **__: output
        try:
            yield
        finally:
            for layer in self._layers:
                del layer.forward

    def _compute(self, batch: Batch) -> Tensor:  # [tokens, H]
        outputs = []

        def stop(_layer: Any, _inputs: Any, output: Any) -> None:
            outputs.append(output)
            raise _Enough

        was_training = self._model.training
        # No dropout, or the one draw would be kept for every epoch.
        self._model.eval()
        with self._layers[-1].register_forward_hook(stop), torch.no_grad(), suppress(_Enough):
            self._model(**batch.inputs)
        self._model.train(was_training)

        (output,) = outputs
        self.batches.extras = None if isinstance(output, Tensor) else len(output) - 1
        flat = batch.flat(output if isinstance(output, Tensor) else output[0])
        return flat.bfloat16() if torch.is_autocast_enabled(flat.device.type) else flat

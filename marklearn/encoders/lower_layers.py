"""Running a transformer's frozen lower layers once for each sentence."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn

from marklearn.encoders.batching import Batch, Ids

# Sentences past this are computed again each time.
_CACHE_BYTES = 2_000_000_000


class _Enough(Exception):
    """Ends a forward pass that has got as far as is needed."""


def layer_stack(model: Any) -> Sequence[nn.Module]:
    """Empty if the model has no plain list of its layers."""
    depth = getattr(model.config, "num_hidden_layers", None)
    lists = (each for each in model.modules() if isinstance(each, nn.ModuleList))
    return next((list(each) for each in lists if len(each) == depth), [])


class LowerLayers:
    """Stands in for the layers, so that the model's own forward pass drives those above."""

    def __init__(self, model: Any, layers: Sequence[nn.Module]) -> None:
        self._model, self._layers = model, layers
        self._kept: dict[Ids, Tensor] = {}
        self._room = _CACHE_BYTES
        # Some layers return a tuple. This is how many items follow the vectors in it.
        self._extras: int | None = None

    @contextmanager
    def replayed(self, batch: Batch) -> Iterator[None]:
        if all(ids in self._kept for ids in batch.sentences):
            flat = torch.cat([self._kept[ids] for ids in batch.sentences]).to(self._model.device)
        else:
            flat = self._compute(batch)
        vectors = batch.laid_out(flat)
        output = vectors if self._extras is None else (vectors, *[None] * self._extras)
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
        self._extras = None if isinstance(output, Tensor) else len(output) - 1
        flat = batch.flat(output if isinstance(output, Tensor) else output[0])
        if flat.nbytes <= self._room:
            self._room -= flat.nbytes
            parts = flat.cpu().split([len(ids) for ids in batch.sentences])
            self._kept |= zip(batch.sentences, parts, strict=True)
        return flat

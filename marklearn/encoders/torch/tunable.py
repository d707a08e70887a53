"""A transformer that is being trained, and the encoder that it becomes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from marklearn.encoders.base import Advance, EncoderSpec
from marklearn.encoders.device import has_bfloat16, repeatable
from marklearn.encoders.published import pipeline_of
from marklearn.encoders.torch import load_transformer, window_of
from marklearn.encoders.torch.batching import (
    Batch,
    Batcher,
    Ids,
    LowerLayers,
    are_alike,
    layer_stack,
)
from marklearn.errors import InputError

_SENTENCES_AT_ONCE = 512
_REMEMBERED_SENTENCES = 100_000


@dataclass(frozen=True)
class Reading:
    vectors: Tensor  # [sentences, H]
    # If there is a token head: each token's logit of being highlighted, and their mean probability.
    token_logits: Tensor | None = None  # [tokens]
    weights: Tensor | None = None  # [sentences]


class TunableEncoder(nn.Module):
    """A sentence longer than the window is cut, as in the paper."""

    def __init__(self, spec: EncoderSpec, device: str, has_token_head: bool = False) -> None:
        super().__init__()
        self.spec = replace(spec, precision="float32")
        # A model's own layers after the pooling give way to the method's head.
        self._pooling = pipeline_of(spec).simple_pooling
        if not self._pooling:
            raise InputError(
                f'the encoder "{spec.name}" cannot be fine-tuned as published: it lowercases its '
                "input, or pools by neither the mean nor the first token. Give --pooling mean or "
                "cls (encode.pooling in a study)."
            )
        self.tokenizer, self.model = load_transformer(spec, device)
        self.device: torch.device = self.model.device
        self.width: int = self.model.config.hidden_size
        self.token_head = nn.Linear(self.width, 1, device=self.device) if has_token_head else None
        self.uses_bfloat16 = False
        self._lower: LowerLayers | None = None
        self._known_ids: dict[str, Ids] = {}
        words = ["it", "was", "one", "of", "those", "days"]
        self._probe = self._ids([" ".join((words * 99)[:count]) for count in (512, 9, 7, 5, 2, 1)])
        self._batcher = Batcher.fitting(self.model, self.tokenizer.pad_token_id or 0, self._probe)

    def prepare(self, layers: Literal["all"] | int, gradient_checkpointing: bool) -> None:
        """Get ready to train the whole model, or only so many of its top layers."""
        if layers != "all":
            self._freeze_below(layers)
        if gradient_checkpointing:
            if not self.model.supports_gradient_checkpointing:
                raise InputError(
                    f'the encoder "{self.spec.name}" has no gradient checkpointing. Turn it off.'
                )
            # Later versions of transformers renamed it.
            enable = getattr(self.model, "activation_checkpointing_enable", None)
            (enable or self.model.gradient_checkpointing_enable)({"use_reentrant": False})
            self.model.disable_input_require_grads()
        self.uses_bfloat16 = has_bfloat16(self.device.type)
        if self.uses_bfloat16 and self.device.type == "cpu":
            # The fused kernel's backward pass takes four times as long there.
            self.model.set_attn_implementation("eager")

    def copy(self, has_token_head: bool = False) -> "TunableEncoder":
        """Return one to train apart, which shares the frozen weights and what they computed."""
        frozen = (weight for weight in self.parameters() if not weight.requires_grad)
        shared = [*frozen, self.tokenizer, self._known_ids, self._lower and self._lower.batches]
        other = deepcopy(self, {id(each): each for each in shared})
        other.token_head = nn.Linear(self.width, 1, device=self.device) if has_token_head else None
        return other

    def preload(self, sentences: Sequence[str]) -> None:
        """Run the frozen layers on training sentences now, and not in their first step."""
        if self._lower:
            with self._autocast(), repeatable(self.device.type):
                for batch in self._batches(self._ids(sentences)):
                    self._lower.states(batch, keep=True)

    def forward(self, sentences: Sequence[str]) -> Reading:
        wanted = self._ids(sentences)
        read: dict[Ids, Tensor] = {}
        for batch in self._batches(wanted):
            parts = self._tokens(batch).split([len(ids) for ids in batch.sentences])
            read |= zip(batch.sentences, parts, strict=True)
        tokens = torch.cat([read[ids] for ids in wanted]).float()  # [tokens, H]
        lengths = torch.tensor([len(ids) for ids in wanted], device=self.device)
        doc_index = torch.repeat_interleave(lengths, output_size=len(tokens))

        def means(values: Tensor) -> Tensor:
            sums = values.new_zeros(len(wanted), values.shape[1]).index_add(0, doc_index, values)
            return sums / lengths[:, None]

        is_cls = self._pooling == "cls"
        vectors = tokens[lengths.cumsum(0) - lengths] if is_cls else means(tokens)
        if self.token_head is None:
            return Reading(vectors)
        logits = self.token_head(tokens)
        return Reading(vectors, logits[:, 0], means(logits.sigmoid())[:, 0])

    @torch.no_grad()
    def encode(self, sentences: Sequence[str], advance: Advance) -> np.ndarray:
        """[sentences, H], and their weights as one more column if there is a token head."""
        self.eval()
        rows = []
        for start in range(0, len(sentences), _SENTENCES_AT_ONCE):
            with repeatable(self.device.type):
                reading = self(sentences[start : start + _SENTENCES_AT_ONCE])
            columns = [each for each in (reading.vectors, reading.weights) if each is not None]
            rows.append(torch.column_stack(columns).cpu().numpy())
            advance(len(reading.vectors))
        return np.concatenate(rows)

    def token_spans(self, sentences: Sequence[str]) -> list[list[tuple[int, int]]]:
        """Where each token lies in its sentence. Special and prefix tokens end at 0 or before."""
        shift = len(self.spec.prefix or "")
        spans = self._tokenized(sentences, return_offsets_mapping=True)["offset_mapping"]
        return [[(start - shift, end - shift) for start, end in own] or [(0, 0)] for own in spans]

    def _tokenized(self, sentences: Sequence[str], **options: bool) -> Mapping[str, list]:
        texts = [f"{self.spec.prefix or ''}{sentence}" for sentence in sentences]
        window = window_of(self.spec, self.tokenizer, self.model)
        return self.tokenizer(texts, truncation=True, max_length=window, **options)

    def _ids(self, sentences: Sequence[str]) -> list[Ids]:
        known = self._known_ids
        if len(known) > _REMEMBERED_SENTENCES:
            known.clear()
        if new := [sentence for sentence in sentences if sentence not in known]:
            ids = (tuple(each) or (0,) for each in self._tokenized(new)["input_ids"])
            known |= zip(new, ids, strict=True)
        return [known[sentence] for sentence in sentences]

    def _batches(self, sentences: Sequence[Ids]) -> Iterator[Batch]:
        return self._batcher.batches(list(dict.fromkeys(sentences)))

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.uses_bfloat16)

    def _tokens(self, batch: Batch) -> Tensor:  # [tokens, H]
        with self._autocast(), self._lower.replayed(batch) if self._lower else nullcontext():
            return batch.flat(self.model(**batch.inputs).last_hidden_state)

    @torch.no_grad()
    def _freeze_below(self, count: int) -> None:
        stack, name = layer_stack(self.model), f'the encoder "{self.spec.name}"'
        if stack and count > len(stack):
            raise InputError(f"finetune is {count}, and {name} has {len(stack)} layers. Lower it.")
        probe = self._batcher.batch(self._probe)
        expected = self._tokens(probe)
        self._lower = LowerLayers(self.model, stack[:-count]) if count < len(stack) else None
        if not stack or not are_alike(self._tokens(probe), expected):
            raise InputError(f"{name} cannot be cut between layers. Set finetune to all or none.")
        self.model.requires_grad_(False)
        for layer in stack[-count:]:
            layer.requires_grad_(True)
        # The frozen layers have none, and its masks would take a quarter of a step on a CPU.
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0


class TunedEncoder:
    """The pretrained encoder, with the weights that training changed laid over it."""

    def __init__(self, spec: EncoderSpec, weights: Mapping[str, np.ndarray], device: str) -> None:
        self.spec = replace(spec, precision="float32")
        self._weights, self._device = weights, device

    def encode(self, sentences: Sequence[str], advance: Advance) -> np.ndarray:
        return self._network.encode(sentences, advance)

    @cached_property
    def _network(self) -> TunableEncoder:
        network = TunableEncoder(self.spec, self._device, "token_head.weight" in self._weights)
        own = dict(network.named_parameters())
        if not self._weights.keys() <= own.keys():
            raise InputError(
                f'the tuned weights do not fit the encoder "{self.spec.name}" as this version of '
                "transformers builds it. Install the version that trained them, or train again."
            )
        for name, weight in self._weights.items():
            own[name].data = torch.tensor(weight, device=network.device)
        return network

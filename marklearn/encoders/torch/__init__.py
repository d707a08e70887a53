"""Sentence vectors from a frozen Hugging Face transformer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from marklearn.encoders import hub
from marklearn.encoders.base import Advance, EncoderSpec
from marklearn.encoders.device import torch_device
from marklearn.encoders.published import Pipeline, pipeline_of, resolved
from marklearn.terminal import counted

# A GPU idles between small batches.
_TOKENS_ON_CPU, _TOKENS_ON_GPU = 1024, 16_384
# The indices of some windows, and their vectors.
Pooled = tuple[np.ndarray, np.ndarray]


class TransformerEncoder:
    """Loads its weights on first use, so a run that finds everything cached never does."""

    def __init__(self, spec: EncoderSpec, device: str = "auto") -> None:
        self.spec = replace(resolved(spec), precision="float32")
        self._device = device

    def encode(self, sentences: Sequence[str], advance: Advance) -> np.ndarray:
        """A sentence longer than the window is read in several, and their vectors are averaged."""
        if not sentences:
            return self.encode(["."], lambda _: None)[:0]
        rows = {sentence: row for row, sentence in enumerate(dict.fromkeys(sentences))}
        advance(len(sentences) - len(rows))
        pipeline, (ids, doc_index) = self._pipeline, self._windows(self._prefixed(rows))
        lengths = np.array([len(window) for window in ids], dtype=np.float32)
        shares = lengths / np.bincount(doc_index, lengths)[doc_index].clip(min=1)
        is_first = np.diff(doc_index, prepend=-1) > 0

        vectors = np.zeros((len(rows), self._width * len(pipeline.poolings)), dtype=np.float32)
        for batch, pooled in self._read(ids, lengths):
            np.add.at(vectors, doc_index[batch], pooled * shares[batch, None])
            advance(int(is_first[batch].sum()))
        return pipeline.finish(vectors)[[rows[sentence] for sentence in sentences]]

    def save(self, folder: Path) -> None:
        for part in self._parts:
            part.save_pretrained(folder)
        for file in self._pipeline.sources:
            hub.ModelFiles(self.spec.name, self.spec.revision).copy(file, folder)

    @cached_property
    def _pipeline(self) -> Pipeline:
        return pipeline_of(self.spec)

    @property
    def _width(self) -> int:
        return self._parts[1].config.hidden_size

    def _prefixed(self, sentences: Iterable[str]) -> list[str]:
        texts = [f"{self.spec.prefix}{sentence}" for sentence in sentences]
        return [*map(str.lower, texts)] if self._pipeline.lowercases else texts

    def _windows(self, texts: list[str]) -> tuple[list[list[int]], np.ndarray]:
        """The token ids of each window, and the index of the text that it is part of."""
        tokenizer, model = self._parts
        windows = tokenizer(
            texts,
            truncation=True,
            max_length=window_of(self.spec, tokenizer, model),
            return_overflowing_tokens=True,
        )
        return windows["input_ids"], np.array(windows["overflow_to_sample_mapping"])

    def _read(self, ids: list[list[int]], lengths: np.ndarray) -> Iterator[Pooled]:
        is_on_cpu = self._parts[1].device.type == "cpu"
        for batch in _batches(lengths, _TOKENS_ON_CPU if is_on_cpu else _TOKENS_ON_GPU):
            yield batch, self._pooled([ids[index] for index in batch])

    def _pooled(self, windows: list[list[int]]) -> np.ndarray:
        import torch
        from torch.nn.utils.rnn import pad_sequence

        tokenizer, model = self._parts
        rows = [torch.tensor(window) for window in windows]
        ids = pad_sequence(rows, batch_first=True, padding_value=tokenizer.pad_token_id or 0)
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        ids, mask = ids.to(model.device), mask.to(model.device)
        with torch.inference_mode():
            tokens = model(input_ids=ids, attention_mask=mask).last_hidden_state  # [B, T, H]
        if self._pipeline.poolings == ["mean"]:
            # On the device, which spares a GPU from sending back every token.
            return ((tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)).cpu().numpy()
        padded = zip(tokens.cpu().numpy(), windows, strict=True)
        return np.stack([self._pipeline.pool(row[: len(window)]) for row, window in padded])

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        return load_transformer(self.spec, self._device)


def load_transformer(spec: EncoderSpec, device: str) -> tuple[Any, Any]:
    """A tokenizer and a model of the caller's own, on the device and without dropout."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    device = torch_device(device)
    with hub.load_errors_explained(f'the encoder "{spec.name}"'):
        try:
            tokenizer, model = _load(spec, local_files_only=True)
        except (OSError, ValueError):
            # It says why, if the weights cannot be had.
            hub.ModelFiles(spec.name, spec.revision).tensor_names()
            tokenizer, model = _load(spec, local_files_only=False)
    return tokenizer, model.to(device).eval()


def window_of(spec: EncoderSpec, tokenizer: Any, model: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", spec.max_tokens)
    return min(spec.max_tokens, tokenizer.model_max_length, positions)


def _load(spec: EncoderSpec, local_files_only: bool) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoTokenizer

    source: dict[str, Any] = {"trust_remote_code": False, "local_files_only": local_files_only}
    if not Path(spec.name).is_dir():
        source["revision"] = spec.revision
    # Safetensors only: the other weight format is a pickle.
    model, report = AutoModel.from_pretrained(
        spec.name, use_safetensors=True, dtype="float32", output_loading_info=True, **source
    )
    tokenizer = AutoTokenizer.from_pretrained(spec.name, **source)
    # Without its files a tokenizer still loads, and reads every word as unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("its tokenizer files are missing")
    if model.config.is_encoder_decoder:
        raise ValueError("it is an encoder-decoder model")
    # transformers fills these at random. Only the pooler is never read.
    if lost := sorted(name for name in report["missing_keys"] if not name.startswith("pooler.")):
        raise ValueError(f"its weights lack {lost[0]}, and {counted(len(lost), 'tensor')} in all")
    return tokenizer, model


def _batches(lengths: np.ndarray, tokens: int) -> Iterator[np.ndarray]:
    """Indices of windows of similar length, so that little is spent on padding."""
    order = np.argsort(-lengths, kind="stable")
    order = order[lengths[order] > 0]
    while len(order):
        size = max(1, int(tokens // lengths[order[0]]))
        yield order[:size]
        order = order[size:]

"""The fast path: a model shaped like BERT, in int8 on ONNX Runtime, without torch."""

import math
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from marklearn.encoders import hub
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.device import cpu_threads, pick_device
from marklearn.encoders.hub import ModelFiles
from marklearn.encoders.int8.bert import PROBE, is_bert_shaped, read_bert
from marklearn.encoders.torch import Pooled, TransformerEncoder

# Enough to spread the cost of a run, and few enough to stay in a core's own cache.
_TOKENS_PER_RUN = 160
# As transformers names them, and as tokenizers does.
_TOKENIZER_SETTINGS = {
    "do_lower_case": "lowercase",
    "strip_accents": "strip_accents",
    "tokenize_chinese_chars": "handle_chinese_chars",
    "add_prefix_space": "add_prefix_space",
}
_LOADING = threading.Lock()


def runs_in_int8(spec: EncoderSpec, device: str) -> bool:
    """Return whether the model qualifies and runs on the CPU. A GPU runs it in float32."""
    try:
        is_known = is_bert_shaped(ModelFiles(spec.name, spec.revision))
    except (OSError, ValueError, AttributeError):
        # The float32 path says what is wrong with the file.
        return False
    return is_known and pick_device(device) == "cpu"


class Int8Encoder(TransformerEncoder):
    """The encoders of one spec share a network, which is built on first use."""

    def __init__(self, resolved: EncoderSpec) -> None:
        self.spec, self._device = replace(resolved, precision="int8"), "cpu"

    @property
    def _network(self) -> "_Network":
        with _LOADING:
            return _load(self.spec)

    @property
    def _width(self) -> int:
        return self._network.embeddings.words.shape[1]

    def _windows(self, texts: list[str]) -> tuple[list[list[int]], np.ndarray]:
        encodings = self._network.tokenizer.encode_batch_fast(texts)
        windows = [[each.ids for each in (first, *first.overflowing)] for first in encodings]
        doc_index = [owner for owner, own in enumerate(windows) for _ in own]
        return [ids for own in windows for ids in own], np.array(doc_index, dtype=int)

    def _read(self, ids: list[list[int]], lengths: np.ndarray) -> Iterator[Pooled]:
        network, pool_tokens = self._network, self._pipeline.pool

        def read(batch: np.ndarray) -> Pooled:
            tokens = network.tokens(np.array([ids[index] for index in batch]))
            return batch, np.stack([pool_tokens(window) for window in tokens])

        # A run to each thread: sharing one product among threads leaves them waiting.
        with ThreadPoolExecutor(cpu_threads()) as pool:
            yield from pool.map(read, _equal_lengths(lengths))


class _Network:
    def __init__(self, spec: EncoderSpec) -> None:
        # Slow to import, and not needed if all is cached.
        from marklearn.encoders.int8.graph import INPUT, int8_graph

        files = ModelFiles(spec.name, spec.revision)
        bert = read_bert(files)
        self.embeddings, self._input = bert.embeddings, INPUT
        settings = files.settings("tokenizer_config.json")
        self.tokenizer = files.tokenizer()
        if is_overruled(self.tokenizer, settings):
            self.tokenizer = files.tokenizer(converted=True)
        self._session = cpu_session(int8_graph(bert, self.tokenizer.encode(PROBE).ids))
        stated = settings.get("model_max_length") or spec.max_tokens
        window = min(spec.max_tokens, stated, bert.embeddings.most_tokens)
        self.tokenizer.enable_truncation(window, direction=settings.get("truncation_side", "right"))

    def tokens(self, ids: np.ndarray) -> np.ndarray:  # [B, T] to [B, T, H]
        return self._session.run(None, {self._input: self.embeddings.of(ids)})[0]


def cpu_session(graph: bytes) -> Any:
    """One that runs on its caller's thread."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # The graph is already as it should run, and its inputs come in every shape.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    # Errors are raised too.
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@lru_cache(maxsize=2)
def _load(spec: EncoderSpec) -> _Network:
    with hub.load_errors_explained(f'the encoder "{spec.name}"'):
        return _Network(spec)


def is_overruled(stored: Tokenizer, settings: dict[str, Any]) -> bool:
    """Whether transformers, which goes by the settings, might give other tokens."""
    steps = (stored.normalizer, stored.pre_tokenizer)
    return not stored.num_special_tokens_to_add(False) or any(
        getattr(step, own) != settings[key]
        for step in steps
        for key, own in _TOKENIZER_SETTINGS.items()
        if key in settings and hasattr(step, own)
    )


def _equal_lengths(lengths: np.ndarray) -> Iterator[np.ndarray]:
    """Indices of windows of one length, which need no padding. The longest come first."""
    for length in np.unique(lengths[lengths > 0])[::-1]:
        alike = np.flatnonzero(lengths == length)
        runs = math.ceil(len(alike) * length / _TOKENS_PER_RUN)
        yield from np.array_split(alike, min(runs, len(alike)))

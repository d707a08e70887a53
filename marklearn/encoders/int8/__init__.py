"""The fast path: a model shaped like BERT, in int8 on ONNX Runtime, without torch."""

import math
import threading
from collections.abc import Callable, Iterator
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
from marklearn.encoders.int8.bert import PROBE, Bert, is_bert_shaped, read_bert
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
    def network(self) -> "Network":
        return network_of(self.spec)

    @property
    def _width(self) -> int:
        return self.network.embeddings.words.shape[1]

    def _windows(self, texts: list[str]) -> tuple[list[list[int]], np.ndarray]:
        windows = self.network.windows(texts)
        doc_index = [owner for owner, own in enumerate(windows) for _ in own]
        return [ids for own in windows for ids in own], np.array(doc_index, dtype=int)

    def _read(self, ids: list[list[int]], lengths: np.ndarray) -> Iterator[Pooled]:
        pooled = self._pooling()

        def read(batch: np.ndarray) -> Pooled:
            return batch, pooled(np.array([ids[index] for index in batch]))

        # A run to each thread: sharing one product among threads leaves them waiting.
        with ThreadPoolExecutor(cpu_threads()) as pool:
            yield from pool.map(read, _equal_lengths(lengths))

    def _pooling(self) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from the ids of equally long windows to a vector for each."""
        network, pool = self.network, self._pipeline.pool
        return lambda ids: np.stack([pool(window) for window in network.tokens(ids)])


class Network:
    """A model's tokenizer and its layers: all of them, or the lowest `depth`."""

    def __init__(self, spec: EncoderSpec, depth: int | None) -> None:
        files = ModelFiles(spec.name, spec.revision)
        bert = read_bert(files)
        self.embeddings = bert.embeddings
        settings = files.settings("tokenizer_config.json")
        self.tokenizer = files.tokenizer()
        if is_overruled(self.tokenizer, settings):
            self.tokenizer = files.tokenizer(converted=True)
        self.probe = self.tokenizer.encode(PROBE).ids
        self._run = runner(replace(bert, layers=bert.layers[:depth]), self.probe)
        stated = settings.get("model_max_length") or spec.max_tokens
        window = min(spec.max_tokens, stated, bert.embeddings.most_tokens)
        self.tokenizer.enable_truncation(window, direction=settings.get("truncation_side", "right"))

    def windows(self, texts: list[str]) -> list[list[list[int]]]:
        """Return the token ids of each text, in as many windows as it needs."""
        encodings = self.tokenizer.encode_batch_fast(texts)
        return [[each.ids for each in (first, *first.overflowing)] for first in encodings]

    def tokens(self, ids: np.ndarray) -> np.ndarray:  # [B, T] to [B, T, H]
        return self._run(self.embeddings.of(ids))


def runner(bert: Bert, probe: list[int], start: int = 0) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function that runs the layers from `start` on, from [B, T, H] to the same."""
    # Slow to import, and not needed if all is cached.
    from marklearn.encoders.int8.graph import INPUT, int8_graph

    session = cpu_session(int8_graph(bert, probe, start))
    return lambda tokens: session.run(None, {INPUT: tokens})[0]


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


def network_of(spec: EncoderSpec, depth: int | None = None) -> Network:
    with _LOADING:
        return _load(spec, depth)


@lru_cache(maxsize=2)
def _load(spec: EncoderSpec, depth: int | None) -> Network:
    with hub.load_errors_explained(f'the encoder "{spec.name}"'):
        return Network(spec, depth)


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

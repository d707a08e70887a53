"""A model's own pooling, later layers and prompt, as sentence-transformers' files state them."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from marklearn.encoders import DEFAULT_ENCODER, LARGE_ENCODER, MULTILINGUAL_ENCODER, hub
from marklearn.encoders.base import EncoderSpec
from marklearn.errors import InputError, NetworkError
from marklearn.terminal import note

_Step = Callable[[np.ndarray], np.ndarray]
_MODULES, _READING = "modules.json", "sentence_bert_config.json"
# These take the plain mean, so they open without asking the Hub.
_OUR_OWN = (DEFAULT_ENCODER, LARGE_ENCODER, MULTILINGUAL_ENCODER)
# From a window's [tokens, H] to [H], each with the older name of its flag, in the order of joining.
_POOLINGS: dict[str, tuple[str, _Step]] = {
    "cls": ("cls_token", lambda tokens: tokens[0]),
    "max": ("max_tokens", lambda tokens: tokens.max(axis=0)),
    "mean": ("mean_tokens", lambda tokens: tokens.mean(axis=0)),
    "mean_sqrt_len_tokens": ("mean_sqrt_len_tokens", lambda t: t.sum(axis=0) / len(t) ** 0.5),
    "weightedmean": ("weightedmean_tokens", lambda t: np.average(t, 0, np.arange(len(t)) + 1)),
    "lasttoken": ("lasttoken", lambda tokens: tokens[-1]),
}
_ACTIVATIONS: dict[str, _Step] = {
    "Identity": lambda vectors: vectors,
    "ReLU": partial(np.maximum, 0),
    "Tanh": np.tanh,
}
# A copy of e5-small-v2, e5-base-v2 or e5-large-v2 is known by the digest of one small tensor.
_E5_TENSOR = "embeddings.LayerNorm.bias"
_E5_DIGESTS = ("b6e7487da618c7b3", "90ad12712ba9146a", "6b54835f7ac2889e")


@dataclass(frozen=True)
class Pipeline:
    """The steps around a transformer that make a sentence's vector."""

    poolings: Sequence[str] = ("mean",)
    # The Dense and Normalize modules, from [sentences, features] to the same.
    layers: Sequence[_Step] = ()
    lowercases: bool = False
    # The files that state all this.
    sources: Sequence[str] = ()

    @property
    def simple_pooling(self) -> Literal["mean", "cls"] | None:
        """Return the `--pooling` value that gives the input of the layers, if there is one."""
        simple: dict[tuple[str, ...], Any] = {("mean",): "mean", ("cls",): "cls"}
        return None if self.lowercases else simple.get(tuple(self.poolings))

    def pool(self, tokens: np.ndarray) -> np.ndarray:  # [tokens, H] to [poolings * H]
        return np.concatenate([_POOLINGS[name][1](tokens) for name in self.poolings])

    def finish(self, vectors: np.ndarray) -> np.ndarray:
        for layer in self.layers:
            vectors = layer(vectors)
        return vectors


def resolved(spec: EncoderSpec) -> EncoderSpec:
    """Pin a transformer's spec, and take the pooling and prefix that it leaves open from the model.

    A stored spec leaves nothing open, so it runs as it always did.
    """
    spec = hub.pinned(spec)
    if spec.pooling and spec.prefix is not None:
        return spec
    files = hub.ModelFiles(spec.name, spec.revision)
    with hub.load_errors_explained(f'the encoder "{spec.name}"'):
        modules = [] if spec.name in _OUR_OWN else _modules(files)
        is_e5 = _is_e5(files)
        if spec.prefix is None:
            spec = replace(spec, prefix=_prefix(files, bool(modules), is_e5))
        if spec.pooling or not modules:
            return replace(spec, pooling=spec.pooling or "mean")
        pipeline = _read_pipeline(files, modules, spec)
        longest = files.settings(_READING).get("max_seq_length") or spec.max_tokens
    # E5's vectors keep their length, so that a copy of the default encoder gives the same model.
    is_bare = not pipeline.layers or (is_e5 and list(pipeline.layers) == [_normalised])
    pooling = pipeline.simple_pooling if is_bare else None
    return replace(spec, pooling=pooling or "published", max_tokens=min(spec.max_tokens, longest))


def pipeline_of(spec: EncoderSpec) -> Pipeline:
    """Return the steps of a resolved spec."""
    if spec.pooling != "published":
        return Pipeline([spec.pooling or "mean"])
    files = hub.ModelFiles(spec.name, spec.revision)
    with hub.load_errors_explained(f'the encoder "{spec.name}"'):
        files.require(_MODULES)
        return _read_pipeline(files, _modules(files), spec)


def _modules(files: hub.ModelFiles) -> list[tuple[str, str]]:
    """Return the kind and the folder of each module. A plain transformer lists none."""
    try:
        listed = files.settings(_MODULES, required=True)
    except NetworkError:
        listed = []
        note(
            f'The Hub cannot be asked whether "{files.name}" has a pooling or prompt of its own, '
            "so none is used. Run once online, or give --pooling and --prefix."
        )
    except (InputError, FileNotFoundError):
        listed = []
    modules = [
        (re.sub(r"^sentence_transformers\.(.*\.)?", "", each["type"]), each["path"])
        for each in listed
    ]
    is_model2vec = files.settings("config.json").get("model_type") == "model2vec"
    if is_model2vec or (modules and modules[0][0] == "StaticEmbedding"):
        raise InputError(
            f'the encoder "{files.name}" is a table of word vectors, as model2vec makes, and has '
            "no layers to run. To average its word vectors, pass --quality fast, or set "
            "encode.pooling to static."
        )
    return modules


def _read_pipeline(
    files: hub.ModelFiles, modules: Sequence[tuple[str, str]], spec: EncoderSpec
) -> Pipeline:
    def refusal(reason: str) -> InputError:
        return InputError(
            f'the encoder "{spec.name}" cannot be run as published: {reason}. Choose another, or '
            "run its transformer alone with --pooling mean or cls (encode.pooling in a study)."
        )

    kinds = [kind for kind, _ in modules]
    if kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "Normalize"}:
        raise refusal(
            f"its modules are {', '.join(kinds)}, and marklearn runs only a Transformer and a "
            "Pooling, followed by Dense or Normalize"
        )
    if modules[0][1] not in ("", "."):
        raise InputError(
            f'the encoder "{spec.name}" keeps its transformer in the subfolder {modules[0][1]}. '
            "Load and save it with a current sentence-transformers, and name the new folder."
        )
    sources = [_MODULES, f"{modules[1][1]}/config.json"]
    pooling = files.settings(sources[1], required=True)
    if spec.prefix and not pooling.get("include_prompt", True):
        raise refusal("its pooling leaves out the prompt's tokens")
    flagged = [name for name, (flag, _) in _POOLINGS.items() if pooling.get(f"pooling_mode_{flag}")]
    poolings = np.atleast_1d(pooling.get("pooling_mode", flagged or "mean")).tolist()
    if unknown := set(poolings) - _POOLINGS.keys():
        raise refusal(f'its pooling is "{min(unknown)}"')

    layers: list[_Step] = []
    for kind, folder in modules[2:]:
        if kind == "Normalize":
            layers.append(_normalised)
            continue
        sources += [f"{folder}/config.json", f"{folder}/{hub.WEIGHTS}"]
        dense = files.settings(sources[-2], required=True)
        activation = dense.get("activation_function", "Tanh").rpartition(".")[2]
        if activation not in _ACTIVATIONS or dense.get("use_residual"):
            raise refusal(f"{folder} is not a linear layer with {' or '.join(_ACTIVATIONS)}")
        weights = hub.read_tensors(files.require(sources[-1]))
        bias = weights["linear.bias"] if dense.get("bias", True) else 0
        layers += [partial(_linear, weights["linear.weight"], bias), _ACTIVATIONS[activation]]
    lowercases = bool(files.settings(_READING).get("do_lower_case"))
    return Pipeline(poolings, layers, lowercases, sources + [_READING] * lowercases)


def _linear(weight: np.ndarray, bias: np.ndarray | int, vectors: np.ndarray) -> np.ndarray:
    # Not by BLAS, whose last bits depend on the other sentences of the batch.
    return np.einsum("si,oi->so", vectors, weight) + bias


def _normalised(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def _is_e5(files: hub.ModelFiles) -> bool:
    """A Hub model is known by its name. A folder can have any, so it is known by its weights."""
    if not Path(files.name).is_dir():
        return bool(hub.trained_prefix(files.name))
    if not files.find(hub.WEIGHTS):
        return False
    tensors = files.tensors({_E5_TENSOR}.intersection(files.tensor_names()))
    digests = (hashlib.sha256(each.tobytes()).hexdigest()[:16] for each in tensors.values())
    return any(digest in _E5_DIGESTS for digest in digests)


def _prefix(files: hub.ModelFiles, has_modules: bool, is_e5: bool) -> str:
    settings = files.settings("config_sentence_transformers.json") if has_modules else {}
    prompts = {name: text for name, text in (settings.get("prompts") or {}).items() if text}
    if prefix := prompts.get(settings.get("default_prompt_name"), hub.E5_PREFIX * is_e5):
        return prefix
    if prompts:
        offered = ", ".join(f'"{text}"' for text in list(prompts.values())[:5])
        note(f'"{files.name}" has prompts and no default one. --prefix sets one: {offered}.')
    elif hub.trained_prefix(files.name):
        note(f'If "{files.name}" is an E5 model, pass --prefix "{hub.E5_PREFIX}": no file says so.')
    return ""

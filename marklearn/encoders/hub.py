"""A Hugging Face model's files: finding them, and reading them without importing torch."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from marklearn.encoders.base import EncoderSpec
from marklearn.errors import InputError, NetworkError
from marklearn.files import file_digest, json_digest, read_json
from marklearn.terminal import note

WAY_OUT = 'The "tfidf" encoder works offline: pass --encoder tfidf, or set encode.encoder to it.'
_MODEL_SUFFIXES = (".json", ".safetensors", ".txt", ".model")
WEIGHTS, TOKENIZER, WORD_VECTORS = "model.safetensors", "tokenizer.json", "word-vectors"
_INDEX = "model.safetensors.index.json"
# The int8 path and auto both hold the input embeddings, which can be most of a model.
_IN_USE: WeakValueDictionary[tuple["ModelFiles", str], np.ndarray] = WeakValueDictionary()


class NoInputEmbeddingsError(InputError):
    """The model is whole, and its design has no table of them that fits its tokenizer."""


def pinned(spec: EncoderSpec) -> EncoderSpec:
    """Return the spec with its revision filled in, and a local name made absolute."""
    name = str(Path(spec.name).resolve()) if Path(spec.name).exists() else spec.name
    return replace(spec, name=name, revision=resolve_revision(name, spec.revision))


def resolve_revision(name: str, revision: str | None) -> str:
    """Return the Hub commit to use, or a digest of a local file or folder."""
    path = Path(name)
    if path.exists():
        file = vector_file(name)
        found = (file_digest(file) if file else _folder_digest(path))[:40]
        if revision not in (None, found):
            what = f"{file}: the word vectors" if file else f"{name}: the encoder's files"
            raise InputError(
                f"{what} are not those of revision {revision}. "
                "Restore them, or train again with the new ones."
            )
        return found
    if path.is_absolute() or name.startswith((".", "~")):
        raise InputError(f"{name}: there is no such encoder folder. {WAY_OUT}")
    try:
        return _download(name, revision, ["config.json"], announce=True).parent.name
    except Exception as error:
        raise _download_failure(name, error) from error


def _download(name: str, revision: str | None, files: Sequence[str], announce: bool) -> Path:
    """Return the first of the files that a Hub model has. A downloaded copy needs no network."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    # Its notices of each retry would bury our one message.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    for is_local, file in product((True, False), files):
        if announce and not is_local:
            note(f"Downloading the encoder {name}.")
        try:
            return Path(hf_hub_download(name, file, revision=revision, local_files_only=is_local))
        except EntryNotFoundError as error:
            absence = error
    raise absence


def _download_failure(name: str, error: Exception) -> InputError:
    answer = getattr(error, "response", getattr(error.__cause__, "response", None))
    failed = f'the encoder "{name}" cannot be downloaded: the Hugging Face Hub'
    if isinstance(error, ValueError) or getattr(answer, "status_code", None) in (401, 403, 404):
        return InputError(f"{failed} offers no such model or revision. Check the name. {WAY_OUT}")
    return NetworkError(f"{failed} did not answer. Check the connection. {WAY_OUT}")


@contextmanager
def load_errors_explained(subject: str, kind: str = "encoder") -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise (type(error) if isinstance(error, NoInputEmbeddingsError) else InputError)(
            f"{subject} cannot be loaded ({cause}). It must be a text {kind} with safetensors "
            f"weights, downloaded whole. {WAY_OUT}"
        ) from error


def trained_prefix(name: str) -> str:
    """E5 models expect "query: " before a text that is to be classified."""
    return "query: " if re.search(r"(^|[-_])e5[-_]", Path(name).name.lower()) else ""


def vector_file(name: str) -> Path | None:
    """Return the file of word vectors that the name stands for, if it stands for one."""
    return next((path for path in (Path(name), Path(name, WORD_VECTORS)) if path.is_file()), None)


def _folder_digest(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in _MODEL_SUFFIXES)
    return json_digest({path.name: file_digest(path) for path in files})


@dataclass(frozen=True)
class ModelFiles:
    name: str
    revision: str | None

    def settings(self, file: str) -> dict[str, Any]:
        path = self._find(file)
        return read_json(path) if path else {}

    def tensor_names(self) -> list[str]:
        return list(self._shards())

    def tensors(self, names: Collection[str]) -> dict[str, np.ndarray]:
        """Return them as float32. They are shared with other readers, so change none."""
        tensors = {name: held for name in names if (held := _IN_USE.get((self, name))) is not None}
        shards, wanted = self._shards(), [name for name in names if name not in tensors]
        for file in {shards[name] for name in wanted}:
            own = [name for name in wanted if shards[name] == file]
            tensors |= _read_tensors(self._weights(file), own)
        _IN_USE.update({(self, name): tensor for name, tensor in tensors.items()})
        return tensors

    def tokenizer(self, converted: bool = False) -> Tokenizer:
        """Return one that neither pads nor cuts: the stored one, or that of transformers."""
        if not converted and (path := self._find(TOKENIZER)):
            tokenizer = Tokenizer.from_file(str(path))
        else:
            # Slow to import, and able to convert the older layouts.
            from transformers import AutoTokenizer

            source: dict[str, Any] = {"revision": self.revision, "trust_remote_code": False}
            tokenizer = AutoTokenizer.from_pretrained(self.name, **source).backend_tokenizer
        if tokenizer.get_vocab_size() <= len(special_ids(tokenizer)):
            raise ValueError("its tokenizer files are missing")
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def _shards(self) -> dict[str, str]:
        """Return the file that holds each tensor."""
        path = self._weights(WEIGHTS, _INDEX)
        if path.name == _INDEX:
            return read_json(path)["weight_map"]
        with safe_open(path, "numpy") as weights:
            return dict.fromkeys(weights.keys(), WEIGHTS)

    def _weights(self, *files: str) -> Path:
        if path := self._find(*files):
            return path
        raise ValueError("its weights are missing")

    def _find(self, *files: str) -> Path | None:
        """Return the first of these files that the model has."""
        folder = Path(self.name)
        if folder.is_dir():
            return next((folder / file for file in files if (folder / file).is_file()), None)

        from huggingface_hub.errors import EntryNotFoundError

        with suppress(EntryNotFoundError):
            return _download(self.name, self.revision, files, announce=False)
        return None


def special_ids(tokenizer: Tokenizer) -> set[int]:
    return {row for row, token in tokenizer.get_added_tokens_decoder().items() if token.special}


def _read_tensors(path: Path, names: list[str]) -> dict[str, np.ndarray]:
    with safe_open(path, "numpy") as weights:
        if all(weights.get_slice(name).get_dtype() != "BF16" for name in names):
            return {name: weights.get_tensor(name).astype(np.float32, copy=False) for name in names}
    # numpy has no such type.
    with safe_open(path, "pt") as weights:
        return {name: weights.get_tensor(name).float().numpy() for name in names}

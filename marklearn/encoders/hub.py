"""A Hugging Face model's files: finding them, and reading them without importing torch."""

import logging
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from marklearn.errors import InputError, NetworkError
from marklearn.files import file_digest, json_digest, read_json
from marklearn.terminal import note

WAY_OUT = 'The "tfidf" encoder works offline: pass --encoder tfidf, or set encode.encoder to it.'
_MODEL_SUFFIXES = (".json", ".safetensors", ".txt", ".model")
WEIGHTS, TOKENIZER = "model.safetensors", "tokenizer.json"
_INDEX = "model.safetensors.index.json"
# The int8 path and auto both hold the input embeddings, which can be most of a model.
_IN_USE: WeakValueDictionary[tuple["ModelFiles", str], np.ndarray] = WeakValueDictionary()


def resolve_revision(name: str, revision: str | None) -> str:
    """The Hub commit to use, or a digest of a local folder. A downloaded copy needs no network."""
    if Path(name).is_dir():
        found = _folder_revision(Path(name))
        if revision not in (None, found):
            raise InputError(
                f"{name}: the encoder's files are not those of revision {revision}. "
                "Restore them, or train again with the new ones."
            )
        return found
    if Path(name).is_absolute() or name.startswith((".", "~")):
        raise InputError(f"{name}: there is no such encoder folder. {WAY_OUT}")

    from huggingface_hub import hf_hub_download

    # Its notices of each retry would bury our one message.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        try:
            config = hf_hub_download(name, "config.json", revision=revision, local_files_only=True)
        except FileNotFoundError:
            note(f"Downloading the encoder {name}.")
            config = hf_hub_download(name, "config.json", revision=revision)
    except Exception as error:
        raise download_failure(name, error) from error
    return Path(config).parent.name


def download_failure(name: str, error: Exception) -> InputError:
    status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
    status = getattr(getattr(error, "response", None), "status_code", status)
    if isinstance(error, ValueError) or status in (401, 403, 404):
        return InputError(
            f'the encoder "{name}" cannot be downloaded: the Hugging Face Hub offers no such '
            f"model or revision. Check the name. {WAY_OUT}"
        )
    return NetworkError(
        f'the encoder "{name}" cannot be downloaded: the Hugging Face Hub did not answer. '
        f"Check the connection. {WAY_OUT}"
    )


def load_failure(subject: str, kind: str, error: Exception) -> InputError:
    cause = " ".join(str(error).split())[:200].rstrip(".")
    return InputError(
        f"{subject} cannot be loaded ({cause}). It must be a text {kind} with safetensors "
        f"weights, downloaded whole. {WAY_OUT}"
    )


def trained_prefix(name: str) -> str:
    """E5 models expect "query: " before a text that is to be classified."""
    return "query: " if re.search(r"(^|[-_])e5[-_]", Path(name).name.lower()) else ""


def _folder_revision(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in _MODEL_SUFFIXES)
    return json_digest({path.name: file_digest(path) for path in files})[:40]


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
        """As float32. They are shared with other readers of this revision, so change none."""
        tensors = {name: held for name in names if (held := _IN_USE.get((self, name))) is not None}
        shards, wanted = self._shards(), [name for name in names if name not in tensors]
        for file in {shards[name] for name in wanted}:
            if not (path := self._find(file)):
                raise ValueError("its weights are missing")
            tensors |= _read_tensors(path, [name for name in wanted if shards[name] == file])
        _IN_USE.update({(self, name): tensor for name, tensor in tensors.items()})
        return tensors

    def tokenizer(self, converted: bool = False) -> Tokenizer:
        """One that neither pads nor cuts: as it is stored, or as transformers would build it."""
        path = None if converted else self._find(TOKENIZER)
        tokenizer = Tokenizer.from_file(str(path)) if path else self._converted_tokenizer()
        if tokenizer.get_vocab_size() <= len(special_ids(tokenizer)):
            raise ValueError("its tokenizer files are missing")
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def _converted_tokenizer(self) -> Tokenizer:
        # Slow to import, and able to convert the older layouts.
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(
            self.name, revision=self.revision, trust_remote_code=False
        ).backend_tokenizer

    def _shards(self) -> dict[str, str]:
        """The file that holds each tensor."""
        path = self._find(WEIGHTS, _INDEX)
        if not path:
            raise ValueError("its weights are missing")
        if path.name == _INDEX:
            return read_json(path)["weight_map"]
        with safe_open(path, "numpy") as weights:
            return dict.fromkeys(weights.keys(), WEIGHTS)

    def _find(self, *files: str) -> Path | None:
        """The first of these files that the model has. A downloaded copy needs no network."""
        folder = Path(self.name)
        if folder.is_dir():
            return next((folder / file for file in files if (folder / file).is_file()), None)

        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        for is_local in (True, False):
            for file in files:
                try:
                    found = hf_hub_download(
                        self.name, file, revision=self.revision, local_files_only=is_local
                    )
                except EntryNotFoundError:
                    continue
                return Path(found)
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

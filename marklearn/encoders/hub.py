"""A Hugging Face model's files: finding them, and reading them without importing torch."""

import logging
import re
import shutil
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
E5_PREFIX = "query: "
_CONFIG, _INDEX = "config.json", "model.safetensors.index.json"
# The int8 path and auto both hold the input embeddings, which can be most of a model.
_IN_USE: WeakValueDictionary[tuple["ModelFiles", str], np.ndarray] = WeakValueDictionary()


def pinned(spec: EncoderSpec) -> EncoderSpec:
    """Return the spec with its revision filled in, and a local name made absolute."""
    name = str(Path(spec.name).resolve()) if Path(spec.name).exists() else spec.name
    return replace(spec, name=name, revision=resolve_revision(name, spec.revision))


def resolve_revision(name: str, revision: str | None) -> str:
    """Return the Hub commit to use, or a digest of a local file or folder."""
    path = Path(name)
    if path.exists():
        file = vector_file(name)
        found = [file_digest(file)[:40]] if file else _folder_digests(path)
        if revision not in (None, *found):
            what = f"{file}: the word vectors" if file else f"{name}: the encoder's files"
            raise InputError(
                f"{what} are not those of revision {revision}. "
                "Restore them, or train again with the new ones."
            )
        return revision or found[0]
    if path.is_absolute() or name.startswith((".", "~")):
        raise InputError(f"{name}: there is no such encoder folder. {WAY_OUT}")
    try:
        return _download(name, revision, [_CONFIG], announce=True).parent.name
    except Exception as error:
        raise _download_failure(name, revision, _CONFIG, error) from error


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


def _download_failure(name: str, revision: str | None, file: str, error: Exception) -> InputError:
    from huggingface_hub import constants, try_to_load_from_cache
    from huggingface_hub.errors import GatedRepoError

    failed = f'the encoder "{name}" cannot be downloaded'
    if isinstance(error, GatedRepoError):
        return InputError(
            f"{failed}: it is gated. Accept its terms on its Hugging Face page, and log in with "
            f"`hf auth login` or HF_TOKEN. {WAY_OUT}"
        )
    answer = getattr(error, "response", getattr(error.__cause__, "response", None))
    is_refused = getattr(answer, "status_code", None) in (401, 403, 404)
    # The cache remembers each file that a model was found to lack.
    if not isinstance(error, ValueError) and (
        try_to_load_from_cache(name, file, revision=revision) or (is_refused and file != _CONFIG)
    ):
        return InputError(f"{failed}: the Hugging Face Hub has no {file} for it. {WAY_OUT}")
    if isinstance(error, ValueError) or is_refused:
        return InputError(
            f"{failed}: the Hugging Face Hub offers no such model or revision. Check the name. "
            f"{WAY_OUT}"
        )
    if constants.HF_HUB_OFFLINE:
        return NetworkError(
            f"{failed}: offline mode is on, and its {file} is not on this machine. Unset "
            f"HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE for one run. {WAY_OUT}"
        )
    return NetworkError(
        f"{failed}: the Hugging Face Hub did not answer. Check the connection. {WAY_OUT}"
    )


@contextmanager
def load_errors_explained(subject: str, kind: str = "encoder") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(
            f"{subject} cannot be loaded ({cause}). It must be a text {kind} with safetensors "
            f"weights, downloaded whole. {WAY_OUT}"
        ) from error


def trained_prefix(name: str) -> str:
    """Return E5's prefix if the name is that of an E5 model. Only its model card states it."""
    return E5_PREFIX if re.search(r"(^|[-_])e5[-_]", Path(name).name.lower()) else ""


def vector_file(name: str) -> Path | None:
    """Return the file of word vectors that the name stands for, if it stands for one."""
    return next((path for path in (Path(name), Path(name, WORD_VECTORS)) if path.is_file()), None)


def _folder_digests(folder: Path) -> list[str]:
    """Return a digest with the modules' subfolders, and one without, as older models recorded."""
    files = sorted([*folder.iterdir(), *folder.glob("[0-9]*_*/*")])
    digests = {
        path.relative_to(folder).as_posix(): file_digest(path)
        for path in files
        if path.suffix in _MODEL_SUFFIXES
    }
    top = {name: digest for name, digest in digests.items() if "/" not in name}
    return [json_digest(each)[:40] for each in (digests, top)]


@dataclass(frozen=True)
class ModelFiles:
    """The files of a folder, or of one revision on the Hub, which are downloaded when asked for."""

    name: str
    revision: str | None

    def settings(self, file: str, required: bool = False) -> Any:
        path = self.require(file) if required else self.find(file)
        return read_json(path) if path else {}

    def tensor_names(self) -> list[str]:
        return list(self._shards())

    def tensors(self, names: Collection[str]) -> dict[str, np.ndarray]:
        """Return them as float32. They are shared with other readers, so change none."""
        tensors = {name: held for name in names if (held := _IN_USE.get((self, name))) is not None}
        shards, wanted = self._shards(), [name for name in names if name not in tensors]
        for file in {shards[name] for name in wanted}:
            own = [name for name in wanted if shards[name] == file]
            tensors |= read_tensors(self.require(file), own)
        _IN_USE.update({(self, name): tensor for name, tensor in tensors.items()})
        return tensors

    def tokenizer(self, converted: bool = False) -> Tokenizer:
        """Return one that neither pads nor cuts: the stored one, or that of transformers."""
        if not converted and (path := self.find(TOKENIZER)):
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
        path = self.require(WEIGHTS, _INDEX)
        if path.name == _INDEX:
            return read_json(path)["weight_map"]
        with safe_open(path, "numpy") as weights:
            return dict.fromkeys(weights.keys(), WEIGHTS)

    def require(self, *files: str) -> Path:
        """Return the first of these files that the model has, or raise an error that says why."""
        folder = Path(self.name)
        if not folder.is_dir():
            try:
                return _download(self.name, self.revision, files, announce=False)
            except Exception as error:
                raise _download_failure(self.name, self.revision, files[0], error) from error
        for file in files:
            if (folder / file).is_file():
                return folder / file
        raise FileNotFoundError(f"its {files[0]} is missing")

    def find(self, file: str) -> Path | None:
        with suppress(InputError, FileNotFoundError):
            return self.require(file)
        return None

    def copy(self, file: str, folder: Path) -> None:
        (folder / file).parent.mkdir(exist_ok=True)
        shutil.copyfile(self.require(file), folder / file)


def special_ids(tokenizer: Tokenizer) -> set[int]:
    return {row for row, token in tokenizer.get_added_tokens_decoder().items() if token.special}


def read_tensors(path: Path, names: Sequence[str] | None = None) -> dict[str, np.ndarray]:
    # Importing it teaches numpy bfloat16.
    import ml_dtypes  # noqa: F401

    with safe_open(path, "numpy") as weights:
        names = weights.keys() if names is None else names
        return {name: weights.get_tensor(name).astype(np.float32, copy=False) for name in names}

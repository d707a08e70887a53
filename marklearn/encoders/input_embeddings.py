"""A Hugging Face model's input embeddings as word vectors. The model itself is never built."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from tokenizers import Tokenizer

from marklearn.encoders import hub
from marklearn.encoders.terms import Token
from marklearn.files import read_json

_WEIGHTS, _INDEX, _TOKENIZER = "model.safetensors", "model.safetensors.index.json", "tokenizer.json"
# What the families of models call the tensor.
_TENSOR = re.compile(
    r"(^|\.)(word_embeddings?|tok_embeddings|embed_tokens|embed_in|wte|shared|embeddings?)\.weight$"
    r"|^embeddings$"
)


class InputEmbeddings:
    def __init__(self, name: str, revision: str | None) -> None:
        self._name, self._revision = name, revision
        try:
            self.vectors = self._read_vectors()
            self._tokenizer = self._read_tokenizer()
            added = self._tokenizer.get_added_tokens_decoder()
            self._special = {index for index, token in added.items() if token.special}
            ordinary = set(self._tokenizer.get_vocab().values()) - self._special
            if not ordinary:
                raise ValueError("its tokenizer files are missing")
            if max(ordinary) >= len(self.vectors):
                raise ValueError("its tokenizer has more words than it has embeddings")
        except Exception as error:
            raise hub.load_failure(f'the input embeddings of "{name}"', "model", error) from error

    def tokenise(self, text: str) -> Iterator[Token]:
        """Word pieces, less the unknown ones."""
        pieces = self._tokenizer.encode(text, add_special_tokens=False)
        for row, (start, end) in zip(pieces.ids, pieces.offsets, strict=True):
            if row not in self._special:
                # Some tokenizers count the space before a word as part of it.
                yield row, end - len(text[start:end].lstrip()), end

    def save(self, folder: Path) -> None:
        save_file({"embeddings": self.vectors}, folder / _WEIGHTS)
        self._tokenizer.save(str(folder / _TOKENIZER))

    def _read_vectors(self) -> np.ndarray:
        path = self._find(_WEIGHTS, _INDEX)
        if path and path.name == _INDEX:
            shards = read_json(path)["weight_map"]
            path = self._find(shards[_tensor_among(list(shards))])
        if not path:
            raise ValueError("its weights are missing")
        with safe_open(path, "numpy") as weights:
            name = _tensor_among(weights.keys())
            if weights.get_slice(name).get_dtype() != "BF16":
                return weights.get_tensor(name).astype(np.float32, copy=False)
        # numpy has no such type.
        with safe_open(path, "pt") as weights:
            return weights.get_tensor(name).float().numpy()

    def _read_tokenizer(self) -> Tokenizer:
        if path := self._find(_TOKENIZER):
            tokenizer = Tokenizer.from_file(str(path))
        else:
            # Slow to import, and able to convert the older layouts.
            from transformers import AutoTokenizer

            tokenizer = AutoTokenizer.from_pretrained(
                self._name, revision=self._revision, trust_remote_code=False
            ).backend_tokenizer
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    def _find(self, *files: str) -> Path | None:
        """The first of these files that the model has. A downloaded copy needs no network."""
        folder = Path(self._name)
        if folder.is_dir():
            return next((folder / file for file in files if (folder / file).is_file()), None)

        from huggingface_hub import hf_hub_download
        from huggingface_hub.errors import EntryNotFoundError

        for is_local in (True, False):
            for file in files:
                try:
                    found = hf_hub_download(
                        self._name, file, revision=self._revision, local_files_only=is_local
                    )
                except EntryNotFoundError:
                    continue
                return Path(found)
        return None


def _tensor_among(names: list[str]) -> str:
    if found := sorted(filter(_TENSOR.search, names)):
        return found[0]
    raise ValueError("none of its tensors is named as input embeddings are")

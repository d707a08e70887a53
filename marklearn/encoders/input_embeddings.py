"""A Hugging Face model's input embeddings as word vectors. The model itself is never built."""

import re
from collections.abc import Iterator
from pathlib import Path

from safetensors.numpy import save_file

from marklearn.encoders import hub
from marklearn.encoders.model_files import TOKENIZER, WEIGHTS, ModelFiles, special_ids
from marklearn.encoders.terms import Token
from marklearn.errors import InputError

# What the families of models call the tensor.
_TENSOR = re.compile(
    r"(^|\.)(word_embeddings?|tok_embeddings|embed_tokens|embed_in|wte|shared|embeddings?)\.weight$"
    r"|^embeddings$"
)


class NoInputEmbeddingsError(InputError):
    """The model is whole, and its design has no table of them that fits its tokenizer."""


class InputEmbeddings:
    def __init__(self, name: str, revision: str | None) -> None:
        files = ModelFiles(name, revision)
        try:
            (self.vectors,) = files.tensors([_tensor_among(files.tensor_names())]).values()
            self._tokenizer = files.tokenizer()
            self._special = special_ids(self._tokenizer)
            if max(set(self._tokenizer.get_vocab().values()) - self._special) >= len(self.vectors):
                raise NoInputEmbeddingsError("its tokenizer has more words than it has embeddings")
        except Exception as error:
            failure = hub.load_failure(f'the input embeddings of "{name}"', "model", error)
            if isinstance(error, NoInputEmbeddingsError):
                raise NoInputEmbeddingsError(str(failure)) from None
            raise failure from error

    def tokenise(self, text: str) -> Iterator[Token]:
        """Word pieces, less the unknown ones."""
        pieces = self._tokenizer.encode(text, add_special_tokens=False)
        for row, (start, end) in zip(pieces.ids, pieces.offsets, strict=True):
            if row not in self._special:
                # Some tokenizers count the space before a word as part of it.
                yield row, end - len(text[start:end].lstrip()), end

    def save(self, folder: Path) -> None:
        save_file({"embeddings": self.vectors}, folder / WEIGHTS)
        self._tokenizer.save(str(folder / TOKENIZER))


def _tensor_among(names: list[str]) -> str:
    if found := sorted(filter(_TENSOR.search, names)):
        return found[0]
    raise NoInputEmbeddingsError("none of its tensors is named as input embeddings are")

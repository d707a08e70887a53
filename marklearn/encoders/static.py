"""A sentence's vector as the mean of static word vectors, from a file or from a model."""

import codecs
import gzip
import io
import re
import shutil
import threading
import zlib
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from safetensors.numpy import save_file

from marklearn.corpus.words import words
from marklearn.encoders import hub
from marklearn.encoders.base import Advance, Encoder, EncoderSpec
from marklearn.encoders.terms import Token, folded
from marklearn.errors import InputError

# What the families of models call the tensor.
_TENSOR = re.compile(
    r"(^|\.)(word_embeddings?|tok_embeddings|embed_tokens|embed_in|wte|shared|embeddings?)\.weight$"
    r"|^embeddings$"
)
_LOADING = threading.Lock()
_HEADER = re.compile(rb"\s*(\d{1,12})\s+([1-9]\d{0,5})\s*")
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_SAMPLE_BYTES = 1 << 18
_LONGEST_WORD = 10_000
_AGAIN = "Download or export it again."


class NoInputEmbeddingsError(InputError):
    """The model is whole, and its design has no table of them that fits its tokenizer."""


class InputEmbeddings:
    """The word vectors of a transformer's first layer, with its tokenizer."""

    def __init__(self, files: hub.ModelFiles) -> None:
        subject = f'the input embeddings of "{files.name}"'

        def absence(cause: str) -> InputError:
            remedy = "Choose another encoder, or a method and quality that run its layers."
            return NoInputEmbeddingsError(f"{subject} cannot be loaded ({cause}). {remedy}")

        with hub.load_errors_explained(subject, "model"):
            if not (names := sorted(filter(_TENSOR.search, files.tensor_names()))):
                raise absence("none of its tensors is named as input embeddings are")
            (self.vectors,) = files.tensors(names[:1]).values()
            self._tokenizer = files.tokenizer()
            self._special = hub.special_ids(self._tokenizer)
            if max(set(self._tokenizer.get_vocab().values()) - self._special) >= len(self.vectors):
                raise absence("its tokenizer has more words than it has embeddings")

    def tokenise(self, text: str) -> Iterator[Token]:
        """Yield the known word pieces, each named by its row of `vectors`."""
        pieces = self._tokenizer.encode(text, add_special_tokens=False)
        for row, (start, end) in zip(pieces.ids, pieces.offsets, strict=True):
            if row not in self._special:
                # Some tokenizers count the space before a word as part of it.
                yield row, end - len(text[start:end].lstrip()), end

    def save(self, folder: Path) -> None:
        save_file({"embeddings": self.vectors}, folder / hub.WEIGHTS)
        self._tokenizer.save(str(folder / hub.TOKENIZER))


class Word2Vec:
    """A file in word2vec's text or binary format, or in GloVe's, gzipped or not."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # Bytes, since word2vec cuts long words in mid-character.
        self._rows: dict[bytes, int] = {}
        # It grows in place, so a large file is held once.
        numbers, count = bytearray(), 0
        for count, (word, vector) in enumerate(_entries(path), start=1):
            self._rows.setdefault(word, count - 1)
            numbers += vector
        if not count:
            raise InputError(f"{path}: it holds no word vectors. {_AGAIN}")
        self.vectors = np.frombuffer(numbers, dtype="<f4").reshape(count, -1)
        is_finite = np.isfinite(self.vectors.min(axis=1)) & np.isfinite(self.vectors.max(axis=1))
        if not is_finite.all():
            raise InputError(
                f"{path}, vector {is_finite.argmin() + 1}: it holds a value that is no finite "
                f"number. {_AGAIN}"
            )

    def tokenise(self, text: str) -> Iterator[Token]:
        """Yield the known words, looked up as written and then in lower case."""
        for span in words(text):
            word = text[span.start : span.end]
            row = self._rows.get(word.replace("’", "'").encode())
            if row is not None or (row := self._rows.get(folded(word).encode())) is not None:
                yield row, span.start, span.end

    def save(self, folder: Path) -> None:
        shutil.copyfile(self._path, folder / hub.WORD_VECTORS)


class StaticEncoder:
    """An encoder that averages word vectors, which it loads on first use."""

    def __init__(self, spec: EncoderSpec) -> None:
        self.spec = replace(hub.pinned(spec), pooling="static", prefix="", precision="float32")

    def encode(self, sentences: Sequence[str], advance: Advance) -> np.ndarray:
        """A sentence with no known word is all zeros."""
        known = word_vectors(self)
        vectors = np.zeros((len(sentences), known.vectors.shape[1]), dtype=np.float32)
        for vector, sentence in zip(vectors, sentences, strict=True):
            if rows := [row for row, _, _ in known.tokenise(sentence)]:
                vector[:] = known.vectors[rows].mean(axis=0)
            advance(1)
        return vectors

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        word_vectors(self).save(folder)


def word_vectors(encoder: Encoder) -> InputEmbeddings | Word2Vec:
    """Return a static encoder's own word vectors, or a transformer's input embeddings."""
    with _LOADING:
        return _load(hub.ModelFiles(encoder.spec.name, encoder.spec.revision))


@lru_cache(maxsize=2)
def _load(files: hub.ModelFiles) -> InputEmbeddings | Word2Vec:
    return Word2Vec(file) if (file := hub.vector_file(files.name)) else InputEmbeddings(files)


def _entries(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """Each word with its vector, as float32."""
    with path.open("rb") as raw:
        is_gzip = raw.peek(2)[:2] == b"\x1f\x8b"
        file = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if is_gzip else raw
        try:
            yield from _detected_entries(file, path)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{path}: the gzip file is cut short or damaged. {_AGAIN}") from None


def _detected_entries(file: BinaryIO, path: Path) -> Iterator[tuple[bytes, bytes]]:
    sample = file.read(_SAMPLE_BYTES)
    content = sample.removeprefix(codecs.BOM_UTF8).lstrip()
    first, _, rest = content.partition(b"\n")
    skipped = sample[: len(sample) - len(content)]
    line = skipped.count(b"\n") + 1
    if not (header := _HEADER.fullmatch(first)):
        fields = first.split()
        if content and (len(fields) < 2 or not all(map(_is_number, fields[1:]))):
            raise InputError(
                f"{path}, line {line}: not a file of word vectors. It must be word2vec's binary "
                "format, or UTF-8 text with a word and its numbers on each line, spaces between."
            )
        file.seek(len(skipped))
        yield from _text_entries(file, len(fields) - 1, path, line)
        return

    promised, width = map(int, header.groups())
    file.seek(len(sample) - len(rest))
    is_text = _is_text(rest, width)
    entries = _text_entries(file, width, path, line + 1) if is_text else _binary(file, width, path)
    found = 0
    for entry in entries:
        found += 1
        yield entry
    if found != promised:
        raise InputError(
            f"{path}: its first line promises {promised:,} vectors, and it holds {found:,}. "
            "Correct that line, or download the file again."
        )


def _is_text(sample: bytes, width: int) -> bool:
    fields = sample.partition(b"\n")[0].split()
    if len(fields) == width + 1 and all(map(_is_number, fields[1:])):
        return True
    # Text with a damaged first entry must still be read as text, to say what is wrong with it.
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeDecodeError:
        return False
    return not _CONTROL_BYTE.search(sample)


def _text_entries(
    file: BinaryIO, width: int, path: Path, first_line: int
) -> Iterator[tuple[bytes, bytes]]:
    for number, line in enumerate(file, start=first_line):
        if not (fields := line.split()):
            continue
        word, values = fields[:-width], fields[-width:]
        # A few of GloVe's words hold spaces.
        if not word or (len(word) > 1 and _is_number(word[-1])):
            raise InputError(
                f"{path}, line {number}: expected a word and {width} numbers, and found "
                f"{len(fields) - 1} values after the word. Correct or remove the line."
            )
        try:
            vector = array("f", map(float, values))
        except ValueError:
            wrong = next(value for value in values if not _is_number(value))
            raise InputError(
                f'{path}, line {number}: "{wrong[:40].decode(errors="replace")}" is not a number. '
                "Correct or remove the line."
            ) from None
        yield b" ".join(word), vector.tobytes()


def _binary(file: BinaryIO, width: int, path: Path) -> Iterator[tuple[bytes, bytes]]:
    number = 0
    while True:
        number += 1
        word = b""
        while (byte := file.read(1)) not in (b" ", b"") and len(word) < _LONGEST_WORD:
            word += byte
        # Some writers end each vector with a line break.
        word, vector = word.strip(), file.read(4 * width)
        if not word and not vector:
            return
        if byte != b" " or len(vector) < 4 * width:
            raise InputError(f"{path}, vector {number}: the file is cut short or damaged. {_AGAIN}")
        yield word, vector


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True

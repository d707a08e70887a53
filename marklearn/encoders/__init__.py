"""Sentences to vectors."""

from pathlib import Path
from typing import TYPE_CHECKING

from marklearn.errors import InputError

if TYPE_CHECKING:
    from marklearn.encoders.base import Encoder, EncoderSpec

DEFAULT_ENCODER = "intfloat/e5-small-v2"
TFIDF = "tfidf"
_WORD_VECTOR_SUFFIXES = (".txt", ".vec", ".bin", ".gz")


def open_encoder(spec: "EncoderSpec", device: str = "auto", cached: bool = True) -> "Encoder":
    # Imported here, since each takes seconds and most commands need at most one.
    if spec.name == TFIDF:
        from marklearn.encoders.terms import TermEncoder

        return TermEncoder()
    path = Path(spec.name)
    if path.suffix in _WORD_VECTOR_SUFFIXES and not path.exists():
        raise InputError(f"{path}: there is no such file of word vectors. Check the path.")
    if spec.pooling == "static" or path.is_file():
        from marklearn.encoders.static import StaticEncoder

        # Quicker to compute than to look up in the cache.
        return StaticEncoder(spec)
    from marklearn.encoders.cache import CachedEncoder
    from marklearn.encoders.transformer import TransformerEncoder

    encoder = TransformerEncoder(spec, device)
    if spec.precision == "int8":
        from marklearn.encoders.int8 import Int8Encoder, runs_in_int8

        if runs_in_int8(encoder.spec, device):
            encoder = Int8Encoder(encoder.spec)
    return CachedEncoder(encoder) if cached else encoder

"""Sentences to vectors."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from marklearn.encoders.base import Encoder, EncoderSpec

DEFAULT_ENCODER = "intfloat/e5-small-v2"
TFIDF = "tfidf"


def open_encoder(spec: "EncoderSpec", device: str = "auto", cached: bool = True) -> "Encoder":
    # Imported here, since each takes seconds and most commands need at most one.
    if spec.name == TFIDF:
        from marklearn.encoders.terms import TermEncoder

        return TermEncoder()
    from marklearn.encoders.cache import CachedEncoder
    from marklearn.encoders.transformer import TransformerEncoder

    encoder = TransformerEncoder(spec, device)
    return CachedEncoder(encoder) if cached else encoder

"""Which encoder a quality and a language stand for."""

import re
from typing import TYPE_CHECKING, Any, Literal

from marklearn.encoders import DEFAULT_ENCODER
from marklearn.errors import InputError, suggest

if TYPE_CHECKING:
    from marklearn.encoders.base import EncoderSpec

Quality = Literal["fast", "balanced", "best"]
DEFAULT_QUALITY: Quality = "balanced"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH_ENCODERS = {
    "fast": "sentence-transformers/all-MiniLM-L6-v2",
    "balanced": DEFAULT_ENCODER,
    "best": "intfloat/e5-base-v2",
}


def encoder_spec(
    quality: str = DEFAULT_QUALITY, encoder: str | None = None, language: str = "en", **reading: Any
) -> "EncoderSpec":
    """A named encoder overrides both choices. `reading` is the rest of the spec."""
    from marklearn.encoders.base import EncoderSpec

    if quality not in _ENGLISH_ENCODERS:
        raise InputError(
            f'there is no quality "{quality}". {suggest(str(quality), _ENGLISH_ENCODERS)}'
        )
    if encoder is None:
        is_english = re.match(r"en\b", language, re.IGNORECASE)
        encoder = _ENGLISH_ENCODERS[quality] if is_english else MULTILINGUAL_ENCODER
    return EncoderSpec(encoder, **reading)

"""Which encoder a quality and a language stand for."""

from typing import TYPE_CHECKING, Any, Literal

from marklearn.encoders import DEFAULT_ENCODER
from marklearn.errors import InputError, suggest

if TYPE_CHECKING:
    from marklearn.encoders.base import EncoderSpec

Quality = Literal["fast", "balanced", "best"]
DEFAULT_QUALITY: Quality = "balanced"
LARGE_ENCODER = "intfloat/e5-base-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_WAYS: dict[str, dict[str, Any]] = {
    "fast": {"pooling": "static"},
    "balanced": {"precision": "int8"},
    "best": {"precision": "float32"},
}


def encoder_spec(
    quality: str | None = None, encoder: str | None = None, language: str = "en"
) -> "EncoderSpec":
    """An encoder that is named without a quality runs as it was published, in float32."""
    from marklearn.encoders.base import EncoderSpec

    if quality is None:
        quality = DEFAULT_QUALITY if encoder is None else "best"
    if not isinstance(quality, str) or quality not in _WAYS:
        raise InputError(f'there is no quality "{quality}". {suggest(str(quality), _WAYS)}')
    if encoder is None:
        if str(language).partition("-")[0] not in ("en", "eng"):
            encoder = MULTILINGUAL_ENCODER
        elif quality == "best":
            # The larger model gains more than its float32 arithmetic would.
            return EncoderSpec(LARGE_ENCODER, precision="int8")
        else:
            encoder = DEFAULT_ENCODER
    return EncoderSpec(str(encoder), **_WAYS[quality])


def quality_of(spec: "EncoderSpec") -> Quality | None:
    """What must stand beside the encoder's name for it to run this way again."""
    if spec.pooling == "static":
        return "fast"
    return "balanced" if spec.precision == "int8" else None

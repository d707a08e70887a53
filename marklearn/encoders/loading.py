"""Choosing an encoder from a quality and a language, and opening it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from marklearn.encoders import DEFAULT_ENCODER, LARGE_ENCODER, MULTILINGUAL_ENCODER, TFIDF
from marklearn.errors import InputError, suggest

if TYPE_CHECKING:
    from marklearn.encoders.base import Encoder, EncoderSpec

Quality = Literal["fast", "balanced", "best"]
DEFAULT_QUALITY: Quality = "balanced"
_WORD_VECTOR_SUFFIXES = (".txt", ".vec", ".bin", ".gz")
_WAYS: dict[str, dict[str, Any]] = {
    "fast": {"pooling": "static"},
    "balanced": {"precision": "int8"},
    "best": {"precision": "float32"},
}


def encoder_spec(
    quality: str | None = None,
    encoder: str | None = None,
    language: str = "en",
    *,
    is_tuned: bool = False,
) -> "EncoderSpec":
    """Return the spec for these options. A named encoder runs as it was published."""
    from marklearn.encoders.base import EncoderSpec

    if quality is None:
        quality = DEFAULT_QUALITY if encoder is None else "best"
    if not isinstance(quality, str) or quality not in _WAYS:
        raise InputError(f'there is no quality "{quality}". {suggest(str(quality), _WAYS)}')
    if is_tuned and quality == "fast":
        raise InputError(
            'the quality "fast" runs none of the encoder\'s layers, so it has none to fine-tune. '
            "Choose another quality, or do not fine-tune."
        )
    way = _WAYS[quality]
    own: dict[str, Any] = {} if encoder is None else {"pooling": None}
    if encoder is None:
        if str(language).partition("-")[0] not in ("en", "eng"):
            encoder = MULTILINGUAL_ENCODER
        elif quality == "best":
            # The larger model gains more than its float32 arithmetic would.
            encoder, way = LARGE_ENCODER, _WAYS["balanced"]
        else:
            encoder = DEFAULT_ENCODER
    # Fine-tuning has no int8 path.
    return EncoderSpec(str(encoder), **own | (_WAYS["best"] if is_tuned else way))


def quality_of(spec: "EncoderSpec") -> Quality | None:
    """Return the `--quality` value that reproduces this spec."""
    if spec.pooling == "static":
        return "fast"
    return "balanced" if spec.precision == "int8" else None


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
    from marklearn.encoders.torch import TransformerEncoder

    encoder = TransformerEncoder(spec, device)
    if spec.precision == "int8":
        from marklearn.encoders.int8 import Int8Encoder, runs_in_int8

        if runs_in_int8(encoder.spec, device):
            encoder = Int8Encoder(encoder.spec)
    return CachedEncoder(encoder) if cached else encoder


def required_packages(spec: "EncoderSpec", is_tuned: bool = False) -> set[str]:
    """Return the distributions that this encoder imports, beyond those that every model does."""
    from marklearn.encoders import hub
    from marklearn.encoders.int8 import is_overruled, runs_in_int8

    if spec.name == TFIDF or hub.vector_file(spec.name):
        return set()
    packages = {"huggingface-hub", "ml-dtypes"}
    if spec.pooling != "static":
        if is_tuned or spec.precision != "int8" or not runs_in_int8(spec, "cpu"):
            return packages | {"torch", "transformers"}
        packages |= {"onnx", "onnxruntime"}
    files = hub.ModelFiles(spec.name, spec.revision)
    settings = files.settings("tokenizer_config.json")
    # transformers converts a tokenizer, which it can do without torch.
    if not files.find(hub.TOKENIZER) or is_overruled(files.tokenizer(), settings):
        packages.add("transformers")
    return packages

"""What every encoder offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

import numpy as np
from scipy import sparse

# One row a sentence.
Matrix: TypeAlias = np.ndarray | sparse.csr_array
Advance = Callable[[int], None]


@dataclass(frozen=True)
class EncoderSpec:
    """Everything that a sentence's vector depends on, besides the sentence."""

    name: str
    revision: str | None = None
    # Of the token vectors: their mean, the first, or the mean of static word vectors.
    pooling: Literal["mean", "cls", "static"] = "mean"
    max_tokens: int = 128
    # Put before each sentence. None means the one that the model was trained with.
    prefix: str | None = None
    # int8 is a wish: an encoder that cannot run so says float32 in its own spec.
    precision: Literal["float32", "int8"] = "float32"


class Encoder(Protocol):
    """Frozen: a sentence's vector depends on no other sentence, and on no training data."""

    @property
    def spec(self) -> EncoderSpec:
        """With nothing left open, so that it names these very vectors."""

    def encode(self, sentences: Sequence[str], advance: Advance) -> Matrix:
        """Call `advance` with the number of sentences done, as they get done."""

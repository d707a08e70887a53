"""The `marklearn` command with an encoder that is quick enough for 100,000 abstracts.

The real encoder is loaded and encodes the first sentences, so its memory counts. Each later
sentence gets the mean of two of those vectors. Size and cost are then real, and meaning is not.
"""

import zlib
from collections.abc import Sequence

import numpy as np

from marklearn.annotate.options import Setup
from marklearn.cli import main
from marklearn.encoders.base import Advance, Encoder

REAL_SENTENCES = 1000
open_real_encoder = Setup.open_encoder


class QuickEncoder:
    def __init__(self, real: Encoder) -> None:
        self.spec, self._real = real.spec, real
        self._vectors = np.empty((0, 0), dtype=np.float32)

    def encode(self, sentences: Sequence[str], advance: Advance) -> np.ndarray:
        if (known := len(self._vectors)) < REAL_SENTENCES:
            vectors = np.asarray(self._real.encode(sentences, advance))
            self._vectors = np.vstack([self._vectors, vectors]) if known else vectors
            return vectors
        first, second = np.divmod([zlib.crc32(each.encode()) for each in sentences], known)
        return (self._vectors[first % known] + self._vectors[second]) / 2


# At import, so that it also holds in the learner's process.
Setup.open_encoder = lambda setup: QuickEncoder(open_real_encoder(setup))  # type: ignore[method-assign, assignment]

if __name__ == "__main__":
    main()

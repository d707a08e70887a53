"""An encoder's lower layers, frozen, with one tuned layer above them that scores sentences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from marklearn.encoders.base import Advance, EncoderSpec
from marklearn.encoders.hub import ModelFiles
from marklearn.encoders.int8 import Int8Encoder, Network, network_of, runner
from marklearn.encoders.int8.bert import Affine, Bert, Layer, read_bert

Window = tuple[int, ...]
# Attention grows with the square of a sentence's length, and some texts have no full stops.
_TRAINED_WINDOWS = 2


@dataclass(frozen=True, eq=False)
class Branch:
    """The tuned layer and its head, which is all that a model stores of its encoder."""

    # How many of the encoder's own layers lie below.
    depth: int
    layer: Layer
    head: Affine

    @classmethod
    def restore(cls, tensors: Mapping[str, np.ndarray]) -> Self:
        def affine(name: str) -> Affine:
            return Affine(*(tensors[f"{name}.{key}"].astype(np.float32) for key in Affine._fields))

        return cls(int(tensors["depth"].item()), Layer(*map(affine, Layer._fields)), affine("head"))

    @classmethod
    def averaging(cls, branches: Sequence[Self]) -> Self:
        """Return the mean of branches that began as one layer, rounded as it will be stored."""
        parts = [each.tensors() for each in branches]
        means = {key: np.stack([it[key] for it in parts]).mean(0, np.float32) for key in parts[0]}
        return cls.restore(cls.restore(means).tensors())

    def tensors(self) -> dict[str, np.ndarray]:
        """The layer's matrices are stored in float16, which is still finer than int8."""
        layer = {
            f"{part}.{key}": value.astype(np.float16) if value.ndim == 2 else value
            for part, affine in self.layer._asdict().items()
            for key, value in affine._asdict().items()
        }
        head = {f"head.{key}": value for key, value in self.head._asdict().items()}
        return layer | head | {"depth": np.array([self.depth])}


class Trunk(Int8Encoder):
    """The frozen lower layers. Within `room` bytes, it runs each window of tokens only once."""

    def __init__(self, spec: EncoderSpec, depth: int, room: int = 0) -> None:
        super().__init__(spec)
        self.depth, self._room = depth, room
        self._kept: dict[Window, np.ndarray] = {}

    @property
    def network(self) -> Network:
        return network_of(self.spec, self.depth)

    def pretrained(self) -> Bert:
        """Read all of the encoder's weights. They are too large to keep."""
        return read_bert(ModelFiles(self.spec.name, self.spec.revision))

    def lengths(self, sentences: Iterable[str]) -> np.ndarray:
        """Return the number of tokens that `states` gives for each."""
        return np.array([sum(map(len, own)) for own in self._first_windows(sentences)])

    def states(self, sentences: Iterable[str]) -> list[np.ndarray]:
        """Return each sentence's [tokens, H], as far as its first windows go."""
        return [
            np.concatenate([self.tokens(np.array([ids]))[0] for ids in own])
            for own in self._first_windows(sentences)
        ]

    def _first_windows(self, sentences: Iterable[str]) -> list[list[list[int]]]:
        texts = [f"{self.spec.prefix}{each}" for each in sentences]
        return [own[:_TRAINED_WINDOWS] for own in self.network.windows(texts)]

    def _pooling(self) -> Callable[[np.ndarray], np.ndarray]:
        return lambda ids: self.tokens(ids).mean(axis=1)

    def tokens(self, ids: np.ndarray) -> np.ndarray:  # [B, T] to [B, T, H]
        if not self._room and not self._kept:
            return self.network.tokens(ids)
        windows = [*map(tuple, ids.tolist())]
        found = {each: self._kept[each] for each in windows if each in self._kept}
        if missing := [each for each in windows if each not in found]:
            # Copied, since a view would hold on to the runtime's own memory.
            fresh = self.network.tokens(np.array(missing)).copy()
            found |= zip(missing, fresh, strict=True)
            if fresh.nbytes <= self._room:
                self._room -= fresh.nbytes
                self._kept |= found
        return np.stack([found[each] for each in windows])


class BranchedEncoder(Int8Encoder):
    """A sentence's vector is the trunk's, and its scores are the branch's."""

    def __init__(self, trunk: Trunk, branch: Branch) -> None:
        super().__init__(trunk.spec)
        self._trunk, self._branch = trunk, branch

    def encode(self, sentences: Sequence[str], advance: Advance) -> np.ndarray:
        return self.encode_and_score(sentences, advance)[0]

    def encode_and_score(
        self, sentences: Sequence[str], advance: Advance
    ) -> tuple[np.ndarray, np.ndarray]:
        if not sentences:
            vectors, scores = self.encode_and_score(["."], lambda _: None)
            return vectors[:0], scores[:0]
        vectors, tuned = np.hsplit(super().encode(sentences, advance), 2)
        head = self._branch.head
        # Not by BLAS, whose last bits depend on the other sentences of the batch.
        return vectors.copy(), np.einsum("si,oi->so", tuned, head.weight) + head.bias

    @property
    def network(self) -> Network:
        return self._trunk.network

    @property
    def _width(self) -> int:
        return 2 * super()._width

    def _pooling(self) -> Callable[[np.ndarray], np.ndarray]:
        run = _runner(self.spec, self._branch)

        def pooled(ids: np.ndarray) -> np.ndarray:
            frozen = self._trunk.tokens(ids)
            return np.hstack([frozen.mean(axis=1), run(frozen).mean(axis=1)])

        return pooled


# Kept apart from the encoders, so that they can be copied and sent to other processes.
@lru_cache(maxsize=4)
def _runner(spec: EncoderSpec, branch: Branch) -> Callable[[np.ndarray], np.ndarray]:
    trunk = Trunk(spec, branch.depth)
    bert = trunk.pretrained()
    whole = replace(bert, layers=[*bert.layers[: branch.depth], branch.layer])
    return runner(whole, trunk.network.probe, start=branch.depth)

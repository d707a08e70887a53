"""A frozen encoder with a branch: a tuned copy of one layer, which scores sentences."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from marklearn.encoders.base import Advance, EncoderSpec
from marklearn.encoders.hub import ModelFiles
from marklearn.encoders.int8 import Int8Encoder, Network, network_of, runner
from marklearn.encoders.int8.bert import Affine, Bert, Layer, read_bert

Windows = list[list[int]]
# From [B, T, H] to the same.
Layers = Callable[[np.ndarray], np.ndarray]
# Attention grows with the square of a sentence's length, and some texts have no full stops.
_TRAINED_WINDOWS = 2


@dataclass(frozen=True, eq=False)
class Branch:
    """The tuned layer and its head, which is all that a model stores of its encoder."""

    # How many of the encoder's own layers lie below.
    depth: int
    layer: Layer
    head: Affine
    # Models of version 5 take their sentence vectors from those layers, not from the last one.
    cuts_encoder: bool = False

    @classmethod
    def restore(cls, tensors: Mapping[str, np.ndarray]) -> Self:
        def affine(name: str) -> Affine:
            return Affine(*(tensors[f"{name}.{key}"].astype(np.float32) for key in Affine._fields))

        depth = int(tensors["depth" if "depth" in tensors else "below"].item())
        return cls(depth, Layer(*map(affine, Layer._fields)), affine("head"), "depth" in tensors)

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
        return layer | head | {"depth" if self.cuts_encoder else "below": np.array([self.depth])}


class Trunk(Int8Encoder):
    """The layers below a branch. Within `room` bytes, it runs each window of tokens only once."""

    def __init__(self, spec: EncoderSpec, depth: int, room: int = 0) -> None:
        super().__init__(spec)
        self.depth, self._room = depth, room
        self._kept: dict[tuple[int, ...], np.ndarray] = {}

    @property
    def network(self) -> Network:
        return network_of(self.spec, self.depth)

    def pretrained(self) -> Bert:
        """Read all of the encoder's weights. They are too large to keep."""
        return read_bert(ModelFiles(self.spec.name, self.spec.revision))

    def first_windows(self, sentences: Iterable[str]) -> list[Windows]:
        """Return the token ids of as much of each sentence as is trained on."""
        return [own[:_TRAINED_WINDOWS] for own in self.network.windows(self._prefixed(sentences))]

    def states(self, sentences: Iterable[Windows]) -> list[np.ndarray]:
        """Return each sentence's [tokens, H]."""
        return [np.vstack([self.tokens(np.array([ids]))[0] for ids in own]) for own in sentences]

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
    """A sentence's vector is the frozen encoder's, and its scores are the branch's."""

    def __init__(self, trunk: Trunk, branch: Branch) -> None:
        super().__init__(trunk.spec)
        self._trunk, self._branch = trunk, branch

    def score(self, sentences: Sequence[str], advance: Advance) -> np.ndarray:
        """Return the logits alone, for which the upper layers need not run."""
        tuned = _Forks(self._trunk, [_runner(self.spec, self._branch.depth, self._branch)])
        return self._logits(tuned.encode(sentences, advance))

    def encode_and_score(
        self, sentences: Sequence[str], advance: Advance
    ) -> tuple[np.ndarray, np.ndarray]:
        spec, branch = self.spec, self._branch
        frozen = np.asarray if branch.cuts_encoder else _runner(spec, branch.depth, None)
        both = _Forks(self._trunk, [frozen, _runner(spec, branch.depth, branch)])
        vectors, tuned = np.hsplit(both.encode(sentences, advance), 2)
        return vectors.copy(), self._logits(tuned)

    def _logits(self, tuned: np.ndarray) -> np.ndarray:
        # Not by BLAS, whose last bits depend on the other sentences of the batch.
        return np.einsum("si,oi->so", tuned, self._branch.head.weight) + self._branch.head.bias


class _Forks(Int8Encoder):
    """Runs each of several upper parts on the trunk's tokens, and joins their mean vectors."""

    def __init__(self, trunk: Trunk, forks: Sequence[Layers]) -> None:
        super().__init__(trunk.spec)
        self._trunk, self._forks = trunk, forks

    @property
    def network(self) -> Network:
        return self._trunk.network

    @property
    def _width(self) -> int:
        return len(self._forks) * super()._width

    def _pooling(self) -> Callable[[np.ndarray], np.ndarray]:
        def pooled(ids: np.ndarray) -> np.ndarray:
            tokens = self._trunk.tokens(ids)
            return np.hstack([run(tokens).mean(axis=1) for run in self._forks])

        return pooled


# Kept apart from the encoders, so that they can be copied and sent to other processes.
@lru_cache(maxsize=4)
def _runner(spec: EncoderSpec, depth: int, branch: Branch | None) -> Layers:
    """Return the branch's layer, or without one the encoder's own layers from that depth on."""
    trunk = Trunk(spec, depth)
    bert = trunk.pretrained()
    layers = [*bert.layers[:depth], branch.layer] if branch else bert.layers
    return runner(replace(bert, layers=layers), trunk.network.probe, start=depth)

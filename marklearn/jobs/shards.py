"""Labelling the queue in shards: here, or on Dask workers, with the same rows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, tee
from pathlib import Path
from tempfile import TemporaryDirectory

from marklearn.corpus.record import Document
from marklearn.encoders import TFIDF
from marklearn.model.storage import load_model, save_model
from marklearn.model.trained import Model, in_batches
from marklearn.outputs.rows import Row, RowOptions, predicted_rows
from marklearn.runtime.cluster import ShippedPath, open_cluster

Shard = list[tuple[int, Document]]
Rows = list[tuple[int, Row]]
# Below these, starting workers takes longer than the work. Counting terms is quick.
_HANDFUL_OF_CHARACTERS, _MANY_CHARACTERS, _MANY_FOR_TERMS = 100_000, 2_000_000, 50_000_000


@dataclass(frozen=True)
class ClusterOptions:
    """The user's choice: a scheduler's address, a number of local workers, or neither."""

    cluster: str | None
    workers: int | None

    def is_needed(self, model: Model, characters: int) -> bool:
        if self.cluster or self.workers:
            return self.workers != 1 and characters > _HANDFUL_OF_CHARACTERS
        reads_terms = model.encoder_spec.name == TFIDF
        return characters > (_MANY_FOR_TERMS if reads_terms else _MANY_CHARACTERS)


class _Labeller:
    def __init__(self, model: Model, options: RowOptions) -> None:
        self._model, self._options = model, options
        self._encoder = model.open_encoder(cached=False)

    def label(self, shard: Shard) -> Rows:
        numbers, documents = zip(*shard, strict=True)
        rows = predicted_rows(self._model, self._encoder, documents, self._options)
        return list(zip(numbers, rows, strict=True))


@contextmanager
def labelled(
    model: Model,
    options: RowOptions,
    queue: Iterable[tuple[int, Document]],
    dask: ClusterOptions | None,
) -> Iterator[Iterable[Rows]]:
    """Yield each shard's rows, in order."""
    if dask is None:
        yield map(_Labeller(model, options).label, _shards(queue))
        return
    with TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        # Another machine can download an encoder, but not one that lies on this disk.
        save_model(model, folder, bool(dask.cluster) and Path(model.encoder_spec.name).exists())
        with (
            open_cluster(dask.cluster, dask.workers, gpus=True) as cluster,
            cluster.sharing(_load, cluster.carry(folder), options) as workers,
        ):
            yield workers.map(_Labeller.label, _shards(queue))


def _load(folder: ShippedPath, options: RowOptions) -> _Labeller:
    return _Labeller(load_model(folder.path), options)


def _shards(queue: Iterable[tuple[int, Document]]) -> Iterator[Shard]:
    """The batches that `predict` makes, since a batch's company can sway the last digits."""
    entries, ahead = tee(queue)
    for batch in in_batches(document for _, document in ahead):
        yield list(islice(entries, len(batch)))

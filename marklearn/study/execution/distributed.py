"""Training a stage's cells on Dask workers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from joblib import cpu_count

from marklearn.encoders.base import Advance, EncoderSpec, Matrix
from marklearn.encoders.loading import open_encoder
from marklearn.learners.finetune.checkpoint import FileCheckpoint
from marklearn.runtime.cluster import ShippedPath, open_cluster
from marklearn.study.execution.grid import Grid
from marklearn.study.execution.runner import Job, Trainer
from marklearn.study.method_table import METHODS
from marklearn.study.own_methods import OWN, OwnMethod
from marklearn.study.results import Cell, CellResult
from marklearn.study.workspace.folder import Study
from marklearn.terminal import counted, note

if TYPE_CHECKING:
    from marklearn.runtime.cluster.driver import Cluster

# A stage's threads train fewer than this before worker processes have repaid their start.
_FEW_CELLS = 100


def train_on_workers(
    grid: Grid, cells: Sequence[Cell], address: str | None = None, workers: int | None = None
) -> None:
    """Train those of the cells that gain from workers. The stage's own process trains the rest."""
    if address:
        _train(grid, cells, address)
        return
    frozen = [cell for cell in cells if not grid.keys[cell.family].fine_tunes]
    tuned = [cell for cell in cells if grid.keys[cell.family].fine_tunes]
    if workers or (len(frozen) >= _FEW_CELLS and cpu_count() > 1):
        _train(grid, frozen, workers=min(workers or cpu_count(), len(frozen)))
    # For one cell at a time the stage is as quick, and it keeps checkpoints.
    if len(tuned) > 1:
        slots = (gpus := _gpus(grid.study)) * grid.study.settings.train.cells_per_gpu
        if slots > 1:
            count = min(workers or max(cpu_count(), gpus), slots, len(tuned))
            _train(grid, tuned, workers=count, gpus=True)


def _gpus(study: Study) -> int:
    from marklearn.runtime.cluster.driver import visible_gpus

    return len(visible_gpus()) if study.settings.encode.device in ("auto", "cuda") else 0


def _train(
    grid: Grid,
    cells: Sequence[Cell],
    address: str | None = None,
    workers: int | None = None,
    gpus: bool = False,
) -> None:
    if cells:
        with open_cluster(address, workers, gpus) as cluster:
            note(f"Training on {counted(cluster.size, 'Dask worker')}.")
            _train_on(cluster, grid, cells)


def _train_on(cluster: "Cluster", grid: Grid, cells: Sequence[Cell]) -> None:
    runner = grid.runner()
    trainer, spec = runner.trainer, runner.trainer.corpus.encoder.spec
    tunes = any(grid.keys[cell.family].fine_tunes for cell in cells)
    opens = tunes or any(METHODS[cell.method].uses_word_vectors for cell in cells)
    files = cluster.carry(Path(spec.name)) if opens and Path(spec.name).is_absolute() else None
    portable = replace(trainer, corpus=replace(trainer.corpus, encoder=_Unopened(spec)))
    own = [OWN[name] for name in {cell.method for cell in cells} & OWN.keys()]
    # Workers that share a GPU leave the sums to it, and would fight for the cores.
    threads = _threads() if tunes and grid.study.settings.train.cells_per_gpu == 1 else 1
    with cluster.sharing(_arrive, portable, opens, files, threads, own) as workers:
        runner.run_on(workers, cells)


def _threads() -> int:
    import torch

    return torch.get_num_threads()


@dataclass(frozen=True)
class _Unopened:
    """An encoder that is opened only when used: most cells read just the vectors they are sent."""

    spec: EncoderSpec

    def encode(self, sentences: Sequence[str], advance: Advance) -> Matrix:
        return open_encoder(self.spec, cached=False).encode(sentences, advance)


@dataclass(frozen=True)
class _WorkersTrainer(Trainer):
    # Sums depend on the number of threads, so fine-tuning gets what the driver would give it.
    tuning_threads: int
    own: Sequence[OwnMethod]

    def _load_own(self) -> None:
        # Before each job, since another study on this cluster may use the same names.
        for method in self.own:
            method.load()

    def select(self, job: Job) -> int:
        self._load_own()
        return super().select(job)

    def train(self, job: Job, checkpoint: FileCheckpoint | None = None) -> CellResult:
        self._load_own()
        if not self.keys[job.cell.family].fine_tunes:
            return super().train(job, checkpoint)
        import torch

        torch.set_num_threads(self.tuning_threads)
        try:
            return super().train(job, checkpoint)
        finally:
            torch.set_num_threads(1)


def _arrive(
    trainer: Trainer, opens: bool, files: ShippedPath | None, threads: int, own: list[OwnMethod]
) -> Trainer:
    """Set up the trainer on a worker, which takes a Hub model at the driver's revision."""
    corpus, spec = trainer.corpus, trainer.corpus.encoder.spec
    if opens:
        spec = replace(spec, name=str(files.path)) if files else spec
        corpus = replace(corpus, encoder=open_encoder(spec, trainer.device, cached=False))
    threads = min(threads, cpu_count())
    return _WorkersTrainer(corpus, trainer.inputs, trainer.keys, trainer.device, threads, own)

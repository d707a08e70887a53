"""Filling the cell store on Dask workers, so that the train stages only collect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from joblib import cpu_count

from marklearn.encoders.base import Advance, EncoderSpec, Matrix
from marklearn.encoders.loading import open_encoder
from marklearn.learners.finetune.checkpoint import FileCheckpoint
from marklearn.runtime.cluster import ShippedPath, check_options, open_cluster
from marklearn.study.execution.grid import Grid
from marklearn.study.execution.runner import Job, Trainer
from marklearn.study.execution.store import Cost, adopt_cells
from marklearn.study.method import METHODS, OWN
from marklearn.study.own_methods import OwnMethod
from marklearn.study.results import Cell, CellResult
from marklearn.study.workspace.folder import Study
from marklearn.terminal import counted, note

if TYPE_CHECKING:
    from marklearn.runtime.cluster.driver import Cluster

# A stage's threads train fewer than this before worker processes have repaid their start.
_FEW_CELLS = 100
_Work = Mapping[Grid, Sequence[Cell]]


def train_missing(
    study: Study, datasets: Sequence[str], address: str | None = None, workers: int | None = None
) -> None:
    """Train the missing cells that gain from workers. The stages train any that are left."""
    check_options(address, workers)
    for dataset in datasets:
        adopt_cells(study, dataset)
    missing = {grid: grid.missing() for grid in (Grid(study, dataset) for dataset in datasets)}
    if address:
        _train(missing, address)
        return
    frozen, tuned = (
        {
            grid: [cell for cell in cells if grid.keys[cell.family].fine_tunes == fine_tunes]
            for grid, cells in missing.items()
        }
        for fine_tunes in (False, True)
    )
    if workers or (_count(frozen) >= _FEW_CELLS and cpu_count() > 1):
        _train(frozen, workers=min(workers or cpu_count(), _count(frozen)))
    # For one cell at a time the stage is as quick, and it keeps checkpoints.
    if _count(tuned) > 1:
        slots = (gpus := _gpus(study)) * study.settings.train.cells_per_gpu
        if slots > 1:
            _train(
                tuned,
                workers=min(workers or max(cpu_count(), gpus), slots, _count(tuned)),
                gpus=True,
            )


def _count(work: _Work) -> int:
    return sum(map(len, work.values()))


def _gpus(study: Study) -> int:
    from marklearn.runtime.cluster.driver import visible_gpus

    return len(visible_gpus()) if study.settings.encode.device in ("auto", "cuda") else 0


def _train(
    work: _Work, address: str | None = None, workers: int | None = None, gpus: bool = False
) -> None:
    if not _count(work):
        return
    with open_cluster(address, workers, gpus) as cluster:
        note(f"Training on {counted(cluster.size, 'Dask worker')}.")
        for grid, cells in work.items():
            if cells:
                train_on(cluster, grid, cells)


def train_on(cluster: "Cluster", grid: Grid, cells: Sequence[Cell]) -> None:
    grid.announce(cells)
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

    def train(self, job: Job, checkpoint: FileCheckpoint | None = None) -> tuple[CellResult, Cost]:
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

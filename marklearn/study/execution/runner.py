"""Training cells, on threads or on workers, and storing each as it finishes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol

from joblib import cpu_count

from marklearn.encoders.base import EncodedCorpus
from marklearn.learners import single_threaded
from marklearn.learners.finetune.checkpoint import FileCheckpoint
from marklearn.study.execution.cache_key import CacheKey, Inputs
from marklearn.study.execution.store import CellStore
from marklearn.study.method_table import METHODS
from marklearn.study.own_methods import OWN
from marklearn.study.protocol.budgets import fold_count
from marklearn.study.protocol.cells import Splits, run_cell
from marklearn.study.protocol.rationale_sampling import training_set
from marklearn.study.protocol.selection import next_document
from marklearn.study.results import Cell, CellResult
from marklearn.terminal import note, progress

# More would only queue for the interpreter's lock.
_MAX_THREADS = 8


class Job(NamedTuple):
    cell: Cell
    # The documents that its method and seed have selected, if its order is active.
    sequence: Sequence[int]


@dataclass(frozen=True)
class Trainer:
    """All that one dataset's cells need. It touches no file of the study."""

    corpus: EncodedCorpus
    inputs: Inputs
    # By `Cell.family`.
    keys: Mapping[str, CacheKey]
    device: str
    _folds: dict[int, Splits] = field(default_factory=dict, init=False)

    def splits(self, seed: int) -> Splits:
        if (fold := seed % fold_count(self.corpus.documents)) not in self._folds:
            splits = Splits.of(self.corpus, self.inputs.validation_documents, fold)
            self._folds[fold] = replace(
                splits, descriptions=self.inputs.descriptions, answers=self.inputs.answers
            )
        return self._folds[fold]

    def train(self, job: Job, checkpoint: FileCheckpoint | None = None) -> CellResult:
        splits = self.splits(job.cell.seed)
        train = training_set(job.cell, splits.pool_for(job.cell.method), job.sequence)
        settings = self.keys[job.cell.family].settings
        return run_cell(job.cell, train, splits, settings, self.device, checkpoint)

    def select(self, job: Job) -> int:
        cell, settings = job.cell, self.keys[job.cell.family].settings
        return next_document(job.sequence, self.splits(cell.seed), cell.method, cell.seed, settings)


class Executor(Protocol):
    """Threads or Dask workers, each of which has a `Trainer` to pass to the function."""

    def as_completed(
        self,
        function: Callable[[Any, Job], Any],
        items: Iterable[Job],
        name: Callable[[Job], str],
    ) -> Iterator[tuple[Job, Any]]: ...


@dataclass(frozen=True)
class Runner:
    dataset: str
    trainer: Trainer
    store: CellStore

    def run(self, cells: Sequence[Cell]) -> None:
        """Train the cells in this process."""
        tuned = [cell for cell in cells if self._fine_tunes(cell)]
        with _all_cores(self.trainer, cells) as threads:
            self._select(threads, cells)
            self._side_by_side(threads, [cell for cell in cells if not self._fine_tunes(cell)])
        # Each of these fills the machine by itself.
        for number, cell in enumerate(tuned, 1):
            note(f"Fine-tuning, {number} of {len(tuned)}: {self._name(cell)}.")
            checkpoint = FileCheckpoint(self.store.checkpoint_path(cell))
            if not self._copy_repeat(job := self._job(cell)):
                self.store.put(self.trainer.train(job, checkpoint))
            checkpoint.discard()

    def run_on(self, executor: Executor, cells: Sequence[Cell]) -> None:
        self._select(executor, cells)
        self._side_by_side(executor, [cell for cell in cells if not self._fine_tunes(cell)])
        tuned = [cell for cell in cells if self._fine_tunes(cell)]
        self._side_by_side(executor, tuned)
        for cell in tuned:
            FileCheckpoint(self.store.checkpoint_path(cell)).discard()

    def _side_by_side(self, executor: Executor, cells: Sequence[Cell]) -> None:
        # Seed by seed, so that the time remaining is a fair guess, and the quick ones last, so
        # that no core waits long for another.
        cells = sorted(cells, key=lambda cell: (cell.seed, -cell.budget))
        # The curves first, since an experiment's cell may turn out to be one of theirs.
        for title, is_variant in (("Training", False), ("Experiments", True)):
            wanted = [self._job(cell) for cell in cells if bool(cell.variant) == is_variant]
            if not (jobs := [job for job in wanted if not self._copy_repeat(job)]):
                continue
            with progress(f"{title} on {self.dataset}", len(jobs)) as advance:
                for _, finished in executor.as_completed(_train, jobs, self._job_name):
                    self.store.put(finished)
                    advance(1)

    def _copy_repeat(self, job: Job) -> bool:
        """Store an experiment's cell untrained if it reads just what a finished plain one read."""
        cell, pool = job.cell, self.trainer.splits(job.cell.seed).pool_for(job.cell.method)
        plain = Cell(cell.method, cell.budget, cell.seed)
        if not cell.variant or not (same := self.store.get(plain)):
            return False
        if training_set(cell, pool, job.sequence).documents != training_set(plain, pool).documents:
            return False
        self.store.put(replace(same, **asdict(cell)))
        return True

    def _select(self, executor: Executor, cells: Sequence[Cell]) -> None:
        """Build each seed's active sequence once, as far as its largest budget."""
        active = sorted((c for c in cells if c.order == "active"), key=lambda cell: cell.budget)
        largest = {(cell.method, cell.seed): cell for cell in active}.values()

        def unfinished() -> list[Job]:
            return [job for job in map(self._job, largest) if len(job.sequence) < job.cell.budget]

        steps = sum(job.cell.budget - len(job.sequence) for job in unfinished())
        with progress(f"Selecting on {self.dataset}", steps) as advance:
            # A step at a time, so that an interruption waits for one fit only.
            while jobs := unfinished():
                for job, chosen in executor.as_completed(_choose, jobs, self._job_name):
                    self.store.put_sequence(job.cell, [*job.sequence, chosen])
                    advance(1)

    def _fine_tunes(self, cell: Cell) -> bool:
        return self.trainer.keys[cell.family].fine_tunes

    def _job(self, cell: Cell) -> Job:
        return Job(cell, self.store.get_sequence(cell) if cell.order == "active" else ())

    def _name(self, cell: Cell) -> str:
        parts = [f"{cell.method} on {self.dataset}", f"{cell.budget} documents", cell.variant]
        return ", ".join([*filter(None, parts), f"seed {cell.seed}"])

    def _job_name(self, job: Job) -> str:
        return self._name(job.cell)


def _train(trainer: Trainer, job: Job) -> CellResult:
    return trainer.train(job)


def _choose(trainer: Trainer, job: Job) -> int:
    return trainer.select(job)


@dataclass(frozen=True)
class _Threads:
    trainer: Trainer
    threads: ThreadPoolExecutor

    def as_completed(
        self,
        function: Callable[[Any, Job], Any],
        items: Iterable[Job],
        name: Callable[[Job], str],
    ) -> Iterator[tuple[Job, Any]]:
        jobs = {self.threads.submit(function, self.trainer, job): job for job in items}
        for future in as_completed(jobs):
            yield jobs[future], future.result()


@contextmanager
def _all_cores(trainer: Trainer, cells: Sequence[Cell]) -> Iterator[Executor]:
    """Run one cell a core, each on a single thread, so the results are those of a serial run."""
    # Before the threads start: scikit-learn and torch cannot be imported from several at once.
    for method in {cell.method for cell in cells} - OWN.keys():
        if learner := METHODS[method].learner:
            resolve_name(f"marklearn.learners.{learner}")
    if any(METHODS[cell.method].tunes for cell in cells):
        # These methods import their training, and its optimiser this part of torch, only in `fit`.
        import torch._dynamo  # noqa: F401

        import marklearn.learners.finetune.trainer  # noqa: F401

    threads = ThreadPoolExecutor(min(cpu_count(), _MAX_THREADS))
    try:
        with single_threaded():
            yield _Threads(trainer, threads)
    finally:
        threads.shutdown(cancel_futures=True)

"""Training the cells that the store lacks, and storing each as it finishes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from marklearn.checkpoint import FileCheckpoint
from marklearn.progress import note, progress
from marklearn.study.cells import Splits, run_cell
from marklearn.study.ordering import next_document
from marklearn.study.recipe import Recipe
from marklearn.study.results import Cell
from marklearn.study.store import CellStore
from marklearn.study.training_sets import training_set

# More would only queue for the interpreter's lock.
_MAX_THREADS = 8


@dataclass(frozen=True)
class Runner:
    dataset: str
    splits: Splits
    # By `Cell.family`.
    recipes: Mapping[str, Recipe]
    store: CellStore
    device: str

    def run(self, cells: Sequence[Cell]) -> None:
        self._select([cell for cell in cells if cell.order == "active"])
        frozen = [cell for cell in cells if not self.recipes[cell.family].fine_tunes]
        # The curves first, since an experiment's cell may turn out to be one of theirs.
        curves, others = [c for c in frozen if not c.variant], [c for c in frozen if c.variant]
        _side_by_side(f"Training on {self.dataset}", self._train, curves)
        _side_by_side(f"Experiments on {self.dataset}", self._train, others)

        # Each of these fills the machine by itself.
        tuned = [cell for cell in cells if self.recipes[cell.family].fine_tunes]
        for number, cell in enumerate(tuned, 1):
            note(
                f"Fine-tuning on {self.dataset}, {number} of {len(tuned)}: {cell.method}, "
                f"{cell.budget} documents, seed {cell.seed}."
            )
            checkpoint = FileCheckpoint(self.store.checkpoint_path(cell))
            self._train(cell, checkpoint)
            checkpoint.discard()

    def _train(self, cell: Cell, checkpoint: FileCheckpoint | None = None) -> None:
        pool, plain = self.splits.pool, Cell(cell.method, cell.budget, cell.seed)
        train = training_set(cell, pool, self.store.get_sequence(cell))
        is_repeat = cell.variant and train.documents == training_set(plain, pool).documents
        if is_repeat and (same := self.store.get(plain)):
            self.store.put(replace(same, **asdict(cell)))
            return
        settings = self.recipes[cell.family].settings
        self.store.put(run_cell(cell, train, self.splits, settings, self.device, checkpoint))

    def _select(self, cells: Sequence[Cell]) -> None:
        """Build each seed's active sequence once, as far as its largest budget."""
        largest = {(c.method, c.seed): c for c in sorted(cells, key=lambda cell: cell.budget)}
        growing = list(largest.values())
        steps = sum(max(0, cell.budget - len(self.store.get_sequence(cell))) for cell in growing)
        if not steps:
            return
        with _all_cores() as executor, progress(f"Selecting on {self.dataset}", steps) as advance:
            # A step at a time, so that an interruption waits for one fit only.
            while growing := [c for c in growing if len(self.store.get_sequence(c)) < c.budget]:
                for _ in executor.map(self._select_one, growing):
                    advance(1)

    def _select_one(self, cell: Cell) -> None:
        sequence, settings = self.store.get_sequence(cell), self.recipes[cell.family].settings
        chosen = next_document(sequence, self.splits, cell.method, cell.seed, settings)
        self.store.put_sequence(cell, [*sequence, chosen])


def _side_by_side(title: str, train: Callable[[Cell], None], cells: Sequence[Cell]) -> None:
    if not cells:
        return
    with _all_cores() as executor, progress(title, len(cells)) as advance:
        for future in as_completed([executor.submit(train, cell) for cell in cells]):
            future.result()
            advance(1)


@contextmanager
def _all_cores() -> Iterator[Executor]:
    """One cell a core. Each runs on a single thread, so the results are those of a serial run."""
    # Before the threads start: the optimiser imports it, which is unsafe from several at once.
    import torch._dynamo  # noqa: F401

    executor = ThreadPoolExecutor(min(cpu_count(), _MAX_THREADS))
    try:
        with threadpool_limits(1):
            yield executor
    finally:
        executor.shutdown(cancel_futures=True)

"""Every cell of one dataset, training only what the store lacks."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import product

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from marklearn import __version__
from marklearn.corpus.readers import read_documents
from marklearn.encoders import open_encoder
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.encoded import EncodedCorpus, load_vectors
from marklearn.files import file_digest, json_digest, read_json
from marklearn.learners.base import Checkpoint
from marklearn.progress import counted, note, progress
from marklearn.study.budgets import check_budgets, document_sequence
from marklearn.study.cells import Splits, run_cell
from marklearn.study.folder import DOCUMENTS, Study
from marklearn.study.provenance import git_commit
from marklearn.study.recipe import Inputs, Recipe
from marklearn.study.results import Cell, CellResult, Results
from marklearn.study.store import CellStore

# More would only queue for the interpreter's lock.
_MAX_THREADS = 8

Run = Callable[[Cell, Checkpoint | None], CellResult]


def run_grid(study: Study, dataset: str) -> Results:
    settings, device = study.settings.train, study.settings.encode.device
    documents_path = study.output("split", dataset) / DOCUMENTS
    vectors_path = study.output("encode", dataset) / "vectors.safetensors"
    documents = list(read_documents([documents_path]))
    check_budgets(documents, settings.budgets, dataset)
    held_out = sum(document.split == "validation" for document in documents)
    inputs = Inputs(
        data_hash=file_digest(documents_path),
        vectors_hash=file_digest(vectors_path),
        encoder=read_json(vectors_path.with_name("encoder.json")),
        validation_documents=min(held_out, settings.validation_documents or held_out),
    )

    # Seed by seed, so that the time remaining is a fair guess from early on.
    grid = product(settings.seeds, settings.budgets, settings.methods)
    cells = [Cell(method, budget, seed) for seed, budget, method in grid]
    recipes = {
        family: Recipe.of(cell.method, cell.experiment, settings, inputs)
        for family, cell in {cell.family: cell for cell in cells}.items()
    }
    keys = {family: recipe.key for family, recipe in recipes.items()}
    store = CellStore(study.state / "cells", keys)
    finished = {cell: result for cell in cells if (result := store.get(cell))}
    missing = [cell for cell in cells if cell not in finished]
    note(f"{dataset}: training {counted(len(missing), 'cell')}, reusing {len(finished)}.")
    if missing:
        encoder = open_encoder(EncoderSpec(**inputs.encoder), device)
        corpus = EncodedCorpus(documents, load_vectors(vectors_path), encoder)
        splits = Splits.of(corpus, inputs.validation_documents)

        def run(cell: Cell, checkpoint: Checkpoint | None) -> CellResult:
            sequence = document_sequence(splits.pool.documents, cell.seed)
            train = splits.pool.take(sequence[: cell.budget])
            return run_cell(cell, train, splits, recipes[cell.family].settings, device, checkpoint)

        tuned = [cell for cell in missing if settings.fine_tunes(cell.method)]
        if frozen := [cell for cell in missing if cell not in tuned]:
            finished |= _side_by_side(frozen, run, store, dataset)
        if tuned:
            finished |= _one_at_a_time(tuned, run, store, dataset)

    # All but fine-tuning is too small to gain from a GPU.
    devices = {result.trace["device"] for result in finished.values() if result.trace} or {"cpu"}
    return Results(
        dataset=dataset,
        data_hash=inputs.data_hash,
        code_hash=json_digest({family: key["code_hash"] for family, key in keys.items()}),
        commit=git_commit(study.root),
        library_version=__version__,
        device=", ".join(sorted(devices)),
        encoder=inputs.encoder,
        learner=settings.for_learners().model_dump(),
        cells=[finished[cell] for cell in cells],
        validation_documents=inputs.validation_documents,
        keys=keys,
    )


def _side_by_side(
    cells: Sequence[Cell], run: Run, store: CellStore, dataset: str
) -> dict[Cell, CellResult]:
    finished = {}
    with _all_cores() as executor, progress(f"Training on {dataset}", len(cells)) as advance:
        futures = {executor.submit(run, cell, None): cell for cell in cells}
        for future in as_completed(futures):
            finished[futures[future]] = future.result()
            store.put(future.result())
            advance(1)
    return finished


def _one_at_a_time(
    cells: Sequence[Cell], run: Run, store: CellStore, dataset: str
) -> dict[Cell, CellResult]:
    """For fine-tuning, which fills the machine by itself and resumes from its last epoch."""
    from marklearn.checkpoint import FileCheckpoint

    finished = {}
    for number, cell in enumerate(cells, 1):
        note(
            f"Fine-tuning on {dataset}, {number} of {len(cells)}: {cell.method}, "
            f"{cell.budget} documents, seed {cell.seed}."
        )
        checkpoint = FileCheckpoint(store.checkpoint_path(cell))
        finished[cell] = run(cell, checkpoint)
        store.put(finished[cell])
        checkpoint.discard()
    return finished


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

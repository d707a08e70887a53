"""Every method x budget x seed of one dataset, training only what the store lacks."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from itertools import product

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from marklearn import __version__
from marklearn.corpus.readers import read_documents
from marklearn.encoders import open_encoder
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.encoded import EncodedCorpus, load_vectors
from marklearn.files import file_digest, json_digest, read_json
from marklearn.progress import counted, note, progress
from marklearn.study.budgets import check_budgets
from marklearn.study.cells import Splits, run_cell
from marklearn.study.folder import DOCUMENTS, Study
from marklearn.study.provenance import git_commit, training_fingerprint
from marklearn.study.results import Cell, Results
from marklearn.study.store import CellStore

# More would only queue for the interpreter's lock.
_MAX_THREADS = 8


def run_grid(study: Study, dataset: str) -> Results:
    settings, learner_settings = study.settings.train, study.settings.train.for_learners()
    documents_path = study.output("split", dataset) / DOCUMENTS
    vectors_path = study.output("encode", dataset) / "vectors.safetensors"
    documents = list(read_documents([documents_path]))
    check_budgets(documents, settings.budgets, dataset)

    data_hash, code_hash = file_digest(documents_path), training_fingerprint()
    key = json_digest(
        [data_hash, file_digest(vectors_path), learner_settings.model_dump(), code_hash]
    )
    store = CellStore(study.state / "cells" / key[:24])
    # Seed by seed, so that the time remaining is a fair guess from early on.
    grid = product(settings.seeds, settings.budgets, settings.methods)
    cells = [Cell(method, budget, seed) for seed, budget, method in grid]
    finished = {cell: result for cell in cells if (result := store.get(cell))}
    missing = [cell for cell in cells if cell not in finished]
    note(f"{dataset}: training {counted(len(missing), 'cell')}, reusing {len(finished)}.")
    if missing:
        encoder = open_encoder(EncoderSpec(**read_json(vectors_path.with_name("encoder.json"))))
        splits = Splits.of(EncodedCorpus(documents, load_vectors(vectors_path), encoder))
        run = partial(run_cell, splits=splits, settings=learner_settings)
        with _all_cores() as executor, progress(f"Training on {dataset}", len(missing)) as advance:
            futures = {executor.submit(run, cell): cell for cell in missing}
            for future in as_completed(futures):
                finished[futures[future]] = future.result()
                store.put(future.result())
                advance(1)

    return Results(
        dataset=dataset,
        data_hash=data_hash,
        code_hash=code_hash,
        commit=git_commit(study.root),
        library_version=__version__,
        # Heads over frozen vectors are too small to gain from a GPU.
        device="cpu",
        encoder=read_json(vectors_path.with_name("encoder.json")),
        learner=learner_settings.model_dump(),
        cells=[finished[cell] for cell in cells],
    )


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

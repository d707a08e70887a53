"""Every cell of one dataset, training only what the store lacks."""

from marklearn import __version__
from marklearn.corpus.readers import read_documents
from marklearn.encoders import open_encoder
from marklearn.encoders.base import EncoderSpec
from marklearn.encoders.encoded import EncodedCorpus, load_vectors
from marklearn.errors import InputError
from marklearn.files import file_digest, json_digest, read_json
from marklearn.progress import counted, note
from marklearn.study.cells import Splits
from marklearn.study.folder import DOCUMENTS, Study
from marklearn.study.plan import Plan
from marklearn.study.provenance import git_commit
from marklearn.study.recipe import Inputs, Recipe
from marklearn.study.results import Results
from marklearn.study.runner import Runner
from marklearn.study.store import CellStore


def run_grid(study: Study, dataset: str) -> Results:
    settings, device = study.settings.train, study.settings.encode.device
    documents_path = study.output("split", dataset) / DOCUMENTS
    vectors_path = study.output("encode", dataset) / "vectors.safetensors"
    documents = list(read_documents([documents_path]))
    plan = Plan.checked(study.settings, documents, dataset)
    if plan.dropped:
        note(f"{dataset}: {plan.describe_dropped()}")
    held_out = sum(document.split == "validation" for document in documents)
    inputs = Inputs(
        data_hash=file_digest(documents_path),
        vectors_hash=file_digest(vectors_path),
        encoder=read_json(vectors_path.with_name("encoder.json")),
        validation_documents=min(held_out, settings.validation_documents or held_out),
    )

    cells = [*plan.curve_cells(), *plan.experiment_cells()]
    recipes = {
        family: Recipe.of(cell.method, cell.experiment, settings, inputs)
        for family, cell in {cell.family: cell for cell in cells}.items()
    }
    keys = {family: recipe.key for family, recipe in recipes.items()}
    store = CellStore(study.state / "cells", keys)
    missing = [cell for cell in cells if store.get(cell) is None]
    reused = len(cells) - len(missing)
    note(f"{dataset}: training {counted(len(missing), 'cell')}, reusing {reused}.")
    if missing:
        encoder = open_encoder(EncoderSpec(**inputs.encoder), device)
        corpus = EncodedCorpus(documents, load_vectors(vectors_path), encoder)
        if not corpus.vectors.shape[1] and any(map(settings.reads_vectors, settings.methods)):
            raise InputError(
                f"{vectors_path}: it was made when no method needed sentence vectors. "
                f"Run `dvc repro --force encode@{dataset}`, and then the study."
            )
        splits = Splits.of(corpus, inputs.validation_documents)
        Runner(dataset, splits, recipes, store, device).run(missing)

    finished = list(filter(None, map(store.get, cells)))
    # All but fine-tuning is too small to gain from a GPU.
    devices = {result.trace["device"] for result in finished if result.trace} or {"cpu"}
    return Results(
        dataset=dataset,
        data_hash=inputs.data_hash,
        code_hash=json_digest({family: key["code_hash"] for family, key in keys.items()}),
        commit=git_commit(study.root),
        library_version=__version__,
        device=", ".join(sorted(devices)),
        encoder=inputs.encoder,
        learner=settings.for_learners().model_dump(),
        cells=[result for result in finished if not result.variant],
        experiments=[result for result in finished if result.variant],
        multi_label=isinstance(documents[0].label, tuple),
        validation_documents=inputs.validation_documents,
        keys=keys,
    )

"""One dataset's grid of cells: what they read, which are missing, and their results."""

from dataclasses import asdict

import numpy as np

from marklearn.corpus.labels import classes_of
from marklearn.corpus.readers import read_documents
from marklearn.encoders.base import EncodedCorpus, EncoderSpec, load_vectors
from marklearn.encoders.loading import open_encoder
from marklearn.errors import InputError
from marklearn.files import file_digest, json_digest, read_json
from marklearn.study.answers import answers_by_method
from marklearn.study.execution.cache_key import CacheKey, Inputs
from marklearn.study.execution.runner import Runner, Trainer
from marklearn.study.execution.store import CellStore
from marklearn.study.protocol.budgets import fold_count, members
from marklearn.study.protocol.plan import Plan
from marklearn.study.protocol.predictions import Tested, as_text
from marklearn.study.protocol.splits import groups_and_copies
from marklearn.study.results import Cell, Results, git_commit
from marklearn.study.workspace.folder import DOCUMENTS, Study
from marklearn.version import __version__


class Grid:
    def __init__(self, study: Study, dataset: str) -> None:
        self.study, self.dataset = study, dataset
        settings = study.settings.train
        documents_path = study.output("split", dataset) / DOCUMENTS
        self._vectors_path = study.output("encode", dataset) / "vectors.safetensors"
        self._documents = list(read_documents([documents_path]))
        self.plan = Plan.checked(study.settings, self._documents, dataset)
        self._classes = list(classes_of(self._documents, dataset))
        folds = range(fold_count(self._documents))
        held_out = max(len(members(self._documents, "validation", fold)) for fold in folds)
        self.inputs = Inputs(
            data_hash=file_digest(documents_path),
            vectors_hash=file_digest(self._vectors_path),
            encoder=read_json(self._vectors_path.with_name("encoder.json")),
            validation_documents=min(held_out, settings.validation_documents or held_out),
            descriptions=study.descriptions(dataset, self._classes),
            answers=answers_by_method(study, dataset, self._documents, self.plan),
        )
        self.cells = [*self.plan.curve_cells(), *self.plan.experiment_cells()]
        self.keys = {
            family: CacheKey.of(cell.method, settings, self.inputs)
            for family, cell in {cell.family: cell for cell in self.cells}.items()
        }
        keys = {family: each.key for family, each in self.keys.items()}
        self.store = CellStore(study.state / "cells", keys)

    def missing(self) -> list[Cell]:
        return [cell for cell in self.cells if self.store.get(cell) is None]

    def runner(self) -> Runner:
        settings, device = self.study.settings.train, self.study.settings.encode.device
        encoder = open_encoder(EncoderSpec(**self.inputs.encoder), device)
        corpus = EncodedCorpus(self._documents, load_vectors(self._vectors_path), encoder)
        if not corpus.vectors.shape[1] and settings.needs_vectors:
            raise InputError(
                f"{self._vectors_path}: it was made when no method needed sentence vectors. "
                f"Run `dvc repro encode@{self.dataset}`, and then the study."
            )
        return Runner(self.dataset, Trainer(corpus, self.inputs, self.keys, device), self.store)

    def results(self) -> Results:
        finished = [result.repeatable() for result in map(self.store.get, self.cells) if result]
        # All but fine-tuning is too small to gain from a GPU.
        devices = {result.trace["device"] for result in finished if result.trace} or {"cpu"}
        keys = self.store.keys
        return Results(
            dataset=self.dataset,
            data_hash=self.inputs.data_hash,
            code_hash=json_digest({family: key["code_hash"] for family, key in keys.items()}),
            commit=git_commit(self.study.root),
            library_version=__version__,
            device=", ".join(sorted(devices)),
            encoder=self.inputs.encoder,
            learner=self.study.settings.train.for_learners().model_dump(),
            cells=[result for result in finished if not result.variant],
            experiments=[result for result in finished if result.variant],
            multi_label=isinstance(self._documents[0].label, tuple),
            validation_documents=self.inputs.validation_documents,
            keys=keys,
            tested=asdict(self._tested()),
        )

    def _tested(self) -> Tested:
        count = fold_count(self._documents)
        tested = {seed % count for seed in self.study.settings.train.seeds}
        folds = {i: fold for fold in tested for i in members(self._documents, "test", fold)}
        documents = [self._documents[index] for index in sorted(folds)]
        groups, _ = groups_and_copies(self._documents, self.study.settings.split, self.dataset)
        return Tested(
            classes=self._classes,
            ids=[document.id for document in documents],
            labels=as_text(map(self._classes.index, each.labels) for each in documents),
            groups=np.unique([groups[i] for i in sorted(folds)], return_inverse=True)[1].tolist(),
            folds=[folds[index] for index in sorted(folds)],
            fold_count=count,
        )

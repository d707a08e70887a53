"""Running one cell: a pure function of the data and the settings."""

from dataclasses import asdict, dataclass

from marklearn.corpus.labels import classes_of
from marklearn.encoders.encoded import EncodedCorpus
from marklearn.files import json_digest
from marklearn.learners import fit
from marklearn.learners.base import Task
from marklearn.learners.scores import macro_f1, micro_f1
from marklearn.learners.settings import LearnerSettings
from marklearn.study.budgets import document_sequence
from marklearn.study.results import Cell, CellResult


@dataclass(frozen=True)
class Splits:
    pool: EncodedCorpus
    validation: EncodedCorpus
    test: EncodedCorpus

    @classmethod
    def of(cls, corpus: EncodedCorpus) -> "Splits":
        return cls(corpus.of_split("train"), corpus.of_split("validation"), corpus.of_split("test"))


def run_cell(cell: Cell, splits: Splits, settings: LearnerSettings) -> CellResult:
    train = splits.pool.take(document_sequence(splits.pool.documents, cell.seed)[: cell.budget])
    classes = classes_of(splits.pool.documents, "the pool")
    task = Task(classes, train, splits.validation, cell.seed, settings)
    predictor = fit(cell.method, task)
    on_test, on_validation = (
        (task.targets(corpus), predictor.probabilities(corpus).argmax(axis=1))
        for corpus in (splits.test, splits.validation)
    )
    return CellResult(
        **asdict(cell),
        documents_hash=json_digest([document.id for document in train.documents])[:16],
        accuracy=micro_f1(*on_test),
        macro_f1=macro_f1(*on_test),
        validation_accuracy=micro_f1(*on_validation),
        chosen=dict(predictor.chosen),
    )

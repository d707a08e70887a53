"""Running one cell: a pure function of the data and the settings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from marklearn.corpus.labels import classes_of
from marklearn.corpus.record import Label
from marklearn.encoders.encoded import EncodedCorpus
from marklearn.files import json_digest
from marklearn.learners.base import Checkpoint, Task
from marklearn.learners.scores import macro_f1, micro_f1
from marklearn.learners.settings import LearnerSettings
from marklearn.study.budgets import stratified_subset
from marklearn.study.fitted import Fitted
from marklearn.study.results import Cell, CellResult


@dataclass(frozen=True)
class Splits:
    classes: Sequence[Label]
    pool: EncodedCorpus
    validation: EncodedCorpus
    test: EncodedCorpus

    @classmethod
    def of(cls, corpus: EncodedCorpus, validation_documents: int | None = None) -> "Splits":
        pool, validation, test = map(corpus.of_split, ("train", "validation", "test"))
        if validation_documents is not None:
            subset = stratified_subset(validation.documents, validation_documents)
            validation = validation.take(subset)
        return cls(classes_of(pool.documents, "the pool"), pool, validation, test)


def run_cell(
    cell: Cell,
    train: EncodedCorpus,
    splits: Splits,
    settings: LearnerSettings,
    device: str = "auto",
    checkpoint: Checkpoint | None = None,
) -> CellResult:
    task = Task(splits.classes, train, splits.validation, cell.seed, settings, device, checkpoint)
    fitted = Fitted.of(cell.method, task)
    on_test, on_validation = (
        (task.targets(corpus), fitted.predict(corpus))
        for corpus in (splits.test, splits.validation)
    )
    predictor = fitted.predictor
    trace = predictor.trace() if predictor else None
    return CellResult(
        **asdict(cell),
        documents_hash=json_digest([document.id for document in train.documents])[:16],
        accuracy=micro_f1(*on_test),
        macro_f1=macro_f1(*on_test),
        validation_accuracy=micro_f1(*on_validation),
        chosen=dict(predictor.chosen) if predictor else {},
        rationales=sum(len(document.supporting_rationales()) for document in train.documents),
        trace=asdict(trace) if trace else None,
    )

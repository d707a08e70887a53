"""The files of predictions that a study names, matched to a dataset's documents."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from marklearn.corpus.classes import quoted
from marklearn.corpus.labels import classes_of
from marklearn.corpus.predictions import Predicted, read_predictions
from marklearn.corpus.record import Document, Label
from marklearn.errors import InputError
from marklearn.study.method_table import METHODS, STUDENTS, is_file_baseline
from marklearn.study.protocol.budgets import fold_count, members
from marklearn.study.protocol.cells import Answer, Answers
from marklearn.study.protocol.plan import Plan
from marklearn.study.workspace.folder import DOCUMENTS, Study
from marklearn.terminal import counted, note


def answered_only(study: Study, dataset: str, documents: Sequence[Document]) -> list[Document]:
    """Return the documents that the file of `split.only_in` has a row for, or else all."""
    if not (name := study.settings.split.only_in):
        return list(documents)
    answers = _read(study, name, dataset, documents)
    kept = [each for each in documents if each.id in answers]
    for split in ("train", "test"):
        if not all(members(kept, split, fold) for fold in range(fold_count(documents))):
            raise InputError(
                f"{study.predictions_file(name, dataset)}: it has no row for a {split} document, "
                "so split.only_in leaves none. Give predictions for more of them."
            )
    return kept


def answers_by_method(
    study: Study, dataset: str, documents: Sequence[Document], plan: Plan
) -> dict[str, Answers]:
    """Return what each method is given: a baseline its test rows, and a learner the pool's."""
    train = study.settings.train
    files: dict[str, Answers] = {}
    given: dict[str, Answers] = {}
    folds = {seed % fold_count(documents) for seed in train.seeds}
    for method in train.methods:
        if not (name := train.predictions_for(method)):
            continue
        if name not in files:
            files[name] = _read(study, name, dataset, documents)
        path = study.predictions_file(name, dataset)
        split = "test" if is_file_baseline(method) else "train"
        by_fold = [{documents[at].id for at in members(documents, split, fold)} for fold in folds]
        wanted = set().union(*by_fold)
        given[method] = {id: each for id, each in files[name].items() if id in wanted}
        if split == "test" and (lacking := len(wanted) - len(given[method])):
            raise InputError(
                f"{path}: it has no row for {lacking:,} of the {len(wanted):,} test documents. "
                "Add them, or name it in split.only_in to study just the documents that it has."
            )
        rows = min(len(each & given[method].keys()) for each in by_fold)
        if rows < (needed := plan.budgets[-1] if method in STUDENTS else 1):
            raise InputError(
                f"{path}: it has rows for {counted(rows, 'training document')}, and "
                f"{METHODS[method].title} needs {needed:,}. Add more, or lower train.budgets."
            )
    return given


def _read(study: Study, name: str, dataset: str, documents: Sequence[Document]) -> Answers:
    path, classes = study.predictions_file(name, dataset), classes_of(documents, dataset)
    multi_label = isinstance(documents[0].label, tuple)
    if not path.exists():
        raise _missing(path, study.output("merge", dataset), multi_label)
    matches = read_predictions(path).match(documents, classes)
    if matches.missing == len(documents):
        matches.report()
    rows = {each.id: row for each, row in zip(documents, matches.rows, strict=True) if row}
    labels = {label for row in rows.values() for label in row.labels}
    if unknown := sorted(labels - set(classes), key=str):
        fault = f'{path}: "{dataset}" has no class {quoted(unknown)}.'
        if len(unknown) == len(labels):
            raise InputError(f"{fault} Label the rows with its classes: {quoted(classes)}.")
        note(f"{fault} Such a label counts as no answer.")
    return {id: _answer(row, classes, multi_label) for id, row in rows.items()}


def _answer(row: Predicted, classes: Sequence[Label], multi_label: bool) -> Answer:
    known = tuple(label for label in row.labels if label in classes)
    if multi_label:
        return Answer(None if row.label is None else known, row.evidence)
    label = known[0] if len(known) == len(row.labels) == 1 else None
    return Answer(label, tuple(replace(each, label=None) for each in row.evidence))


def _missing(path: Path, merged: Path, multi_label: bool) -> InputError:
    ask = ["marklearn", "ask", merged / DOCUMENTS, "--descriptions", merged / "descriptions.json"]
    ask += [*["--multi-label"] * multi_label, "--llm", "NAME", "--url", "URL", "-o", path]
    return InputError(
        f"{path}: there is no such file of predictions, here or under MARKLEARN_MIRROR. A language "
        f"model can make it: {shlex.join(map(str, ask))}"
    )

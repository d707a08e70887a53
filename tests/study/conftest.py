import csv
from dataclasses import replace

import pytest
from support import document, records, set_params

from marklearn.study import steps
from marklearn.study.folder import Study
from marklearn.study.results import Results
from marklearn.study.scaffold import create_study

BASELINE = {4: 0.5, 10: 0.6, 20: 0.8}


@pytest.fixture
def folder(tmp_path):
    """A small study of the made-up corpus that has not run yet."""
    path = tmp_path / "my study"
    create_study(path, encoder="tfidf", own=("toy", [document(**each) for each in records(80)]))
    set_params(path, train__budgets=[4, 10, 20], train__seeds=[0, 1, 2], train__lambdas=[0, 0.25])
    set_params(path, train__methods=["lwr-rc", "labels-only"])
    return path


@pytest.fixture
def run_steps():
    """Run every stage in this process, without DVC."""

    def run(path):
        study = Study.open(path)
        for step in (steps.fetch, steps.merge, steps.split, steps.encode, steps.train):
            for dataset in study.datasets:
                step(study, dataset)
        steps.report(study)
        return study

    return run


@pytest.fixture
def report_of(folder, run_steps):
    """The report of a study in which LwR-RC's mean accuracy is the given one at every budget."""
    set_params(folder, train__max_steps=1)
    output = run_steps(folder).output("train", "toy")
    results = Results.read(output)

    def report(mean, **settings):
        def accuracy(cell):
            return (
                mean + (cell.seed - 1) / 100 if cell.method == "lwr-rc" else BASELINE[cell.budget]
            )

        cells = [replace(cell, accuracy=accuracy(cell)) for cell in results.cells]
        replace(results, cells=cells).write(output)
        set_params(folder, **settings)
        steps.report(study := Study.open(folder))
        return study

    return report


@pytest.fixture
def table():
    """The rows of one of a report's CSV files."""

    def read(study, name):
        with (study.report / name).open() as file:
            return list(csv.DictReader(file))

    return read

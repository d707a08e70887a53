import csv
from dataclasses import replace

import pytest
from support import document, records, set_params

from marklearn import tracking
from marklearn.errors import system_errors_explained
from marklearn.study import steps
from marklearn.study.fingerprints import write_fingerprints
from marklearn.study.results import Results
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.scaffold import create_study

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
def small(folder):
    """The same with eight cells of the quickest methods."""
    set_params(folder, train__budgets=[4, 10], train__seeds=[0, 1], report__baselines=[])
    set_params(folder, train__methods=["ra-lr", "lr"])
    return folder


@pytest.fixture
def record(run_steps):
    """Run a study and have DVC record it, which is quicker than a process for each stage."""
    from marklearn.study.workspace.dvc_command import dvc

    def run_and_commit(path):
        write_fingerprints(study := run_steps(path))
        dvc(path, "commit", "--force")
        return study

    return run_and_commit


@pytest.fixture
def run_pipeline():
    """Run the stages that are stale as the flow does, without Prefect and MLflow."""
    from marklearn.study import pipeline

    def run(path):
        with system_errors_explained(), pipeline.exclusive(path):
            for stage in pipeline.stages(path):
                if stage != "track":
                    pipeline.run_stage(path, stage)

    return run


@pytest.fixture
def check_logged():
    """MLflow has a finished run for each method and each of its seeds, with each cell once."""

    def check(path):
        client, curves = tracking.connect(path), {}
        for cell in Results.read(path / "outputs" / "train" / "toy").cells:
            name = f"{cell.method} seed {cell.seed}"
            curves.setdefault(name, []).append((cell.budget, cell.accuracy))
        runs = client.search_runs([client.get_experiment_by_name("marklearn-toy").experiment_id])
        methods = {name.split()[0] for name in curves}
        assert sorted(run.info.run_name for run in runs) == sorted([*curves, *methods])
        assert {run.info.status for run in runs} == {"FINISHED"}
        for run in (run for run in runs if run.info.run_name in curves):
            accuracy, f1 = (
                sorted((m.step, m.value) for m in client.get_metric_history(run.info.run_id, name))
                for name in ("accuracy", "macro_f1")
            )
            assert accuracy == sorted(curves[run.info.run_name])
            assert len(f1) == len(accuracy)

    return check


@pytest.fixture
def report_of(folder, run_steps):
    """The report of a study in which LwR-RC's mean accuracy is the given one at every budget.

    Its results have no predictions by document, like those of version 1.
    """
    set_params(folder, train__max_steps=1)
    output = run_steps(folder).output("train", "toy")
    results = Results.read(output)

    def report(mean, **settings):
        def accuracy(cell):
            return (
                mean + (cell.seed - 1) / 100 if cell.method == "lwr-rc" else BASELINE[cell.budget]
            )

        cells = [replace(cell, accuracy=accuracy(cell)) for cell in results.cells]
        replace(results, cells=cells, tested=None).write(output)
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

import pytest
from support import document, records, set_params

from marklearn.study import steps
from marklearn.study.folder import Study
from marklearn.study.scaffold import create_study


@pytest.fixture
def folder(tmp_path):
    """A small study of the made-up corpus that has not run yet."""
    path = tmp_path / "my study"
    create_study(path, encoder="tfidf", own=("toy", [document(**each) for each in records(80)]))
    set_params(path, train__budgets=[4, 10, 20], train__seeds=[0, 1, 2], train__lambdas=[0, 0.25])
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

import csv
import shutil

import pytest
from support import records, write_records

from marklearn import jobs, tracking
from marklearn.jobs import inbox


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Making MLflow's tables takes seconds, so tests copy them."""
    folder = tmp_path_factory.mktemp("store")
    tracking.connect(folder)
    return folder / "mlflow.db"


@pytest.fixture(scope="session")
def first_champion(tmp_path_factory, empty_store):
    folder = tmp_path_factory.mktemp("champion")
    shutil.copy(empty_store, folder)
    jobs.retrain(folder, data=[write_records(folder / "data.jsonl", records(60))], encoder="tfidf")
    return folder


@pytest.fixture
def fresh(tmp_path, empty_store):
    """A folder with no model, which is not the working folder."""
    (folder := tmp_path / "project").mkdir()
    shutil.copy(empty_store, folder)
    return folder


@pytest.fixture
def folder(tmp_path, first_champion, monkeypatch):
    """One whose champion, version 1, learnt from its data.jsonl. The store is only to be read."""
    monkeypatch.setattr(inbox, "_REST_SECONDS", 0)
    (folder := tmp_path / "project").mkdir()
    (folder / "inbox").mkdir()
    shutil.copy(first_champion / "data.jsonl", folder)
    # Opening a copy would cost more than most tests do.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{first_champion / 'mlflow.db'}")
    return folder


@pytest.fixture
def taken(folder):
    """Take the predictions away, as a program downstream would, and return their rows."""

    def take():
        rows = []
        for path in sorted((folder / "predictions").glob("[!.]*.csv")):
            with path.open(encoding="utf-8", newline="") as file:
                rows += csv.DictReader(file)
            path.unlink()
        return rows

    return take

"""Where MLflow keeps its runs: an SQLite file, unless MLFLOW_TRACKING_URI says otherwise."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

from marklearn.files import atomic_file

if TYPE_CHECKING:
    from mlflow import MlflowClient


def chosen_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(folder: Path) -> str:
    return chosen_uri() or f"sqlite:///{folder.resolve() / 'mlflow.db'}"


def connect(folder: Path) -> "MlflowClient":
    # By default MLflow retries a dead server for minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    from mlflow import MlflowClient

    logging.getLogger("urllib3").setLevel(logging.ERROR)
    if not chosen_uri() and not (folder / "mlflow.db").exists():
        # A database that was interrupted while its tables were made never opens again.
        with atomic_file(folder / "mlflow.db") as draft:
            MlflowClient(f"sqlite:///{draft}").search_experiments()
    return MlflowClient(tracking_uri(folder))


def experiment_id(client: "MlflowClient", name: str, artifacts: Path) -> str:
    """The experiment, made or restored. `artifacts` is used where no server holds them."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        return client.create_experiment(
            name, None if chosen_uri() else artifacts.resolve().as_uri()
        )
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id

"""Where MLflow keeps its runs: an SQLite file, unless MLFLOW_TRACKING_URI says otherwise."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from marklearn.errors import MarklearnError
from marklearn.files import atomic_file, file_lock, remove_temp_files

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SECONDS_TO_ANSWER = 10


def chosen_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(folder: Path) -> str:
    return chosen_uri() or f"sqlite:///{folder.resolve() / 'mlflow.db'}"


def connect(folder: Path) -> "MlflowClient":
    check_server(folder)
    for name, value in {
        # By default MLflow retries a dead server for minutes.
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
        "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
        "MLFLOW_HTTP_REQUEST_TIMEOUT": "60",
        "MLFLOW_LOGGING_LEVEL": "ERROR",
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    }.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient

    logging.getLogger("urllib3").setLevel(logging.ERROR)
    # It logs a traceback for each error that it also raises.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    if not chosen_uri() and not (folder / "mlflow.db").exists():
        _create_database(folder / "mlflow.db")
    return MlflowClient(tracking_uri(folder))


def check_server(folder: Path) -> None:
    """Fail at once if the tracking server is silent, where MLflow would wait for minutes."""
    address = urlsplit(uri := tracking_uri(folder))
    if address.scheme not in ("http", "https"):
        return
    import requests

    try:
        requests.get(f"{uri.rstrip('/')}/health", timeout=_SECONDS_TO_ANSWER, allow_redirects=False)
    except requests.exceptions.SSLError:
        # MLflow has settings of its own for certificates.
        return
    except requests.RequestException as error:
        host = address.netloc.rpartition("@")[2]
        raise MarklearnError(
            f"the tracking server at {host} does not answer. Start it, or change "
            "MLFLOW_TRACKING_URI."
        ) from error


def _create_database(path: Path) -> None:
    """Create the database atomically, since one whose creation was cut short never opens."""
    from mlflow import MlflowClient

    with file_lock(path.with_name(f"{path.name}.lock"), f"Waiting for {path} to be made."):
        remove_temp_files(path.parent, path.name)
        if not path.exists():
            # SQLite would apply a deleted database's journal to the new one.
            path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
            with atomic_file(path) as draft:
                MlflowClient(f"sqlite:///{draft}").search_experiments()


def experiment_id(client: "MlflowClient", name: str, artifacts: Path) -> str:
    """Return the id, making or restoring the experiment. `artifacts` applies without a server."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        return client.create_experiment(
            name, None if chosen_uri() else artifacts.resolve().as_uri()
        )
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id

"""Opening MLflow's pages for a study."""

import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from pathlib import Path

import requests

from marklearn.errors import InputError, MarklearnError
from marklearn.mlflow_store import tracking_uri
from marklearn.progress import note
from marklearn.study.folder import Study
from marklearn.study.pipeline import track
from marklearn.study.tracking import curves_page

_HOST = "127.0.0.1"


def serve_ui(folder: Path, port: int, open_browser: bool) -> None:
    """Serve on loopback until interrupted. A tracking server of the user's is only opened."""
    study = Study.open(folder)
    is_remote = tracking_uri(study.root).startswith(("http://", "https://"))
    if not is_remote:
        _check_free(port)
    if all(study.output("train", dataset).exists() for dataset in study.datasets):
        track(str(folder))
    store, page = tracking_uri(study.root), curves_page(study)
    if is_remote:
        _show(store.rstrip("/") + page, open_browser)
        return

    study.state.mkdir(exist_ok=True)
    log, address = study.state / "mlflow-ui.log", f"http://{_HOST}:{port}"
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", store]
    command += ["--host", _HOST, "--port", str(port), "--workers", "1"]
    # Background jobs serve features that a study has no use for, at a process each.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    note("Starting MLflow. Ctrl-C stops it.")
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=study.state, env=environment, stdout=output, stderr=output
        )
    # So that the server is stopped with this process, however that is asked to end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while server.poll() is None and not _answers(address):
            time.sleep(0.5)
        if server.poll() is None:
            _show(address + page, open_browser)
        if server.wait():
            raise MarklearnError(f"MLflow stopped. Its log is {log}.")
    finally:
        server.terminate()
        server.wait()


def _show(address: str, open_browser: bool) -> None:
    print(f"MLflow: {address}", flush=True)
    if open_browser:
        webbrowser.open(address)


def _check_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise InputError(f"port {port} is in use. Choose another with --port.") from error


def _answers(address: str) -> bool:
    with requests.Session() as session:
        session.trust_env = False
        try:
            return session.get(f"{address}/health", timeout=5).ok
        except requests.RequestException:
            return False

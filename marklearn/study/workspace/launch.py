"""Running a study folder's flow and showing its runs, with no server started by hand."""

import os
import runpy
import shutil
import signal
import webbrowser
from contextlib import nullcontext
from pathlib import Path

from marklearn.errors import InputError, MarklearnError, full_disk
from marklearn.files import file_lock
from marklearn.runtime import access, children, servers
from marklearn.study.workspace.folder import WAITING, Study
from marklearn.study.workspace.upgrade import upgrade
from marklearn.terminal import note

_START_LIMIT = "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"
# Prefect's new database takes about a quarter of it.
_MEGABYTES_TO_START = 8


def run_study(folder: Path, cluster: str | None = None, workers: int | None = None) -> str:
    """Bring the study up to date, and return its summary."""
    upgrade(folder)
    study = Study.open(folder)
    flow_file = study.root / "flows" / "study.py"
    if not flow_file.is_file():
        raise InputError(f"{flow_file}: there is no such file. Restore it with `git restore`.")
    anchor_paths()
    home = study.state.resolve() / "prefect"
    # Prefect reads these on import.
    for name, value in {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        _START_LIMIT: "180",
        # The temporary server has no page, so no site may call it.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "",
        "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
        # Prefect stores a failed run's exception whatever the flow says, by default as a pickle.
        "PREFECT_RESULTS_DEFAULT_SERIALIZER": "json",
        # The flow uses no blocks, so none need registering.
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        # It would log a traceback for every failure, and ours come with their own message.
        "PREFECT_LOGGING_LEVEL": "CRITICAL",
    }.items():
        os.environ.setdefault(name, value)
    if not (theirs := os.environ.get("PREFECT_API_URL")):
        os.environ |= access.prefect_authentication(access.new_secret())
    # Two temporary servers would contend for one database.
    with nullcontext() if theirs else file_lock(study.state / "prefect.lock", WAITING):
        children.end_children_with_this_process()
        if not theirs and shutil.disk_usage(home.parent).free < _MEGABYTES_TO_START * 2**20:
            raise full_disk(home.parent)
        note("Starting Prefect.")
        Path(os.environ["PREFECT_HOME"]).mkdir(parents=True, exist_ok=True)
        from prefect.exceptions import PrefectHTTPStatusError

        try:
            if not theirs:
                _start_temporary_server(home)
            flow = runpy.run_path(str(flow_file))["study"]
            return flow(str(study.root.resolve()), cluster=cluster, workers=workers)
        except PrefectHTTPStatusError as error:
            if error.response.status_code != 401:
                raise
            raise InputError(
                "the server at PREFECT_API_URL wants its secret in PREFECT_API_AUTH_STRING. That "
                f"of `marklearn serve` is in {study.secret_file}."
            ) from None
        except RuntimeError as error:
            # Prefect has no class of its own for a temporary server that fails to start.
            if "ephemeral" not in str(error).lower():
                raise
            raise MarklearnError(
                f"Prefect's temporary server did not start, or not in {os.environ[_START_LIMIT]} "
                f"seconds. Run `dvc repro` in {study.root.resolve()}, which gives the same results "
                f"without Prefect, or raise {_START_LIMIT}."
            ) from None


def _start_temporary_server(home: Path) -> None:
    """Start it afresh if its last start failed: Prefect cannot finish a half-made database."""
    from prefect import get_client

    if (started := home / "started").exists():
        started.unlink()
    else:
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
    with get_client(sync_client=True) as client:
        client.hello()
    started.touch()


def serve_ui(folder: Path, port: int, open_browser: bool) -> None:
    """Serve MLflow on loopback until interrupted, or only open the user's own server."""
    from marklearn.study.steps import track
    from marklearn.study.tracking import curves_page

    anchor_paths()
    study, theirs = Study.open(folder), servers.users_mlflow()
    if not theirs:
        servers.check_free(port, "--port")
    stage = "screen" if study.settings.screening else "train"
    if all(study.output(stage, dataset).exists() for dataset in study.datasets):
        track(study)
    page = curves_page(study)
    if theirs:
        _show(theirs + page, open_browser)
        return

    note("Starting MLflow. Ctrl-C stops it.")
    # So that the server is gone when this process is, however that is asked to end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log = study.logs / f"ui-{port}.log"
    with servers.running_mlflow(study.root, port, log, study.secret_file) as server:
        server.wait_for(f"{servers.address(port)}/health")
        _show(servers.address(port) + page, open_browser)
        server.process.wait()
        server.check()


def _show(address: str, open_browser: bool) -> None:
    print(f"MLflow: {address}", flush=True)
    if open_browser:
        webbrowser.open(address)


def anchor_paths() -> None:
    """Make the environment's paths absolute, since stages and servers run in other folders."""
    for name in ("MARKLEARN_MIRROR", "MARKLEARN_CACHE"):
        if given := os.environ.get(name):
            os.environ[name] = str(Path(given).expanduser().absolute())
    scheme, _, database = os.environ.get("MLFLOW_TRACKING_URI", "").partition(":///")
    if scheme == "sqlite":
        os.environ["MLFLOW_TRACKING_URI"] = f"sqlite:///{Path(database).absolute()}"

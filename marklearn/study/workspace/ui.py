"""Opening MLflow's pages for a study."""

import signal
import webbrowser
from pathlib import Path

from marklearn.runtime import servers
from marklearn.study.pipeline import track
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.launch import anchor_paths
from marklearn.terminal import note
from marklearn.tracking.runs import curves_page


def serve_ui(folder: Path, port: int, open_browser: bool) -> None:
    """Serve on loopback until interrupted. A tracking server of the user's is only opened."""
    anchor_paths()
    study, theirs = Study.open(folder), servers.users_mlflow()
    if not theirs:
        servers.check_free(port, "--port")
    if all(study.output("train", dataset).exists() for dataset in study.datasets):
        track(str(folder))
    page = curves_page(study)
    if theirs:
        _show(theirs + page, open_browser)
        return

    note("Starting MLflow. Ctrl-C stops it.")
    # So that the server is gone when this process is, however that is asked to end.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with servers.running_mlflow(study.root, port, study.logs / f"ui-{port}.log") as server:
        server.wait_for(f"{servers.address(port)}/health")
        _show(servers.address(port) + page, open_browser)
        server.process.wait()
        server.check()


def _show(address: str, open_browser: bool) -> None:
    print(f"MLflow: {address}", flush=True)
    if open_browser:
        webbrowser.open(address)

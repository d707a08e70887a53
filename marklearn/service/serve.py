"""`marklearn serve`: starting the servers and the worker, watching them, and stopping them."""

import os
import shlex
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from marklearn import tracking
from marklearn.errors import InputError
from marklearn.files import lock_or_refuse
from marklearn.runtime import access, servers
from marklearn.runtime.servers import Server, address, python_module
from marklearn.study.workspace.folder import Study
from marklearn.study.workspace.launch import anchor_paths
from marklearn.study.workspace.upgrade import upgrade
from marklearn.terminal import counted, note


def serve(folder: Path, port: int, mlflow_port: int) -> None:
    """Serve until Ctrl-C or SIGTERM, or until one of its processes stops."""
    study = Study.open(folder.resolve())
    for asked_to_stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(asked_to_stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        busy = f"{study.root}: `marklearn serve` is already running here. Use it, or stop it first."
        stack.enter_context(lock_or_refuse(study.state / "serve.lock", busy))
        _check_ports(port, mlflow_port)
        upgrade(study.root)
        _configure(study, port, mlflow_port)
        watched = _start_servers(stack, study, port, mlflow_port)
        timetables = _deploy(study)
        # Started last, so that it stops first and its runs can report how they ended.
        command, log = python_module("marklearn.service", "worker"), study.logs / "worker.log"
        watched.append(stack.enter_context(servers.running("The worker", command, log)))
        stack.callback(note, "Stopping.")
        print(_directions(study, timetables, port), flush=True)
        while True:
            for server in watched:
                server.check()
            time.sleep(0.5)


def _check_ports(port: int, mlflow_port: int) -> None:
    servers.check_free(port, "--port")
    if not servers.users_mlflow():
        if port == mlflow_port:
            raise InputError(f"--port and --mlflow-port are both {port}. Change one.")
        servers.check_free(mlflow_port, "--mlflow-port")


def _configure(study: Study, port: int, mlflow_port: int) -> None:
    """Configure Prefect through the environment, which every child process inherits."""
    anchor_paths()
    # Apart from that of `marklearn study`, whose own server would contend for the database.
    home = study.state / "service"
    home.mkdir(parents=True, exist_ok=True)
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    # A key to another server is no business of this one.
    os.environ.pop("PREFECT_API_KEY", None)
    os.environ |= access.prefect_authentication(access.kept_secret(study.secret_file))
    os.environ |= {
        "no_proxy": ",".join(filter(None, [unproxied, access.HOST])),
        "PYTHONUNBUFFERED": "1",
        servers.MLFLOW_ADDRESS_VARIABLE: address(mlflow_port),
        "PREFECT_HOME": str(home),
        "PREFECT_API_URL": f"{address(port)}/api",
        "PREFECT_RESULTS_DEFAULT_SERIALIZER": "json",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": address(port),
        "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
        # Relative, so that the page also works as localhost and through an SSH tunnel.
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default the pages are unpacked into Prefect's own package, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "pages"),
    }
    os.environ.setdefault("PREFECT_WORKER_QUERY_SECONDS", "5")
    os.environ.setdefault("PREFECT_SERVER_DEPLOYMENTS_CONCURRENCY_SLOT_WAIT_SECONDS", "10")


def _start_servers(stack: ExitStack, study: Study, port: int, mlflow_port: int) -> list[Server]:
    logs = study.logs
    note("Starting Prefect and MLflow.")
    command = python_module("marklearn.service", "server", port)
    prefect = stack.enter_context(
        servers.running("Prefect's server", command, logs / "prefect.log")
    )
    watched = [prefect]
    if not servers.users_mlflow():
        # It makes the database whole or not at all, which MLflow's server would not.
        tracking.connect(study.root)
        watched.append(
            stack.enter_context(
                servers.running_mlflow(
                    study.root, mlflow_port, logs / "mlflow.log", study.secret_file
                )
            )
        )
        watched[-1].wait_for(f"{address(mlflow_port)}/health")
    prefect.wait_for(f"{address(port)}/api/health")
    return watched


def _deploy(study: Study) -> dict[str, str]:
    # Only now, since Prefect reads its settings on import.
    from prefect import get_client

    from marklearn.service.deployments import cancel_missed_runs, crash_interrupted_runs, deploy

    with get_client(sync_client=True) as client:
        if crashed := crash_interrupted_runs(client):
            note(f"Marked {counted(crashed, 'interrupted run')} as crashed.")
        timetables = deploy(client, study.root, study.logs / "deploy.log")
        if missed := cancel_missed_runs(client):
            note(f"Cancelled {counted(missed, 'missed run')}.")
    return timetables


def _directions(study: Study, timetables: Mapping[str, str], port: int) -> str:
    prefect = shlex.quote(str(Path(sys.executable).with_name("prefect")))
    secret = f'PREFECT_API_AUTH_STRING="$(cat {shlex.quote(str(study.secret_file))})"'
    run = f"DO_NOT_TRACK=1 PREFECT_API_URL={address(port)}/api {secret} {prefect} deployment run"
    width = max(map(len, timetables))
    return "\n".join(
        [
            f"Prefect: {address(port)}",
            f"MLflow:  {servers.mlflow_address()}",
            f"Sign-in: the line in {study.secret_file}",
            f"Logs:    {study.logs}",
            "",
            *(f"  {name:{width}}  {when}" for name, when in timetables.items()),
            "",
            "Run one from Prefect's page, or with:",
            f"  {run} {shlex.quote(max(timetables))}",
            "Ctrl-C stops the service.",
        ]
    )

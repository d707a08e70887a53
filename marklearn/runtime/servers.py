"""Servers on loopback that live as long as this process, and MLflow's among them."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from marklearn.errors import InputError, MarklearnError
from marklearn.runtime.access import HOST
from marklearn.runtime.children import end_children_with_this_process, end_marked, new_mark
from marklearn.tracking import chosen_uri, tracking_uri

MLFLOW_ADDRESS_VARIABLE = "_MARKLEARN_MLFLOW_ADDRESS"
_MLFLOW_PORT = 5000
_SECONDS_BEFORE_KILL = 15


@dataclass(frozen=True)
class Server:
    title: str
    log: Path
    process: subprocess.Popen[bytes]

    def check(self) -> None:
        if self.process.poll() is not None:
            raise MarklearnError(f"{self.title} stopped. Its log is {self.log}.")

    def wait_for(self, url: str) -> None:
        while not _answers(url):
            self.check()
            time.sleep(0.25)


def address(port: int) -> str:
    return f"http://{HOST}:{port}"


def check_free(port: int, flag: str) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except PermissionError:
        raise InputError(f"port {port} needs root. Choose a higher one with {flag}.") from None
    except OSError as error:
        raise InputError(f"port {port} is in use. Choose another with {flag}.") from error


def python_module(name: str, *arguments: object) -> list[str]:
    # -P: a study folder's own files must not stand in for modules.
    return [sys.executable, "-P", "-m", name, *map(str, arguments)]


@contextmanager
def running(title: str, command: Sequence[str], log: Path, **environment: str) -> Iterator[Server]:
    end_children_with_this_process()
    mark = new_mark()
    log.parent.mkdir(parents=True, exist_ok=True)
    if log.exists():
        log.replace(log.with_suffix(".previous.log"))
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=log.parent,
            env={**os.environ, **environment, mark: "1"},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            # So that Ctrl-C reaches only this process, which stops its servers in order.
            start_new_session=True,
        )
    try:
        yield Server(title, log, process)
    finally:
        end_marked(mark, _SECONDS_BEFORE_KILL)
        process.wait()


def users_mlflow() -> str | None:
    """Return the address of the user's own tracking server, if there is one."""
    uri = chosen_uri() or ""
    return uri.rstrip("/") if uri.startswith(("http://", "https://")) else None


def mlflow_address() -> str:
    """Return the address that MLflow's pages have, or will have once `marklearn ui` runs."""
    return users_mlflow() or os.environ.get(MLFLOW_ADDRESS_VARIABLE) or address(_MLFLOW_PORT)


def running_mlflow(
    folder: Path, port: int, log: Path, secret_file: Path
) -> AbstractContextManager[Server]:
    command = python_module("marklearn.runtime.mlflow_server", port, secret_file.resolve())
    # Background jobs serve features that a study has no use for.
    no_jobs = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return running("MLflow", command, log, MLFLOW_TRACKING_URI=tracking_uri(folder), **no_jobs)


def _answers(url: str) -> bool:
    with requests.Session() as session:
        session.trust_env = False
        try:
            return session.get(url, timeout=5).status_code in (200, 401)
        except requests.RequestException:
            return False

"""`marklearn study`, on Prefect's own temporary server."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support import REPOSITORY, run, set_params

ASK_WITHOUT_THE_SECRET = """
import sys, prefect, requests
reply = requests.get(f"{prefect.get_client(sync_client=True).api_url}hello")
print("Without the secret:", reply.status_code, file=sys.stderr)
"""


@pytest.fixture
def served(folder, file_server, monkeypatch):
    """Make the study download its data. Returns the data."""
    monkeypatch.setenv("MARKLEARN_CACHE", str(folder.parent / "cache"))
    body = (folder / "data" / "toy.jsonl").read_bytes()
    (folder / "toy.toml").write_text(
        f'title = "Toy"\n[[files]]\npath = "toy.jsonl"\n'
        f'url = "{file_server.url}/toy.jsonl"\nsha256 = "{hashlib.sha256(body).hexdigest()}"\n'
    )
    set_params(folder, fetch__datasets={"toy": "toy.toml"})
    return body


def test_stages_run_as_tasks_and_a_failed_download_is_retried(folder, served, file_server):
    file_server.replies = [503, served]
    with (folder / "flows" / "study.py").open("a") as flow:
        flow.write(ASK_WITHOUT_THE_SECRET)
    done = run("marklearn", "study", folder.name, cwd=folder.parent)
    assert "Without the secret: 401" in done.stderr
    assert done.stdout.startswith("On toy, at 4 documents")
    assert done.stdout.endswith(f"Report: {folder / 'outputs/report/report.html'}\n")
    assert "error" not in done.stderr.lower()
    assert (folder / "mlflow.db").exists()

    with closing(sqlite3.connect(folder / ".marklearn/prefect/prefect.db")) as database:
        assert database.execute("SELECT state_name FROM flow_run").fetchall() == [("Completed",)]
        tasks = database.execute("SELECT name, run_count FROM task_run ORDER BY start_time")
        counts = {name.rpartition("-")[0]: count for name, count in tasks}
    stages = [f"{stage}@toy" for stage in ("fetch", "merge", "split", "encode")]
    assert list(counts)[:7] == [*stages, "cells", "train@toy", "report"]
    assert counts["fetch@toy"] == file_server.requests == 2
    assert "up to date" in run("dvc", "status", cwd=folder).stdout


@pytest.mark.slow
def test_wrong_checksum_is_one_message_and_is_not_retried(folder, served, file_server):
    file_server.replies = [b"other"]
    done = run("marklearn", "study", folder, check=False)
    assert (done.returncode, done.stdout, file_server.requests) == (2, "", 1)
    assert done.stderr.splitlines()[-2] == "[fetch@toy]"
    assert "wrong checksum" in done.stderr.splitlines()[-1]
    # Prefect stores the failure, and not as a pickle.
    (stored,) = (folder / ".marklearn/prefect/storage").iterdir()
    assert "wrong checksum" in json.loads(stored.read_text())["message"]


def test_bad_settings_are_refused_before_anything_starts(folder, cli):
    set_params(folder, train__epoch=3)
    assert cli("study", folder, code=2).err.count("\n") == 1
    assert "marklearn init" in cli("study", code=2).err


@pytest.mark.slow
def test_flow_of_the_first_release_refuses_an_option_that_it_lacks(folder):
    shutil.copy(REPOSITORY / "tests/fixtures/study-1/flows/study.py", folder / "flows")
    done = run("marklearn", "study", folder, "--workers", 2, check=False)
    assert done.returncode == 2 and "this flow takes no --workers" in done.stderr


@pytest.mark.slow
def test_slow_start_of_prefect_is_one_message_that_names_dvc_repro(folder, monkeypatch):
    monkeypatch.setenv("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "1")
    done = run("marklearn", "study", folder, check=False)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "Run `dvc repro`" in done.stderr.splitlines()[-1]

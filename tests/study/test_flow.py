"""`marklearn study`, on Prefect's own temporary server."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import run, set_params

from marklearn.errors import InputError
from marklearn.study import pipeline
from marklearn.study.results import Results

RESULTS = "outputs/train/toy/results.json"
ASK_WITHOUT_THE_SECRET = """
import sys, prefect, requests
reply = requests.get(f"{prefect.get_client(sync_client=True).api_url}hello")
print("Without the secret:", reply.status_code, file=sys.stderr)
"""


@pytest.fixture
def served(folder, small, file_server, monkeypatch):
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
    edited = run("git", "diff", "--name-only", cwd=folder).stdout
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
    stages = [f"{stage}@toy" for stage in ("fetch", "merge", "split", "encode", "train")]
    assert list(counts) == ["fingerprint", *stages, "report", "track"]
    assert counts["fetch@toy"] == file_server.requests == 2
    assert run("git", "diff", "--name-only", cwd=folder).stdout == edited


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
def test_overrides_run_in_a_copy_that_shares_the_cells_and_mlflow(small, record):
    record(small)
    kept = {name: (small / name).read_bytes() for name in ("params.yaml", "dvc.lock", RESULTS)}
    with pipeline.exclusive(small):
        copy = Path(pipeline.overridden_copy(small, {"train": {"seeds": [0, 1, 2]}}))
        for stage in pipeline.stages(copy):
            pipeline.run_stage(copy, stage)
    assert {name: (small / name).read_bytes() for name in kept} == kept
    assert len(list(small.glob(".marklearn/cells/*/*.json"))) == 12
    assert Results.read((copy / RESULTS).parent).commit.endswith("-dirty")
    assert "[seed 2]" in pipeline.summary_page(copy)
    assert (small / "mlflow.db").exists() and not (copy / "mlflow.db").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"seeds": [1]}, '"seeds" is not a setting. Name a group and a key'),
        ({"trian.seeds": [1]}, '"trian" is not a setting. Did you mean "train"'),
        ({"train.seeds": "all"}, "train.seeds cannot be 'all'"),
    ],
)
def test_bad_override_is_refused(folder, overrides, message):
    with pytest.raises(InputError, match=f"^overrides: {message}"):
        pipeline.overridden_copy(folder, overrides)


def test_stage_that_is_called_wrongly_says_how(cli, folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert 'Did you mean "train"' in cli("stage", "trian", "toy", code=2).err
    assert "Choose from: toy" in cli("stage", "train", code=2).err
    assert "of the whole study" in cli("stage", "report", "toy", code=2).err


@pytest.mark.slow
def test_slow_start_of_prefect_is_one_message_that_names_dvc_repro(folder, monkeypatch):
    monkeypatch.setenv("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "1")
    done = run("marklearn", "study", folder, check=False)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "Run `dvc repro`" in done.stderr.splitlines()[-1]

"""kill -9, and then the same command again."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from ruamel.yaml import YAML
from support import activated, free_port, is_listening, run, set_params, start, wait_until

PATIENCE = 600


def finished_cells(folder):
    """A cell that is stored again is a new file."""
    files = folder.glob(".marklearn/cells/*/*.json")
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


def logged_runs(folder):
    address = f"{(folder / 'mlflow.db').as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute("SELECT count(*) FROM runs").fetchone()[0]
    return 0


def versioned(folder):
    """DVC spells null in two ways, so its record is compared as data."""
    files = filter(Path.is_file, (folder / "outputs").rglob("*"))
    outputs = {path.relative_to(folder): path.read_bytes() for path in files}
    stages = YAML(typ="safe").load(folder / "dvc.lock")["stages"]
    # It has no outputs, and `run_pipeline` skips it.
    return outputs, {name: stage for name, stage in stages.items() if name != "track"}


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def prefect_server(tmp_path, monkeypatch):
    """A temporary server for each of twenty runs would take minutes to start."""
    port = free_port()
    with monkeypatch.context() as patch:
        patch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
        patch.setenv("PREFECT_SERVER_REGISTER_BLOCKS_ON_START", "false")
        options = ["--host", "127.0.0.1", "--port", port, "--no-services", "--no-ui"]
        server = start("prefect", "server", "start", *options)
    try:
        wait_until(lambda: is_listening(port), server, PATIENCE)
        yield server, f"http://127.0.0.1:{port}/api"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def moments(folder, log):
    """Each is a name, a sign of progress, and the longest delay after it in seconds."""

    def began(stage):
        return f"start of {stage}", lambda: f"[{stage}" in log.read_text(), 0.4

    def written(stage):
        # DVC is now hashing the output, caching it and rewriting dvc.lock.
        output = folder / "outputs" / stage
        output = output if stage == "report" else output / "toy"
        return f"end of {stage}", lambda: began(stage)[1]() and output.exists(), 0.3

    def cells(count):
        return f"{count} cells", lambda: reached("train", len(finished_cells(folder)), count), 0.05

    def runs(count):
        return f"{count} runs", lambda: reached("track", logged_runs(folder), count), 0.03

    def reached(stage, done, count):
        return done >= count and began(stage)[1]()

    def migrating():
        journal = folder / ".marklearn" / "prefect" / "prefect.db-wal"
        return "Starting Prefect" in log.read_text() and journal.exists()

    return [
        *[("Prefect's first migration", migrating, 0.7)] * 2,
        *(each(stage) for stage in ("fetch", "merge") for each in (began, written)),
        written("split"),
        *(began("encode"), written("encode"), began("train")),
        *map(cells, (1, 7, 13, 19)),
        *(written("train"), began("report"), written("report")),
        ("MLflow's first migration", lambda: any(folder.glob(".mlflow.db.*")), 0.5),
        *map(runs, (1, 5)),
    ]


@pytest.mark.slow
def test_training_that_is_killed_keeps_its_cells_and_ends_as_an_undisturbed_one(
    small, record, run_pipeline, tmp_path
):
    record(small)
    set_params(small, train__seeds=list(range(8)))
    twin = shutil.copytree(small, tmp_path / "twin")
    killed = start("dvc", "repro", cwd=small)
    try:
        wait_until(lambda: len(finished_cells(small)) > 8, killed, PATIENCE)
    finally:
        os.killpg(killed.pid, signal.SIGKILL)
    assert killed.wait() == -signal.SIGKILL
    finished = finished_cells(small)

    run_pipeline(small)
    assert finished.items() <= finished_cells(small).items()
    assert versioned(small) == versioned(record(twin).root)


@pytest.mark.slow
def test_study_killed_at_twenty_moments_ends_as_an_undisturbed_one(
    small, record, check_logged, prefect_server, tmp_path
):
    set_params(small, train__budgets=[4, 10, 20], train__seeds=[0, 1, 2, 3])
    undisturbed = record(shutil.copytree(small, tmp_path / "twin")).root
    (server, address), log = prefect_server, tmp_path / "log"
    chosen, generator, finished = moments(small, log), random.Random(0), {}
    assert len(chosen) == 20

    for number, (name, has_come, longest) in enumerate(chosen):
        environment = activated() | ({} if "Prefect" in name else {"PREFECT_API_URL": address})
        with log.open("w") as output:
            command = ["marklearn", "study", small]
            study = subprocess.Popen(command, env=environment, stderr=output, process_group=0)
        try:
            wait_until(has_come, study, PATIENCE)
            time.sleep(generator.uniform(0, longest))
            family = psutil.Process(study.pid).children(recursive=True)
        finally:
            print(f"{name}:", log.read_text())
            with suppress(ProcessLookupError):
                # Every third kill spares the children.
                (os.kill if number % 3 == 1 else os.killpg)(study.pid, signal.SIGKILL)
        assert study.wait() == -signal.SIGKILL, f"the study had ended before the kill at {name}"
        wait_until(lambda family=family: not any(map(is_alive, family)), server)
        finished = finished_cells(small) | finished

    run("marklearn", "study", small)
    assert len(finished) == 24
    assert finished_cells(small) == finished
    assert versioned(small) == versioned(undisturbed)
    check_logged(small)
    assert [*small.rglob("*.partial*"), *small.rglob("*.previous")] == []


@pytest.mark.slow
def test_stage_that_outlives_bare_dvc_is_waited_for(small, record, check_logged):
    record(small)
    set_params(small, train__seeds=[0, 1, 2])
    first = start("dvc", "repro", cwd=small)
    try:
        wait_until(lambda: len(finished_cells(small)) > 8, first, PATIENCE)
        # Held still, so that it is sure to be there when the next one starts.
        os.killpg(first.pid, signal.SIGSTOP)
        first.kill()
        first.wait()
        second = subprocess.Popen(
            ["dvc", "repro"], cwd=small, env=activated(), stderr=subprocess.PIPE, text=True
        )
        assert any("Waiting for another stage" in line for line in second.stderr)
    finally:
        os.killpg(first.pid, signal.SIGCONT)
    assert "training 0 cells, reusing 12" in second.communicate()[1]
    assert second.returncode == 0
    check_logged(small)

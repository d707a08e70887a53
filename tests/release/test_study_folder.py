"""A study folder of release 0.1.0 works with its own dvc.yaml, stages, flows and prefect.yaml."""

import csv
import os
import runpy
import shutil
import signal
import subprocess
import time
from contextlib import chdir

import pytest
from dvc.repo import Repo
from prefect.client.orchestration import SyncPrefectClient
from ruamel.yaml import YAML
from support import (
    REPOSITORY,
    activated,
    free_port,
    is_listening,
    records,
    set_params,
    write_records,
)

SMALL = {"budgets": [4], "seeds": [0, 1], "methods": ["ra-lr", "lr"]}
# The released deployments leave out these keys.
EVERY_OTHER_KEY = """
  - name: other
    entrypoint: flows/study.py:study
    tags: [a]
    schedules:
      - {cron: "0 3 1 * 6", day_or: false, slug: a, parameters: {workers: 1}, active: false}
      - {interval: 600, anchor_date: "2030-01-01T00:00:00Z", active: false}
      - {rrule: FREQ=YEARLY, active: false}
    work_pool: {name: marklearn, job_variables: {env: {A: b}}}
name: mine
prefect-version: "3.4"
"""


@pytest.fixture
def small(released):
    set_params(released, report__baselines=[], **{f"train__{key}": SMALL[key] for key in SMALL})
    return released


def test_every_dependency_that_it_names_exists(released):
    stages = YAML().load(released / "dvc.yaml")["stages"].values()
    named = {path for stage in stages for path in stage.get("do", stage)["deps"]}
    code = [path for path in named if not path.startswith(("outputs/", "$"))]
    assert len(code) == 18
    assert [path for path in code if not (released / path).exists()] == []


def test_service_runs_its_study_deployment(small, tmp_path):
    with (small / "prefect.yaml").open("a") as manifest:
        manifest.write(EVERY_OTHER_KEY)
    ports, output = (free_port(), free_port()), tmp_path / "serve.txt"
    command = ["marklearn", "serve", small, f"--port={ports[0]}", f"--mlflow-port={ports[1]}"]
    with output.open("w") as log:
        service = subprocess.Popen(
            command, env=activated(), stdout=log, stderr=log, process_group=0
        )

    def until(condition):
        deadline = time.monotonic() + 600
        while not condition():
            assert service.poll() is None and time.monotonic() < deadline, output.read_text()
            time.sleep(1)

    try:
        until(lambda: "Ctrl-C" in output.read_text())
        secret = (small / ".marklearn" / "secret").read_text().strip()
        client = SyncPrefectClient(f"http://127.0.0.1:{ports[0]}/api", auth_string=secret)
        deployments = {each.name: each.id for each in client.read_deployments()}
        assert set(deployments) == {"study", "retrain", "classify", "other"}
        started = client.create_flow_run_from_deployment(deployments["study"])
        until(lambda: client.read_flow_run(started.id).state.is_final())
        state = client.read_flow_run(started.id).state
        assert state.is_completed(), state.message
        (summary,) = client.read_artifacts()
        assert "On sample, at 4 documents" in summary.data
        assert f"http://127.0.0.1:{ports[1]}/#/" in summary.data
        assert (small / "outputs" / "report" / "report.html").exists()
        os.killpg(service.pid, signal.SIGINT)
        assert service.wait(120) == 0
        assert not any(map(is_listening, ports))
    finally:
        service.kill()
        service.wait()


def test_its_retrain_and_classify_flows_label_an_inbox(released):
    published = {}

    def call(name, **parameters):
        # Without Prefect's engine, which would start a server for each.
        function = runpy.run_path(str(released / "flows" / f"{name}.py"))[name].fn
        function.__globals__["create_markdown_artifact"] = lambda text, key: published.update(
            {key: text}
        )
        return function(str(released), **parameters)

    write_records(released / "data.jsonl", records(40))
    assert "champion" in call("retrain", data=["data.jsonl"], encoder="tfidf")
    new = records(4, seed=1)
    (released / "inbox").mkdir()
    inbox = write_records(released / "inbox/new.jsonl", [{"text": each["text"]} for each in new])
    os.utime(inbox, (0, 0))
    call("classify")
    (batch,) = (released / "predictions").glob("*.csv")
    rows = csv.DictReader(batch.read_text(encoding="utf-8-sig").splitlines())
    assert [row["label"] for row in rows] == [each["label"] for each in new]
    assert published["retrain"] and published["classify"]


def test_edit_to_the_training_code_makes_its_train_stage_stale(small, tmp_path):
    library = shutil.copytree(
        REPOSITORY / "marklearn", tmp_path / "library", ignore=shutil.ignore_patterns("__pycache__")
    )
    (small / "marklearn").unlink()
    (small / "marklearn").symlink_to(library)
    for stage in ("fetch", "merge", "split", "encode", "train"):
        (small / "outputs" / stage / "sample").mkdir(parents=True)
    (small / "outputs" / "report").mkdir()

    def stale():
        with chdir(small), Repo() as repository:
            return set(repository.status())

    with chdir(small), Repo() as repository:
        repository.commit(None, force=True)
    assert stale() == set()
    for name in ("class TrainConfig(", "class LearnerSettings(", "def fit("):
        files = [path for path in library.rglob("*.py") if f"\n{name}" in path.read_text()]
        assert files, name
        for path in files:
            source = path.read_text()
            path.write_text(f"{source}EDITED = True\n")
            assert "train@sample" in stale(), path
            path.write_text(source)

"""The study in a clean clone of the repository, as the README runs it."""

import json
import os
import signal
import sys

import pytest
import requests
from support import REPOSITORY, free_port, is_listening, run, set_params, start, wait_until

from marklearn.encoders import DEFAULT_ENCODER
from marklearn.encoders.hub import resolve_revision
from marklearn.errors import NetworkError

pytestmark = pytest.mark.slow
# With this environment as it is. test_install.py makes new ones.
MAKE = ["make", f"VENV={sys.prefix}", f"--assume-old={sys.prefix}/.installed"]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    run("git", "clone", REPOSITORY, folder := tmp_path / "clone")
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder


def test_make_run_studies_the_sample_and_make_ui_shows_its_runs(clone):
    try:
        resolve_revision(DEFAULT_ENCODER, None)
    except NetworkError:
        pytest.skip("the default encoder cannot be downloaded")
    assert "On sample, at 10 documents" in run(*MAKE, "run", cwd=clone).stdout
    assert run("git", "status", "--short", cwd=clone).stdout == ""

    port = free_port()
    ui = start("env", "BROWSER=true", *MAKE, "ui", f"PORT={port}", cwd=clone)
    try:
        wait_until(lambda: is_listening(port), ui, 600)
        with requests.Session() as http:
            http.trust_env = False
            address = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get-by-name"
            assert http.get(address, params={"experiment_name": "marklearn-sample"}, timeout=300).ok
    finally:
        os.killpg(ui.pid, signal.SIGINT)
        ui.wait(120)


def test_dvc_repro_and_an_experiment_run_in_the_checkout(clone):
    for key, value in {"user.name": "Someone", "user.email": "someone@localhost"}.items():
        run("git", "config", key, value, cwd=clone)
    set_params(clone, encode__encoder="tfidf", train__budgets=[10], train__seeds=[0, 1])
    set_params(clone, train__methods=["ra-lr", "lr"], report__baselines=[])
    assert "On sample, at 10 documents" in run("dvc", "repro", cwd=clone).stdout
    changed = run("git", "status", "--short", cwd=clone).stdout.split()[1::2]
    assert sorted(changed) == ["dvc.lock", "metrics.json", "params.yaml"]

    done = run("dvc", "exp", "run", "-S", "train.budgets=[10,30]", cwd=clone)
    assert "training 4 cells, reusing 4" in done.stderr
    assert "accuracy_at_30" in json.loads((clone / "metrics.json").read_text())["sample"]["lr"]

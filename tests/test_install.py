"""The package as users get it: in a clean environment, outside the checkout."""

import json
import shutil
import sys

import pytest
from support import REPOSITORY, activated, json_lines, run, set_params

SERVED = ("prefect.yaml", "flows/retrain.py", "flows/classify.py")


def wheel(scratch):
    # Built from the source distribution, so that both are known to be whole.
    run("uv", "build", "--quiet", "--out-dir", scratch / "dist", REPOSITORY)
    return next((scratch / "dist").glob("*.whl"))


def git_url(_):
    return f"marklearn @ git+{REPOSITORY.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, git_url])
def test_installed_package_trains_predicts_evaluates_and_studies(
    source, tmp_path, examples, monkeypatch
):
    # Each module is then compiled once, and only if it is used.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    venv = tmp_path / "venv"
    try:
        run(sys.executable, "-m", "venv", venv)
        run("make", "cpu-torch", f"VENV={venv}", cwd=REPOSITORY)
        lock = REPOSITORY / "requirements.lock"
        run("uv", "pip", "install", "-p", venv, "-c", lock, source(tmp_path))

        def marklearn(*arguments):
            # Not activated: the study has to find its own Python.
            command = [venv / "bin" / "marklearn", *arguments]
            return run(*command, cwd=tmp_path, env=activated("/usr/bin")).stdout

        data = examples / "tickets.csv"
        marklearn("train", data, "-o", "model", "--encoder", "tfidf")
        assert json_lines(marklearn("predict", "model", data))[0]["label"] == "billing"
        assert json.loads(marklearn("evaluate", "model", data, "--json"))["accuracy"] == 1
        marklearn("init", "study", "--encoder", "tfidf")
        assert all((tmp_path / "study" / name).is_file() for name in SERVED)
        set_params(tmp_path / "study", train__budgets=[10], train__seeds=[0], train__lambdas=[0])
        assert marklearn("study", "study").startswith("On sample, at 10 documents")
    finally:
        shutil.rmtree(venv, ignore_errors=True)

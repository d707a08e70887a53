import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
import requests
from support import (
    REPOSITORY,
    free_port,
    is_listening,
    json_lines,
    records,
    run,
    start,
    wait_until,
    write_records,
)

from marklearn.model.storage import load_model
from marklearn.tracking.models import requirements


def test_mlflow_serves_the_predictions_and_evidence_that_predict_gives(cli, model):
    texts = [each["text"] for each in records(3, seed=1)] + ["😀 It charged. Bana.", ""]
    new = write_records("new.jsonl", [{"id": i, "text": text} for i, text in enumerate(texts)])
    expected = json_lines(cli("predict", "model", new, "--explain").out)
    for name in ("pyproject.toml", "uv.lock", ".python-version"):
        Path(name).write_text("# Another project's\n")
    uri = cli("log", model, "--register", "tickets").out.strip()
    assert uri.startswith("models:/")
    stored = list(Path("mlartifacts").rglob("*"))
    assert not [path for path in stored if path.suffix in (".pkl", ".pickle", ".bin", ".pyc")]
    assert not [it for it in stored if it.is_file() and b"Another project's" in it.read_bytes()]
    assert "marklearn" not in next(Path("mlartifacts").rglob("requirements.txt")).read_text()

    port = free_port()
    serve = f"mlflow models serve -m models:/tickets/1 --port {port} --env-manager local".split()
    server = start("env", "MLFLOW_TRACKING_URI=sqlite:///mlflow.db", *serve)
    try:
        wait_until(lambda: is_listening(port), server)
        bodies = [
            {"dataframe_records": [{"text": text} for text in texts]},
            {"inputs": {"text": texts}},
        ]
        for body in bodies:
            reply = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120)
            for served, row in zip(reply.json()["predictions"], expected, strict=True):
                assert (served["label"], served["evidence"]) == (row["label"], row["evidence"])
                assert served["probabilities"] == pytest.approx(row["probabilities"])
        body = bodies[0] | {"params": {"min_confidence": 1}}
        reply = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120)
        assert reply.json()["predictions"][0]["reason"] == "low confidence"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.parametrize(
    ("flags", "heavy"),
    [
        (["--quality", "fast"], set()),
        (["--quality", "balanced"], {"onnxruntime"}),
        (["--quality", "best"], {"torch", "transformers"}),
        (["--finetune", "1", "--epochs", "1"], {"torch", "transformers"}),
    ],
)
def test_model_asks_only_for_the_runtime_that_it_uses(cli, tiny, flags, heavy):
    data = write_records("train.jsonl", records(4))
    cli("train", data, "-o", "model", "--encoder", tiny(), "--device", "cpu", *flags)
    names = {line.partition("==")[0] for line in requirements(load_model(Path("model")))}
    assert names & {"mlflow", "onnxruntime", "torch", "transformers"} == heavy


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ["tfidf", "int8"])
def test_model_is_served_from_an_environment_of_only_its_requirements(cli, tiny, tmp_path, encoder):
    flags = [tiny(), "--quality", "balanced", "--bundle"] if encoder == "int8" else [encoder]
    data = write_records("train.jsonl", records(20))
    cli("train", data, "-o", "model", "--device", "cpu", "--encoder", *flags)
    expected = json_lines(cli("predict", "model", data, "--explain", "--device", "cpu").out)
    run("marklearn", "log", "model")
    (listed,) = Path("mlartifacts").resolve().rglob("requirements.txt")

    venv, port, lock = tmp_path / "venv", free_port(), REPOSITORY / "requirements.lock"
    run("uv", "venv", "--python", sys.executable, venv)
    run("uv", "pip", "install", "-p", venv, "-c", lock, "-r", listed)
    installed = run("uv", "pip", "freeze", "-p", venv).stdout
    assert "torch" not in installed and "transformers" not in installed
    serve = ["mlflow", "models", "serve", "-m", listed.parent, "-p", port, "--env-manager", "local"]
    server = start("env", "-u", "PYTHONPATH", f"PATH={venv / 'bin'}:/usr/bin:/bin", *serve)
    try:
        wait_until(lambda: is_listening(port), server)
        body = {"inputs": {"text": [each["text"] for each in records(20)]}}
        reply = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120)
        assert reply.ok, reply.text
        for served, row in zip(reply.json()["predictions"], expected, strict=True):
            assert (served["label"], served["evidence"]) == (row["label"], row["evidence"])
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        shutil.rmtree(venv)

import os
import signal
from pathlib import Path

import pytest
import requests
from support import (
    free_port,
    is_listening,
    json_lines,
    records,
    run,
    start,
    wait_until,
    write_records,
)


def test_mlflow_serves_the_predictions_and_evidence_that_predict_gives(cli, tiny_transformer):
    cli(
        "train",
        write_records("train.jsonl", records(20)),
        "-o",
        "model",
        "--encoder",
        tiny_transformer,
        "--bundle",
    )
    texts = [each["text"] for each in records(3, seed=1)] + ["😀 It charged. Bana.", ""]
    new = write_records("new.jsonl", [{"id": i, "text": text} for i, text in enumerate(texts)])
    expected = json_lines(cli("predict", "model", new, "--explain").out)
    uri = run("marklearn", "log", "model", "--register", "tickets").stdout.strip()
    assert uri.startswith("models:/")
    stored = list(Path("mlartifacts").rglob("*"))
    assert not [path for path in stored if path.suffix in (".pkl", ".pickle", ".bin", ".pyc")]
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
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()

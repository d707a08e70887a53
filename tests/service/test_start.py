"""What can be known of `marklearn serve` without starting its servers."""

import signal
import socket

import pytest
from prefect.flows import load_flow_from_entrypoint
from ruamel.yaml import YAML
from support import REPOSITORY, free_port

from marklearn.study.workspace.scaffold import create_study


def test_shipped_deployments_are_off_and_every_commented_parameter_is_valid():
    text = (REPOSITORY / "prefect.yaml").read_text().replace("      # ", "      ")
    deployments = YAML(typ="safe").load(text)["deployments"]
    assert [each["name"] for each in deployments] == ["study", "retrain", "classify"]
    for each in deployments:
        assert [schedule["active"] for schedule in each["schedules"]] == [False]
        flow = load_flow_from_entrypoint(str(REPOSITORY / each["entrypoint"]))
        assert each["parameters"].keys() <= flow.parameters.properties.keys()
        flow.validate_parameters(each["parameters"])


@pytest.mark.parametrize(
    ("flag", "other"), [("--port", "--mlflow-port"), ("--mlflow-port", "--port")]
)
def test_port_in_use_is_named_with_its_flag_before_anything_starts(
    cli, monkeypatch, tmp_path, flag, other
):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    create_study(folder := tmp_path / "study")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("serve", folder, flag, port, other, free_port(), code=2)
    assert done.err == f"error: port {port} is in use. Choose another with {flag}.\n"
    assert not (folder / ".marklearn" / "logs").exists()

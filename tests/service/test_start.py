"""What `marklearn serve` refuses before it starts anything."""

import shutil
import socket

import pytest
from support import REPOSITORY, free_port, run

from marklearn.errors import InputError
from marklearn.service.manifest import read_deployments
from marklearn.study.workspace.scaffold import add_missing_files, create_study


@pytest.fixture
def folder(tmp_path):
    add_missing_files(tmp_path)
    return tmp_path


def test_shipped_deployments_run_only_on_demand_and_one_at_a_time(folder):
    deployments = read_deployments(folder)
    names = [f"{name}/{name}" for name in ("study", "retrain", "classify")]
    assert [each.full_name for each in deployments] == names
    assert {(each.entry.timetable, each.entry.concurrency_limit) for each in deployments} == {
        ("on demand", 1)
    }


def test_every_commented_line_and_schedule_can_be_turned_on(folder):
    text = (folder / "prefect.yaml").read_text().replace("      # ", "      ")
    (folder / "prefect.yaml").write_text(text.replace("active: false", "active: true"))
    study, retrain, classify = (each.entry for each in read_deployments(folder))
    assert study.parameters["overrides"] == {"train.seeds": [0, 1, 2]}
    assert (retrain.timetable, classify.timetable) == ("0 2 * * * UTC", "every 0:10:00")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("    schedules:", "    shedules:", 'no "shedules" here. Did you mean "schedules"?'),
        ("active: false", "activ: true", 'Did you mean "active"?'),
        ("active: false", "active: nightly", "active cannot be 'nightly'"),
        ('cron: "0 2 * * *"', 'cron: "0 25 * * *"', "Invalid cron string"),
        ('cron: "0 2 * * *"', "cron: * * * * *", "not valid YAML"),
        ('cron: "0 2 * * *"', "slug: nightly", "needs one of cron, interval and rrule"),
        ("- interval: 600", "- interval: 0", "interval"),
        ("- interval: 600", "- interval: 600\n        day_or: true", "has no day_or"),
        ("- interval: 600", "- interval: 600\n        timezone: Mars", "Mars"),
        ("flows/retrain.py", "flows/retrian.py", "names no Python file"),
        ("retrain.py:retrain", "retrain.py:train", 'has no flow "train"'),
        ("encoder: null", "encodr: tfidf", 'no parameter "encodr". Did you mean "encoder"?'),
        ("data: null", "data: a.csv", "data cannot be 'a.csv'. It should be a valid list."),
        ("output_format: csv", "output_format: pdf", "output_format cannot be 'pdf'"),
        ("{name: marklearn}", "{name: other}", "It should be 'marklearn'"),
        ("concurrency_limit: 1", "concurrency_limit: 0", "concurrency_limit cannot be 0"),
        ("name: retrain", "name: a/b", "name cannot be 'a/b'"),
        (
            "name: retrain\n    entrypoint: flows/retrain.py:retrain",
            "name: study\n    entrypoint: flows/study.py:study",
            "study/study is defined twice",
        ),
    ],
)
def test_mistake_in_prefect_yaml_is_one_message_with_its_line(folder, right, wrong, message):
    path = folder / "prefect.yaml"
    text = path.read_text()
    path.write_text(text.replace(right, wrong, 1))
    with pytest.raises(InputError) as raised:
        read_deployments(folder)
    line = text[: text.index(right)].count("\n") + 1
    assert str(raised.value).startswith(f"{path}, line {line}: ")
    assert message in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize("content", [b"", b"- a", b"deployments: []", "é: 1".encode("cp1252")])
def test_file_that_holds_no_deployment_is_one_message(folder, content):
    (folder / "prefect.yaml").write_bytes(content)
    with pytest.raises(InputError, match=r"prefect\.yaml.*\.$"):
        read_deployments(folder)


def test_flow_that_does_not_import_is_named(folder):
    (folder / "flows" / "classify.py").write_text("import nothing_of_this_name")
    with pytest.raises(InputError, match=r"classify\.py cannot be run .*nothing_of_this_name"):
        read_deployments(folder)


def test_folder_of_the_first_release_gains_what_it_lacks_and_keeps_its_flow(tmp_path):
    old = REPOSITORY / "tests" / "fixtures" / "study-1"
    folder = shutil.copytree(old, tmp_path / "study")
    (folder / ".gitignore").write_text("/mine")
    assert add_missing_files(folder) == ["flows/classify.py", "flows/retrain.py", "prefect.yaml"]
    assert add_missing_files(folder) == []
    assert (folder / "flows/study.py").read_bytes() == (old / "flows/study.py").read_bytes()
    assert (folder / ".gitignore").read_text().startswith("/mine\n/inbox/\n")
    assert list(read_deployments(folder)[0].flow.parameters.properties) == ["folder"]


@pytest.mark.parametrize(
    ("flag", "other"), [("--port", "--mlflow-port"), ("--mlflow-port", "--port")]
)
def test_port_in_use_is_named_with_its_flag_before_anything_starts(tmp_path, flag, other):
    create_study(folder := tmp_path / "study")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = run("marklearn", "serve", folder, flag, port, other, free_port(), check=False)
    message = f"error: port {port} is in use. Choose another with {flag}.\n"
    assert (done.returncode, done.stderr) == (2, message)
    assert not (folder / ".marklearn" / "logs").exists()

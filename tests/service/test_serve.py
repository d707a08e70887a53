"""`marklearn serve` with its real servers. The tests share one service, and the last ends it."""

import csv
import os
import re
import shlex
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from datetime import UTC, datetime

import psutil
import pytest
import requests
from filelock import FileLock
from prefect.client.orchestration import SyncPrefectClient
from prefect.states import Cancelling
from ruamel.yaml import YAML
from support import (
    activated,
    document,
    free_port,
    is_listening,
    records,
    run,
    set_params,
    write_records,
)
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from marklearn.errors import InputError
from marklearn.service.deployments import deploy
from marklearn.study.workspace.folder import WAITING
from marklearn.study.workspace.scaffold import create_study

pytestmark = pytest.mark.slow

INTERVAL = 10
MLFLOW = "marklearn.runtime.mlflow_server"
NAP = """
import subprocess
from prefect import flow

@flow
def nap():
    subprocess.Popen(["sleep", "600"]).wait()
"""
# Keys that the shipped deployments leave out.
OTHER_KEYS = {
    "tags": ["a"],
    "version": "7",
    "concurrency_limit": {"limit": 2, "collision_strategy": "CANCEL_NEW"},
    "work_pool": {"job_variables": {"env": {"A": "b"}}},
    "triggers": [{"type": "event", "expect": ["never.happens"]}],
    "schedules": [
        {"cron": "0 3 29 2 *", "day_or": False, "slug": "a"},
        {"interval": 600, "anchor_date": "2030-01-01T00:00:00Z", "active": False, "slug": "b"},
        {"rrule": "FREQ=YEARLY", "active": False, "slug": "c"},
    ],
}


def until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(1)
    return found


def alive(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))


class Service:
    def __init__(self, folder):
        self.folder, self.port, self.mlflow_port = folder, free_port(), free_port()
        self.url, self.mlflow = (f"http://127.0.0.1:{p}" for p in (self.port, self.mlflow_port))
        self.output = folder.parent / "serve.txt"
        self.run_lock = FileLock(folder / ".marklearn" / "run.lock")

    def launch(self):
        ports = ["--port", str(self.port), "--mlflow-port", str(self.mlflow_port)]
        with self.output.open("w") as output:
            self.process = subprocess.Popen(
                ["marklearn", "serve", self.folder.name, *ports],
                cwd=self.folder.parent,
                env=activated(),
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def start(self):
        self.launch()
        until(lambda: "Ctrl-C" in self.output.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.output.read_text()
        self.secret = (self.folder / ".marklearn" / "secret").read_text().strip()
        self.client = SyncPrefectClient(f"{self.url}/api", auth_string=self.secret)

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def log(self):
        return (self.folder / ".marklearn/logs/worker.log").read_text()

    def deployment(self, name):
        return self.client.read_deployment_by_name(f"{name}/{name}")

    def schedule_studies(self, active):
        from prefect.exceptions import PrefectHTTPStatusError

        study = self.deployment("study")
        # On a busy machine SQLite stays locked for long, and Prefect then answers 503.
        for attempt in Retrying(
            retry=retry_if_exception_type(PrefectHTTPStatusError), stop=stop_after_attempt(5)
        ):
            with attempt:
                schedule = study.schedules[0].id
                self.client.update_deployment_schedule(study.id, schedule, active=active)

    def runs(self, *states):
        return [each for each in self.client.read_flow_runs() if each.state.name in states]

    def trigger(self, name, **parameters):
        deployment = self.deployment(name).id
        return self.client.create_flow_run_from_deployment(deployment, parameters=parameters)

    def ended(self, flow_run):
        until(lambda: self.client.read_flow_run(flow_run.id).state.is_final())
        return self.client.read_flow_run(flow_run.id)

    def tasks(self, flow_run, count):
        """The names of its tasks, in their order, once so many have completed."""

        def completed():
            own = [it for it in self.client.read_task_runs() if it.flow_run_id == flow_run.id]
            own = [it for it in own if it.state and it.state.is_completed()]
            return own if len(own) >= count else None

        return [it.name for it in sorted(until(completed, 120), key=lambda it: it.start_time)]

    def artifact(self, flow_run):
        ended = self.ended(flow_run)
        assert ended.state.is_completed(), ended.state.message
        return next(a for a in self.client.read_artifacts() if a.flow_run_id == flow_run.id)


def edit_deployments(folder, change):
    manifest = YAML().load(folder / "prefect.yaml")
    change(manifest["deployments"])
    YAML().dump(manifest, folder / "prefect.yaml")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """The service of a fresh clone of a study, once its schedule has started a run."""
    origin = tmp_path_factory.mktemp("service") / "origin"
    create_study(origin, encoder="tfidf", own=("toy", [document(**each) for each in records(80)]))
    set_params(origin, train__budgets=[4, 10], train__methods=["svm", "ra-svm"], train__seeds=[0])
    set_params(origin, report__baselines=["svm"])
    (origin / "flows" / "nap.py").write_text(NAP)

    def change(deployments):
        study, retrain, _ = deployments
        study["schedules"] = [{"interval": INTERVAL}]
        study["parameters"] = {"overrides": {"train.seeds": [0, 1]}}
        retrain["parameters"].update(data=["data.jsonl"], encoder="tfidf")
        deployments.append({"name": "nap", "entrypoint": "flows/nap.py:nap", **OTHER_KEYS})

    edit_deployments(origin, change)
    run("git", "add", ".", cwd=origin)
    run("git", "-c", "user.name=A", "-c", "user.email=a@localhost", "commit", "-mA", cwd=origin)
    run("git", "clone", origin, folder := origin.with_name("our *study*"))
    service = Service(folder)
    try:
        # The lock holds up the first scheduled run, until another has queued behind it.
        with service.run_lock:
            service.start()
            until(lambda: service.runs("AwaitingConcurrencySlot") and WAITING in service.log())
            service.schedule_studies(active=False)
            service.running_at_once = service.runs("Running")
            for queued in service.runs("AwaitingConcurrencySlot"):
                service.client.delete_flow_run(queued.id)
        yield service
    finally:
        service.process.terminate()
        service.process.wait(120)


def test_scheduled_run_fires_in_a_clone_with_a_task_for_each_stage_and_links_to_mlflow(service):
    (first,) = service.running_at_once
    assert first.auto_scheduled
    summary = service.artifact(first).data
    stages = [f"{stage}@toy" for stage in ("fetch", "merge", "split", "encode", "train")]
    names = [name.rpartition("-")[0] for name in service.tasks(first, 8)]
    assert names == ["fingerprint", *stages, "report", "track"]
    assert not run("git", "status", "--porcelain", cwd=service.folder).stdout

    assert "| Documents |" in summary and r"our \*study\*" in summary
    linked = set()
    pages = re.escape(service.mlflow)
    for seed, run_id in re.findall(rf"\[seed (\d)\]\({pages}/#/\w+/\d+/runs/(\w+)\)", summary):
        reply = requests.get(f"{service.mlflow}/api/2.0/mlflow/runs/get", {"run_id": run_id})
        name = reply.json()["run"]["info"]["run_name"]
        assert name.endswith(seed)
        linked.add(name)
    assert linked == {f"{method} seed {seed}" for method in ("svm", "ra-svm") for seed in (0, 1)}
    assert not (service.folder / ".marklearn/service/storage").exists()


def test_prefects_own_keys_are_deployed_and_the_schedules_are_printed(service):
    nap = service.deployment("nap")
    assert (nap.version, nap.global_concurrency_limit.limit, len(nap.schedules)) == ("7", 2, 3)
    printed = {" ".join(line.split()) for line in service.output.read_text().splitlines()}
    assert printed >= {
        "nap/nap 0 3 29 2 * UTC",
        "retrain/retrain on demand",
        "study/study every 0:00:10",
    }


def test_page_shows_the_tasks_and_its_link_opens_the_run_in_mlflow(service, page):
    (first,) = service.running_at_once
    page.set_default_timeout(180_000)
    hosts = set()
    page.on("request", lambda request: hosts.update(re.findall(r"^http.?://([^/]+)", request.url)))
    page.goto(f"{service.url}/v2/runs/flow-run/{first.id}")
    page.locator("input[type=password]").fill(service.secret)
    page.keyboard.press("Enter")
    page.get_by_role("tab", name="Task Runs").click()
    page.get_by_text("train@toy").first.wait_for()
    page.goto(f"{service.url}/v2/artifacts/artifact/{service.artifact(first).id}")
    page.get_by_text("our *study*").first.wait_for()
    assert hosts == {f"127.0.0.1:{service.port}"}
    page.goto(page.get_by_role("link", name="seed 1").first.get_attribute("href"))
    page.get_by_text("svm seed 1").first.wait_for()


def test_printed_command_starts_a_run_whose_failure_is_one_message(service, tmp_path):
    command = service.output.read_text().splitlines()[-2]
    overrides = shlex.quote('overrides={"train.seedz": [1]}')
    bare = {"HOME": str(tmp_path), "PATH": os.defpath}
    started = run("sh", "-c", f"{command} --param {overrides}", cwd=tmp_path, env=bare).stdout
    failed = service.ended(service.client.read_flow_run(re.search(r"UUID: (\S+)", started)[1]))
    message = 'overrides: "train.seedz" is not a setting. Did you mean "seeds"?'
    assert failed.state.is_failed() and failed.state.message.endswith(message)

    def errors():
        logs = service.client.read_logs(sort="TIMESTAMP_DESC")
        return [log.message for log in logs if log.flow_run_id == failed.id and log.level >= 30]

    assert until(errors) == [message]


def test_retrain_and_classify_show_their_steps_and_give_prefect_no_text(service):
    home = service.folder / ".marklearn/service"
    # Prefect keeps the message of a run that has failed there.
    stored = {*home.glob("storage/*")}
    write_records(service.folder / "data.jsonl", records(40))
    retrain = service.trigger("retrain")
    assert 'Version 1 of "classifier" is promoted' in service.artifact(retrain).data
    assert service.tasks(retrain, 5) == ["read", "split", "train", "compare", "register"]
    alias = {"name": "classifier", "alias": "champion"}
    reply = requests.get(f"{service.mlflow}/api/2.0/mlflow/registered-models/alias", alias)
    assert reply.json()["model_version"]["version"] == "1"

    new = records(6, seed=2)
    (service.folder / "inbox").mkdir()
    write_records(service.folder / "inbox/new.jsonl", [{"text": each["text"]} for each in new])
    service.artifact(classify := service.trigger("classify"))
    assert service.tasks(classify, 3) == ["collect", "predict", "write"]
    (batch,) = (service.folder / "predictions").glob("*.csv")
    rows = csv.DictReader(batch.read_text(encoding="utf-8-sig").splitlines())
    assert [row["label"] for row in rows] == [each["label"] for each in new]

    assert {*home.glob("storage/*")} == stored
    assert not [it for it in home.glob("prefect.db*") if b"It charged" in it.read_bytes()]


def test_other_sites_cannot_call_the_api_and_only_loopback_listens(service):
    hello, theirs = f"{service.url}/api/hello", "http://other.example"
    login = tuple(service.secret.split(":"))
    assert requests.get(hello, headers={"Origin": service.url}, auth=login).ok
    assert requests.get(hello, headers={"Origin": theirs}).status_code == 403
    assert requests.get(hello, headers={"Host": "other.example"}).status_code == 400
    assert "CSRF" in requests.post(f"{service.url}/api/flows/", json={"name": "x"}, auth=login).text
    with pytest.raises(InvalidStatus, match="403"):
        connect(f"ws://127.0.0.1:{service.port}/api/events/in", origin=theirs)
    sockets = []
    for process in service.family():
        # The previous test's run may be ending.
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}


def test_api_needs_the_secret_which_only_the_user_can_read(service):
    assert requests.get(f"{service.url}/api/hello").status_code == 401
    assert (service.folder / ".marklearn/secret").stat().st_mode & 0o077 == 0
    logs = [service.output, *(service.folder / ".marklearn/logs").glob("*.log")]
    shown = [each.read_text() for each in logs] + [str(it.cmdline()) for it in service.family()]
    assert not [each for each in shown if service.secret.partition(":")[2] in each]
    theirs = activated() | {"PREFECT_API_URL": f"{service.url}/api"}
    done = run("marklearn", "study", service.folder, env=theirs, check=False)
    assert done.returncode == 2 and "PREFECT_API_AUTH_STRING" in done.stderr.splitlines()[-1]


def test_second_service_on_the_folder_is_refused(service):
    done = run("marklearn", "serve", service.folder, "--port", free_port(), check=False)
    assert done.returncode == 2 and "is already running here" in done.stderr


def test_cancelled_run_leaves_no_process(service):
    nap = service.trigger("nap")
    naps = until(lambda: [each for each in service.family() if each.name() == "sleep"])
    service.client.set_flow_run_state(nap.id, Cancelling())
    assert service.ended(nap).state.is_cancelled()
    until(lambda: not alive(naps), 60)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("- interval: 10", "- cron: * * *", r'"prefect.yaml", line \d+'),
        ("- interval: 10", "- intervall: 10", "study: schedules"),
        ("- interval: 10", "- cron: 0 25 * * *", "Invalid cron string"),
        ("encoder: tfidf", "encoder: [1]", "Validation failed for field 'encoder'"),
        ("inbox: inbox", "inbx: inbox", 'no parameter "inbx". Did you mean "inbox"?'),
    ],
)
def test_mistake_in_prefect_yaml_is_one_message(
    service, monkeypatch, tmp_path, right, wrong, message
):
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    monkeypatch.setenv("PREFECT_API_URL", f"{service.url}/api")
    monkeypatch.setenv("PREFECT_API_AUTH_STRING", service.secret)
    text = (path := service.folder / "prefect.yaml").read_text()
    path.write_text(text.replace(right, wrong))
    try:
        with pytest.raises(InputError, match=message) as raised:
            deploy(service.client, service.folder, tmp_path / "deploy.log")
    finally:
        path.write_text(text)
    assert str(raised.value).startswith(str(path)) and len(str(raised.value)) < 800


def test_start_after_a_kill_settles_the_runs_and_no_stop_leaves_a_process(service):
    with service.run_lock:
        service.schedule_studies(active=True)
        (interrupted,) = until(lambda: service.runs("Running"))
        family = service.family()
        service.process.kill()
        service.process.wait()
        killed = datetime.now(UTC)
        until(lambda: not alive(family), 60)

        time.sleep(3 * INTERVAL)
        edit_deployments(service.folder, lambda deployments: deployments.pop())
        restarted = datetime.now(UTC)
        service.start()
        assert "Marked 1 interrupted run as crashed." in service.output.read_text()
        assert service.client.read_flow_run(interrupted.id).state.is_crashed()
        assert not service.deployment("nap").schedules and "nap/" not in service.output.read_text()
        runs = service.client.read_flow_runs()
        missed = [each for each in runs if killed < each.expected_start_time < restarted]
        assert len(missed) >= 3 and sum(not each.state.is_cancelled() for each in missed) <= 1
        # So the crashed run's concurrency slot is free again.
        (catching_up,) = until(lambda: service.runs("Running"))
        until(lambda: WAITING in service.log())

        family = service.family()
        os.killpg(service.process.pid, signal.SIGINT)
        assert service.process.wait(120) == 0
    assert alive(family) == [] and "Traceback" not in service.output.read_text()
    assert not is_listening(service.port) and not is_listening(service.mlflow_port)
    with closing(sqlite3.connect(service.folder / ".marklearn/service/prefect.db")) as database:
        query = "SELECT state_name FROM flow_run WHERE id = ?"
        assert database.execute(query, [str(catching_up.id)]).fetchone() == ("Crashed",)

    service.launch()
    until(lambda: any(MLFLOW in each.cmdline() for each in service.family()))
    family = service.family()
    next(each for each in family if MLFLOW in each.cmdline()).kill()
    assert service.process.wait(120) == 1 and alive(family) == []
    log = service.folder / ".marklearn/logs/mlflow.log"
    assert service.output.read_text().endswith(f"error: MLflow stopped. Its log is {log}.\n")

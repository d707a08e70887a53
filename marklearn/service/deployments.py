"""Running `prefect deploy`, and settling the runs that a stop left."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule, RRuleSchedule
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Cancelled, Crashed
from prefect.workers.process import ProcessWorker

from marklearn.errors import InputError, suggest
from marklearn.runtime.servers import python_module
from marklearn.service import POOL

Run = TypeVar("Run")

_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
_PAGE = 200


def deploy(client: SyncPrefectClient, folder: Path, log: Path) -> dict[str, str]:
    """Deploy the folder's prefect.yaml, and return when each deployment runs, by its full name."""
    _create_pool(client, folder)
    before = client.read_deployments()
    file, timetables = folder / "prefect.yaml", {}
    _run_prefect_deploy(file, log)
    untouched = {(it.id, it.updated) for each in before for it in [each, *each.schedules]}
    for deployment in client.read_deployments():
        schedules = []
        for schedule in deployment.schedules:
            if (schedule.id, schedule.updated) not in untouched:
                schedules.append(schedule)
            elif deployment.work_pool_name == POOL:
                # Prefect keeps firing a schedule that has left the file.
                client.delete_deployment_schedule(deployment.id, schedule.id)
        if (deployment.id, deployment.updated) not in untouched:
            name = f"{client.read_flow(deployment.flow_id).name}/{deployment.name}"
            _check_parameters(deployment, f"{file}, {name}")
            active = [_when(it.schedule) for it in schedules if it.active and not deployment.paused]
            timetables[name] = "; ".join(active) or "on demand"
    if not timetables:
        raise InputError(f"{file}: no deployment has a name. Give each one.")
    return timetables


def _create_pool(client: SyncPrefectClient, folder: Path) -> None:
    template = ProcessWorker.get_default_base_job_template()
    variables = template["variables"]["properties"]
    variables["command"]["default"] = shlex.join(python_module("marklearn.service", "run"))
    variables["working_dir"]["default"] = str(folder)
    pool = WorkPoolCreate(name=POOL, type=ProcessWorker.type, base_job_template=template)
    client.create_work_pool(pool, overwrite=True)


def _run_prefect_deploy(file: Path, log: Path) -> None:
    settings = {"PREFECT_DEFAULT_WORK_POOL_NAME": POOL, "PYTHONUTF8": "1", "COLUMNS": "400"}
    done = subprocess.run(
        python_module("prefect", "--no-prompt", "deploy", "--all"),
        cwd=file.parent,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    log.write_bytes(done.stdout)
    if done.returncode:
        cause = _failure_in(done.stdout.decode(errors="replace"))
        raise InputError(f"{file}: Prefect cannot deploy it. {cause}. Its log is {log}.")


def _failure_in(output: str) -> str:
    """Return the end of a failed deploy's output, less its progress, advice and traceback."""
    end = re.split(r"╯|\$ prefect init", output)[-1].partition("Skipping")[0]
    if "Traceback" in end:
        end = (re.findall(r"^[\w.]+: .*", end, re.MULTILINE) or [end])[-1]
    return " ".join(end.split()).rstrip(".")


def _check_parameters(deployment: DeploymentResponse, origin: str) -> None:
    """Refuse a misspelt parameter, which Prefect would notice only when a run starts."""
    known = (deployment.parameter_openapi_schema or {}).get("properties", {})
    scheduled = (name for each in deployment.schedules for name in each.parameters)
    for name in [*deployment.parameters, *scheduled]:
        if name not in known and "kwargs" not in known:
            raise InputError(
                f'{origin}: the flow has no parameter "{name}". {suggest(name, known)}'
            )


def _when(schedule: object) -> str:
    match schedule:
        case IntervalSchedule():
            return f"every {schedule.interval}"
        case CronSchedule(cron=rule) | RRuleSchedule(rrule=rule):
            return " ".join([*rule.split(), schedule.timezone or "UTC"])
    return "on demand"


def crash_interrupted_runs(client: SyncPrefectClient) -> int:
    """Mark the runs that a stop cut short as crashed, which frees their concurrency slots."""
    message = "The service stopped during this run. Finished work is kept, so run it again."
    flows = FlowRunFilter.model_validate(_UNDER_WAY)
    tasks = TaskRunFilter.model_validate(_UNDER_WAY)
    for task in _all(lambda **page: client.read_task_runs(task_run_filter=tasks, **page)):
        client.set_task_run_state(task.id, Crashed(message=message), force=True)
    runs = _all(lambda **page: client.read_flow_runs(flow_run_filter=flows, **page))
    for run in runs:
        client.set_flow_run_state(run.id, Crashed(message=message), force=True)
    return len(runs)


def cancel_missed_runs(client: SyncPrefectClient) -> int:
    """Cancel each schedule's overdue runs but the latest. Runs asked for by hand stay."""
    due = FlowRunFilter.model_validate(
        {
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "expected_start_time": {"before_": datetime.now(UTC)},
        }
    )
    latest_first = FlowRunSort.EXPECTED_START_TIME_DESC
    runs: Sequence[FlowRun] = _all(
        lambda **page: client.read_flow_runs(flow_run_filter=due, sort=latest_first, **page)
    )
    # A run holds the parameters of its day, and prefect.yaml may have changed since.
    wanted: list[object] = [
        (deployment.id, deployment.parameters | schedule.parameters)
        for deployment in client.read_deployments()
        for schedule in deployment.schedules
        if schedule.active
    ]
    cancelled = 0
    for run in filter(lambda run: run.auto_scheduled, runs):
        if (run.deployment_id, run.parameters) in wanted:
            wanted.remove((run.deployment_id, run.parameters))
        else:
            message = "It was due while the service was stopped."
            client.set_flow_run_state(run.id, Cancelled(message=message), force=True)
            cancelled += 1
    return cancelled


def _all(read: Callable[..., list[Run]]) -> list[Run]:
    found: list[Run] = []
    while page := read(offset=len(found), limit=_PAGE):
        found += page
    return found

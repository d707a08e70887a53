"""Registering the deployments with Prefect, and settling the runs that a stop left."""

import shlex
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Cancelled, Crashed
from prefect.workers.process import ProcessWorker

from marklearn.runtime.servers import python_module
from marklearn.service.manifest import POOL, Deployment

_TAG = "marklearn-serve"
Run = TypeVar("Run")

_UNDER_WAY = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
_PAGE = 200


def register(client: SyncPrefectClient, folder: Path, deployments: Sequence[Deployment]) -> None:
    template = ProcessWorker.get_default_base_job_template()
    pool = WorkPoolCreate(name=POOL, type=ProcessWorker.type, base_job_template=template)
    client.create_work_pool(pool, overwrite=True)
    current = {_register(client, folder, deployment) for deployment in deployments}
    # Or the schedule of one that has left the file would go on firing.
    for known in client.read_deployments():
        if _TAG in known.tags and known.id not in current:
            client.delete_deployment(known.id)


def _register(client: SyncPrefectClient, folder: Path, deployment: Deployment) -> UUID:
    entry, flow = deployment.entry, deployment.flow
    job = {
        "command": shlex.join(python_module("marklearn.service", "run")),
        "working_dir": str(folder),
        "env": (entry.work_pool.job_variables or {}).get("env", {}),
    }
    return client.create_deployment(
        client.create_flow(flow),
        entry.name,
        description=entry.description or flow.description,
        tags=[*(entry.tags or ()), _TAG],
        entrypoint=entry.entrypoint,
        # Without a step, Prefect copies the whole folder for each run.
        pull_steps=[{"prefect.deployments.steps.set_working_directory": {"directory": "."}}],
        parameters=entry.parameters or {},
        parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        schedules=[schedule.for_prefect() for schedule in entry.schedules or ()],
        concurrency_limit=entry.concurrency_limit,
        work_pool_name=POOL,
        job_variables=job,
    )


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

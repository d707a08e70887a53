"""Making the server's deployments those of prefect.yaml."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.workers.process import ProcessWorker

from marklearn.service.manifest import POOL, Deployment
from marklearn.study.servers import python_module

_TAG = "marklearn-serve"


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
        "command": shlex.join(python_module("marklearn.service.flow_run")),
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

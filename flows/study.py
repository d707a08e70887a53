"""The study as a Prefect flow: one task for each stage of dvc.yaml. `marklearn study` runs it."""

from typing import Any

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.states import State

from marklearn.study import pipeline

RETRY_DELAYS_SECONDS: list[float] = [2, 10]


def failed_on_the_network(task: Any, run: Any, state: State) -> bool:
    return pipeline.is_network_failure(state.data)


# DVC decides what is stale, so Prefect neither caches nor stores a task's result.
@task(cache_policy=NO_CACHE, persist_result=False, retry_condition_fn=failed_on_the_network)
def run_stage(folder: str, name: str) -> None:
    pipeline.run_stage(folder, name)


@task(name="track", cache_policy=NO_CACHE, persist_result=False)
def track(folder: str) -> None:
    """Log the results that MLflow lacks, such as those that DVC restored from its cache."""
    pipeline.track(folder)


@flow(name="study", persist_result=False)
def study(folder: str = ".") -> str:
    """Bring the study up to date, and return its summary."""
    with pipeline.exclusive(folder):
        for stage in pipeline.stages(folder):
            run_stage.with_options(
                name=stage.name,
                retries=len(RETRY_DELAYS_SECONDS) if stage.uses_network else 0,
                retry_delay_seconds=RETRY_DELAYS_SECONDS,
            )(folder, stage.name)
        track(folder)
        return pipeline.summary(folder)

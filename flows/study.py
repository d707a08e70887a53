"""The study as a Prefect flow: one task for each stage of dvc.yaml.

`marklearn study` runs it once, and `marklearn serve` as prefect.yaml says.
"""

from typing import Any

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.settings import get_current_settings
from prefect.states import State

from marklearn.study import pipeline

RETRY_DELAYS_SECONDS: list[float] = [2, 10]


def failed_on_the_network(task: Any, run: Any, state: State) -> bool:
    return pipeline.is_network_failure(state.data)


# DVC decides what is stale, so Prefect neither caches nor stores a task's result.
@task(cache_policy=NO_CACHE, persist_result=False, retry_condition_fn=failed_on_the_network)
def run_stage(folder: str, name: str) -> None:
    pipeline.run_stage(folder, name)


@task(name="cells", cache_policy=NO_CACHE, persist_result=False)
def train_cells(folder: str, cluster: str | None, workers: int | None) -> None:
    pipeline.train_cells(folder, cluster, workers)


@task(name="track", cache_policy=NO_CACHE, persist_result=False)
def track(folder: str) -> None:
    """Log the results that MLflow lacks, such as those that DVC restored from its cache."""
    pipeline.track(folder)


@flow(name="study", persist_result=False)
def study(
    folder: str = ".",
    overrides: dict[str, Any] | None = None,
    cluster: str | None = None,
    workers: int | None = None,
) -> str:
    """Bring the study up to date, and return its summary.

    Args:
        folder: The study folder.
        overrides: Keys of params.yaml to change for this run, such as {"train.seeds": [0, 1]}.
        cluster: A running Dask scheduler, such as tcp://10.0.0.5:8786.
        workers: Without a cluster, the number of local worker processes.
    """
    with pipeline.exclusive(folder), pipeline.overridden(folder, overrides):
        stages = pipeline.stages(folder)
        first_to_train = next((each for each in stages if each.name.startswith("train@")), None)
        for stage in stages:
            if stage is first_to_train:
                train_cells(folder, cluster, workers)
            run_stage.with_options(
                name=stage.name,
                retries=len(RETRY_DELAYS_SECONDS) if stage.uses_network else 0,
                retry_delay_seconds=RETRY_DELAYS_SECONDS,
            )(folder, stage.name)
        track(folder)
        # A temporary server has no page to show it on.
        if get_current_settings().api.url:
            create_markdown_artifact(pipeline.summary_page(folder), key="study")
        return pipeline.summary(folder)

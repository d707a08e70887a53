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


def failed_on_the_network(task: Any, run: Any, state: State) -> bool:
    return pipeline.is_network_failure(state.data)


@task(
    # DVC decides what is stale, so Prefect neither caches nor stores a task's result.
    cache_policy=NO_CACHE,
    persist_result=False,
    retries=2,
    retry_delay_seconds=[2, 10],
    retry_condition_fn=failed_on_the_network,
)
def run_stage(folder: str, name: str, cluster: str | None, workers: int | None) -> None:
    pipeline.run_stage(folder, name, cluster, workers)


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
    with pipeline.exclusive(folder):
        if overrides:
            folder = pipeline.overridden_copy(folder, overrides)
        for name in pipeline.stages(folder):
            run_stage.with_options(name=name)(folder, name, cluster, workers)
        # A temporary server has no page to show it on.
        if get_current_settings().api.url:
            create_markdown_artifact(pipeline.summary_page(folder), key="study")
        return pipeline.summary(folder)

"""Train a new version when the annotations have changed, and promote it if it is no worse."""

from collections.abc import Callable
from typing import Any, Literal

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from marklearn import jobs


# The job knows what is done already, and a step's result holds your documents, so Prefect neither
# caches nor stores it.
@task(task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
def step(name: str, work: Callable[[], Any]) -> Any:
    """Run one step as a task: read, split, train, compare or register."""
    return work()


@flow(name="retrain", persist_result=False)
def retrain(
    folder: str = ".",
    data: list[str] | None = None,
    name: str = "classifier",
    held_out: str | None = None,
    method: str | None = None,
    quality: Literal["fast", "balanced", "best"] | None = None,
    encoder: str | None = None,
    merge: Literal["intersection", "union", "majority"] = "intersection",
    language: str | None = None,
    multi_label: bool = False,
    reading: dict[str, Any] | None = None,
    training: dict[str, Any] | None = None,
    descriptions: str | None = None,
    teacher: str | None = None,
) -> str:
    """Retrain on changed annotations, and move the champion alias if the result is no worse."""
    report = jobs.retrain(
        folder,
        data=data,
        name=name,
        held_out=held_out,
        method=method,
        quality=quality,
        encoder=encoder,
        merge=merge,
        language=language,
        multi_label=multi_label,
        reading=reading,
        training=training,
        descriptions=descriptions,
        teacher=teacher,
        run_step=step,
    )
    create_markdown_artifact(report.markdown, key="retrain")
    return report.text

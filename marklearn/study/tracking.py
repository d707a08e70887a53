"""Copying results into MLflow: one run a method and seed, with the budget as the step."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from marklearn import mlflow_store
from marklearn.files import json_digest
from marklearn.progress import note
from marklearn.study.folder import Study
from marklearn.study.results import CellResult, Results

if TYPE_CHECKING:
    from mlflow import MlflowClient

_KEY_TAG = "marklearn.key"


def curves_page(study: Study) -> str:
    """Where MLflow's pages draw the first dataset's learning curves, if it has logged any."""
    try:
        client = mlflow_store.connect(study.root)
        experiment = client.get_experiment_by_name(_experiment_name(study.datasets[0]))
    except Exception:
        return ""
    view = "compareRunsMode=CHART&workflowType=machine_learning"
    return f"/#/experiments/{experiment.experiment_id}/runs?{view}" if experiment else ""


def _experiment_name(dataset: str) -> str:
    return f"marklearn-{dataset}"


def log_results(study: Study, all_results: Sequence[Results]) -> None:
    """Log what MLflow lacks. The results files are the truth, so a failure only warns."""
    try:
        client = mlflow_store.connect(study.root)
        for results in all_results:
            name = _experiment_name(results.dataset)
            experiment = mlflow_store.experiment_id(client, name, study.state / "artifacts")
            curves = defaultdict(list)
            for cell in results.cells:
                curves[cell.method, cell.seed].append(cell)
            for cells in curves.values():
                _log_curve(client, experiment, results, cells)
    except Exception as error:
        cause = " ".join(str(error).split())[:160]
        note(
            f"warning: MLflow did not take the results ({cause}). They are safe in outputs/train, "
            "and the next `marklearn study` logs them."
        )


def _log_curve(
    client: "MlflowClient", experiment: str, results: Results, cells: Sequence[CellResult]
) -> None:
    from mlflow.entities import Metric, Param

    method, seed = cells[0].method, cells[0].seed
    identity = {"dataset": results.dataset, "method": method, "seed": seed}
    identity |= results.keys.get(cells[0].family) or {
        "data_hash": results.data_hash,
        "code_hash": results.code_hash,
        **{f"encoder.{name}": value for name, value in results.encoder.items()},
        **results.learner,
    }
    # The commit is no part of it: a commit that changes no result makes no second run.
    key = json_digest(identity)
    found = client.search_runs([experiment], f"tags.`{_KEY_TAG}` = '{key}'", max_results=1)
    tags = {_KEY_TAG: key, "mlflow.source.git.commit": results.commit}
    run = found[0] if found else client.create_run(experiment, None, tags, f"{method} seed {seed}")

    logged = {metric.step for metric in client.get_metric_history(run.info.run_id, "accuracy")}
    params = identity | {"commit": results.commit, "marklearn": results.library_version}
    params["device"] = cells[0].trace["device"] if cells[0].trace else "cpu"
    new_params = [Param(k, str(v)) for k, v in params.items() if k not in run.data.params]
    now = int(time.time() * 1000)
    metrics = [
        Metric(name, value, now, step)
        for cell in cells
        if cell.budget not in logged
        for name, value, step in _metrics(cell)
    ]
    if metrics or new_params:
        client.log_batch(run.info.run_id, metrics, new_params)
    if run.info.status != "FINISHED":
        client.set_terminated(run.info.run_id)


def _metrics(cell: CellResult) -> Iterator[tuple[str, float, int]]:
    """Each with its step: the budget, or the epoch for what fine-tuning traced."""
    values = dict(cell.chosen)
    if cell.trace:
        values["peak_memory_mb"] = cell.trace["peak_memory_mb"]
        for epoch, row in enumerate(cell.trace["epochs"], 1):
            for name in sorted(row.keys() - {"epoch"}):
                yield f"epochs_at_{cell.budget}/{name}", row[name], int(row.get("epoch", epoch))
    values |= {"validation_accuracy": cell.validation_accuracy, "macro_f1": cell.macro_f1}
    yield from ((name, value, cell.budget) for name, value in values.items())
    # Last, since it marks the budget as logged.
    yield "accuracy", cell.accuracy, cell.budget

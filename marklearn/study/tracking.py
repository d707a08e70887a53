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
# MLflow's pages show this one as the description.
_NOTE_TAG = "mlflow.note.content"


def curves_page(study: Study) -> str:
    """Where MLflow's pages draw the first dataset's learning curves, if it has logged any."""
    try:
        client = mlflow_store.connect(study.root)
        experiment = client.get_experiment_by_name(_experiment_name(study.datasets[0]))
    except Exception:
        return ""
    view = "compareRunsMode=CHART&workflowType=machine_learning"
    return f"/#/experiments/{experiment.experiment_id}/runs?{view}" if experiment else ""


def _experiment_name(dataset: str, experiment: str = "curves") -> str:
    # No dataset's name has a dot.
    return f"marklearn-{dataset}.{experiment}".removesuffix(".curves")


def log_results(study: Study, all_results: Sequence[Results]) -> None:
    """Log what MLflow lacks. The results files are the truth, so a failure only warns."""
    try:
        client = mlflow_store.connect(study.root)
        for results in all_results:
            caveat = study.card(results.dataset).caveat
            curves = defaultdict(list)
            for cell in [*results.cells, *results.experiments]:
                curves[cell.experiment, _run_name(cell)].append(cell)
            for (kind, _), cells in curves.items():
                name = _experiment_name(results.dataset, kind)
                experiment = mlflow_store.experiment_id(client, name, study.state / "artifacts")
                if caveat:
                    client.set_experiment_tag(experiment, _NOTE_TAG, caveat)
                _log_curve(client, experiment, results, cells, caveat)
    except Exception as error:
        cause = " ".join(str(error).split())[:160]
        note(
            f"warning: MLflow did not take the results ({cause}). They are safe in outputs/train, "
            "and the next `marklearn study` logs them."
        )


def _held_fixed(cell: CellResult) -> dict[str, object]:
    """What the cells of one run share, besides the method and the seed."""
    if cell.highlighted is not None:
        return {"budget": cell.budget}
    shared = {"lazy_share": cell.lazy_share, "order": cell.order}
    return {name: value for name, value in shared.items() if value is not None}


def _step(cell: CellResult) -> int:
    return cell.budget if cell.highlighted is None else cell.highlighted


def _run_name(cell: CellResult) -> str:
    fixed = (f"{name} {value}" for name, value in _held_fixed(cell).items())
    return " ".join([cell.method, *fixed, f"seed {cell.seed}"])


def _log_curve(
    client: "MlflowClient",
    experiment: str,
    results: Results,
    cells: Sequence[CellResult],
    caveat: str,
) -> None:
    from mlflow.entities import Metric, Param

    first, score = cells[0], "micro_f1" if results.multi_label else "accuracy"
    identity = {"dataset": results.dataset, "method": first.method, "seed": first.seed}
    identity |= _held_fixed(first)
    identity |= results.keys.get(first.family) or {
        "data_hash": results.data_hash,
        "code_hash": results.code_hash,
        **{f"encoder.{name}": value for name, value in results.encoder.items()},
        **results.learner,
    }
    # The commit is no part of it: a commit that changes no result makes no second run.
    key = json_digest(identity)
    found = client.search_runs([experiment], f"tags.`{_KEY_TAG}` = '{key}'", max_results=1)
    tags = {_KEY_TAG: key, "mlflow.source.git.commit": results.commit}
    tags |= {"caveat": caveat, _NOTE_TAG: caveat} if caveat else {}
    run = found[0] if found else client.create_run(experiment, None, tags, _run_name(first))

    logged = {metric.step for metric in client.get_metric_history(run.info.run_id, score)}
    params = identity | {"commit": results.commit, "marklearn": results.library_version}
    params["device"] = first.trace["device"] if first.trace else "cpu"
    new_params = [Param(k, str(v)) for k, v in params.items() if k not in run.data.params]
    now = int(time.time() * 1000)
    metrics = [
        Metric(name, value, now, step)
        for cell in cells
        if _step(cell) not in logged
        for name, value, step in _metrics(cell, score)
    ]
    if metrics or new_params:
        client.log_batch(run.info.run_id, metrics, new_params)
    if run.info.status != "FINISHED":
        client.set_terminated(run.info.run_id)


def _metrics(cell: CellResult, score: str) -> Iterator[tuple[str, float, int]]:
    """Each with its step, which is the epoch for what fine-tuning traced."""
    values = dict(cell.chosen)
    if cell.trace:
        values["peak_memory_mb"] = cell.trace["peak_memory_mb"]
        for epoch, row in enumerate(cell.trace["epochs"], 1):
            for name in sorted(row.keys() - {"epoch"}):
                yield f"epochs_at_{_step(cell)}/{name}", row[name], int(row.get("epoch", epoch))
    values |= {f"validation_{score}": cell.validation_accuracy, "macro_f1": cell.macro_f1}
    yield from ((name, value, _step(cell)) for name, value in values.items())
    # Last, since it marks the step as logged.
    yield score, cell.accuracy, _step(cell)

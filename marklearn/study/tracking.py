"""Copying results into MLflow: one run a method and seed, with the budget as the step."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from marklearn import tracking
from marklearn.errors import MarklearnError, is_full_disk
from marklearn.files import file_lock, json_digest
from marklearn.study.execution.store import with_peak_memory
from marklearn.study.results import CellResult, Results
from marklearn.study.workspace.folder import Study
from marklearn.terminal import note

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

_KEY_TAG = "marklearn.key"
# A digest of the steps that a run holds, which saves reading them.
_STEPS_TAG = "marklearn.steps"
CHART_VIEW = "compareRunsMode=CHART&workflowType=machine_learning"
# MLflow's pages show this one as the description.
_NOTE_TAG = "mlflow.note.content"
_SIGNS_OF_DAMAGE = ("file is not a database", "disk image is malformed")


def curves_page(study: Study) -> str:
    """Return the path of MLflow's page of the first dataset's curves, or "" if it has none."""
    try:
        client = tracking.connect(study.root)
        experiment = client.get_experiment_by_name(experiment_name(study.datasets[0]))
    except Exception:
        return ""
    return f"/#/experiments/{experiment.experiment_id}/runs?{CHART_VIEW}" if experiment else ""


def experiment_name(dataset: str, experiment: str = "curves") -> str:
    # No dataset's name has a dot.
    return f"marklearn-{dataset}.{experiment}".removesuffix(".curves")


def log_results(study: Study, all_results: Sequence[Results]) -> None:
    """Log what MLflow lacks. The results files are the truth, so a failure only warns."""
    folder = study.copy_of or study.root
    try:
        with file_lock(
            study.state / "tracking.lock", "Waiting for another run to log its results."
        ):
            client = tracking.connect(folder)
            for results in all_results:
                _log_dataset(client, study, with_peak_memory(study, results))
    except Exception as error:
        note(
            f"warning: MLflow did not take the results: {_explain(error, folder)} They are safe "
            "in outputs/train, and the next `marklearn study` logs them."
        )


def _explain(error: Exception, folder: Path) -> str:
    cause, database = " ".join(str(error).split()), folder.resolve() / "mlflow.db"
    if isinstance(error, MarklearnError):
        return cause
    try:
        # It may have died midway.
        tracking.check_server(folder)
    except MarklearnError as silence:
        return str(silence)
    if is_full_disk(error):
        return "the disk is full. Free some space."
    if not tracking.chosen_uri() and any(sign in cause for sign in _SIGNS_OF_DAMAGE):
        # It is not ours to delete: it may hold registered models.
        return f"{database} is damaged. Move it away, and a new one is made."
    return f"{textwrap.shorten(cause, 200, placeholder='').rstrip('.')}."


def _log_dataset(client: "MlflowClient", study: Study, results: Results) -> None:
    caveat = study.card(results.dataset).caveat
    curves: dict[str, dict[str, list[CellResult]]] = defaultdict(lambda: defaultdict(list))
    for cell in [*results.cells, *results.experiments]:
        curves[cell.experiment][_run_name(cell)].append(cell)
    for kind, runs in curves.items():
        name = experiment_name(results.dataset, kind)
        experiment = tracking.experiment_id(client, name, study.state / "artifacts")
        if caveat:
            client.set_experiment_tag(experiment, _NOTE_TAG, caveat)
        # One search serves them all. Of two runs with one key, a finished one is taken.
        found = sorted(runs_of(client, experiment), key=lambda run: run.info.status == "FINISHED")
        by_key = {run.data.tags[_KEY_TAG]: run for run in found}
        keys = {
            _log_curve(client, experiment, by_key, results, cells, caveat)
            for cells in runs.values()
        }
        _close_abandoned(client, experiment, keys)


def runs_of(client: "MlflowClient", experiment: str, condition: str = "") -> Iterator["Run"]:
    """Yield the experiment's runs that a study logged."""
    token = None
    while True:
        page = client.search_runs([experiment], condition, page_token=token)
        yield from (run for run in page if _KEY_TAG in run.data.tags)
        if not (token := page.token):
            return


def _close_abandoned(client: "MlflowClient", experiment: str, finished_keys: set[str]) -> None:
    """A kill leaves a run of settings that may since have changed, and a lost reply a double."""
    for run in list(runs_of(client, experiment, "attributes.status = 'RUNNING'")):
        client.set_terminated(run.info.run_id, "KILLED")
        if run.data.tags[_KEY_TAG] in finished_keys:
            client.delete_run(run.info.run_id)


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
    runs: Mapping[str, "Run"],
    results: Results,
    cells: Sequence[CellResult],
    caveat: str,
) -> str:
    """Make or complete its run, and return the run's key."""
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
    run, steps = runs.get(key), json_digest(sorted(map(_step, cells)))[:16]
    if run and run.info.status == "FINISHED" and run.data.tags.get(_STEPS_TAG) == steps:
        return key
    logged = {m.step for m in client.get_metric_history(run.info.run_id, score)} if run else set()
    tags = {_KEY_TAG: key, "mlflow.source.git.commit": results.commit}
    tags |= {"caveat": caveat, _NOTE_TAG: caveat} if caveat else {}
    # A new run's status shows whether it is whole, so only an older one needs the tag to be last.
    run = run or client.create_run(experiment, None, tags | {_STEPS_TAG: steps}, _run_name(first))

    params = identity | {"commit": results.commit, "marklearn": results.library_version}
    params["device"] = first.trace["device"] if first.trace else "cpu"
    new_params = [Param(k, str(v)) for k, v in params.items() if k not in run.data.params]
    # With a fixed time, a point that is sent twice is stored once.
    metrics = [
        Metric(name, value, run.info.start_time, step)
        for cell in cells
        if _step(cell) not in logged
        for name, value, step in _metrics(cell, score)
    ]
    client.log_batch(run.info.run_id, metrics, new_params)
    if run.data.tags.get(_STEPS_TAG) != steps:
        client.set_tag(run.info.run_id, _STEPS_TAG, steps)
    if run.info.status != "FINISHED":
        client.set_terminated(run.info.run_id)
    return key


def _metrics(cell: CellResult, score: str) -> Iterator[tuple[str, float, int]]:
    """Each with its step, which is the epoch for what fine-tuning traced."""
    values = dict(cell.chosen)
    if cell.trace:
        if "peak_memory_mb" in cell.trace:
            values["peak_memory_mb"] = cell.trace["peak_memory_mb"]
        for epoch, row in enumerate(cell.trace["epochs"], 1):
            for name in sorted(row.keys() - {"epoch"}):
                yield f"epochs_at_{_step(cell)}/{name}", row[name], int(row.get("epoch", epoch))
    values |= {f"validation_{score}": cell.validation_accuracy, "macro_f1": cell.macro_f1}
    yield from ((name, value, _step(cell)) for name, value in values.items())
    # Last, since it marks the step as logged.
    yield score, cell.accuracy, _step(cell)

"""A study's results as MLflow runs: each method's mean curve, with a child run for each seed."""

import json
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from marklearn import tracking
from marklearn.errors import MarklearnError, is_full_disk
from marklearn.files import file_lock
from marklearn.study.execution.store import with_peak_memory
from marklearn.study.results import CellResult, Results
from marklearn.study.workspace.folder import Study
from marklearn.terminal import note
from marklearn.tracking.runs import CURRENT_TAG, NOTE_TAG, Run, log_runs

CURRENT_MEANS = f'tags.`{CURRENT_TAG}` = "true"'
# MLflow keeps a shared view as a tag of the experiment.
_VIEW_TAG = "mlflow.sharedViewState.marklearn"
CHART_VIEW = "viewStateShareKey=marklearn&compareRunsMode=CHART&workflowType=machine_learning"
_SIGNS_OF_DAMAGE = ("file is not a database", "disk image is malformed")


def curves_page(study: Study) -> str:
    """Return the path of MLflow's page of the first dataset's curves, or "" if it has none."""
    try:
        client = tracking.connect(study.home)
        experiment = client.get_experiment_by_name(experiment_name(study.datasets[0]))
    except Exception:
        return ""
    return f"/#/experiments/{experiment.experiment_id}/runs?{CHART_VIEW}" if experiment else ""


def experiment_name(dataset: str, experiment: str = "curves") -> str:
    # No dataset's name has a dot.
    return f"marklearn-{dataset}.{experiment}".removesuffix(".curves")


def log_results(study: Study) -> None:
    experiments: dict[str, list[Run]] = defaultdict(list)
    files = [*study.report.glob("report.html")]
    for dataset in study.datasets:
        results = with_peak_memory(study, Results.read(study.output("train", dataset)))
        caveat = study.caveat(results.dataset)
        tags = {"mlflow.source.git.commit": results.commit}
        tags |= {"caveat": caveat, NOTE_TAG: caveat} if caveat else {}
        curves: dict[tuple[str, str], list[CellResult]] = defaultdict(list)
        for cell in [*results.cells, *results.experiments]:
            curves[experiment_name(results.dataset, cell.experiment), _name(cell)].append(cell)
        for (experiment, _), cells in curves.items():
            run = _mean_run(results, cells, tags, study.settings.report.measure)
            experiments[experiment].append(replace(run, files=files))
    log_curves(study, experiments)


def log_curves(study: Study, experiments: Mapping[str, Sequence[Run]]) -> None:
    """Log what MLflow lacks. The results files are the truth, so a failure only warns."""
    try:
        with file_lock(
            study.state / "tracking.lock", "Waiting for another run to log its results."
        ):
            client = tracking.connect(study.home)
            for name, runs in experiments.items():
                experiment = tracking.experiment_id(client, name, study.state / "artifacts")
                if caveat := runs[0].tags.get(NOTE_TAG):
                    client.set_experiment_tag(experiment, NOTE_TAG, caveat)
                log_runs(client, experiment, runs)
                client.set_experiment_tag(experiment, _VIEW_TAG, _first_view(runs[0]))
    except Exception as error:
        note(
            f"warning: MLflow did not take the results: {_explain(error, study.home)} They are "
            "safe in outputs, and the next `marklearn study` logs them."
        )


def _first_view(run: Run) -> str:
    """Return a view of the current runs, best first, with each curve as wide as the page."""
    section = {"uuid": "curves", "name": "Curves", "display": True, "isReordered": True}
    charts = [
        {"uuid": name, "type": "LINE", "metricKey": name, "metricSectionId": "curves"}
        | {"isGenerated": False, "deleted": False, "xAxisKey": "step", "lineSmoothness": 0}
        for name in sorted(
            next(iter(run.points.values())), key=lambda it: it not in str(run.scores)
        )
    ]
    view = {
        "searchFilter": CURRENT_MEANS,
        "compareRunSections": [section | {"columns": 1}],
        "compareRunCharts": charts,
        "isAccordionReordered": True,
    }
    order = {"orderByKey": f"metrics.`{[*run.scores][-1]}`"} if run.scores else {}
    return json.dumps(view | order)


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


def _held_fixed(cell: CellResult) -> dict[str, object]:
    """Return what the cells of one curve share, besides the method."""
    if cell.highlighted is not None:
        return {"budget": cell.budget}
    shared = {"lazy_share": cell.lazy_share, "order": cell.order}
    return {name: value for name, value in shared.items() if value is not None}


def _step(cell: CellResult) -> int:
    return cell.budget if cell.highlighted is None else cell.highlighted


def _name(cell: CellResult) -> str:
    return " ".join([cell.method, *(f"{key} {value}" for key, value in _held_fixed(cell).items())])


def _mean_run(
    results: Results, cells: Sequence[CellResult], tags: Mapping[str, str], measure: str
) -> Run:
    first, score = cells[0], "micro_f1" if results.multi_label else "accuracy"
    # The commit is no part of the identity: a commit that changes no result makes no second run.
    params = {"commit": results.commit, "marklearn": results.library_version}
    params["device"] = first.trace["device"] if first.trace else "cpu"
    settings = results.keys.get(first.family) or {
        "data_hash": results.data_hash,
        "code_hash": results.code_hash,
        **{f"encoder.{name}": value for name, value in results.encoder.items()},
        **results.learner,
    }
    method, fixed = {"dataset": results.dataset, "method": first.method}, _held_fixed(first)
    seeds = sorted({cell.seed for cell in cells})
    children = [
        Run(
            f"{_name(first)} seed {seed}",
            {**method, "seed": seed, **fixed, **settings},
            {_step(cell): _metrics(cell, score) for cell in cells if cell.seed == seed},
            params,
            tags,
        )
        for seed in seeds
    ]
    means = {
        step: {
            name: fmean(getattr(cell, field) for cell in cells if _step(cell) == step)
            for name, field in ((score, "accuracy"), ("macro_f1", "macro_f1"))
        }
        for step in set(map(_step, cells))
    }
    identity = {**method, "seeds": seeds, **fixed, **settings}
    measure = score if measure == "accuracy" else measure
    scores = {f"scores/{measure}_at_{step}": means[step][measure] for step in sorted(means)}
    dataset = results.dataset, results.data_hash
    return Run(_name(first), identity, means, params, tags, children, scores, dataset=dataset)


def _metrics(cell: CellResult, score: str) -> dict[str, float | dict[int, float]]:
    values = {**cell.chosen, score: cell.accuracy, "macro_f1": cell.macro_f1}
    trace = cell.trace or {}
    epochs: dict[str, dict[int, float]] = defaultdict(dict)
    for epoch, row in enumerate(trace.get("epochs", ()), 1):
        for name in row.keys() - {"epoch"}:
            epochs[f"epochs_at_{_step(cell)}/{name}"][int(row.get("epoch", epoch))] = row[name]
    optional = {
        f"validation_{score}": cell.validation_accuracy,
        "peak_memory_mb": trace.get("peak_memory_mb"),
    }
    return {**values, **epochs, **{k: v for k, v in optional.items() if v is not None}}

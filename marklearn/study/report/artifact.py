"""A study's summary as Markdown for Prefect's page, with links to its runs in MLflow."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote

from marklearn.model.card import literal
from marklearn.runtime.servers import mlflow_address
from marklearn.study import tracking
from marklearn.study.method_table import METHODS
from marklearn.study.report import summary, tables
from marklearn.study.report.findings import Findings
from marklearn.study.results import Results
from marklearn.study.workspace.folder import Study
from marklearn.tracking import connect
from marklearn.tracking.runs import stored_runs


def summary_markdown(study: Study) -> str:
    parts = []
    for dataset in study.datasets:
        findings = Findings.read(study, dataset)
        parts.append(f"## {literal(dataset)}")
        parts += map(literal, summary.opening(findings, summary.panels_of(findings)))
        for group in findings.groups:
            table = tables.accuracy_table(findings, group, with_paper=False)
            parts.append(_table([map(literal, row) for row in [table.columns, *table.rows]]))
        try:
            parts.append(_links(study, findings.results))
        except Exception:
            # As in tracking: the results are whole without MLflow.
            parts.append("MLflow did not take these results. The next run logs them.")
    return "\n\n".join([*parts, f"Report: {literal(study.report.resolve() / 'report.html')}"])


def _links(study: Study, results: Results) -> str:
    client = connect(study.home)
    experiment = client.get_experiment_by_name(tracking.experiment_name(results.dataset))
    if experiment is None:
        raise LookupError(results.dataset)
    runs = list(stored_runs(client, experiment.experiment_id, "attributes.status = 'FINISHED'"))
    page = f"{mlflow_address()}/#/experiments/{quote(experiment.experiment_id)}/runs"
    links: dict[str, dict[int, str]] = {}
    for cell in {(cell.method, cell.seed): cell for cell in results.cells}.values():
        # The experiment also holds the runs of earlier settings.
        identity = {**results.keys[cell.family], "method": cell.method, "seed": cell.seed}
        params = {(name, str(value)) for name, value in identity.items()}
        run = next(run for run in runs if params <= run.data.params.items())
        link = f"[seed {cell.seed}]({page}/{quote(run.info.run_id)})"
        links.setdefault(cell.method, {})[cell.seed] = link
    rows = [
        [literal(METHODS[name].title), ", ".join(each.values())] for name, each in links.items()
    ]
    curves = f"[Learning curves in MLflow]({page}?{tracking.CHART_VIEW})"
    return f"{_table([['Method', 'Runs in MLflow'], *rows])}\n\n{curves}"


def _table(rows: Sequence[Iterable[str]]) -> str:
    titles, *body = map(list, rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(titles), *body])

"""The report: one self-contained page, a summary for the terminal, CSV and metrics."""

import textwrap
from pathlib import Path

from marklearn import terminal
from marklearn.files import write_text
from marklearn.learners import METHODS
from marklearn.pages import template
from marklearn.study import published
from marklearn.study.folder import Study
from marklearn.study.report import answer, tables
from marklearn.study.report.exports import write_exports
from marklearn.study.report.figure import learning_curves
from marklearn.study.report.findings import Findings


def write_report(study: Study, folder: Path) -> None:
    all_findings = [Findings.read(study, dataset) for dataset in study.datasets]
    page = template("report.html").render(
        all_findings=all_findings,
        settings=study.settings,
        answer=answer,
        tables=tables,
        learning_curves=learning_curves,
        methods=METHODS,
        paper=published,
    )
    write_text(folder / "report.html", page)
    write_text(folder / "summary.txt", "\n".join(map(_summary, all_findings)))
    write_exports(all_findings, folder)


def _summary(findings: Findings) -> str:
    explanation = textwrap.fill(" ".join(answer.explanation(findings)), width=96)
    table = tables.accuracy_table(findings, with_paper=False)
    figures = terminal.table(table.columns, table.rows)
    return f"{answer.headline(findings)}\n{explanation}\n\n{figures}\n"

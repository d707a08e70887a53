"""The report: one self-contained page, a terminal summary, figures and CSV files."""

from functools import partial
from pathlib import Path

from marklearn.files import write_text
from marklearn.pages import template
from marklearn.study.method_table import METHODS
from marklearn.study.report import answer, figure, published, references, summary, tables
from marklearn.study.report.exports import write_exports
from marklearn.study.report.findings import Findings
from marklearn.study.report.formatting import level
from marklearn.study.workspace.folder import Study


def write_report(study: Study, folder: Path) -> None:
    all_findings = [Findings.read(study, dataset) for dataset in study.datasets]
    panels = {findings.name: summary.panels_of(findings) for findings in all_findings}
    page = template("report.html").render(
        all_findings=all_findings,
        panels=panels,
        settings=study.settings,
        opening=summary.opening,
        answer=answer,
        level=level(study.settings.report.alpha),
        tables=tables,
        learning_curves=figure.learning_curves,
        chart=partial(figure.chart, folder / "figures"),
        bibtex=(bibtex := references.bibtex(all_findings)),
        methods=METHODS,
        paper=published,
    )
    write_text(folder / "report.html", page)
    write_text(folder / "references.bib", bibtex)
    texts = [summary.terminal_summary(each, panels[each.name]) for each in all_findings]
    write_text(folder / "summary.txt", "\n".join(texts))
    write_exports(all_findings, panels, folder)

"""The report: one self-contained page, a terminal summary, and unrounded CSV and metrics."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from marklearn.files import write_csv, write_json, write_text
from marklearn.learners import METHODS
from marklearn.pages import template
from marklearn.study.protocol.statistics import Gain
from marklearn.study.report import answer, figure, published, summary, tables
from marklearn.study.report.findings import Findings
from marklearn.study.report.panels import Panel
from marklearn.study.workspace.folder import Study

Rows = Iterator[Mapping[str, Any]]


def write_exports(
    all_findings: Sequence[Findings], panels: Mapping[str, Sequence[Panel]], folder: Path
) -> None:
    files: dict[str, list[dict[str, Any]]] = {}
    for findings in all_findings:
        tables: dict[str, Iterable[Mapping[str, Any]]] = {
            "accuracy": _accuracy(findings),
            "documents_needed": _documents_needed(findings),
            "gains": _gains(findings),
            "cells": _cells(findings),
            "corpus": _corpus(findings),
            "merging": findings.strategies,
            **{panel.name: panel.rows for panel in panels[findings.name]},
        }
        for name, rows in tables.items():
            around = {"dataset": findings.name, "caveat": findings.card.caveat}
            files.setdefault(name, []).extend({**around, **row} for row in rows)
    # A study need not have a baseline, and this file is always there.
    no_gains = ["dataset", "method", "baseline", *(field.name for field in fields(Gain))]
    for name, rows in files.items():
        columns = list(dict.fromkeys(column for row in rows for column in row))
        if rows or name == "gains":
            columns.sort(key="caveat".__eq__)
            write_csv(folder / f"{name}.csv", columns or no_gains, rows)
    write_json(folder / "metrics.json", {each.name: _metrics(each) for each in all_findings})


def _accuracy(findings: Findings) -> Rows:
    for method, curve in findings.curves.items():
        for budget, mean, error in zip(
            curve.budgets, curve.means, curve.standard_errors, strict=True
        ):
            # `dvc plots` needs the column "accuracy", even where it is left empty for micro-F1.
            row = {"method": method, "budget": budget, "accuracy": None}
            yield row | {findings.measure_key: mean, "standard_error": error}


def _documents_needed(findings: Findings) -> Rows:
    bounds = {"=": "interpolated", "≤": "at most", ">": "more than"}
    for method, curve in findings.curves.items():
        for target in findings.settings.report.targets:
            needed = curve.documents_needed(target)
            bound = bounds[needed.relation]
            yield {
                "method": method,
                "measure": findings.measure,
                "target": target,
                "bound": bound,
                "documents": needed.documents,
            }


def _gains(findings: Findings) -> Rows:
    for (method, baseline), gains in findings.gains.items():
        for gain in gains:
            yield {
                "method": method,
                "baseline": baseline,
                "measure": findings.measure,
                **asdict(gain),
            }


def _cells(findings: Findings) -> Rows:
    for cell in [*findings.results.cells, *findings.results.experiments]:
        row = {k.replace("accuracy", findings.measure_key): v for k, v in asdict(cell).items()}
        chosen, trace = row.pop("chosen"), row.pop("trace") or {}
        yield row | chosen | {name: value for name, value in trace.items() if name != "epochs"}


def _corpus(findings: Findings) -> Rows:
    for row in findings.statistics:
        yield {name: value for name, value in row.items() if name != "classes"}


def _metrics(findings: Findings) -> dict[str, Any]:
    key = findings.measure_key
    metrics: dict[str, Any] = {
        method: {f"{key}_at_{curve.budgets[i]}": round(curve.means[i], 5) for i in (0, -1)}
        | {f"mean_{key}": round(float(curve.accuracies.mean()), 5)}
        for method, curve in findings.curves.items()
    }
    if worth := answer.answer_worth(findings):
        suffix = {"=": "", "≤": "_at_most", ">": "_more_than"}[worth.plain.relation]
        metrics[f"worth_in_labels{suffix}"] = round(worth.ratio, 3)
    return metrics | ({"caveat": findings.card.caveat} if findings.card.caveat else {})


def write_report(study: Study, folder: Path) -> None:
    all_findings = [Findings.read(study, dataset) for dataset in study.datasets]
    panels = {findings.name: summary.panels_of(findings) for findings in all_findings}
    page = template("report.html").render(
        all_findings=all_findings,
        panels=panels,
        settings=study.settings,
        opening=summary.opening,
        answer=answer,
        tables=tables,
        figure=figure,
        methods=METHODS,
        paper=published,
    )
    write_text(folder / "report.html", page)
    texts = [summary.terminal_summary(each, panels[each.name]) for each in all_findings]
    write_text(folder / "summary.txt", "\n".join(texts))
    write_exports(all_findings, panels, folder)

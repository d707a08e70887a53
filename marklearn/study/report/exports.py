"""The report's figures, unrounded, for spreadsheets and for DVC."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from marklearn.files import write_csv, write_json
from marklearn.study.report.answer import answer_worth
from marklearn.study.report.findings import Findings
from marklearn.study.statistics import Gain

Rows = Iterator[Mapping[str, Any]]


def write_exports(all_findings: Sequence[Findings], folder: Path) -> None:
    tables = {
        "accuracy": _accuracy,
        "documents_needed": _documents_needed,
        "gains": _gains,
        "cells": _cells,
        "corpus": _corpus,
    }
    for name, rows_of in tables.items():
        rows = [{"dataset": each.name, **row} for each in all_findings for row in rows_of(each)]
        # Only the gains can be empty: a study need not have a baseline.
        no_gains = ["dataset", "method", "baseline", *(field.name for field in fields(Gain))]
        columns = list(dict.fromkeys(column for row in rows for column in row)) or no_gains
        write_csv(folder / f"{name}.csv", columns, rows)
    write_json(folder / "metrics.json", {each.name: _metrics(each) for each in all_findings})


def _accuracy(findings: Findings) -> Rows:
    for method, curve in findings.curves.items():
        for budget, mean, error in zip(
            curve.budgets, curve.means, curve.standard_errors, strict=True
        ):
            yield {"method": method, "budget": budget, "accuracy": mean, "standard_error": error}


def _documents_needed(findings: Findings) -> Rows:
    bounds = {"=": "interpolated", "≤": "at most", ">": "more than"}
    for method, curve in findings.curves.items():
        for target in findings.settings.report.targets:
            needed = curve.documents_needed(target)
            bound = bounds[needed.relation]
            yield {
                "method": method,
                "target": target,
                "bound": bound,
                "documents": needed.documents,
            }


def _gains(findings: Findings) -> Rows:
    for (method, baseline), gains in findings.gains.items():
        for gain in gains:
            yield {"method": method, "baseline": baseline, **asdict(gain)}


def _cells(findings: Findings) -> Rows:
    for cell in findings.results.cells:
        row = asdict(cell)
        chosen, trace = row.pop("chosen"), row.pop("trace") or {}
        yield row | chosen | {name: value for name, value in trace.items() if name != "epochs"}


def _corpus(findings: Findings) -> Rows:
    for row in findings.statistics:
        yield {name: value for name, value in row.items() if name != "classes"}


def _metrics(findings: Findings) -> dict[str, Any]:
    metrics: dict[str, Any] = {
        method: {f"accuracy_at_{curve.budgets[i]}": round(curve.means[i], 5) for i in (0, -1)}
        | {"mean_accuracy": round(float(curve.accuracies.mean()), 5)}
        for method, curve in findings.curves.items()
    }
    if worth := answer_worth(findings):
        suffix = {"=": "", "≤": "_at_most", ">": "_more_than"}[worth.plain.relation]
        metrics[f"worth_in_labels{suffix}"] = round(worth.ratio, 3)
    return metrics

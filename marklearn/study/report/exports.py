"""The report's figures, unrounded, as CSV files and DVC's metrics."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from functools import cache
from pathlib import Path
from typing import Any

from marklearn.files import write_csv, write_json
from marklearn.study.protocol.predictions import Tested, positions
from marklearn.study.protocol.statistics import Gain
from marklearn.study.report import answer
from marklearn.study.report.findings import Findings
from marklearn.study.report.panels import Panel

Rows = Iterator[Mapping[str, Any]]
_BOUNDS = {"=": "interpolated", "≤": "at most", ">": "more than"}


def write_exports(
    all_findings: Sequence[Findings], panels: Mapping[str, Sequence[Panel]], folder: Path
) -> None:
    files: dict[str, list[dict[str, Any]]] = {}
    for findings in all_findings:
        tables: dict[str, Iterable[Mapping[str, Any]]] = {
            "accuracy": _accuracy(findings),
            "documents_needed": _documents_needed(findings),
            "worth_in_labels": _worths(findings),
            "gains": _gains(findings),
            "cells": _cells(findings),
            "corpus": _corpus(findings),
            "merging": findings.strategies,
            **{panel.name: panel.rows for panel in panels[findings.name]},
        }
        for name, rows in tables.items():
            around = {"dataset": findings.name, "caveat": findings.card.caveat}
            files.setdefault(name, []).extend({**around, **row} for row in rows)
        if tested := findings.tested:
            _write_predictions(findings, tested, folder / "predictions" / f"{findings.name}.csv")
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
        intervals = curve.intervals(findings.settings.report.alpha)
        points = zip(curve.budgets, curve.means, curve.standard_errors, intervals, strict=True)
        for budget, mean, error, ends in points:
            # `dvc plots` needs the column "accuracy", even where it is left empty for an F1.
            row = {"method": method, "budget": budget, "accuracy": None, findings.measure_key: mean}
            low, high = ends or (None, None)
            yield row | {"standard_error": error, "low": low, "high": high}


def _worths(findings: Findings) -> Rows:
    for worth in answer.worths(findings):
        yield {
            "method": findings.pairs[0][0],
            "baseline": findings.pairs[0][1],
            "measure": findings.measure,
            "budget": worth.budget,
            "bound": _BOUNDS[worth.plain.relation],
            "plain_documents": worth.plain.documents,
            "worth_in_labels": worth.ratio,
            "shown_more_than": worth.beaten and worth.beaten / worth.budget,
        }


def _write_predictions(findings: Findings, tested: Tested, path: Path) -> None:
    """Write a row for each test document, and a column for each cell."""

    @cache
    def name(word: str) -> str:
        # An empty cell means that another fold tested the document.
        return "; ".join(str(tested.classes[i]) for i in positions(word)) or "(none)"

    truth = tested.labels.split()
    rows: list[dict[str, Any]] = [{} for _ in truth]
    mistakes, columns = [0] * len(truth), []
    for cell in [*findings.results.cells, *findings.results.experiments]:
        parts = [cell.method, f"budget {cell.budget}", cell.variant, f"seed {cell.seed}"]
        columns.append(column := " ".join(filter(None, parts)))
        for row, word in zip(tested.rows(cell.seed), str(cell.predictions).split(), strict=True):
            rows[row][column] = name(word)
            mistakes[row] += word != truth[row]
    for row, document, word, wrong in zip(rows, tested.ids, truth, mistakes, strict=True):
        row |= {"id": document, "label": name(word), "share_wrong": wrong / len(row)}
        row["caveat"] = findings.card.caveat
    write_csv(path, ["id", "label", "share_wrong", *columns, "caveat"], rows)


def _documents_needed(findings: Findings) -> Rows:
    for method in findings.learners:
        for target in findings.settings.report.targets:
            needed = findings.curves[method].documents_needed(target)
            bound = _BOUNDS[needed.relation]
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
        row = {k.replace("accuracy", findings.accuracy_key): v for k, v in asdict(cell).items()}
        del row["predictions"]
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
        if worth.beaten:
            metrics["worth_in_labels_more_than"] = round(worth.beaten / worth.budget, 3)
        if worth.beaten and worth.plain.relation == "=":
            metrics["worth_in_labels"] = round(worth.ratio, 3)
        metrics["gain_is_shown"] = worth.beaten is not None
    return metrics | ({"caveat": findings.card.caveat} if findings.card.caveat else {})

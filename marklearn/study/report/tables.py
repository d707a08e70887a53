"""The report's tables, formatted for reading."""

from collections.abc import Sequence
from dataclasses import dataclass

from marklearn.corpus.agreement import AGREEMENT_COLUMNS, Agreement
from marklearn.learners import METHODS
from marklearn.study import published as paper
from marklearn.study.report.answer import worths
from marklearn.study.report.findings import Findings

BLANK = "–"


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def accuracy_table(findings: Findings, with_paper: bool = True) -> Table:
    budgets = findings.settings.train.budgets
    columns: dict[str, Sequence[object]] = {"Documents": budgets}
    for method, curve in findings.curves.items():
        columns[METHODS[method].title] = [
            f"{100 * mean:.1f}" + ("" if error is None else f" ± {100 * error:.1f}")
            for mean, error in zip(curve.means, curve.standard_errors, strict=True)
        ]
    if by_budget := worths(findings):
        columns["Worth in labels"] = by_budget
    if with_paper and findings.published:
        for title, values in findings.published.accuracy.items():
            known = dict(zip(paper.BUDGETS, values, strict=True))
            columns[f"Paper: {title}"] = [_number(known.get(budget), ".2f") for budget in budgets]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def needed_table(findings: Findings) -> Table:
    targets = findings.settings.report.targets
    rows: list[list[object]] = [
        [METHODS[method].title, *map(curve.documents_needed, targets)]
        for method, curve in findings.curves.items()
    ]
    for title, values in findings.published.documents_needed.items() if findings.published else ():
        shown = [value or f"> {paper.LAST_BUDGET}" for value in values]
        known = dict(zip(paper.TARGETS, shown, strict=True))
        rows.append([f"Paper: {title}", *(known.get(target, BLANK) for target in targets)])
    return Table(["Method", *(f"{100 * target:g}%" for target in targets)], rows)


def gains_table(findings: Findings, method: str, baseline: str) -> Table:
    def p_value(p: float | None) -> str:
        if p is None:
            return "undefined"
        mark = " *" if p < findings.settings.report.alpha else ""
        return ("< 0.001" if p < 0.001 else f"{p:.3f}") + mark

    columns = ["Documents", "Gain, points", "Relative gain", "t", "p", "p, Holm"]
    rows = [
        [
            gain.budget,
            f"{100 * gain.absolute:+z.1f}",
            _number(gain.relative, "+z.1%"),
            _number(gain.t, "z.2f"),
            p_value(gain.p),
            p_value(gain.p_holm),
        ]
        for gain in findings.gains[method, baseline]
    ]
    titles = {ours: title for title, ours in paper.COUNTERPARTS.items()}
    if findings.published and {method, baseline} <= titles.keys():
        ours, theirs = (findings.published.accuracy[titles[name]] for name in (method, baseline))
        known = {budget: a - b for budget, a, b in zip(paper.BUDGETS, ours, theirs, strict=True)}
        columns.append("Paper: gain, points")
        for row, gain in zip(rows, findings.gains[method, baseline], strict=True):
            row.append(_number(known.get(gain.budget), "+.1f"))
    return Table(columns, rows)


def corpus_table(findings: Findings) -> Table:
    figures = {
        "sentences_per_document": ".1f",
        "rationale_sentences_per_document": ".1f",
        "rationale_share": ".1%",
    }
    rows = [
        [
            row["split"],
            row["documents"],
            ", ".join(f"{label} {count}" for label, count in row["classes"].items()),
            row["highlighted_documents"],
            *(format(row[name], style) for name, style in figures.items()),
        ]
        for row in findings.statistics
    ]
    if known := findings.published:
        theirs = (format(getattr(known, name), style) for name, style in figures.items())
        rows.append(["Paper", known.documents, BLANK, BLANK, *theirs])
    counts = ["Split", "Documents", "Classes", "With highlights"]
    return Table([*counts, "Sentences", "Rationale sentences", "Their share"], rows)


def agreement_table(findings: Findings) -> Table:
    return Table(AGREEMENT_COLUMNS, [Agreement(**row).formatted() for row in findings.agreement])


def conflicts_table(findings: Findings) -> Table:
    rows = [[row["id"], row["labels"], row["outcome"]] for row in findings.conflicts]
    return Table(["Document", "Labels", "Outcome"], rows)


def _number(value: float | None, style: str) -> str:
    return BLANK if value is None else format(value, style)

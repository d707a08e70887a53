"""The report's tables, formatted for reading."""

from collections.abc import Sequence
from statistics import fmean

from marklearn.corpus.statistics import AGREEMENT_COLUMNS, Agreement
from marklearn.study.method_table import METHODS
from marklearn.study.report import published as paper
from marklearn.study.report.answer import answer_index, worths
from marklearn.study.report.findings import Findings, Group
from marklearn.study.report.formatting import (
    BLANK,
    Table,
    gain_cells,
    interval,
    means_with_errors,
    number,
)


def accuracy_table(findings: Findings, group: Group, with_paper: bool = True) -> Table:
    budgets = findings.plan.budgets
    columns: dict[str, Sequence[object]] = {"Documents": budgets}
    pair = findings.pairs[0] if findings.pairs else []
    compared = [method for method in group.methods if method in pair]
    for method in group.methods:
        columns[METHODS[method].title] = means_with_errors(findings.curves[method])
        # Straight after the two that it compares.
        if compared and pair[0] in compared and method == compared[-1]:
            columns["Worth in labels"] = worths(findings)
    if with_paper and group.published:
        for title, values in group.published.accuracy.items():
            known = dict(zip(paper.BUDGETS, values, strict=True))
            columns[f"Paper: {title}"] = [number(known.get(budget), ".2f") for budget in budgets]
    return Table(list(columns), list(zip(*columns.values(), strict=True)))


def intervals_table(findings: Findings, group: Group) -> Table:
    alpha = findings.settings.report.alpha
    columns = [
        [interval(*ends) if ends else BLANK for ends in findings.curves[method].intervals(alpha)]
        for method in group.methods
    ]
    titles = ["Documents", *(METHODS[method].title for method in group.methods)]
    return Table(titles, list(zip(findings.plan.budgets, *columns, strict=True)))


def needed_table(findings: Findings) -> Table:
    targets = findings.settings.report.targets
    rows: list[list[object]] = [
        [METHODS[method].title, *map(findings.curves[method].documents_needed, targets)]
        for method in findings.learners
    ]
    for title, values in findings.published.documents_needed.items() if findings.published else ():
        shown = [value or f"> {paper.LAST_BUDGET}" for value in values]
        known = dict(zip(paper.TARGETS, shown, strict=True))
        rows.append([f"Paper: {title}", *(known.get(target, BLANK) for target in targets)])
    return Table(["Method", *(f"{100 * target:g}%" for target in targets)], rows)


def overview_table(findings: Findings) -> Table:
    """Sum up each table of gains in one row."""
    alpha, budgets = findings.settings.report.alpha, findings.plan.budgets
    shown = sorted({answer_index(findings), len(budgets) - 1})
    rows = [
        [
            f"{METHODS[method].title} against {METHODS[baseline].title}",
            *(f"{100 * gains[index].absolute:+z.1f}" for index in shown),
            f"{100 * fmean(gain.absolute for gain in gains):+z.1f}",
            *(
                f"{sum(p is not None and p < alpha for p in values)} of {len(gains)}"
                for values in ([gain.p for gain in gains], [gain.p_holm for gain in gains])
            ),
            f"{sum(gain.holds(alpha) for gain in gains)} of {len(gains)}",
        ]
        for (method, baseline), gains in findings.gains.items()
    ]
    at = [f"Gain at {budgets[index]}" for index in shown]
    tests = [f"p < {alpha}", "After Holm", "Significant budgets"]
    return Table(["Points", *at, "Mean gain", *tests], rows)


def gains_table(findings: Findings, method: str, baseline: str) -> Table:
    columns = ["Documents", "Gain, points", "Interval", "Relative gain", "t", "p", "p, Holm"]
    rows: list[list[object]] = []
    for gain in findings.gains[method, baseline]:
        points, ends, *test = gain_cells(gain, findings.settings.report.alpha)
        rows.append([gain.budget, points, ends, number(gain.relative, "+z.1%"), *test])
    titles = {ours: title for title, ours in paper.COUNTERPARTS.items()}
    if findings.published and {method, baseline} <= titles.keys():
        ours, theirs = (findings.published.accuracy[titles[name]] for name in (method, baseline))
        known = {budget: a - b for budget, a, b in zip(paper.BUDGETS, ours, theirs, strict=True)}
        columns.append("Paper: gain, points")
        for row, gain in zip(rows, findings.gains[method, baseline], strict=True):
            row.append(number(known.get(int(gain.budget)), "+.1f"))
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
    rows = [Agreement(**row).formatted() for row in findings.agreement]
    theirs = findings.published.agreement if findings.published else ()
    for place, (rationales, words, overlapping) in enumerate(theirs, 1):
        title = f"Paper: annotator {place}"
        rows.append([title, BLANK, rationales, words, f"{overlapping:.1%}", BLANK])
    return Table(AGREEMENT_COLUMNS, rows)


def strategies_table(findings: Findings) -> Table:
    rows = [
        [
            row["strategy"] + " (used)" * (row["strategy"] == findings.settings.merge.strategy),
            row["documents"],
            f"{row['rationales_per_document']:.1f}",
            f"{row['words_per_document']:.1f}",
            f"{row['highlighted_share']:.1%}",
        ]
        for row in findings.strategies
    ]
    columns = ["Merged by", "Documents", "Rationales each", "Words each", "Still highlighted"]
    return Table(columns, rows)


def conflicts_table(findings: Findings) -> Table:
    rows = [[row["id"], row["labels"], row["outcome"]] for row in findings.conflicts]
    return Table(["Document", "Labels", "Outcome"], rows)

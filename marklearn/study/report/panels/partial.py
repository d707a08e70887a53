"""Rationales on only R of T documents."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from marklearn.learners import METHODS
from marklearn.study.plan import partial_cell
from marklearn.study.report import formatting
from marklearn.study.report.figure import COLOURS, Line
from marklearn.study.report.findings import Findings
from marklearn.study.report.formatting import BLANK, GAIN_COLUMNS, Table
from marklearn.study.report.panels.panel import Panel, gain_columns
from marklearn.study.statistics import Curve, Gain, gains


@dataclass(frozen=True)
class _Series:
    method: str
    budget: int
    # Its budgets are the values of R, from 0 to T.
    curve: Curve
    rationales: list[float]
    # Over R = 0, which has none itself.
    gains: list[Gain | None]

    @classmethod
    def of(cls, findings: Findings, method: str, budget: int) -> "_Series":
        counts, seeds = findings.plan.partial_points[budget], findings.settings.train.seeds
        rows = [[partial_cell(method, budget, seed, count) for seed in seeds] for count in counts]
        scores = np.array([findings.values(row) for row in rows])
        marked = [float(findings.values(row, "rationales").mean()) for row in rows[1:]]
        none = Curve(counts[1:], np.tile(scores[0], (len(counts) - 1, 1)))
        tested = gains(Curve(counts[1:], scores[1:]), none)
        return cls(method, budget, Curve(counts, scores), [0, *marked], [None, *tested])

    @property
    def title(self) -> str:
        return f"{METHODS[self.method].title}, T = {self.budget:,}"


def panel(findings: Findings) -> Panel | None:
    plan = findings.plan
    every = [
        _Series.of(findings, method, budget)
        for method in plan.highlighted_methods
        for budget in plan.partial_points
    ]
    if not every:
        return None
    first = [series for series in every if series.method == every[0].method]
    return Panel(
        name="partial",
        title="Rationales on only R of T documents",
        answer=[_answer(series) for series in first],
        lines=[Line(s.title, s.curve, colour) for s, colour in zip(first, cycle(COLOURS))],
        horizontal="R, the documents that keep their rationales",
        tables=[_table(series, findings) for series in every],
        note=(
            "All T documents keep their labels, and the first R their rationales. R = 0 is the "
            "method’s labels-only twin, which the gains are over."
        ),
        rows=[
            {
                "method": series.method,
                "budget": series.budget,
                "highlighted": series.curve.budgets[i],
                "rationales": series.rationales[i],
                findings.measure_key: series.curve.means[i],
                "standard_error": series.curve.standard_errors[i],
                **gain_columns(gain),
            }
            for series in every
            for i, gain in enumerate(series.gains)
        ],
    )


def _answer(series: _Series) -> str:
    means = series.curve.means
    between = zip(series.curve.budgets[1:-1], means[1:-1], strict=True)
    steps = [
        f"{means[0]:.1%} with rationales on none",
        *(f"{mean:.1%} on {count:,}" for count, mean in between),
        f"{means[-1]:.1%} on all",
    ]
    title = METHODS[series.method].title
    return f"Of {series.budget:,} documents, {title} reached {formatting.listed(steps)}."


def _table(series: _Series, findings: Findings) -> Table:
    alpha, shown = findings.settings.report.alpha, formatting.means_with_errors(series.curve)
    rows = [
        [
            series.curve.budgets[i],
            f"{series.rationales[i]:,.0f}",
            shown[i],
            *(formatting.gain_cells(gain, alpha) if gain else [BLANK] * len(GAIN_COLUMNS)),
        ]
        for i, gain in enumerate(series.gains)
    ]
    return Table(["R", "Rationales", f"Test {findings.measure}", *GAIN_COLUMNS], rows, series.title)

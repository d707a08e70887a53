"""Curves against annotation time, in which a highlighted document costs more than a plain one."""

from dataclasses import dataclass, replace

from marklearn.study.method_table import METHODS, STUDENT
from marklearn.study.protocol.statistics import Curve, Gain, gains
from marklearn.study.report import formatting
from marklearn.study.report.answer import answer_index
from marklearn.study.report.figure import method_line
from marklearn.study.report.findings import Findings
from marklearn.study.report.formatting import GAIN_COLUMNS, Table
from marklearn.study.report.panels import Panel, gain_columns


@dataclass(frozen=True)
class _Match:
    """A method at each budget whose time buys no more plain labels than were tried."""

    method: str
    twin: str
    ours: Curve
    # Its budgets are the plain documents that take as long.
    theirs: Curve
    gains: list[Gain]

    @classmethod
    def of(cls, findings: Findings, method: str, twin: str) -> "_Match":
        cost, budgets = findings.settings.report.highlight_cost, findings.plan.budgets
        times = [cost * budget for budget in budgets if cost * budget <= budgets[-1]]
        ours = findings.curves[method].take(range(len(times)))
        theirs = findings.curves[twin].interpolated(times)
        return cls(method, twin, ours, theirs, gains(ours, theirs, findings.settings.report.alpha))


def panel(findings: Findings) -> Panel | None:
    # A teacher's quotes take nobody's time.
    if not (pairs := [pair for pair in findings.pairs if pair[0] != STUDENT]):
        return None
    cost, key = findings.settings.report.highlight_cost, findings.measure_key
    matches = [_Match.of(findings, *pair) for pair in pairs]
    method, twin = pairs[0]
    times = [cost * budget for budget in findings.plan.budgets]
    lines = [
        method_line(findings, method, replace(findings.curves[method], budgets=times)),
        method_line(findings, twin, findings.curves[twin]),
    ]
    return Panel(
        name="equal_time",
        title="At equal annotation time",
        answer=[_answer(findings, matches[0])],
        lines=lines if len(times) > 1 else (),
        horizontal="Annotation time, in plain labels",
        tables=[_table(findings, match) for match in matches if match.gains],
        note=(
            f"A highlighted document is taken to cost {cost:g} plain ones (report.highlight_cost). "
            "Between budgets, each seed’s curve without highlights is interpolated."
        ),
        rows=[
            {
                "method": match.method,
                "baseline": match.twin,
                "budget": gain.budget,
                "plain_documents": match.theirs.budgets[i],
                key: match.ours.means[i],
                f"baseline_{key}": match.theirs.means[i],
                **gain_columns(gain),
            }
            for match in matches
            for i, gain in enumerate(match.gains)
        ],
    )


def _answer(findings: Findings, match: _Match) -> str:
    report = findings.settings.report
    if not match.gains:
        return (
            "There is no comparison at equal time, which needs a budget of "
            f"{report.highlight_cost:g} times the smallest."
        )
    index = min(answer_index(findings), len(match.gains) - 1)
    seeds = len(findings.settings.train.seeds)
    return (
        f"At equal annotation time, {match.ours.budgets[index]:g} highlighted documents gave "
        f"{match.ours.means[index]:.1%} and {match.theirs.budgets[index]:g} plain ones "
        f"{match.theirs.means[index]:.1%} "
        f"({formatting.gain_verdict(match.gains[index], report.alpha, seeds)})."
    )


def _table(findings: Findings, match: _Match) -> Table:
    ours, theirs = METHODS[match.method].title, METHODS[match.twin].title
    columns = zip(
        match.ours.budgets,
        formatting.means_with_errors(match.ours),
        [f"{time:g}" for time in match.theirs.budgets],
        formatting.means_with_errors(match.theirs),
        strict=True,
    )
    alpha = findings.settings.report.alpha
    return Table(
        ["Highlighted documents", ours, "Plain documents", theirs, *GAIN_COLUMNS],
        [
            [*row, *formatting.gain_cells(gain, alpha)]
            for row, gain in zip(columns, match.gains, strict=True)
        ],
        f"{ours} against {theirs}",
    )

"""Zaidan's two experiments: rationales on only R of T documents, and a lazy annotator."""

from dataclasses import dataclass
from itertools import cycle

from marklearn.study.method_table import METHODS
from marklearn.study.protocol.rationale_sampling import matching_documents
from marklearn.study.protocol.statistics import Curve, Gain, gains, paired_t_test
from marklearn.study.report import formatting
from marklearn.study.report.figure import COLOURS, Line
from marklearn.study.report.findings import Findings
from marklearn.study.report.formatting import BLANK, GAIN_COLUMNS, Table
from marklearn.study.report.panels import Panel, gain_columns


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
        rows = [
            [findings.plan.partial_cell(method, budget, seed, count) for seed in seeds]
            for count in counts
        ]
        curve, alpha = findings.curve_of(counts, rows), findings.settings.report.alpha
        marked = [float(findings.values(row, "rationales").mean()) for row in rows[1:]]
        some = range(1, len(counts))
        tested = gains(curve.take(some), curve.take([0] * len(some)), alpha)
        return cls(method, budget, curve, [0, *marked], [None, *tested])

    @property
    def title(self) -> str:
        return f"{METHODS[self.method].title}, T = {self.budget:,}"


def partial_panel(findings: Findings) -> Panel | None:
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
        answer=[_partial_answer(series) for series in first],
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


def _partial_answer(series: _Series) -> str:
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


@dataclass(frozen=True)
class _Contest:
    method: str
    budget: int
    share: float
    highlighted: int
    rationales: float
    # Two rows: the lazy annotator's, and the thorough one's.
    scores: Curve
    t: float | None
    p: float | None

    @classmethod
    def of(cls, findings: Findings, method: str, budget: int, share: float) -> "_Contest":
        count, seeds = matching_documents(budget, share), findings.settings.train.seeds
        lazy = [findings.plan.lazy_cell(method, budget, seed, share) for seed in seeds]
        thorough = [findings.plan.partial_cell(method, budget, seed, count) for seed in seeds]
        scores = findings.curve_of([budget] * 2, [lazy, thorough])
        rationales = float(findings.values(lazy, "rationales").mean()) if count else 0
        test = paired_t_test(scores.accuracies[0], scores.accuracies[1], "two-sided")
        return cls(method, budget, share, count, rationales, scores, *test)

    @property
    def difference(self) -> float:
        return self.scores.means[0] - self.scores.means[1]


def lazy_panel(findings: Findings) -> Panel | None:
    plan, alpha, key = findings.plan, findings.settings.report.alpha, findings.measure_key
    contests = [
        _Contest.of(findings, method, *point)
        for method in plan.highlighted_methods
        for point in plan.lazy_points
    ]
    if not contests:
        return None
    columns = ["Method", "T", "Share", "Rationales", "Lazy", "R", "Thorough on R"]
    shown = [
        [
            METHODS[each.method].title,
            each.budget,
            f"{100 * each.share:g}%",
            f"{each.rationales:,.0f}",
            formatting.means_with_errors(each.scores)[0],
            each.highlighted,
            formatting.means_with_errors(each.scores)[1],
            f"{100 * each.difference:+z.1f}",
            formatting.number(each.t, "z.2f"),
            formatting.p_value(each.p, alpha),
        ]
        for each in contests
    ]
    return Panel(
        name="lazy",
        title="A lazy annotator",
        answer=[_lazy_answer(contests[0], findings)],
        tables=[Table([*columns, "Difference, points", "t", "p"], shown)],
        note=(
            "The thorough annotator marks every rationale of R documents, that share of T. The "
            "lazy one marks exactly as many, drawn at random from all T. This t-test is two-tailed."
        ),
        rows=[
            {
                "method": each.method,
                "budget": each.budget,
                "share": each.share,
                "highlighted": each.highlighted,
                "rationales": each.rationales,
                f"lazy_{key}": each.scores.means[0],
                f"thorough_{key}": each.scores.means[1],
                "difference": each.difference,
                "t": each.t,
                "p": each.p,
            }
            for each in contests
        ],
    )


def _lazy_answer(contest: _Contest, findings: Findings) -> str:
    alpha, seeds = findings.settings.report.alpha, len(findings.settings.train.seeds)
    lazy, thorough = contest.scores.means
    return (
        f"With {contest.rationales:,.0f} rationales spread over all {contest.budget:,} documents, "
        f"{METHODS[contest.method].title} reached {lazy:.1%}, and with as many in "
        f"{contest.highlighted:,} of them {thorough:.1%} "
        f"({formatting.verdict(contest.p, alpha, seeds, 'difference')})."
    )

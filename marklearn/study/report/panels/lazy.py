"""A lazy annotator, beside a thorough one who marks as many rationales in fewer documents."""

from dataclasses import dataclass

import numpy as np

from marklearn.learners import METHODS
from marklearn.study.plan import lazy_cell, partial_cell
from marklearn.study.report import formatting
from marklearn.study.report.findings import Findings
from marklearn.study.report.formatting import Table
from marklearn.study.report.panels.panel import Panel
from marklearn.study.statistics import Curve, paired_t_test
from marklearn.study.thinning import matching_documents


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
        lazy = [lazy_cell(method, budget, seed, share) for seed in seeds]
        thorough = [partial_cell(method, budget, seed, count) for seed in seeds]
        scores = np.array([findings.values(lazy), findings.values(thorough)])
        rationales = float(findings.values(lazy, "rationales").mean()) if count else 0
        test = paired_t_test(scores[0], scores[1], "two-sided")
        return cls(method, budget, share, count, rationales, Curve([budget] * 2, scores), *test)

    @property
    def difference(self) -> float:
        return self.scores.means[0] - self.scores.means[1]


def panel(findings: Findings) -> Panel | None:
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
        answer=[_answer(contests[0], findings)],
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


def _answer(contest: _Contest, findings: Findings) -> str:
    alpha, seeds = findings.settings.report.alpha, len(findings.settings.train.seeds)
    lazy, thorough = contest.scores.means
    return (
        f"With {contest.rationales:,.0f} rationales spread over all {contest.budget:,} documents, "
        f"{METHODS[contest.method].title} reached {lazy:.1%}, and with as many in "
        f"{contest.highlighted:,} of them {thorough:.1%} "
        f"({formatting.verdict(contest.p, alpha, seeds, 'difference')})."
    )

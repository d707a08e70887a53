"""The study's answer, in words."""

from dataclasses import dataclass

from marklearn.learners import METHODS
from marklearn.study.report.findings import Findings
from marklearn.study.statistics import Needed, gains

_SMALL_TEST_SET = 100


@dataclass(frozen=True)
class Worth:
    """The plain labels that match the accuracy of `budget` highlighted documents."""

    budget: int
    plain: Needed

    @property
    def ratio(self) -> float:
        return self.plain.documents / self.budget

    def __str__(self) -> str:
        return f"{self.plain.relation} {self.ratio:.1f}".removeprefix("= ")


def contenders(findings: Findings) -> tuple[str, str] | None:
    """The first method that uses highlights, and the first that does not."""
    highlighted = [name for name in findings.curves if METHODS[name].uses_rationales]
    plain = [name for name in findings.curves if not METHODS[name].uses_rationales]
    return (highlighted[0], plain[0]) if highlighted and plain else None


def worths(findings: Findings) -> list[Worth]:
    if (pair := contenders(findings)) is None:
        return []
    ours, theirs = (findings.curves[name] for name in pair)
    points = zip(ours.budgets, ours.means, strict=True)
    return [Worth(budget, theirs.documents_needed(mean)) for budget, mean in points]


def answer_index(findings: Findings) -> int:
    budgets = findings.settings.train.budgets
    return budgets.index(findings.settings.report.answer_budget or budgets[0])


def answer_worth(findings: Findings) -> Worth | None:
    every = worths(findings)
    return every[answer_index(findings)] if every else None


def headline(findings: Findings) -> str:
    if (worth := answer_worth(findings)) is None:
        return (
            f"On {findings.short_title}, what a highlight was worth is unmeasured: "
            "train.methods needs both labels-only and a method that uses highlights."
        )
    bound = {"=": "", "≤": "at most ", ">": "more than "}[worth.plain.relation]
    return (
        f"On {findings.short_title}, at {worth.budget} documents, one highlighted document was "
        f"worth {bound}{worth.ratio:.1f} plain labels."
    )


def explanation(findings: Findings) -> list[str]:
    """The sentences that follow the headline."""
    sentences = [*_comparison(findings), _outlook(findings)]
    if (size := findings.size("test")) < _SMALL_TEST_SET:
        sentences.append(
            f"The test set has only {size} documents, so each moves a figure by "
            f"{100 / size:.1f} points."
        )
    return [*sentences, findings.card.caveat] if findings.card.caveat else sentences


def _comparison(findings: Findings) -> list[str]:
    if (pair := contenders(findings)) is None:
        return []
    ours, theirs = (findings.curves[name] for name in pair)
    index = answer_index(findings)
    p, plain = gains(ours, theirs)[index].p, worths(findings)[index].plain
    if p is None:
        has_one_seed = len(findings.settings.train.seeds) == 1
        cause = "there is one seed" if has_one_seed else "every seed gives the same difference"
        verdict = f"no t-test is possible, since {cause}"
    elif p < findings.settings.report.alpha:
        verdict = f"a significant gain, {'p < 0.001' if p < 0.001 else f'p = {p:.3f}'}"
    else:
        verdict = f"no significant gain, p = {p:.3f}"
    match = {
        "=": f"needed {plain.documents:.0f} documents to match that",
        "≤": f"had matched that at {plain.documents:.0f} documents, the first budget",
        ">": f"had not matched that at {plain.documents:.0f} documents, the last budget",
    }[plain.relation]
    return [
        f"{METHODS[pair[0]].title} reached {ours.means[index]:.1%} where labels alone reached "
        f"{theirs.means[index]:.1%} ({verdict}).",
        f"Labels alone {match}.",
    ]


def _outlook(findings: Findings) -> str:
    """How many more documents the next target would take."""
    method = (contenders(findings) or list(findings.curves))[0]
    curve, targets = findings.curves[method], findings.settings.report.targets
    last = f"At {curve.budgets[-1]} documents {METHODS[method].title} reached {curve.means[-1]:.1%}"
    beyond = [target for target in targets if curve.documents_needed(target).relation == ">"]
    if not beyond:
        return f"{last}, and every target had been met."
    target = f"{100 * beyond[0]:g}%"
    if len(curve.budgets) < 3:
        return f"{last}; estimating what {target} would take needs three budgets or more."
    if (estimate := curve.extrapolate(beyond[0])) is None:
        return f"{last}; its curve gives no sign that more documents would soon bring {target}."
    outlook = f"{last}; by a rough extrapolation, {target} would take"
    if (more := estimate - findings.size("train")) < 1:
        return f"{outlook} no more than the {findings.size('train'):,} in the training pool."
    rounded = round(float(f"{more:.1g}"))
    return f"{outlook} about {rounded:,} more than the {findings.size('train'):,} in the pool."

"""Figures as they are shown, and the tables that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass

from marklearn.study.protocol.statistics import Curve, Gain

BLANK = "–"
GAIN_COLUMNS = ("Gain, points", "t", "p", "p, Holm")


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


def number(value: float | None, style: str) -> str:
    return BLANK if value is None else format(value, style)


def means_with_errors(curve: Curve) -> list[str]:
    return [
        f"{100 * mean:.1f}" + ("" if error is None else f" ± {100 * error:.1f}")
        for mean, error in zip(curve.means, curve.standard_errors, strict=True)
    ]


def p_value(p: float | None, alpha: float) -> str:
    if p is None:
        return "undefined"
    return ("< 0.001" if p < 0.001 else f"{p:.3f}") + (" *" if p < alpha else "")


def gain_cells(gain: Gain, alpha: float) -> list[str]:
    """Format a gain as the cells under GAIN_COLUMNS."""
    tests = (p_value(p, alpha) for p in (gain.p, gain.p_holm))
    return [f"{100 * gain.absolute:+z.1f}", number(gain.t, "z.2f"), *tests]


def verdict(p: float | None, alpha: float, seeds: int, of: str = "gain") -> str:
    if p is None:
        cause = "there is one seed" if seeds == 1 else "every seed gives the same difference"
        return f"no t-test is possible, since {cause}"
    if p < alpha:
        return f"a significant {of}, {'p < 0.001' if p < 0.001 else f'p = {p:.3f}'}"
    return f"no significant {of}, p = {p:.3f}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

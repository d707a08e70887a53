"""Figures as they are shown, and the tables that hold them."""

from collections.abc import Sequence
from dataclasses import dataclass

from marklearn.study.protocol.statistics import Curve, Gain

BLANK = "–"
GAIN_COLUMNS = ("Gain, points", "Interval", "t", "p", "p, Holm")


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


def interval(low: float | None, high: float | None, style: str = ".1f") -> str:
    return BLANK if low is None or high is None else f"{100 * low:{style}} to {100 * high:{style}}"


def level(alpha: float) -> str:
    return f"{100 * (1 - alpha):g}%"


def p_value(p: float | None, alpha: float) -> str:
    if p is None:
        return "undefined"
    return ("< 0.001" if p < 0.001 else f"{p:.3f}") + (" *" if p < alpha else "")


def gain_cells(gain: Gain, alpha: float) -> list[str]:
    """Format a gain as the cells under GAIN_COLUMNS."""
    tests = (p_value(p, alpha) for p in (gain.p, gain.p_holm))
    return [
        f"{100 * gain.absolute:+z.1f}",
        interval(gain.low, gain.high, "+z.1f"),
        number(gain.t, "z.2f"),
        *tests,
    ]


def verdict(p: float | None, alpha: float, seeds: int, of: str = "gain") -> str:
    if p is None:
        cause = "there is one seed" if seeds == 1 else "every seed gives the same difference"
        return f"no t-test is possible, since {cause}"
    return f"{'a' if p < alpha else 'no'} significant {of}, {_p_is(p)}"


def gain_verdict(gain: Gain, alpha: float, seeds: int) -> str:
    """Say whether a gain holds, with every figure that decides that."""
    if gain.p is None or gain.p_holm is None:
        return verdict(None, alpha, seeds)
    said = "a significant gain" if gain.holds(alpha) else "no significant gain"
    if gain.p_holm < alpha and not gain.holds(alpha):
        said = "a gain on this test set that may not hold on another"
    said += f": {_p_is(gain.p)}"
    if _p_is(gain.p_holm) != _p_is(gain.p):
        said += f", and {_p_is(gain.p_holm)} after Holm’s adjustment"
    if gain.low is not None:
        said += f"; {level(alpha)} interval {interval(gain.low, gain.high, '+z.1f')} points"
    return said


def _p_is(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

"""The annotation page's order of documents, against a random one."""

from dataclasses import dataclass, replace
from typing import Any

from marklearn.study.method_table import METHODS
from marklearn.study.protocol.plan import ORDERS
from marklearn.study.protocol.statistics import Curve, gains
from marklearn.study.report import formatting
from marklearn.study.report.figure import GREY, Line, method_line
from marklearn.study.report.findings import Findings
from marklearn.study.report.formatting import GAIN_COLUMNS, Table
from marklearn.study.report.panels import Panel, gain_columns


@dataclass(frozen=True)
class _Race:
    method: str
    active: Curve
    random: Curve

    @classmethod
    def of(cls, findings: Findings, method: str, on_validation: bool = False) -> "_Race":
        return cls(method, *(findings.curve(method, order, on_validation) for order in ORDERS))

    @property
    def target(self) -> float:
        return self.random.means[-1]


def panel(findings: Findings) -> Panel | None:
    races = [_Race.of(findings, method) for method in findings.settings.experiments.selection]
    if not races:
        return None
    lines = []
    for race in races:
        line = method_line(findings, race.method, race.active)
        colour = line.colour if len(races) > 1 else GREY
        lines += [
            replace(line, title=f"{line.title}, selected", dashes="-"),
            Line(f"{line.title}, at random", race.random, colour, line.marker, "--"),
        ]
    return Panel(
        name="selection",
        title="Which documents to label",
        answer=[sentence for race in races for sentence in _answer(race, findings.measure)],
        lines=lines,
        horizontal="Training documents",
        tables=[_table(race, findings.settings.report.alpha) for race in races],
        note=(
            "Selection starts from nothing and takes one document at a time as the annotation page "
            "does, refitting after each without validation; the corpus supplies its label and "
            "rationales. Unlike the learning curves’, the random order is not balanced by class."
        ),
        rows=[row for race in races for row in _rows(race, findings)],
    )


def _answer(race: _Race, measure: str) -> list[str]:
    last = race.random.budgets[-1]
    needed, by_chance = (each.documents_needed(race.target) for each in (race.active, race.random))
    bound = {"=": "", "≤": "at most ", ">": "more than "}[needed.relation]
    sentences = [
        f"Selecting its own, {METHODS[race.method].title} needed {bound}{needed.documents:.0f} "
        f"documents to reach the {race.target:.1%} {measure} of {last} random ones."
    ]
    # On a flat curve, a saving says little about the order.
    if round(by_chance.documents) < last:
        sentences.append(f"Random order itself first reached that with {by_chance}.")
    return sentences


def _table(race: _Race, alpha: float) -> Table:
    active, random = map(formatting.means_with_errors, (race.active, race.random))
    rows = [
        [gain.budget, active[i], random[i], *formatting.gain_cells(gain, alpha)]
        for i, gain in enumerate(gains(race.active, race.random, alpha))
    ]
    columns = ["Documents", "Selected", "At random", *GAIN_COLUMNS]
    return Table(columns, rows, METHODS[race.method].title)


def _rows(race: _Race, findings: Findings) -> list[dict[str, Any]]:
    # The validation figures are there to choose a strategy on.
    key, held_out = findings.measure_key, _Race.of(findings, race.method, on_validation=True)
    return [
        {
            "method": race.method,
            "budget": gain.budget,
            f"active_{key}": race.active.means[i],
            f"random_{key}": race.random.means[i],
            **gain_columns(gain),
            f"active_validation_{key}": held_out.active.means[i],
            f"random_validation_{key}": held_out.random.means[i],
        }
        for i, gain in enumerate(gains(race.active, race.random, findings.settings.report.alpha))
    ]

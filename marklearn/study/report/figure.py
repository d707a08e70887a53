"""The report's figures: SVG for its page, and files for a paper."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from marklearn.study.method_table import METHODS
from marklearn.study.protocol.statistics import Curve
from marklearn.study.report import published as paper
from marklearn.study.report.findings import Findings, Group
from marklearn.tracking.runs import COLOURS

GREY = "#444444"
_FILE_COLOURS = ("#000000", "#8c564b", "#7f7f7f", "#6a3d9a")
_MARKERS = "os^DvP"


@dataclass(frozen=True)
class Line:
    title: str
    # Its budgets are the horizontal axis.
    curve: Curve
    colour: str
    marker: str = "o"
    dashes: str = "-"


def method_line(findings: Findings, method: str, curve: Curve) -> Line:
    """Style a method's line, as no other in its figure is styled.

    Twins share a colour, and the one without highlights is dashed. A shared twin is grey.
    """
    title = METHODS[method].title
    if method in findings.files:
        index = findings.files.index(method)
        turn, colour = divmod(index, len(_FILE_COLOURS))
        return Line(title, curve, _FILE_COLOURS[colour], _MARKERS[turn - 1] * bool(turn), "-.")
    group = next(each for each in findings.groups if method in each.methods)
    learners = [name for name in group.methods if name not in findings.files]
    twins = [findings.settings.train.twin(name) for name in learners]
    shared = [name for name in learners if twins.count(name) > 1]
    dashes = "-" if METHODS[method].uses_rationales else "--"
    if shared[:1] == [method]:
        return Line(title, curve, GREY, "X", dashes)
    # The twin of one method has that method's colour, unless both are drawn solid.
    follows = {
        twin: name
        for name, twin in zip(learners, twins, strict=True)
        if twin in learners and twin not in shared and not METHODS[twin].uses_rationales
    }
    coloured = [name for name in learners if name not in (*follows, *shared[:1])]
    turn, index = divmod(coloured.index(follows.get(method, method)), len(COLOURS))
    return Line(title, curve, COLOURS[index], _MARKERS[(index + turn) % len(_MARKERS)], dashes)


def learning_curves(findings: Findings, group: Group) -> list[Line]:
    lines = {name: method_line(findings, name, findings.curves[name]) for name in group.methods}
    # No further than it takes to cover our budgets.
    reach = bisect_left(paper.BUDGETS, findings.plan.budgets[-1]) + 1
    for title, method in paper.COUNTERPARTS.items():
        if group.published and method in lines:
            values = np.array(group.published.accuracy[title])[:reach, None] / 100
            curve = Curve(paper.BUDGETS[:reach], values)
            lines[title] = Line(f"Paper: {title}", curve, lines[method].colour, "", ":")
    return list(lines.values())


def chart(
    folder: Path, findings: Findings, name: str, lines: Sequence[Line], horizontal: str
) -> str:
    """Write the figure to the folder as SVG and PDF, and return it as an element of a page."""
    figure = Figure(figsize=(8.6, 4.2 if len(lines) > 3 else 3.4), layout="constrained")
    axes = figure.subplots()
    for line in lines:
        places, means = line.curve.budgets, 100 * np.array(line.curve.means)
        errors = 100 * np.array([error or 0 for error in line.curve.standard_errors])
        style = f"{line.marker}{line.dashes}"
        axes.plot(places, means, style, color=line.colour, markersize=4)
        axes.fill_between(
            places, means - errors, means + errors, color=line.colour, alpha=0.1, linewidth=0
        )
    axes.set(xlabel=horizontal, ylabel=f"Test {findings.measure} (%)")
    # Inside the figure, so that a copy of it keeps the mark.
    axes.set_title(findings.mark, loc="left", fontsize="medium", color=GREY, parse_math=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    # Named here, since a title of the user's may start with _ or hold a $.
    titles = [line.title.replace("$", r"\$") for line in lines]
    figure.legend(axes.lines, titles, loc="outside right upper", frameon=False, handlelength=2.8)

    folder.mkdir(exist_ok=True)
    svg, pdf = (folder / f"{findings.name}.{name}.{kind}" for kind in ("svg", "pdf"))
    # A fixed salt and no metadata, so that the same results give the same bytes. Journals refuse
    # the default Type 3 fonts.
    settings: Any = {"svg.hashsalt": findings.name, "svg.fonttype": "none", "pdf.fonttype": 42}
    with matplotlib.rc_context(settings):
        figure.savefig(svg, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
        figure.savefig(pdf, metadata=dict.fromkeys(("CreationDate", "Creator", "Producer")))
    drawn = svg.read_text(encoding="utf-8")
    return drawn[drawn.index("<svg") :]

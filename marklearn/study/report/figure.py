"""The report's figures, as SVG."""

import io
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from marklearn.study.method import AUTO_PLAIN, METHODS
from marklearn.study.protocol.statistics import Curve
from marklearn.study.report import published as paper
from marklearn.study.report.findings import Findings, Group

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#e69f00", "#d55e00", "#56b4e9")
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


def method_line(method: str, curve: Curve) -> Line:
    """Style a method's line. Twins share a colour, and the one without highlights is dashed.

    A shared twin is grey. The style follows the method, so it is the same in every report.
    """
    if method == AUTO_PLAIN:
        return replace(method_line("auto", curve), title=METHODS[method].title, dashes="--")
    title, on_sentences = METHODS[method].title, METHODS[method].reads == "sentences"
    highlighted = [
        name
        for name, each in METHODS.items()
        if each.uses_rationales and (each.reads == "sentences") == on_sentences
    ]
    claimants = [name for name in highlighted if method in (name, METHODS[name].twin)]
    if len(claimants) != 1:
        return Line(title, curve, GREY, "X", "--")
    index = highlighted.index(claimants[0]) % len(COLOURS)
    return Line(title, curve, COLOURS[index], _MARKERS[index], "-" if method in claimants else "--")


def learning_curves(findings: Findings, group: Group) -> str:
    lines = {method: method_line(method, findings.curves[method]) for method in group.methods}
    for name, colour in zip(findings.files, cycle(_FILE_COLOURS)):
        lines[name] = replace(lines[name], colour=colour, marker="", dashes="-.")
    # No further than it takes to cover our budgets.
    reach = bisect_left(paper.BUDGETS, findings.plan.budgets[-1]) + 1
    for title, method in paper.COUNTERPARTS.items():
        if group.published and method in lines:
            values = np.array(group.published.accuracy[title])[:reach, None] / 100
            curve = Curve(paper.BUDGETS[:reach], values)
            lines[title] = Line(f"Paper: {title}", curve, lines[method].colour, "", ":")
    return chart(findings, list(lines.values()), "Training documents")


def chart(findings: Findings, lines: Sequence[Line], horizontal: str) -> str:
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

    svg = io.StringIO()
    # A fixed salt and no metadata, so that the same results give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": findings.name, "svg.fonttype": "none"}):
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return svg.getvalue()[svg.getvalue().index("<svg") :]

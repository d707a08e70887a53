"""The learning curves, as SVG."""

import io

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from marklearn.learners import METHODS
from marklearn.study import published as paper
from marklearn.study.report.findings import Findings

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#d55e00", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^DvPX"


def learning_curves(findings: Findings) -> str:
    figure = Figure(figsize=(8.6, 4.2), layout="constrained")
    axes = figure.subplots()
    # By the method and not by its place in this study, so it looks the same in every report.
    styles = {name: index % len(_COLOURS) for index, name in enumerate(METHODS)}
    for method, curve in findings.curves.items():
        colour, marker = _COLOURS[styles[method]], _MARKERS[styles[method]]
        means = 100 * np.array(curve.means)
        errors = 100 * np.array([error or 0 for error in curve.standard_errors])
        title = METHODS[method].title
        axes.plot(curve.budgets, means, color=colour, marker=marker, markersize=4, label=title)
        axes.fill_between(
            curve.budgets, means - errors, means + errors, color=colour, alpha=0.12, linewidth=0
        )
    if findings.published:
        for title, method in paper.COUNTERPARTS.items():
            values, colour = findings.published.accuracy[title], _COLOURS[styles[method]]
            axes.plot(paper.BUDGETS, values, "--", color=colour, lw=1, label=f"Paper: {title}")
    axes.set(xlabel="Training documents", ylabel="Test accuracy (%)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)

    svg = io.StringIO()
    # A fixed salt and no metadata, so that the same results give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": findings.name, "svg.fonttype": "none"}):
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return svg.getvalue()[svg.getvalue().index("<svg") :]

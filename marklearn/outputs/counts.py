"""A pile's counts as JSON, as a table, and as a plot."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marklearn.files import atomic_file, write_csv
from marklearn.model.counts import Counts, PileCounts
from marklearn.outputs.writers import replacing
from marklearn.terminal import one_line

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_MOST_TICKS = 24


def as_json(counts: PileCounts) -> dict[str, Any]:
    """Map each class to its figures, with those of any groups under "by"."""
    result = {}
    for index, name in enumerate(counts.classes):
        by = {group: _figures(own, index) for group, own in counts.groups.items()}
        result[name] = _figures(counts.total, index) | ({"by": by} if by else {})
    return result


def as_rows(counts: PileCounts) -> Iterator[dict[str, Any]]:
    """Yield a row for each class in the whole pile, and then in each group."""
    for group, own in [("(all)", counts.total), *counts.groups.items()]:
        sizes = {"documents": own.documents, "checked": own.checked}
        for index, name in enumerate(counts.classes):
            yield {"group": group, "class": name, **_figures(own, index), **sizes}


def write_table(counts: PileCounts, path: Path) -> None:
    rows = [*as_rows(counts)]
    with replacing(path):
        write_csv(path, [*rows[0]], rows)


def write_plot(counts: PileCounts, path: Path) -> None:
    """Draw a panel for each class with its count in each group, or one panel of the classes."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    by_class = as_json(counts)
    panels = {name: own["by"] for name, own in by_class.items() if "by" in own} or {"": by_class}
    columns = math.ceil(math.sqrt(len(panels) / 1.5))
    rows = math.ceil(len(panels) / columns)
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(1.5 + 4 * columns, 1.5 + 2.2 * rows), layout="constrained")
        for place, (title, bars) in enumerate(panels.items(), start=1):
            axes = figure.add_subplot(rows, columns, place)
            places, figures = range(len(bars)), bars.values()
            axes.bar(places, [each["estimate"] for each in figures], color="#56b4e9")
            if counts.total.interval is not None:
                low, high = ([each[end] for each in figures] for end in ("low", "high"))
                axes.vlines(places, low, high, color="#222222")
            step = math.ceil(len(bars) / _MOST_TICKS)
            ticks = [one_line(name)[:24] for name in bars][::step]
            axes.set_xticks(places[::step], ticks, rotation=40, ha="right", rotation_mode="anchor")
            axes.set_title(one_line(title)[:48], loc="left")
            axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
            axes.spines[["top", "right"]].set_visible(False)
        lines = "" if counts.total.interval is None else ", with 95% intervals"
        source = f"{counts.total.checked:,}" if counts.total.checked else "none"
        figure.suptitle(f"Estimated documents{lines} ({source} checked)")
        with replacing(path), atomic_file(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)


def _figures(counts: Counts, index: int) -> dict[str, int | None]:
    low, high = (None, None) if counts.interval is None else counts.interval[:, index].tolist()
    estimate, tally = int(counts.estimate[index]), int(counts.tally[index])
    return {"estimate": estimate, "low": low, "high": high, "tally": tally}

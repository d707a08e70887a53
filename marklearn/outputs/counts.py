"""A pile's counts in words, as JSON, as a table, and as a plot."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marklearn.files import atomic_file, write_csv
from marklearn.model.counts import NOT_SAMPLED, UNANSWERED, UNREAD, Counts, PileCounts
from marklearn.outputs.writers import replacing
from marklearn.terminal import counted, one_line, table, wrapped

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_MOST_TICKS = 24
_SAMPLE_SIZES = (100, 400)
_LINES = {
    UNREAD: "What could not be read in full is in no class's count.",
    UNANSWERED: "Documents without an answer are in the estimates, and in no class's tally.",
    NOT_SAMPLED: "The check sample left out what the model had learnt, so that is in no class's "
    "count. To count it by its own labels, pass them with --labelled.",
}


def as_text(counts: PileCounts, by: str | None) -> str:
    heads = {"group": by, "class": "Class", "estimate": "Estimate", "low": "95% interval"}
    heads |= {"tally": "Tally", "documents": "Of documents", "checked": "Checked"}
    hidden = () if counts.total.checked else ("estimate", "low", "checked")
    columns = {key: head for key, head in heads.items() if head and key not in hidden}

    def cell(row: dict[str, Any], key: str) -> str:
        if row[key] is None or isinstance(row[key], str):
            return "–" if row[key] is None else row[key]
        return f"{row['low']:,}–{row['high']:,}" if key == "low" else f"{row[key]:,}"

    rows = ([cell(row, key) for key in columns] for row in as_rows(counts))
    return f"{table([*columns.values()], rows)}\n\n{wrapped(basis(counts))}"


def basis(counts: PileCounts) -> str:
    """Say what the figures rest on."""
    total = counts.total
    if not total.checked:
        said = "This is the tally of the predictions, errors included, and not the true counts."
        unread = [_LINES[UNREAD]] * (UNREAD in total.lines)
        return " ".join([said, _offer(total.documents - total.lines.get(UNREAD, 0)), *unread])
    outside = f"{counts.outside:,} of them are not in the pile: they are taken to be like it."
    sentences = [
        f"The tally is corrected by {counted(total.checked, 'checked document')}. The intervals "
        "hold 95% of the time if those were drawn at random from the pile.",
        *[outside] * bool(counts.outside),
        *(_LINES[name] for name in total.lines),
    ]
    return " ".join(sentences)


def _offer(size: int) -> str:
    """Say what a checked sample would give, even if the predictions were no help."""
    sizes = [each for each in _SAMPLE_SIZES if each < size]
    reach = [f"±{0.98 * size * (1 / each - 1 / size) ** 0.5:,.0f}" for each in sizes]
    if not sizes:
        return "Check them all for exact counts, or half for an interval, and pass --checked."
    more = f", and {sizes[1]} within {reach[1]}" if len(sizes) > 1 else ""
    return (
        f"{sizes[0]} checked documents would give each count a 95% interval within about "
        f"{reach[0]}{more}. Label them at random, and pass them with --checked."
    )


def as_json(counts: PileCounts) -> dict[str, Any]:
    """Map each class to its figures, with those of any groups under "by"."""
    result = {}
    for index, name in enumerate([*counts.classes, *counts.total.lines]):
        by = {group: _figures(own, index) for group, own in counts.groups.items()}
        result[name] = _figures(counts.total, index) | ({"by": by} if by else {})
    return result


def as_rows(counts: PileCounts) -> Iterator[dict[str, Any]]:
    """Yield a row for each class in the whole pile, and then in each group."""
    for group, own in [("(all)", counts.total), *counts.groups.items()]:
        sizes = {"documents": own.documents, "checked": own.checked}
        for index, name in enumerate([*counts.classes, *own.lines]):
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
            heights = [it["tally" if it["estimate"] is None else "estimate"] for it in figures]
            axes.bar(places, heights, color="#56b4e9")
            low, high = ([each[end] or 0 for each in figures] for end in ("low", "high"))
            axes.vlines(places, low, high, color="#222222")
            step = math.ceil(len(bars) / _MOST_TICKS)
            ticks = [one_line(name)[:24] for name in bars][::step]
            axes.set_xticks(places[::step], ticks, rotation=40, ha="right", rotation_mode="anchor")
            axes.set_title(one_line(title)[:48], loc="left")
            axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
            axes.spines[["top", "right"]].set_visible(False)
        estimated = f"Estimated documents, with 95% intervals ({counts.total.checked:,} checked)"
        figure.suptitle(estimated if counts.total.checked else "Tally of the predictions")
        with replacing(path), atomic_file(path) as draft:
            figure.savefig(draft, format=path.suffix[1:].lower(), dpi=130)


def _figures(counts: Counts, index: int) -> dict[str, int | None]:
    """Return the figures of a class, or of one of the lines that follow the classes."""
    figures: list[int | None] = [None] * 3
    if counts.estimate is not None and counts.interval is not None and index < len(counts.tally):
        figures = [int(counts.estimate[index]), *counts.interval[:, index].tolist()]
    tally = int([*counts.tally, *counts.lines.values()][index])
    return dict(zip(("estimate", "low", "high", "tally"), [*figures, tally], strict=True))

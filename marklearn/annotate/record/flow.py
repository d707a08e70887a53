"""The identification and screening part of the PRISMA 2020 flow diagram."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path
from textwrap import wrap
from typing import Any, Self

from marklearn.annotate.record.methods import PRISMA, is_finished
from marklearn.annotate.screening import progress_of
from marklearn.files import atomic_file
from marklearn.project.review import Review, read_review
from marklearn.screening.stopping import Progress
from marklearn.terminal import one_line

FLOW_SUFFIXES = (".svg", ".pdf", ".png")
_SEARCHES_LISTED, _NAME_CHARACTERS = 12, 34
# In points. The width is that of a journal's page.
_WIDTH, _BOX_WIDTH, _LEFT, _RIGHT = 480, 205, 34, 271
_FONT, _LINE, _PADDING, _GAP, _BAND = 9, 12, 9, 24, 20
_LINE_CHARACTERS, _NOTE_CHARACTERS = 40, 110
# Text stays text, for an editor and for a publisher, and "$" in a file's name opens no formula.
_SETTINGS: Any = {"svg.fonttype": "none", "pdf.fonttype": 42, "text.parse_math": False}


@dataclass(frozen=True)
class Flow:
    """The diagram's words. Each row has a box and perhaps one beside it, as lists of lines."""

    rows: list[tuple[list[str], list[str]]]
    notes: list[str]

    @classmethod
    def of(cls, review: Review, progress: Progress) -> Self:
        unscreened, is_done = review.total - progress.read, is_finished(review, progress)
        searches = [(each.name, each.identified) for each in review.searches]
        if len(searches) > _SEARCHES_LISTED:
            rest = searches[_SEARCHES_LISTED - 1 :]
            searches[-len(rest) :] = [(f"{len(rest)} more files", sum(n for _, n in rest))]
        identified = [
            "Records identified from:",
            _count("Databases and registers", review.identified),
            *(_count(f"  {_shortened(one_line(name))}", count) for name, count in searches),
        ]
        removed = [
            "Records removed before screening:",
            _count("Duplicate records removed", review.duplicates),
            _count("Records marked as ineligible by automation tools", unscreened * is_done),
            _count("Records removed for other reasons", sum(review.left_out.values())),
        ]
        notes = [f"Template: {PRISMA} CC BY 4.0."]
        if not is_done:
            removed.append(_count("Records not yet screened", unscreened))
            notes.insert(0, "Screening is not finished.")
        elif unscreened:
            notes.insert(
                0,
                "The records marked as ineligible are those that were left unscreened when the "
                "stopping rule was met. All records excluded were excluded by a person.",
            )
        screened = [_count("Records screened", progress.read)]
        excluded = [_count("Records excluded", progress.read - progress.found)]
        sought = [_count("Reports sought for retrieval", progress.found)]
        return cls([(identified, removed), (screened, excluded), (sought, [])], notes)

    def drawn(self, format: str) -> bytes:
        """Return the picture as "svg", whose text can be edited, "pdf" or "png"."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure
        from matplotlib.patches import Rectangle

        rows = [[_wrapped(box) for box in row] for row in self.rows]
        heights = [max(map(len, row)) * _LINE + 2 * _PADDING for row in rows]
        tops = [_BAND + 14 + sum(heights[:n]) + n * _GAP for n in range(len(rows) + 1)]
        notes = [line for each in self.notes for line in wrap(each, _NOTE_CHARACTERS)]
        height = tops[-1] + len(notes) * (_LINE - 2)
        figure = Figure((_WIDTH / 72, height / 72))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(height, 0))
        axes.set_axis_off()

        def band(x: float, y: float, width: float, depth: float, text: str, colour: str) -> None:
            axes.add_patch(Rectangle((x, y), width, depth, color=colour))
            style = {"weight": "bold", "rotation": 90 * (depth > width), "size": _FONT}
            axes.text(x + width / 2, y + depth / 2, text, style, ha="center", va="center")

        def arrow(start: tuple[float, float], end: tuple[float, float]) -> None:
            style = {"arrowstyle": "-|>", "color": "black", "shrinkA": 0, "shrinkB": 0, "lw": 0.8}
            axes.annotate("", end, start, arrowprops=style)

        with rc_context(_SETTINGS), warnings.catch_warnings():
            # A file's name may hold letters that the font lacks.
            warnings.filterwarnings("ignore", "Glyph")
            heading = "Identification of studies via databases and registers"
            band(_LEFT, 4, _RIGHT + _BOX_WIDTH - _LEFT, _BAND, heading, "#ffc000")
            band(4, tops[0], _BAND, heights[0], "Identification", "#9dc3e6")
            band(4, tops[1], _BAND, tops[-1] - _GAP - tops[1], "Screening", "#9dc3e6")
            for boxes, top, depth in zip(rows, tops, heights, strict=False):
                for x, lines in zip((_LEFT, _RIGHT), filter(None, boxes), strict=False):
                    axes.add_patch(Rectangle((x, top), _BOX_WIDTH, depth, fill=False, lw=0.8))
                    for n, line in enumerate(lines):
                        indent = 4 * (len(line) - len(line.lstrip()))
                        y = top + (depth - len(lines) * _LINE) / 2 + n * _LINE + _FONT
                        axes.text(x + _PADDING + indent, y, line.strip(), size=_FONT)
                if boxes[1]:
                    middle, centre = top + depth / 2, _LEFT + _BOX_WIDTH / 2
                    arrow((_LEFT + _BOX_WIDTH, middle), (_RIGHT, middle))
                    arrow((centre, top + depth), (centre, top + depth + _GAP))
            for n, line in enumerate(notes):
                axes.text(_LEFT, tops[-1] - 6 + n * (_LINE - 2), line, size=_FONT - 2)
            figure.savefig(picture := io.BytesIO(), format=format, dpi=600, facecolor="white")
        return picture.getvalue()


def write_flow(path: Path, output: Path) -> None:
    """Draw the diagram in the format of the output's suffix, one of FLOW_SUFFIXES."""
    review = read_review(path)
    picture = Flow.of(review, progress_of(review)).drawn(output.suffix.lower().lstrip("."))
    with atomic_file(output) as draft:
        draft.write_bytes(picture)


def _count(what: str, count: int) -> str:
    return f"{what} (n = {count:,})"


def _shortened(name: str) -> str:
    half = _NAME_CHARACTERS // 2 - 1
    return name if len(name) <= _NAME_CHARACTERS else f"{name[:half]}…{name[-half:]}"


def _wrapped(box: list[str]) -> list[str]:
    """Wrap a box's lines, with those below a heading indented, and no count cut in two."""
    lines = []
    for n, line in enumerate(box):
        indent = " " * (2 * bool(n) + len(line) - len(line.lstrip()))
        whole = line.strip().replace("(n = ", "(n\0=\0")
        lines += wrap(whole, _LINE_CHARACTERS, initial_indent=indent, subsequent_indent=indent)
    return [line.replace("\0", " ") for line in lines]

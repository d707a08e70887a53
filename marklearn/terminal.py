"""Users' text and tables on a terminal."""

import re
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

# Escape sequences and direction overrides would act on the terminal, not show in it.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"[-–+≤>±%.,\d ]*")


def one_line(value: object) -> str:
    return _CONTROLS.sub("�", re.sub(r"\s+", " ", str(value)))


def table(columns: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: figures to the right, words to the left."""
    padded = []
    for column in zip(columns, *rows, strict=True):
        cells = [one_line(cell) for cell in column]
        width, is_figures = max(map(cell_len, cells)), all(map(_FIGURE.fullmatch, cells[1:]))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = zip(cells, gaps, strict=True)
        padded.append([gap + cell if is_figures else cell + gap for cell, gap in pairs])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))

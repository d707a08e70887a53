"""The experiments' parts of the report. Each module gives a panel, or None while it is off."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from marklearn.study.protocol.statistics import Gain
from marklearn.study.report.figure import Line
from marklearn.study.report.formatting import Table


@dataclass(frozen=True)
class Panel:
    # Of its CSV file.
    name: str
    title: str
    # Sentences, which the terminal's summary has too.
    answer: Sequence[str]
    tables: Sequence[Table]
    note: str
    # Unrounded, for the CSV file.
    rows: Sequence[Mapping[str, Any]]
    lines: Sequence[Line] = ()
    horizontal: str = ""


def gain_columns(gain: Gain | None) -> dict[str, float | None]:
    """Return a gain's columns in a row of the CSV file."""
    fields = {"gain": "absolute"} | {name: name for name in ("t", "p", "p_holm", "low", "high")}
    return {column: getattr(gain, field, None) for column, field in fields.items()}

"""Grouping documents by one of their columns. Dates are grouped by month."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

import numpy as np

from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Document
from marklearn.errors import InputError, suggest

BLANK = "(blank)"
_MOST_GROUPS = 200
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y")


def value_of(document: Document, column: str | None) -> str | None:
    """Return the document's value in the column, or None if it has no such column."""
    for key, value in document.extra.items():
        if column is not None and text_key(key) == text_key(column):
            return "" if value is None else " ".join(str(value).split())
    return None


def no_such_column(column: str, example: Document) -> InputError:
    advice = suggest(column, example.extra) if example.extra else "It has none to count by."
    return InputError(f'--by: the pile has no column "{column}". {advice}')


def grouped(values: Sequence[str | None], column: str, size: int) -> tuple[list[str], np.ndarray]:
    """Return the groups of the first `size` values, in order, and each value's place among them.

    Spellings that differ only in case are one group. A later value of no such group gets −1.
    """
    distinct = [*dict.fromkeys(filter(None, values))]
    spellings: dict[str, str] = {}
    names = _months(distinct, column) or {
        value: spellings.setdefault(text_key(value), value) for value in distinct
    }
    named = [names.get(value or "", BLANK) for value in values]
    groups = sorted(set(named[:size]), key=_natural)
    if len(groups) > _MOST_GROUPS:
        raise InputError(
            f'--by: the column "{column}" has {len(groups):,} different values, and the limit is '
            f"{_MOST_GROUPS}. Name a column of categories, or of dates such as 2026-03-31."
        )
    places = {name: place for place, name in enumerate(groups)}
    codes = np.array([places.get(name, -1) for name in named])
    codes[[index for index in range(size, len(values)) if values[index] is None]] = -1
    return groups, codes


def _months(values: Sequence[str], column: str) -> dict[str, str]:
    """Return each value's month, or nothing unless all are dates of one form."""
    parsers: list[Callable[[str], datetime]] = [*map(_day_parser, _DAYS), parsedate_to_datetime]
    readings = set()
    for parse in parsers:
        with suppress(ValueError):
            readings.add(tuple(f"{parse(value):%Y-%m}" for value in values))
    if len(readings) > 1:
        raise InputError(
            f'--by: the dates in the column "{column}", such as {values[0]}, can be read with the '
            "day or the month first. Write them as 2026-03-31."
        )
    return dict(zip(values, readings.pop(), strict=True)) if readings else {}


def _day_parser(form: str) -> Callable[[str], datetime]:
    return lambda value: datetime.strptime(re.split("[ T,]", value)[0], form)


def _natural(name: str) -> tuple[bool, list[str]]:
    """Order "week 2" before "week 10", and blanks last."""
    return name == BLANK, [part.zfill(20) for part in re.split(r"(\d+)", text_key(name))]

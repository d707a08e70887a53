"""What people type into one cell of a table."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

from marklearn.corpus.phrases import occurrences

_NOTHING = {"", "-", "n/a", "#n/a"}
_OPENING, _CLOSING = '["“„«]', '["”“»]'
_BETWEEN_QUOTES = re.compile(rf"{_CLOSING}[\s,;|/]*(?:and\s*)?{_OPENING}")
_QUOTED = re.compile(rf"{_OPENING}(.*){_CLOSING}[,;.]?", re.DOTALL)
_SEPARATORS = (r"[\r\n]+", r"[\r\n|]+", r"[\r\n|;]+", r"[\r\n|;,]+")
_LONGEST_LITERAL = 100_000


def scalar(cell: Any, role: str) -> Any:
    """The cell as its role needs it: a spreadsheet turns typed text into numbers and dates."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if role in ("id", "label") and isinstance(cell, int):
        return cell
    text = "" if cell is None else str(cell)
    listed = as_list(text.strip()) if role == "label" else None
    if listed is not None and all(isinstance(each, str | int | float) for each in listed):
        return listed
    # Data frames write the class 1 as 1.0 in a column that has gaps.
    whole = re.fullmatch(r"\s*(-?\d+)[.,]0+\s*", text) if role == "label" else None
    return whole[1] if whole else text


def rationales(cell: str, text: str) -> list[Any]:
    """The phrases or offsets that a cell lists."""
    cell = cell.strip()
    if cell.casefold() in _NOTHING:
        return []
    if cell in text:
        return [cell]
    if (listed := as_list(cell)) is not None:
        return listed
    # A phrase can hold a quote or a separator itself, so the text decides where to cut.
    readings = [[cell]]
    if quoted := _QUOTED.fullmatch(cell):
        readings = [_BETWEEN_QUOTES.split(quoted[1]), [quoted[1]], [cell]]
    readings += [[_unquoted(part) for part in re.split(each, cell)] for each in _SEPARATORS]
    # Where every reading has a phrase that is missing, the error names the shortest such.
    return min(readings, key=lambda phrases: _characters_missing(phrases, text))


def as_list(cell: str) -> list[Any] | None:
    """A list as JSON writes it, or as pandas does."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    if len(cell) <= _LONGEST_LITERAL:
        failures = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*failures), warnings.catch_warnings(action="ignore"):
            value = json.loads(json.dumps(ast.literal_eval(cell)))
            return value if isinstance(value, list) else None
    return None


def _unquoted(phrase: str) -> str:
    match = _QUOTED.fullmatch(phrase.strip()) or re.fullmatch(r"['‘](.*)['’]", phrase.strip())
    return match[1] if match else phrase


def _characters_missing(phrases: list[str], text: str) -> int:
    return sum(len(phrase.strip()) for phrase in phrases if not occurrences(text, phrase))

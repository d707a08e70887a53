"""Rows of cells become records, whatever kind of file they came from."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

from marklearn.corpus.readers.parsing import columns
from marklearn.corpus.readers.parsing.highlights import bracketed
from marklearn.corpus.readers.parsing.shapes import Located, Record, with_extras, without
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.corpus.words import occurrences
from marklearn.errors import InputError, error_context
from marklearn.files import plain_text

_NOTHING = {"", "-", "n/a", "#n/a"}
_OPENING, _CLOSING = '["“„«]', '["”“»]'
_BETWEEN_QUOTES = re.compile(rf"{_CLOSING}[\s,;|/]*(?:and\s*)?{_OPENING}")
_QUOTED = re.compile(rf"{_OPENING}(.*){_CLOSING}[,;.]?", re.DOTALL)
_SEPARATORS = (r"[\r\n]+", r"[\r\n|]+", r"[\r\n|;]+", r"[\r\n|;,]+")
_LONGEST_LITERAL = 100_000
# A row's number, as a spreadsheet shows it, and its cells.
Row = tuple[int, Sequence[Any]]
ROWS_SEARCHED = 30
# The score of a row that is a header beyond doubt.
SURE = 2


def scalar(cell: Any, role: str) -> Any:
    """Convert a cell to its role's type. Spreadsheets turn typed text into numbers and dates."""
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


def cell_rationales(cell: str, text: str) -> list[Any]:
    """Return the phrases or offsets that a cell lists."""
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
    """Parse a list in JSON's or Python's notation. Any other cell gives None."""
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


@dataclass(frozen=True)
class Table:
    place: str
    header: Row
    names: list[str]
    body: Iterator[Row]

    def rows(self, ragged: bool = False) -> Iterator[Located]:
        """Yield cells by column name. Unless `ragged`, a cell beyond the header is an error."""
        for number, row in self.body:
            origin = f"{self.place}, row {number}"
            if row == self.header[1]:  # Where two exports were joined.
                continue
            if not ragged and filled(row[len(self.names) :]):
                raise InputError(
                    f"{origin}: the row has {len(row)} cells and the header has "
                    f"{len(self.names)}. Put double quotes around a cell that holds the separator."
                )
            named = {
                name or f"column {position}": cell
                for position, (name, cell) in enumerate(zip_longest(self.names, row), start=1)
                if name or filled([cell])
            }
            yield origin, named


def filled(row: Sequence[Any]) -> list[Any]:
    return [cell for cell in row if cell is not None and str(cell).strip()]


def top_rows(rows: Iterable[Row]) -> list[Row]:
    return list(islice((row for row in rows if filled(row[1])), ROWS_SEARCHED))


def find_header(top: Sequence[Row], options: ReadOptions) -> tuple[int, int]:
    """Return the position of the row that looks most like column names, and its score."""
    weights = {name: 1 for synonyms in columns.SYNONYMS.values() for name in synonyms}
    for role in columns.SYNONYMS:
        weights[role] = SURE if role == "text" else 1
        if given := columns.flag(role, options):
            weights[columns.plain(given)] = SURE
    best, widest = (0, 0), 0
    for position, (_, row) in enumerate(top):
        names = {columns.plain(str(cell)[:200]) for cell in filled(row)}
        score = sum(weights.get(name, 0) for name in names)
        wider = len(names) > widest
        # One familiar word could be data, unless only titles stand above it.
        if (score > best[1] and (score >= SURE or wider)) or (wider and not best[1]):
            best = position, score
        widest = max(widest, len(names))
    return best


def open_table(rows: Iterator[Row], place: str, options: ReadOptions) -> Table:
    if not (top := top_rows(rows)):
        raise InputError(f"{place}: there are no rows. Export the data again.")
    position, _ = find_header(top, options)
    number, header = top[position]
    names = ["" if cell is None else str(cell).strip() for cell in header]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(
                f"{place}, row {number}: {count} columns are named {columns.listed([name])}. "
                "Give each column a name of its own."
            )
    rest = (row for row in rows if filled(row[1]))
    return Table(place, top[position], names, chain(top[position + 1 :], rest))


def records(table: Table, source: Source, ragged: bool = False) -> Iterator[Located]:
    with error_context(f"{table.place}, row {table.header[0]}"):
        roles = _roles(list(filter(None, table.names)), source)
    is_our_output = {"confidence", "reason"} < set(table.names) and not ragged
    is_our_output &= any(name.startswith("probability_") for name in table.names)
    for origin, row in table.rows(ragged):
        if is_our_output:
            row = {name: plain_text(cell) for name, cell in row.items()}
        if source.options.only_text:
            yield origin, _to_classify(row, roles)
        else:
            fields = {role: scalar(row[name], role) for role, name in roles.items()}
            yield origin, with_extras(_highlighted(fields), without(row, *roles.values()))


def _to_classify(row: Record, roles: dict[str, str]) -> Record:
    """All columns pass through as they are, but the text and those named "id" or "label"."""
    fields = {role: scalar(row[name], role) for role, name in roles.items()}
    if (marked := bracketed(fields["text"]))["rationales"]:
        fields |= marked
    ours = [name for role, name in roles.items() if role == "text" or columns.plain(name) == role]
    return with_extras(fields, without(row, *ours))


def _roles(names: list[str], source: Source) -> dict[str, str]:
    roles = {}
    for role in ("id", "text", "label") if source.options.only_text else columns.SYNONYMS:
        found = columns.candidates(role, names, source.options)
        if role != "text" and len(found) > 1 and source.options.only_text:
            continue
        if role == "label" and len(found) > 1:
            # Not a fault, as `check` and `convert` need no label.
            source.note("label", f"no label is read: {columns.ambiguity(role, found)}")
        elif name := columns.only(role, found):
            roles[role] = name
    if "text" not in roles:
        raise columns.no_text(names)
    return roles


def _highlighted(fields: Record) -> Record:
    if not fields["text"].strip():
        # Whoever reads the document reports the missing text, and goes on.
        return fields | {"rationales": None}
    if rationales := cell_rationales(fields.get("rationales", ""), fields["text"]):
        return fields | {"rationales": rationales}
    return fields | bracketed(fields["text"])

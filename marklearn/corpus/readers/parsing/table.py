"""Rows of cells become records, whatever kind of file they came from."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

from marklearn.corpus.readers.options import ReadOptions
from marklearn.corpus.readers.parsing import cells, columns
from marklearn.corpus.readers.parsing.marks import bracketed
from marklearn.corpus.readers.parsing.shapes import Located, Record, with_extras, without
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError, at
from marklearn.files import plain_text

# A row's number, as a spreadsheet shows it, and its cells.
Row = tuple[int, Sequence[Any]]
ROWS_SEARCHED = 30
# The score of a row that is a header beyond doubt.
SURE = 2


@dataclass(frozen=True)
class Table:
    place: str
    header: Row
    names: list[str]
    body: Iterator[Row]

    def rows(self, ragged: bool = False) -> Iterator[Located]:
        """Cells by column name. Unless `ragged`, a cell beyond the header is a fault."""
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
    """The position of the row that looks most like column names, and its score."""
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
    with at(f"{table.place}, row {table.header[0]}"):
        roles = _roles(list(filter(None, table.names)), source)
    is_our_output = {"confidence", "reason"} < set(table.names) and not ragged
    is_our_output &= any(name.startswith("probability_") for name in table.names)
    for origin, row in table.rows(ragged):
        if is_our_output:
            row = {name: plain_text(cell) for name, cell in row.items()}
        if source.options.only_text:
            yield origin, _to_classify(row, roles)
        else:
            fields = {role: cells.scalar(row[name], role) for role, name in roles.items()}
            yield origin, with_extras(_highlighted(fields), without(row, *roles.values()))


def _to_classify(row: Record, roles: dict[str, str]) -> Record:
    """All columns pass through as they are, but the text and those named "id" or "label"."""
    fields = {role: cells.scalar(row[name], role) for role, name in roles.items()}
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
    if rationales := cells.rationales(fields.get("rationales", ""), fields["text"]):
        return fields | {"rationales": rationales}
    return fields | bracketed(fields["text"])

"""Rows of cells become records, whatever kind of file they came from."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

from marklearn.corpus.readers.parsing import cells, columns
from marklearn.corpus.readers.parsing.highlights import bracketed
from marklearn.corpus.readers.parsing.joining import cell_text, join_columns
from marklearn.corpus.readers.parsing.shapes import Located, Record, with_extras, without
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.errors import InputError, error_context
from marklearn.files import plain_text

# A row's number, as a spreadsheet shows it, and its cells.
Row = tuple[int, Sequence[Any]]
ROWS_SEARCHED = 30
# The score of a row that is a header beyond doubt.
SURE = 2
# Of Qualtrics and of SurveyMonkey.
_SURVEY_HEADER = re.compile(
    r"""\{["']ImportId["']:.*|Response ?ID|Start Date|Open-Ended Response"""
)


def scalar(cell: Any, role: str) -> Any:
    """Convert a cell to its role's type. Spreadsheets turn typed text into numbers and dates."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    if role in ("id", "label") and isinstance(cell, int):
        return cell
    text = "" if cell is None else str(cell)
    # Data frames write the class 1 as 1.0 in a column that has gaps.
    whole = re.fullmatch(r"\s*(-?\d+)[.,]0+\s*", text) if role == "label" else None
    return whole[1] if whole else text


@dataclass(frozen=True)
class Table:
    place: str
    header: Row
    names: list[str]
    body: Iterator[Row]
    source: Source

    def rows(self, ragged: bool = False) -> Iterator[Located]:
        """Yield cells by column name. Unless `ragged`, a cell beyond the header is an error."""
        for number, row in self.body:
            origin = f"{self.place}, row {number}"
            if row == self.header[1]:  # Where two exports were joined.
                continue
            if not ragged and filled(row[len(self.names) :]):
                self.source.reject(
                    origin,
                    f"the row has {len(row)} cells and the header has {len(self.names)}. "
                    "Put double quotes around a cell that holds the separator.",
                )
                continue
            if marks := [cell for cell in row if cells.is_missing(cell)]:
                self.source.note("missing", f"cells such as {marks[0]} are read as empty.")
                row = ["" if cell in marks else cell for cell in row]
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
        score += SURE if columns.usual_texts(names) else 0
        wider = len(names) > widest
        # One familiar word could be data, unless only titles stand above it.
        if (score > best[1] and (score >= SURE or wider)) or (wider and not best[1]):
            best = position, score
        widest = max(widest, len(names))
    return best


def open_table(rows: Iterator[Row], place: str, source: Source) -> Table:
    if not (top := top_rows(rows)):
        raise InputError(f"{place}: there are no rows. Export the data again.")
    position, _ = find_header(top, source.options)
    number, header = top[position]
    names = ["" if cell is None else str(cell).strip() for cell in header]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(
                f"{place}, row {number}: {count} columns are named {columns.listed([name])}. "
                "Give each column a name of its own."
            )
    body = top[position + 1 :]
    # A survey tool writes the questions, and then its own ids, below the columns' names.
    if last := max((at for at, row in enumerate(body[:2], 1) if _is_survey_header(row)), default=0):
        source.note(
            "survey", f"the header of this survey's export ends in row {body[last - 1][0]}."
        )
    rest = (row for row in rows if filled(row[1]))
    return Table(place, top[position], names, chain(body[last:], rest), source)


def _is_survey_header(row: Row) -> bool:
    return any(_SURVEY_HEADER.fullmatch(str(cell)) for cell in row[1])


def records(open_table: Callable[[], Table], ragged: bool = False) -> Iterator[Located]:
    """Yield a record for each row. The table is opened twice if its ids are a guess."""
    table = open_table()
    source, names = table.source, list(filter(None, table.names))
    with error_context(f"{table.place}, row {table.header[0]}"):
        texts = columns.joined_texts(names, source)
        roles = _roles(names, texts, source)
    is_guess = columns.plain(roles.get("id", "id")) != "id" and not source.options.id_column
    if is_guess and not source.options.only_text and _ids_repeat(open_table(), roles, ragged):
        source.note("id", f'"{roles.pop("id")}" repeats with other texts, so it is not the id.')
    switched_off = [role for role in columns.SYNONYMS if columns.is_off(role, source.options)]
    is_our_output = {"confidence", "reason"} < set(table.names) and not ragged
    is_our_output &= any(name.startswith("probability_") for name in table.names)
    # To predict, all columns pass through but the text and those named "id" or "label".
    used = [
        name
        for role, name in roles.items()
        if not source.options.only_text or role == "text" or columns.plain(name) == role
    ]

    def convert(row: Record) -> list[Record]:
        if is_our_output:
            row = {name: plain_text(cell) for name, cell in row.items()}
        fields = {role: scalar(row[name], role) for role, name in roles.items()}
        parts = {name: cells.as_shown(cell_text(row[name]), source) for name in texts}
        parts[roles["text"]] = cells.as_text(fields["text"], source)
        fields |= _highlighted(parts, roles["text"], fields.get("rationales", ""), source)
        if source.options.only_text and not fields["rationales"]:
            del fields["rationales"]
        return [with_extras(fields | dict.fromkeys(switched_off), without(row, *used))]

    for origin, row in table.rows(ragged):
        yield from source.attempt(origin, convert, row)


def _roles(names: list[str], texts: list[str], source: Source) -> dict[str, str]:
    roles = {}
    for role in ("id", "text", "label") if source.options.only_text else columns.SYNONYMS:
        found = columns.candidates(role, names, source.options)
        if role == "text" and texts:
            found = [columns.main_column(texts)]
        if role != "text" and len(found) > 1 and source.options.only_text:
            continue
        if role == "label" and len(found) > 1:
            # Not an error, as `check` and `convert` need no label.
            source.note("label", f"no label is read: {columns.ambiguity(role, found)}")
        elif name := columns.only(role, found):
            roles[role] = name
    if "text" not in roles:
        raise columns.no_text(names)
    return roles


def _ids_repeat(table: Table, roles: dict[str, str], ragged: bool) -> bool:
    """Tell whether one id stands for two texts."""
    texts: dict[str, int] = {}
    for _, row in table.rows(ragged):
        id, text = cell_text(row[roles["id"]]), bracketed(cell_text(row[roles["text"]]))["text"]
        if id.strip() and texts.setdefault(id, hash(text)) != hash(text):
            return True
    return False


def _highlighted(texts: dict[str, str], main: str, cell: str, source: Source) -> Record:
    """Return the text of the columns, and the rationales in the cell or else in [[marks]]."""
    whole = "\n\n".join(texts.values())
    # Whoever reads a row without text reports that, and goes on.
    listed = cells.cell_rationales(cell, whole) if whole.strip() else []
    parts = {name: {"text": text} if listed else bracketed(text) for name, text in texts.items()}
    if listed:
        parts[main] |= {"rationales": cells.as_rationales(listed, source)}
    is_plain = len(parts) == 1 and (source.options.text_columns or not columns.is_title(main))
    return parts[main] if is_plain else join_columns(parts, main)

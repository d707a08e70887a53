"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from marklearn.corpus import limits
from marklearn.corpus.readers.parsing import cells, table
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

_SEPARATORS = ",;\t|"
# In a file of one column, a comma is text.
_NO_SEPARATOR = "\uffff"
_CHARACTERS_SNIFFED = 1 << 16
_BAD_QUOTE = (
    "a cell opens with a double quote and does not end with one. "
    'Put the whole cell in quotes, and write a quote inside it twice ("").'
)


class Layout(NamedTuple):
    dialect: dict[str, Any]
    header: Sequence[str]
    header_score: int


def recognises_csv(source: Source) -> bool:
    if source.suffix in (".csv", ".tsv") or source.options.text_column:
        return True
    return sniff(source).header_score >= table.SURE


def recognises_tsv(source: Source) -> bool:
    return recognises_csv(source) and sniff(source).dialect["delimiter"] == "\t"


def read(source: Source) -> Iterator[Located]:
    return table.records(lambda: open_table(source))


def open_table(source: Source) -> table.Table:
    return table.open_table(rows(source), str(source.path), source)


def rows(source: Source) -> Iterator[table.Row]:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    dialect = sniff(source).dialect
    if dialect["delimiter"] == "\t" and _quotes_are_text(source, dialect):
        dialect["quoting"] = csv.QUOTE_NONE
    return _rows(source, dialect)


def _rows(source: Source, dialect: dict[str, Any]) -> Iterator[table.Row]:
    # The lines of the current row. The csv module does not say which cells were quoted.
    lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in source.lines():
            lines.append(line)
            yield line

    reader, quotes_texts = csv.reader(remembered(), strict=True, **dialect), False
    for number in count(1):
        lines.clear()
        try:
            row = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # After several lines there is no telling where the next row begins.
            if len(lines) > 1:
                raise InputError(f"{source.path}, row {number}: {_BAD_QUOTE}") from None
            source.reject(f"{source.path}, row {number}", _BAD_QUOTE)
            continue
        if number == 1:
            quotes_texts = bool(row) and all(_were_quoted(row, lines))
        elif quotes_texts and not cells.MISSING_IF_BARE.isdisjoint(row):
            for at, is_quoted in enumerate(list(_were_quoted(row, lines))):
                if row[at] in cells.MISSING_IF_BARE and not is_quoted:
                    source.note("bare", f"a bare {row[at]} among quoted cells is read as empty.")
                    row[at] = ""
        if len(lines) > 1 and _look_like_rows(lines, dialect["delimiter"], len(row)):
            source.note(
                f"quote {number}",
                f"warning: a cell of row {number} holds {len(lines)} lines that look like rows. "
                "If they are, remove the stray double quote that opens it.",
            )
        yield number, row


def _were_quoted(row: list[str], lines: list[str]) -> Iterator[bool]:
    written, position = "".join(lines), 0
    for cell in row:
        yield (is_quoted := written.startswith('"', position))
        position += len(cell) + 1 + (2 + cell.count('"') if is_quoted else 0)


def _look_like_rows(lines: list[str], separator: str, width: int) -> bool:
    """Tell whether each line has a row's separators. In prose, a space follows a comma."""
    prose = re.compile(rf"{re.escape(separator)}\s")
    counts = {line.count(separator) - len(prose.findall(line)) for line in lines}
    return width > 1 and counts == {width - 1}


def sniff(source: Source) -> Layout:
    """Return the dialect that gives the best header, or else the most even rows."""
    head = source.head(_CHARACTERS_SNIFFED)
    trials = []
    for separator in "\t" if source.options.format == "tsv" else _SEPARATORS:
        top = []
        with suppress(csv.Error):
            reader = csv.reader(io.StringIO(head), delimiter=separator)
            top = table.top_rows(enumerate(reader))
        position, score = table.find_header(top, source.options)
        header = top[position][1] if top else []
        even = sum(len(row) == len(header) > 1 for _, row in top)
        spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
        delimiter = separator if len(header) > 1 else _NO_SEPARATOR
        dialect = {"delimiter": delimiter, "skipinitialspace": spaced}
        trials.append(((score, even, len(header)), Layout(dialect, header, score)))
    return max(trials, key=lambda trial: trial[0])[1]


def _quotes_are_text(source: Source, dialect: dict[str, Any]) -> bool:
    """Tell whether a TSV has no quoting, which shows as one full row on every line."""
    widths = Counter(line.count("\t") for line in source.lines() if "\t" in line or line.strip())
    if len(widths) > 1:
        return False
    try:
        quoted = csv.reader(source.lines(), strict=True, **dialect)
        return sum(len(row) > 1 for row in quoted) < widths.total()
    except csv.Error:
        return True

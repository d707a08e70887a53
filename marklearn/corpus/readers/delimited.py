"""CSV and TSV."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from marklearn.corpus import limits
from marklearn.corpus.readers.parsing import table
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

_SEPARATORS = ",;\t|"
# In a file of one column, a comma is text.
_NO_SEPARATOR = "\uffff"
_CHARACTERS_SNIFFED = 1 << 16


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
    return table.records(open_table(source), source)


def open_table(source: Source) -> table.Table:
    return table.open_table(rows(source), str(source.path), source.options)


def rows(source: Source) -> Iterator[table.Row]:
    dialect = sniff(source).dialect
    if dialect["delimiter"] == "\t" and _quotes_are_text(source, dialect):
        dialect["quoting"] = csv.QUOTE_NONE
    return _rows(source, dialect)


def _rows(source: Source, dialect: dict[str, Any]) -> Iterator[table.Row]:
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    number = 0
    try:
        for number, row in enumerate(csv.reader(source.lines(), strict=True, **dialect), start=1):
            yield number, row
    except csv.Error:
        raise InputError(
            f"{source.path}, row {number + 1}: a cell opens with a double quote and does not end "
            'with one. Put the whole cell in quotes, and write a quote inside it twice ("").'
        ) from None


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
        return sum(len(row) > 1 for _, row in _rows(source, dialect)) < widths.total()
    except InputError:
        return True

"""What a cell's value stands for: nothing, a list, a vector of classes, or a file's address."""

import ast
import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice, pairwise
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

from marklearn.corpus.labels import label_key
from marklearn.corpus.readers import html
from marklearn.corpus.readers.parsing.shapes import Located, Record, one_or_many
from marklearn.corpus.readers.parsing.source import Source
from marklearn.corpus.schema import show, whole
from marklearn.corpus.words import occurrences
from marklearn.errors import InputError

# A spreadsheet's error values, and the null of a database's dump.
_MISSING = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "\\N"}
# These are missing only where they stand bare in a file that quotes its texts, as R's does.
MISSING_IF_BARE = {"NA", "NaN", "NULL"}
# These could be classes too, so they only get a note.
_MAYBE_MISSING = {"-1", "na", "n/a", "nan", "null", "?", "-", "unlabelled", "unlabeled"}
_NO_RATIONALES = {"", "-", "n/a"}

_OPENING, _CLOSING = '["“„«]', '["”“»]'
_BETWEEN_QUOTES = re.compile(rf"{_CLOSING}[\s,;|/]*(?:and\s*)?{_OPENING}")
_QUOTED = re.compile(rf"{_OPENING}(.*){_CLOSING}[,;.]?", re.DOTALL)
_SEPARATORS = (r"[\r\n]+", r"[\r\n|]+", r"[\r\n|;]+", r"[\r\n|;,]+")
_LONGEST_LITERAL = 100_000
# As Python, NumPy, R and SQL print a list. Plain words in parentheses are a class, as "(none)".
_LIST = re.compile(r"\[([^\[\]]*)\]|\{([^{}:]*)\}|c\((.*)\)|\(( *['\"].*)\)", re.DOTALL)
_FLAGS = re.compile(r"[01](?:[,; ] ?[01]){2,}")
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^,;|\s][^,;|]*)""")
_ADDRESS = re.compile(
    r"(?:/data/(?:upload|local-files)/|(?:s3|gs|azure-blob)://)[^\n]+"
    r"|(?:[^\s/\\]*[/\\][^\n]*|\S+)\.(?:txt|md|docx|pdf|eml)(?:\?\S*)?",
    re.IGNORECASE,
)
_LONGEST_ADDRESS = 2000
_TAG = re.compile(r"</[a-z]\w{0,10}>|<(?:br|hr|p|div|li|img|span|a)\b(?:\s[^<>]{0,2000})?/?>", re.I)
_MARKUP = re.compile(rf"{_TAG.pattern}|&(?:#\d{{1,7}}|#x[\da-f]{{1,6}}|[a-z]{{2,8}});", re.I)
_RECORDS_SAMPLED = 200


def is_missing(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip() in _MISSING


def as_list(cell: str) -> list[Any] | None:
    """Parse a list in JSON's or Python's notation. Any other cell gives None."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    # Python would join the strings of ['a' 'b'], which is how NumPy prints two.
    cell = re.sub(r"(?<=[^\s,\[]['\"])\s+(?=['\"][^\s,\]])", ", ", cell)
    if len(cell) <= _LONGEST_LITERAL:
        failures = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*failures), warnings.catch_warnings(action="ignore"):
            value = json.loads(json.dumps(ast.literal_eval(cell)))
            return value if isinstance(value, list) else None
    return None


def as_label(value: Any) -> Any:
    """Return the list that a value writes, in whichever notation, or else the value itself."""
    if not isinstance(value, str):
        return value
    if is_missing(value):
        return None
    if _FLAGS.fullmatch(value):
        value = f"[{value}]".replace(";", ",")
    listed = as_list(value.strip())
    if listed is not None and all(isinstance(each, str | int | float) for each in listed):
        return listed
    if not (match := _LIST.fullmatch(value.strip())):
        return value
    inside = "".join(filter(None, match.groups()))
    if re.fullmatch(r"(?:[\s,]*+\d{1,9}+(?:\.0*+)?+)++[\s,]*", inside):
        return [int(number) for number in re.findall(r"(\d+)(?:\.0*)?", inside)]
    return ["".join(item).strip() for item in _ITEM.findall(inside)]


def flagged(value: Any) -> Any:
    """Return the classes that an object such as {"a": 1, "b": 0} flags. Other values stay."""
    if isinstance(value, dict) and value and all(each in (0, 1) for each in value.values()):
        return [name for name, flag in value.items() if flag]
    return value


def cell_rationales(cell: str, text: str) -> list[Any]:
    """Return the phrases or offsets that a cell lists."""
    cell = cell.strip()
    if cell.casefold() in _NO_RATIONALES:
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


def _unquoted(phrase: str) -> str:
    match = _QUOTED.fullmatch(phrase.strip()) or re.fullmatch(r"['‘](.*)['’]", phrase.strip())
    return match[1] if match else phrase


def _characters_missing(phrases: list[str], text: str) -> int:
    return sum(len(phrase.strip()) for phrase in phrases if not occurrences(text, phrase))


def as_rationales(value: Any, source: Source) -> Any:
    """Turn the positions of characters, such as [2, 3, 4], into spans. Other values stay."""
    items = value if source.options.html and isinstance(value, list) else []
    if not all(isinstance(it, str) or (isinstance(it, dict) and "text" in it) for it in items):
        raise InputError("--html moves the words that its offsets count. Quote the words instead.")
    if not (value and isinstance(value, list) and all(type(each) is int for each in value)):
        return value
    steps = [second - first for first, second in pairwise(value)]
    # [6, 19] may be one span, and [0, 1, 1, 0] marks tokens.
    if not steps or min(steps) < 1 or 2 * steps.count(1) <= len(steps):
        return value
    source.note("positions", "lists of numbers are read as the highlighted characters' positions.")
    runs = (list(run) for _, run in groupby(enumerate(value), lambda it: it[1] - it[0]))
    return [[run[0][1], run[-1][1] + 1] for run in runs]


def is_address(text: Any) -> bool:
    return isinstance(text, str) and len(text) < _LONGEST_ADDRESS and bool(_ADDRESS.fullmatch(text))


def as_text(value: Any, source: Source) -> Any:
    """Return the value, or with --texts the text of the file that it names."""
    folder = source.options.texts
    if folder is None or not isinstance(value, str) or not value.strip():
        return as_shown(value, source)
    address = unquote(value.strip()).replace("\\", "/").partition("?d=")
    path = PurePosixPath((address[2] or address[0]).partition("?")[0])
    # Label Studio puts eight digits before the name of an upload.
    names = path.name, re.sub(r"^[0-9a-f]{8}-", "", path.name)
    found = next(filter(None, map(source.text_files.get, names)), [])
    if len(found) > 1:
        found = [each for each in found if each.parent.name == path.parent.name]
    if len(found) != 1:
        raise InputError(
            f"{folder} has no file, or several, for {show(value)}. Put one of that name there."
        )
    return as_shown(Source(found[0], source.options).text(newline=""), source)


def has_markup(text: str) -> bool:
    return bool(_MARKUP.search(text))


def as_shown(value: Any, source: Source) -> Any:
    """Return the value, or with --html the text that a browser shows for it."""
    if not (source.options.html and isinstance(value, str) and has_markup(value)):
        return value
    # Without tags, its line breaks are meant.
    markup = value if _TAG.search(value) else f"<pre>{value.replace('<', '&lt;')}"
    return html.read_body(markup, "the text")["text"].replace("\xa0", " ")


def interpreted(records: Iterator[Located], source: Source) -> Iterator[Located]:
    """Read each record's label for what it stands for. The first records show how it is written."""
    records = ((origin, _with_label(record, as_label)) for origin, record in records)
    if source.options.only_text:
        # Nothing is held back, as the file may still be being written.
        yield from records
        return
    first = list(islice(records, _RECORDS_SAMPLED))
    are_names = first and all(is_address(record.get("text")) for _, record in first)
    if are_names and not source.options.text_columns:
        raise InputError(
            f"{source.path}: its texts are files' names. Pass --texts FOLDER to read those files, "
            "or name the column with --text-column to learn from the names."
        )
    width = _vector_width([record.get(_label_key(record)) for _, record in first])
    if width:
        source.note("vectors", f"its labels are read as 0/1 flags of the classes 0 to {width - 1}.")
    for origin, record in chain(first, records):
        yield from source.attempt(origin, lambda it: [interpret(it, source, width)], record)


def interpret(record: Record, source: Source, width: int = 0) -> Record:
    """Apply the options on labels to one record, whose label may be a vector of `width` flags."""
    if source.options.only_text:
        return record
    record = _with_label(record, lambda label: _classes(label, width, source))
    return from_highlights(record) if source.options.highlight_labels else record


def _label_key(record: Record) -> str:
    spellings = (key for key in record if key.strip().lower() == "label")
    return "label" if "label" in record else next(spellings, "label")


def _with_label(record: Record, convert: Callable[[Any], Any]) -> Record:
    key = _label_key(record)
    return record if record.get(key) is None else record | {key: convert(record[key])}


def _is_vector(label: Any) -> bool:
    return isinstance(label, list) and len(label) > 1 and all(each in (0, 1) for each in label)


def _vector_width(labels: list[Any]) -> int:
    """Return the length of the labels if they are vectors of flags, and else 0."""
    lists = [label for label in labels if isinstance(label, list) and label]
    # [0, 1] alone could list the classes 0 and 1.
    sure = [label for label in lists if _is_vector(label) and label != [0, 1]]
    if not sure or (max(map(len, sure)) == 2 and not all(map(_is_vector, lists))):
        return 0
    return len(sure[0])


def _classes(label: Any, width: int, source: Source) -> Any:
    key = label_key(label)
    if not key or key in map(label_key, source.options.missing_labels):
        return None
    if width:
        if not _is_vector(label) or len(label) != width:
            raise InputError(
                f"the label is {show(label)}, where other rows have {width} flags of 0 or 1. "
                "Write all labels one way."
            )
        return [position for position, flag in enumerate(label) if flag]
    if key in _MAYBE_MISSING:
        source.note(
            f"missing {key}",
            f'"{label}" is read as a class. If it means "not labelled", '
            f"pass --missing-label={label}.",
        )
    return flagged(label)


def from_highlights(record: Record) -> Record:
    """Give a record that has no label those of its highlights."""
    key, spans = _label_key(record), record.get("rationales")
    if record.get(key) not in (None, []) or not isinstance(spans, list):
        return record
    labels = [each.get("label") for each in spans if isinstance(each, dict)]
    names = [each for each in labels if isinstance(each, str) or whole(each) is not None]
    return record | {key: one_or_many(list(dict.fromkeys(names)))}

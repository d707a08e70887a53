"""Several columns become one text, with every offset still on its words."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from marklearn.corpus.readers.parsing import columns
from marklearn.corpus.readers.parsing.shapes import Located, Record, with_unread
from marklearn.corpus.readers.parsing.source import Source
from marklearn.corpus.reasons import UNREADABLE
from marklearn.corpus.schema import as_offset
from marklearn.errors import error_context

Reader = Callable[[Source], Iterator[Located]]
_GAP = "\n\n"
_NO_ABSTRACT = re.compile(r"\W*(no abstract( is)?( available)?|abstract not available)\W*", re.I)


def join_parts(parts: Sequence[Record], has_title: bool) -> Record:
    """Join records that each hold a text and its own rationales. Blank ones are passed over."""
    text, rationales, sentences = "", [], []
    is_split = any(isinstance(part.get("sentences"), list) for part in parts)
    for part in parts:
        is_blank = not part["text"].strip() or _NO_ABSTRACT.fullmatch(part["text"][:100])
        text += _GAP if text and not is_blank else ""
        rationales += [_shifted(each, len(text)) for each in part.get("rationales") or ()]
        if not is_blank:
            own = part.get("sentences") or [[0, len(part["text"])]]
            sentences += [_shifted(each, len(text)) for each in own]
            text += part["text"]
    title = parts[0]["text"] if has_title and text.startswith(parts[0]["text"]) else ""
    joined = {"text": text, "rationales": rationales if text else [], "title_end": len(title)}
    causes = (each.get(UNREADABLE) for each in parts)
    joined = with_unread(joined, (each for each in causes if isinstance(each, str)))
    return joined | {"sentences": sentences} if is_split else joined


def join_columns(parts: dict[str, Record], main: str) -> Record:
    """Join the columns' records in order.

    Offsets count in the `main` column, unless the words that they quote stand there in another.
    """
    parts = {name: part | {"rationales": _listed(part)} for name, part in parts.items()}
    given, parts[main]["rationales"] = parts[main]["rationales"], []
    for item in given:
        owners = (name for name in (main, *parts) if _quotes(item, parts[name]["text"]))
        parts[next(owners, main)]["rationales"].append(item)
    return join_parts(list(parts.values()), columns.is_title(next(iter(parts))))


def join_keys(record: Record, names: Sequence[str], main: str) -> Record:
    """Join a record's text, which came from the key `main`, with its other keys of these names."""
    if not isinstance(record.get("text"), str | None):
        return record
    others = {columns.plain(key): value for key, value in record.items()}
    parts = {
        name: record | {"text": record.get("text") or ""}
        if name == main
        else {"text": cell_text(others.get(columns.plain(name)))}
        for name in names
    }
    return record | join_columns(parts, main)


def with_column_flags(read: Reader) -> Reader:
    """Let a tool's reader, which reads one text field, join others and switch highlights off."""

    def read_flagged(source: Source) -> Iterator[Located]:
        names = source.options.text_columns
        off: Record = {"rationales": []} if columns.is_off("rationales", source.options) else {}
        keys: Record = {}
        for origin, record in read(source):
            record |= off
            if len(names) > 1:
                keys |= dict.fromkeys([*record, main := columns.main_column(names)])
                record = join_keys(record, names, main)
            yield origin, record
        with error_context(source.path):
            for name in names if keys else ():
                columns.find("text", name, keys)

    return read_flagged


def cell_text(value: Any) -> str:
    """Return a value as text. A list, as of keywords, is parted by semicolons."""
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return "" if value is None or value != value else str(value)


def _listed(part: Record) -> list[Any]:
    value = part.get("rationales")
    return [*value] if isinstance(value, list) else [] if value is None else [value]


def _quotes(item: Any, text: str) -> bool:
    if not (isinstance(item, dict) and isinstance(item.get("text"), str) and "start" in item):
        return False
    return (
        text[as_offset(item["start"]) : as_offset(item.get("end"))].strip() == item["text"].strip()
    )


def _shifted(item: Any, by: int) -> Any:
    """Move a span. A phrase needs no moving, and anything else is left for the schema to refuse."""

    def moved(offset: Any) -> Any:
        return offset if (number := as_offset(offset)) is None or number < 0 else number + by

    if isinstance(item, dict):
        return item | {key: moved(item[key]) for key in ("start", "end") if key in item}
    return [moved(each) for each in item] if isinstance(item, list | tuple) else item

"""What `check` says of the records, columns, keys and files that a reading did not use."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from marklearn.cli.check_overview import listing
from marklearn.corpus.colours import colour_name
from marklearn.corpus.read_report import ReadReport
from marklearn.corpus.readers import FORMATS, ReadOptions
from marklearn.corpus.readers.citations import RIS_KEY
from marklearn.corpus.readers.parsing import cells, columns
from marklearn.corpus.readers.parsing.highlights import bracketed
from marklearn.corpus.readers.parsing.joining import cell_text
from marklearn.corpus.readers.parsing.shapes import holds_spans
from marklearn.corpus.record import Document
from marklearn.corpus.words import occurrences
from marklearn.terminal import counted, one_line, table

_RECORDS_SAMPLED, _MOST_CLASSES, _FILES_LISTED = 200, 20, 20
# The mean number of words from which a column holds prose.
_PROSE = 8
_DECISION = re.compile("label|includ|exclu|decision|relevan|screen|evidence", re.IGNORECASE)


def describe(
    records: Sequence[Document], options: ReadOptions, report: ReadReport, formats: Sequence[str]
) -> str:
    sections = [_left_out(report), *_marks(report, options), _highlight_labels(records)]
    # Files of documents have no keys but mail's headers.
    if not all(FORMATS[name].one_document or FORMATS[name].is_mail for name in formats):
        sections += [_markup(records), _keys(records, options)]
    if files := list(report.other_files):
        more = f" and {len(files) - _FILES_LISTED:,} more" if len(files) > _FILES_LISTED else ""
        sections.append(
            one_line(f"Not read: {', '.join(files[:_FILES_LISTED])}{more}.")
            + (" --sheet reads another sheet." if "xlsx" in formats else "")
        )
    return "\n\n".join(filter(None, sections))


def _left_out(report: ReadReport) -> str:
    if not (counts := report.counts()):
        return ""
    title = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    title = f"Left out of {counted(report.read, 'record')}: {title}."
    rows = [[each.origin, each.detail[:100] or each.reason] for each in report.left_out]
    return listing(title, ["Record", "Why"], rows)


def _marks(report: ReadReport, options: ReadOptions) -> list[str]:
    """List the colours and the comments that were met, and the class that each stood for."""
    colours, comments = [], []
    for (colour, comment, labels), count in report.marks_met().most_common():
        meaning = ", ".join(labels)
        if colour:
            colours.append([colour_name(colour), colour, count, meaning or "none"])
        else:
            comments.append([comment[:60], count, meaning or "none, so it is not used"])
    title = "Highlights by colour."
    if not options.descriptions:
        title += ' A "colour" column in the table of --descriptions gives each its class.'
    return [
        f"{title}\n{table(['Colour', 'Exactly', 'Highlights', 'Class'], colours)}" * bool(colours),
        listing("Comments:", ["Comment", "Times", "Class"], comments) if comments else "",
    ]


def _markup(records: Sequence[Document]) -> str:
    if not (marked := [each for each in records if cells.has_markup(each.text)]):
        return ""
    return one_line(
        f"HTML tags or entities are read as words in {counted(len(marked), 'text')} "
        f"({marked[0].origin}). --html reads them as a browser shows them."
    )


def _highlight_labels(records: Sequence[Document]) -> str:
    names = {str(it.label) for each in records for it in each.rationales if it.label is not None}
    if len(names) < 2 or any(each.labels for each in records):
        return ""
    return one_line(
        f"No document has a label, but the highlights have {columns.listed(sorted(names))}. "
        "--highlight-labels gives those to their documents."
    )


def _keys(records: Sequence[Document], options: ReadOptions) -> str:
    """List the keys that only pass through, first those that look fit for some role."""
    values: dict[str, list[tuple[Document, Any]]] = defaultdict(list)
    for record in records:
        # The fields of RIS are no columns that a flag could name.
        if RIS_KEY in record.extra:
            continue
        for key, value in record.extra.items():
            if len(filled := values[key]) < _RECORDS_SAMPLED and value not in (None, "", []):
                filled.append((record, value))
    joined = set(map(columns.plain, options.text_columns))
    has = Counter(role for it in records for role in ("labels", "rationales") if getattr(it, role))
    # A database exports dozens of columns, and none of them is a label or a rationale.
    is_export = bool(columns.first_named(columns.DOIS, values))
    flags = {
        key: "" if is_export and not _DECISION.search(key) else _flag(key, filled, has)
        for key, filled in values.items()
        if columns.plain(key) not in joined and not _is_title(filled)
    }
    rows = [[key, cell_text(values[key][0][1])[:40], flag] for key, flag in flags.items() if flag]
    lines = [table(["Not used", "Example", "Would be used by"], rows)] if rows else []
    if rest := [key for key, flag in flags.items() if not flag]:
        names = ", ".join(f'"{key}"' for key in rest)
        lines.append(
            one_line(f"{'Also not' if rows else 'Not'} used, and passed through: {names}.")
        )
        lines.append("--text-column, --label-column and the like would use one.")
    return "\n".join(lines)


def _is_title(filled: list[tuple[Document, Any]]) -> bool:
    """Tell whether a column was joined to the text. It passes through as well."""
    return bool(filled) and all(
        record.title_end and record.text.startswith(bracketed(cell_text(value))["text"])
        for record, value in filled
        if cell_text(value).strip()
    )


def _flag(key: str, filled: list[tuple[Document, Any]], has: Counter[str]) -> str:
    """Return the flag that suits a column's values, or "" if none stands out."""
    texts, name = [cell_text(value) for _, value in filled], shlex.quote(key)
    if not texts:
        return ""
    is_varied = len(set(texts)) > 1
    quoting = sum(_quotes(value, record.text) for record, value in filled[:20])
    if not has["rationales"] and 2 * quoting > len(filled[:20]):
        return f"--rationales-column {name}"
    if columns.is_title(key) or sum(len(each.split()) for each in texts) >= _PROSE * len(texts):
        return f"--text-column {name}, beside one for the text" if is_varied else ""
    is_class = len(set(texts)) <= min(_MOST_CLASSES, max(2, len(texts) // 2))
    return f"--label-column {name}" if not has["labels"] and is_varied and is_class else ""


def _quotes(value: Any, text: str) -> bool:
    items = cells.cell_rationales(value[:1000], text) if isinstance(value, str) else value
    if not (items and isinstance(items, list)):
        return False
    if holds_spans(items) or all(isinstance(each, int | list) for each in items):
        return True
    return all(
        isinstance(it, str) and len(it) > 2 and occurrences(text[:50_000], it) for it in items
    )

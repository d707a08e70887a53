"""The rows of a file of predictions under our own keys, whichever format and names it has."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from marklearn.corpus.readers import delimited, xlsx
from marklearn.corpus.readers.citations import RIS_KEY, tagged
from marklearn.corpus.readers.formats import format_of_file
from marklearn.corpus.readers.inputs import existing_file
from marklearn.corpus.readers.parsing import cells, columns, table
from marklearn.corpus.readers.parsing.joining import cell_text, join_parts
from marklearn.corpus.readers.parsing.shapes import Located, Record, with_extras, without
from marklearn.corpus.readers.parsing.source import ReadOptions, Source
from marklearn.corpus.reasons import (
    EMPTY,
    LOW_CONFIDENCE,
    NO_ANSWER,
    NONE_OF_THESE,
    UNLIKE_ANY,
    UNPROVEN,
    UNREADABLE,
)
from marklearn.errors import InputError, error_context
from marklearn.files import plain_text

_PREDICTED = (
    *("prediction", "predictions", "predicted", "predictedlabel", "predictedlabels"),
    *("predictedclass", "predictedcategory", "pred", "modellabel"),
)
# The names of each key's column, best first.
_NAMES = {
    "id": ("id", *sorted(columns.SYNONYMS["id"]), "ticketid", "recordid", "file", "filename"),
    "text": ("text", *sorted(columns.SYNONYMS["text"])),
    "label": ("label", *sorted(columns.SYNONYMS["label"]), "answer", "decision"),
    "confidence": ("confidence", "confidencescore", "certainty", "probability", "score"),
    "probabilities": ("probabilities",),
    "evidence": ("evidence", "quote", "quotes", "rationales", "highlights", "evidencetext"),
    "reason": ("reason",),
    "unreadable": ("unreadable",),
    "suggestion": ("suggestion",),
    "decided_by": ("decidedby",),
}
_PROBABILITY = "probability_"
_PAGE_DATA = re.compile(r'<script type="application/json">(.*?)</script>', re.DOTALL)
_OURS = "marklearn: "
# RIS has one field for a label and for the reason that there is none.
_REASONS = (LOW_CONFIDENCE, UNLIKE_ANY, UNPROVEN, NONE_OF_THESE, NO_ANSWER, UNREADABLE, EMPTY)


def prediction_rows(path: Path, options: ReadOptions) -> Iterator[Located]:
    """Yield each row with the keys of `_NAMES`, and then the columns that pass through."""
    if (path / "index.csv").is_file():
        path = path / "index.csv"
    source = Source(existing_file(path), ReadOptions(encoding=options.encoding))
    format = format_of_file(source)
    if format == "ris":
        yield from ((origin, _citation(record)) for origin, record in tagged.read(source))
    elif format == "html":
        yield from _page(source)
    else:
        rows = [*_table(source, format)]
        names = dict.fromkeys(name for _, row in rows for name in row)
        with error_context(path):
            keys, texts = _columns(names, options)
        yield from ((origin, _renamed(row, keys, texts)) for origin, row in rows)


def _table(source: Source, format: str) -> Iterator[Located]:
    if format == "xlsx":
        with xlsx.open_sheet(source) as (place, rows):
            yield from table.open_table(rows(), place, source).rows(ragged=True)
    elif source.is_json:
        yield from source.each(lambda record: [record] if record else [])
    elif format in ("csv", "tsv", "text"):
        for origin, row in delimited.open_table(source).rows():
            yield origin, {plain_text(name): plain_text(cell) for name, cell in row.items()}
    else:
        raise InputError(
            f"{source.path}: this is no table of predictions. Give a .jsonl, .csv, .tsv or .xlsx "
            'file with the columns "id" or "text", and "label".'
        )


def _columns(names: Collection[str], options: ReadOptions) -> tuple[dict[str, str], list[str]]:
    """Return the column of each key but the text's, and the columns that make the text."""
    flags = {"id": options.id_column, "label": options.label_column}
    spellings: dict[str, tuple[str, ...]] = dict(_NAMES)
    if flags["id"]:
        spellings["id"] = (columns.plain(flags["id"]), *_NAMES["id"])
    # The flag is meant for people's labels, which may stand in the same file, so it comes last.
    spellings["label"] += (columns.plain(flags["label"]),) if flags["label"] else ()
    is_ours = [*names][:2] == ["id", "label"] and any(
        name in ("probabilities", "decided_by") or name.startswith(_PROBABILITY) for name in names
    )
    if is_ours:
        # The input's own columns pass through it, and a "score" among them is none of ours.
        spellings = {key: (columns.plain(key),) for key in _NAMES}
    else:
        # Beside a "prediction", a "label" is the true one.
        spellings["label"] = (*_PREDICTED, *spellings["label"])
    if is_ours and "decision" in names and "input_decided_by" not in names:
        # It then says who gave the decision, not the label, unless `ask` has set the two apart.
        del spellings["decided_by"]
    found = {key: it for key, each in spellings.items() if (it := columns.first_named(each, names))}
    flagged = [columns.first_named([columns.plain(each)], names) for each in options.text_columns]
    text = found.pop("text", None)
    if flagged and all(flagged) and not is_ours:
        texts = [*filter(None, flagged)]
    else:
        texts = ([] if is_ours else columns.usual_texts(names)) or ([text] if text else [])
    if "label" not in found or not (texts or "id" in found):
        raise InputError(
            f'a file of predictions needs the columns "id" or "text", and "label" (found: '
            f"{columns.listed(names) or 'no rows'}). Name them so."
        )
    return found, texts


def _renamed(row: Record, keys: dict[str, str], texts: list[str]) -> Record:
    fields: Record = dict.fromkeys(_NAMES) | {key: row.get(name) for key, name in keys.items()}
    parts = [{"text": cell_text(row.get(name))} for name in texts]
    if parts:
        fields["text"] = (parts[0] if len(parts) == 1 else join_parts(parts, False))["text"]
    by_class = [name for name in row if name.startswith(_PROBABILITY)]
    if by_class and "probabilities" not in keys:
        fields["probabilities"] = {name.removeprefix(_PROBABILITY): row[name] for name in by_class}
    elif isinstance(fields["probabilities"], str):
        with suppress(ValueError):
            fields["probabilities"] = json.loads(fields["probabilities"] or "null")
    for key in ("label", "suggestion"):
        if isinstance(fields[key], str | float):
            fields[key] = cells.as_label(table.scalar(fields[key], "label"))
    derived = ("evidence_text", "evidence_pages", *by_class)
    return with_extras(fields, without(row, *keys.values(), *texts, *derived))


def _citation(record: Record) -> Record:
    """Read the tags and the note that `predict` adds to a record of RIS."""
    ours = [(tag, it.removeprefix(_OURS)) for tag, it in record[RIS_KEY] if it.startswith(_OURS)]
    note = next((it for tag, it in reversed(ours) if tag == "N1"), "")
    note, _, quote = note.partition('Evidence: "')
    outcomes = [it for tag, it in ours if tag == "KW"]
    if said := re.search(r"The model says (.*?)\. Probability of", note):
        outcomes = said[1].split(", ")
    is_withheld = not outcomes or outcomes[0] in _REASONS
    labels = [each for each in outcomes if each != "no class"]
    sure = re.search(r"Confidence: ([01]\.\d+)\.", note)
    withheld = re.search(r"Withheld: (\[.*\])\.", note)
    return dict.fromkeys(_NAMES) | {
        "id": record["id"],
        "text": record["text"],
        "label": None if is_withheld else _one_or_list(labels),
        "suggestion": withheld and _one_or_list(cells.as_label(withheld[1])),
        "confidence": sure and sure[1],
        "probabilities": dict(re.findall(r"Probability of (.+?): ([01]\.\d+)\.", note)),
        "evidence": [quote.rpartition('"')[0]],
        "reason": outcomes[0] if outcomes and is_withheld else None,
        "learnt": "The model has learnt it." in note or None,
    }


def _page(source: Source) -> Iterator[Located]:
    """Read the documents that the results page holds as JSON."""
    with source.open() as file:
        blocks = _PAGE_DATA.findall(file.read())
    try:
        rows = [_page_row(entry) for block in blocks for entry in json.loads(block)]
    except (ValueError, TypeError, KeyError, AttributeError):
        rows = []
    if not rows:
        raise InputError(f"{source.path}: this is no page that `predict` wrote. Give a table.")
    yield from ((f"{source.path}, document {at}", row) for at, row in enumerate(rows, start=1))


def _page_row(entry: dict[str, Any]) -> Record:
    text, labels = "", entry.get("model")
    evidence: list[dict[str, Any]] = []
    for piece in entry.get("pieces", []):
        start = len(text)
        text += piece if isinstance(piece, str) else piece["text"]
        if not isinstance(piece, str):
            # A mark's comment names the classes that it speaks for.
            names = [it for it in piece.get("comment", "").split("; ") if it in (labels or ())]
            span = {"start": start, "end": len(text)}
            is_named = names and len(labels or ()) > 1
            evidence += [span | {"label": name} for name in names] if is_named else [span]
    return dict.fromkeys(_NAMES) | {
        "id": entry["id"],
        "text": text,
        "label": _one_or_list(labels),
        "suggestion": _one_or_list(entry.get("suggestion")),
        "decided_by": entry.get("reader"),
        "confidence": entry.get("confidence"),
        "evidence": evidence,
        "reason": entry["outcomes"][0] if labels is None else None,
        "unreadable": entry.get("problem"),
        "learnt": entry.get("learnt"),
    }


def _one_or_list(labels: Any) -> Any:
    return labels[0] if isinstance(labels, list) and len(labels) == 1 else labels

"""The results page, and the page that is the highlighted copy of a mail or a text."""

import base64
import hashlib
import json
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from marklearn.corpus.labels import label_key
from marklearn.corpus.reasons import UNREADABLE
from marklearn.files import atomic_text
from marklearn.outputs.passages import Passage, in_pieces, legend_of, tint
from marklearn.outputs.rows import Row, label_names
from marklearn.outputs.sheet import Finding, Sheet
from marklearn.pages import template

# A browser cannot hold more than 500 million characters in one string.
_DOCUMENTS_A_BLOCK = 100


def write_page(path: Path, sheet: Sheet) -> None:
    script = (files("marklearn.pages") / "predictions.js").read_text(encoding="utf-8")
    page = template("predictions.html").generate(
        sheet=sheet,
        blocks=_blocks(sheet),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_text(path) as file:
        file.writelines(page)


def highlight_text(row: Row, passages: Sequence[Passage]) -> bytes:
    """Return a page whose only text is the document's, so that it reads back."""
    legend = {tint(colour): name for colour, name in legend_of(passages).items()}
    pieces, best = in_pieces(row["text"], passages), next(iter(passages), None)
    return template("copy.html").render(row=row, pieces=pieces, best=best, legend=legend).encode()


def _blocks(sheet: Sheet) -> Iterator[str]:
    """Yield the documents as JSON, in which no text can end the element that holds it."""
    entries = (_entry(sheet, row) for row in sheet.rows())
    while block := [*islice(entries, _DOCUMENTS_A_BLOCK)]:
        yield json.dumps(block, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _entry(sheet: Sheet, row: Row) -> dict[str, Any]:
    """Return what predictions.js shows of a document. Its strings count UTF-16, so we cut them."""
    passages = sheet.passages_of(row)
    answer = row["answer"] if sheet.decided else None
    given = row.get("given_label") if answer is None else answer
    model = None if row["label"] is None else label_names(row["label"])
    probabilities = row["probabilities"] or {}
    entry = {
        "id": str(row["id"]),
        "outcomes": sheet.outcomes_of(row),
        "model": model,
        # For reading the page back: the label that a threshold set aside.
        "suggestion": sheet.withheld_of(row),
        "given": None if given is None else label_names(given),
        "disagrees": None not in (model, given) and _keys(row["label"]) != _keys(given),
        "by": row["decided_by"] if sheet.decided and row["decided_by"] != "model" else None,
        "reader": None if sheet.decided else row.get("decided_by"),
        "confidence": sheet.confidence_of(row),
        "probabilities": [probabilities.get(name) for name in sheet.classes],
        "copy": quote(row["copy"] or "") if sheet.is_index else None,
        "learnt": row.get("learnt"),
        "problem": row.get(UNREADABLE),
        "cells": [_cell(row, each) for each in sheet.findings_of(row)]
        if sheet.multi_label
        else None,
        "pieces": [
            text if passage is None else _mark(text, passage, passage is passages[0])
            for text, passage in in_pieces(row["text"], passages)
            if text
        ],
    }
    return {key: value for key, value in entry.items() if value not in (None, "")}


def _mark(text: str, passage: Passage, is_best: bool) -> dict[str, Any]:
    return {
        "text": text,
        "start": passage.start,
        "colour": passage.colour,
        "strength": round(passage.strength, 6),
        "page": passage.page,
        "comment": passage.comment,
        "best": is_best,
    }


def _cell(row: Row, finding: Finding) -> dict[str, Any]:
    cell = {"remark": finding.remark, "found": finding.is_found}
    if passage := finding.passage:
        text = row["text"][passage.start : passage.end]
        cell |= {"text": text, "start": passage.start, "page": passage.page}
    return cell


def _keys(label: object) -> set[str]:
    return set(map(label_key, label if isinstance(label, list | tuple) else [label]))

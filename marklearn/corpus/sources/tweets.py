"""Kaggle's Tweet Sentiment Extraction: three classes, and one selected phrase a tweet."""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from marklearn.corpus.record import Document, Span
from marklearn.corpus.sources.draw import draw
from marklearn.corpus.words import words

_SIZES = {"train": 1500, "validation": 600, "test": 1500}


def tweets(paths: Sequence[Path]) -> list[Document]:
    with paths[0].open(encoding="utf-8", newline="") as file:
        rows = {row["textID"]: row for row in csv.DictReader(file) if row["text"].strip()}
    documents = [
        Document(name, row["text"].strip(), row["sentiment"], origin=f"{paths[0]}, tweet {name}")
        for name, row in rows.items()
    ]
    return [
        replace(each, rationales=_selected(each.text, rows[str(each.id)]["selected_text"].strip()))
        for each in draw(documents, _SIZES)
    ]


def _selected(text: str, phrase: str) -> tuple[Span, ...]:
    """Where the phrase stands, in whole words.

    Many phrases have slipped by a letter or two, as "e fun" in "have fun", so a word that is cut
    belongs to the phrase only if at least half of it does.
    """
    if not phrase or (start := text.find(phrase)) < 0:
        return ()
    end = start + len(phrase)
    touched = [word for word in words(text) if word.overlaps(Span(start, end))]
    if not touched:
        return (Span(start, end),)
    kept = [
        word
        for word in touched
        if 2 * (min(word.end, end) - max(word.start, start)) >= word.end - word.start
    ] or touched
    return (
        Span(
            kept[0].start if touched[0].start < start else start,
            kept[-1].end if touched[-1].end > end else end,
        ),
    )

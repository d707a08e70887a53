"""Corpora of what people post: laptop reviews, replies in support forums, and comments."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from defusedxml import ElementTree

from marklearn.corpus.record import Document, Span
from marklearn.corpus.sources.adapters import SUITE_SIZES, draw
from marklearn.corpus.words import occurrences

_REVIEW_SIZES = {"train": 210, "validation": 130, "test": 189}
# Patterns for SemEval's ENTITY#ATTRIBUTE.
_TOPICS = {
    "battery": "^BATTERY#",
    "display": "^DISPLAY#",
    "keyboard or mouse": "^(KEYBOARD|MOUSE)#",
    "operating system or software": "^(OS|SOFTWARE)#",
    "price": "#PRICE$",
    "support": "^SUPPORT#",
}


def laptop_topics(paths: Sequence[Path]) -> list[Document]:
    """Label each review with the topics on which one of its sentences gives an opinion."""
    documents = []
    for path in paths:
        for review in ElementTree.parse(path).iter("Review"):
            text, sentences, rationales = "", [], []
            for sentence in review.iter("sentence"):
                words = sentence.findtext("text", "").strip()
                sentences.append(span := Span(len(text), len(text) + len(words)))
                text += f"{words} "
                categories = [each.attrib["category"] for each in sentence.iter("Opinion")]
                rationales += [
                    replace(span, label=topic)
                    for topic, pattern in _TOPICS.items()
                    if any(re.search(pattern, each) for each in categories)
                ]
            document = Document(
                id=review.attrib["rid"],
                text=text.rstrip(),
                label=tuple(sorted({str(span.label) for span in rationales})),
                rationales=tuple(rationales),
                sentences=tuple(sentences),
                origin=f"{path}, review {review.attrib['rid']}",
            )
            documents.append(document)
    return draw(documents, _REVIEW_SIZES)


def laptop_support(paths: Sequence[Path]) -> list[Document]:
    """Keep one of the topics, with the same splits."""
    return [
        replace(
            review,
            label="support" if "support" in review.labels else "other",
            rationales=tuple(review.rationales_for("support")),
        )
        for review in laptop_topics(paths)
    ]


def exploration(paths: Sequence[Path]) -> list[Document]:
    levels = {"0": "no exploration", "1": "weak exploration", "2": "strong exploration"}
    return _phrase_table(paths[0], ("response_post", "level", "rationales"), levels, "|")


def hatebr(paths: Sequence[Path]) -> list[Document]:
    classes = {"0": "não ofensivo", "1": "ofensivo"}
    columns = ("comment", "offensive_label", "rationales_annotator1")
    return _phrase_table(paths[0], columns, classes, ";")


def _phrase_table(
    path: Path, columns: tuple[str, str, str], classes: Mapping[str, str], separator: str
) -> list[Document]:
    """Read the columns of text, label and phrases. A phrase that the text lacks marks nothing."""
    documents = []
    with path.open(encoding="utf-8", newline="") as file:
        for number, row in enumerate(csv.DictReader(file), start=2):
            text, label, phrases = (row[column].strip() for column in columns)
            spans = [span for each in phrases.split(separator) for span in occurrences(text, each)]
            origin = f"{path}, row {number}"
            documents.append(Document(number, text, classes[label], tuple(spans), origin=origin))
    return draw(documents, SUITE_SIZES)

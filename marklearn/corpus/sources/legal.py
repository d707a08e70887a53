"""Legal corpora: whole NDAs, passages of terms of service, and segments of privacy policies."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from marklearn.corpus.record import Document, Span
from marklearn.corpus.sources.adapters import SUITE_SIZES, draw, draw_groups
from marklearn.files import read_json

_NDA_SIZES = {"train": 101, "validation": 27, "test": 55}
# By ContractNLI's number for each hypothesis.
_PROVISIONS = {
    1: "explicit identification",
    2: "only technical information",
    3: "verbally conveyed information",
    4: "limited use",
    5: "sharing with employees",
    7: "sharing with third parties",
    8: "notice on compelled disclosure",
    10: "confidentiality of agreement",
    11: "no reverse engineering",
    12: "development of similar information",
    13: "acquirement of similar information",
    15: "no licensing",
    16: "return of confidential information",
    17: "permissible copy",
    18: "no solicitation",
    19: "survival of obligations",
    20: "post-agreement possession",
}
# A clause's kind and grade, as in <ltd2>. Grades 2 and 3 are unfair.
_CLAUSE_TAG = re.compile(r"<(/?)(?:[a-z]+([123])|countryM)>")
_PASSAGE_WORDS = 120
_PRACTICES = {
    "Data Security": "data security",
    "First Party Collection/Use": "first party collection and use",
    "International and Specific Audiences": "international and specific audiences",
    "Policy Change": "policy change",
    "Third Party Sharing/Collection": "third party sharing and collection",
    "User Access, Edit and Deletion": "user access, edit and deletion",
    "User Choice/Control": "user choice and control",
}


def nda_provisions(paths: Sequence[Path]) -> list[Document]:
    """Label each NDA with all the hypotheses that it entails."""
    return _ndas(paths, {(number, "Entailment"): name for number, name in _PROVISIONS.items()})


def nda_solicitation(paths: Sequence[Path]) -> list[Document]:
    return _one_label_each(_ndas(paths, {(18, "Entailment"): "no solicitation"}))


def nda_retention(paths: Sequence[Path]) -> list[Document]:
    names = {(20, "Entailment"): "retention allowed", (20, "Contradiction"): "retention forbidden"}
    return _one_label_each(_ndas(paths, names))


def _one_label_each(ndas: Sequence[Document]) -> list[Document]:
    return [replace(each, label=next(iter(each.labels), "not mentioned")) for each in ndas]


def _ndas(paths: Sequence[Path], names: Mapping[tuple[int, str], str]) -> list[Document]:
    """Read the NDAs with a label for each hypothesis and answer in `names`."""
    entries = {entry["id"]: entry for path in paths for entry in read_json(path)["documents"]}
    bare = [Document(name, entry["text"], origin=f"NDA {name}") for name, entry in entries.items()]
    documents = []
    # Drawn before they are labelled, so that all tasks share the splits.
    for document in draw(bare, _NDA_SIZES):
        entry = entries[document.id]
        answers = entry["annotation_sets"][0]["annotations"]
        rationales = tuple(
            Span(entry["spans"][index][0], entry["spans"][index][1], label)
            for (number, choice), label in names.items()
            if (answer := answers[f"nda-{number}"])["choice"] == choice
            for index in answer["spans"]
        )
        labels = tuple(sorted({str(span.label) for span in rationales}))
        documents.append(replace(document, label=labels, rationales=rationales))
    return documents


def terms_of_service(paths: Sequence[Path]) -> list[Document]:
    """Label each passage of a contract by whether it holds an unfair clause."""
    passages = [
        Document(
            id=f"{path.stem}-{number}",
            text=text,
            label="unfair" if clauses else "fair",
            rationales=clauses,
            extra={"group": path.stem},
            origin=f"{path.name}, passage {number}",
        )
        for path in paths[0].rglob("*.xml")
        for number, (text, clauses) in enumerate(_passages(path.read_text("utf-8-sig")), start=1)
    ]
    return draw_groups(passages, SUITE_SIZES)


def _passages(tagged: str) -> Iterator[tuple[str, tuple[Span, ...]]]:
    """Cut at line ends outside any clause, and yield each text with its unfair clauses."""
    text, unfair, open_clauses = "", set(), []
    for line in tagged.splitlines(keepends=True):
        position = 0
        for tag in _CLAUSE_TAG.finditer(line):
            text += line[position : tag.start()]
            position = tag.end()
            if tag[2] and not tag[1]:
                open_clauses.append((tag[2], len(text)))
            elif tag[2]:
                # Tags may close in another order than they opened.
                grade, start = next(each for each in reversed(open_clauses) if each[0] == tag[2])
                open_clauses.remove((grade, start))
                if grade != "1":
                    unfair.add((start, len(text)))
        text += line[position:] if text or line.strip() else ""
        if not open_clauses and len(text.split()) >= _PASSAGE_WORDS:
            yield text, tuple(Span(*pair) for pair in sorted(unfair))
            text, unfair = "", set()


def privacy_policies(paths: Sequence[Path]) -> list[Document]:
    segments = [each for each in _segments(paths) if each.label in _PRACTICES.values()]
    return draw_groups(segments, SUITE_SIZES)


def privacy_segments(paths: Sequence[Path]) -> list[Document]:
    """Keep all of them, as a stream to route, with a third of it to train on."""
    return draw(_segments(paths), {"train": 1000, "test": 2500})


def _segments(paths: Sequence[Path]) -> list[Document]:
    """Return OPP-115's segments for which two of three annotators chose just one category."""
    documents = []
    for table in paths[0].rglob("annotations/*.csv"):
        page = table.parent.with_name("sanitized_policies") / f"{table.stem}.html"
        segments = page.read_text(encoding="utf-8").split("|||")
        for number, categories in _annotations(table).items():
            agreed = [name for name, annotators in categories.items() if len(annotators) >= 2]
            if len(agreed) == 1:
                annotators = categories[agreed[0]]
                # Tags become white space of their own length, so the offsets still hold.
                text = re.sub(r"<[^<>]*>", lambda tag: " " * len(tag[0]), segments[number])
                spans = sorted(annotators[min(annotators)])
                document = Document(
                    id=f"{table.stem}-{number}",
                    text=text,
                    label=_PRACTICES.get(agreed[0], "none of these"),
                    rationales=tuple(Span(*pair) for pair in spans if text[slice(*pair)].strip()),
                    extra={"group": table.stem},
                    origin=f"{page.name}, segment {number}",
                )
                documents.append(document)
    return documents


def _annotations(table: Path) -> dict[int, dict[str, dict[str, set[tuple[int, int]]]]]:
    """Return the selected offsets by segment, category and annotator."""
    found: dict[int, dict[str, dict[str, set[tuple[int, int]]]]] = defaultdict(dict)
    with table.open(encoding="utf-8", newline="") as file:
        for _, _, annotator, _, segment, category, attributes, *_ in csv.reader(file):
            spans = found[int(segment)].setdefault(category, {}).setdefault(annotator, set())
            for each in json.loads(attributes).values():
                if (start := each.get("startIndexInSegment", -1)) >= 0:
                    spans.add((start, each["endIndexInSegment"]))
    return found

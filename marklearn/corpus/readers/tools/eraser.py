"""The ERASER benchmark's layout: annotations in JSONL, and their texts in docs/ or docs.jsonl."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from marklearn.corpus.readers.parsing.shapes import Located, Record, expect, member
from marklearn.corpus.readers.parsing.source import Source
from marklearn.corpus.schema import show, split_named, whole
from marklearn.errors import InputError

# Tokens are parted by spaces alone, and each line is a sentence.
_SENTENCE = re.compile(r"\S(?:[^\n]*\S)?")
_TOKEN = re.compile(r"[^ ]+")


def recognises(source: Source) -> bool:
    return any(record.keys() >= {"annotation_id", "evidences"} for record in source.sample)


def read(source: Source) -> Iterator[Located]:
    texts = _texts(source)
    return source.each(lambda annotation: [_record(annotation, texts, source)])


def _texts(source: Source) -> dict[str, Callable[[], str]]:
    """For each document's id, a function that fetches its text."""
    folder, listing = source.path.with_name("docs"), source.path.with_name("docs.jsonl")
    if listing.is_file():
        entries = Source(listing, source.options).each(
            lambda entry: [(str(entry.get("docid")), member(entry, "document", str))]
        )
        return {docid: partial(str, text) for _, (docid, text) in entries}
    if folder.is_dir():
        return {path.name: Source(path, source.options).text for path in folder.iterdir()}
    raise InputError(f"{source.path}: its texts are missing. Put docs/ or docs.jsonl beside it.")


def _record(annotation: Record, texts: dict[str, Callable[[], str]], source: Source) -> Record:
    evidences = [
        expect(evidence, dict, "an evidence")
        for group in member(annotation, "evidences", list)
        for evidence in (group if isinstance(group, list) else [group])
    ]
    docids = member(annotation, "docids", list) + [each.get("docid") for each in evidences]
    text, sentences, tokens = "", [], {}
    for docid in dict.fromkeys(map(str, docids or [annotation.get("annotation_id")])):
        if docid not in texts:
            raise InputError(f"the document {show(docid)} is not in docs. Put its text there.")
        start = len(text)
        text += ("\n" if text else "") + texts[docid]().rstrip()
        lines = [match.span() for match in _SENTENCE.finditer(text, start)]
        tokens[docid] = [match.span() for line in lines for match in _TOKEN.finditer(text, *line)]
        sentences += lines
    return {
        "id": annotation.get("annotation_id"),
        "text": text,
        "label": annotation.get("classification"),
        "rationales": [_span(each, text, tokens[str(each.get("docid"))]) for each in evidences],
        "sentences": sentences,
        "split": split_named(source.path.stem),
    } | {key: annotation[key] for key in ("query", "query_type") if annotation.get(key)}


def _span(evidence: Record, text: str, tokens: list[tuple[int, int]]) -> tuple[int, int]:
    given = [evidence.get("start_token"), evidence.get("end_token")]
    first, last = map(whole, given)
    if first is None or last is None or not 0 <= first < last <= len(tokens):
        raise InputError(
            f"the evidence at the tokens {show(given)} does not fit its document, which has "
            f"{len(tokens)} tokens. Count them from 0 over the whole document, end exclusive."
        )
    start, end = tokens[first][0], tokens[last - 1][1]
    quoted = evidence.get("text")
    if isinstance(quoted, str) and _squeezed(quoted) not in ("", _squeezed(text[start:end])):
        raise InputError(
            f"tokens {first} to {last} are {show(text[start:end])}, not {show(quoted)}. "
            "Use the documents that came with these annotations."
        )
    return start, end


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())

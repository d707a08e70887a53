"""ASRS and IMDb, as Melamud, Bornea and Barker (2019) published them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from marklearn.corpus.partition import partition
from marklearn.corpus.record import Document
from marklearn.corpus.schema import parse_record
from marklearn.files import read_json

# The paper's splits are not public. Ours are fixed here, so that every study shares them.
_SEED = 0


def asrs(paths: Sequence[Path]) -> list[Document]:
    """The highlighted reports train. The others are halved into validation and test."""
    highlighted, plain = (_read(path, ("physical-environment", "proficiency")) for path in paths)
    halves = partition(plain, {"test": 0.5}, _SEED)
    return [replace(document, split="train") for document in highlighted] + [
        document if document.split == "test" else replace(document, split="validation")
        for document in halves
    ]


def imdb(paths: Sequence[Path]) -> list[Document]:
    """All reviews are highlighted, so they are pooled and split in thirds."""
    pooled = [document for path in paths for document in _read(path, ("negative", "positive"))]
    return partition(pooled, {"validation": 1 / 3, "test": 1 / 3}, _SEED)


def _read(path: Path, classes: tuple[str, str]) -> list[Document]:
    documents = []
    for number, entry in enumerate(read_json(path), start=1):
        length = len(entry["text"])
        record = {
            "id": entry["rid"],
            "text": entry["text"],
            "label": classes[int(entry["label-0"])],
            # Spans take in the space after their last word, even where the text ends there.
            "rationales": [
                (start, length if end == length + 1 else end) for start, end in entry["spans-0"]
            ],
            "sentences": entry["sents"],
        }
        documents.append(parse_record(record, f"{path}, entry {number}", number))
    return documents

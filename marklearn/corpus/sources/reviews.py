"""Systematic reviews from ASReview's collection: titles and abstracts, included or excluded."""

import csv
from collections.abc import Sequence
from pathlib import Path

from marklearn.corpus.record import Document


def review(paths: Sequence[Path]) -> list[Document]:
    with paths[0].open(encoding="utf-8", newline="") as file:
        return [
            Document(
                row["record_id"],
                f"{row['title'].strip()}\n\n{row['abstract'].strip()}".strip(),
                "included" if row["label_included"] == "1" else "excluded",
                origin=f"{paths[0].name}, record {row['record_id']}",
            )
            for row in csv.DictReader(file)
        ]

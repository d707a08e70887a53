"""Sen et al.'s Yelp-HAT: reviews that three people each classified and highlighted."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from marklearn.corpus.record import Document, Span
from marklearn.corpus.schema import text_id

_TRUE_LABELS = {"0": "negative", "1": "positive"}
# "idk" and an empty answer are no vote.
_ANSWERS = {"no": "negative", "yes": "positive"}
# The annotators' page had one element a word, and an empty one at the end.
_WORD_ELEMENT = re.compile(r"<span([^>]*)>(?!</span>)")


def yelp_hat(paths: Sequence[Path]) -> list[Document]:
    """One record an annotator, labelled with that annotator's answer."""
    records = []
    versions: Counter[str] = Counter()
    with paths[0].open(encoding="utf-8", newline="") as file:
        for number, row in enumerate(csv.DictReader(file), start=2):
            text = row["Input.text"]
            versions[text] += 1
            record = Document(
                id=text_id(text),
                text=text,
                label=_ANSWERS.get(row["Answer.Q1Answer"]),
                rationales=_highlights(text, row["Answer.html_output"]),
                # The file names nobody, so this is a place among the review's rows.
                annotator=f"annotator-{versions[text]}",
                extra={"true_label": _TRUE_LABELS[row["Input.label"]]},
                origin=f"{paths[0]}, row {number}",
            )
            records.append(record)
    return records


def _highlights(text: str, html: str) -> tuple[Span, ...]:
    marks = ["active" in attributes for attributes in _WORD_ELEMENT.findall(html)]
    pairs = zip(re.finditer(r"\S+", text), marks, strict=True)
    runs = [[word for word, _ in run] for mark, run in groupby(pairs, lambda it: it[1]) if mark]
    return tuple(Span(run[0].start(), run[-1].end()) for run in runs)

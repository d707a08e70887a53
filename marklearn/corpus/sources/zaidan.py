"""Zaidan, Eisner and Piatko's 2,000 tagged reviews, in their folds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from marklearn.corpus.readers import read_documents
from marklearn.corpus.record import Document, Span
from marklearn.corpus.sources import low_shot

_CLASSES = {"neg": "negative", "pos": "positive"}
# A fold is a hundred files of each class.
_SPLIT_OF_FOLD = 8 * ["train"] + ["validation", "test"]


def imdb_zaidan(paths: Sequence[Path]) -> list[Document]:
    """Reviews that the `imdb` corpus has too take its sentences, and so share its vectors."""
    tagged, *low_shot_files = paths
    sentences = {review.text: review.sentences for review in low_shot.imdb(low_shot_files)}
    return [
        replace(
            review,
            label=_CLASSES[str(review.label)],
            rationales=tuple(Span(span.start, span.end) for span in review.rationales),
            sentences=sentences.get(review.text),
            split=_SPLIT_OF_FOLD[int(str(review.id)[-3:]) // 100],
        )
        for review in read_documents([tagged])
    ]

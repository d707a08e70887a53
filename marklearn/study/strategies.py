"""What each way of merging would keep of the annotators' highlights."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, get_args

from marklearn.corpus.merge import Strategy, group_versions, merge
from marklearn.corpus.record import Document
from marklearn.corpus.words import words, words_under


def kept_by_strategy(records: Sequence[Document]) -> list[dict[str, Any]]:
    """One row a strategy, over the documents that several annotated. Empty if there are none."""
    shared = [each for group in group_versions(records) if len(group) > 1 for each in group]
    return [
        {
            "strategy": strategy,
            "documents": len(documents),
            "highlighted_share": fmean(bool(document.rationales) for document in documents),
            "rationales_per_document": fmean(len(document.rationales) for document in documents),
            "words_per_document": fmean(map(_marked_words, documents)),
        }
        for strategy in get_args(Strategy)
        if (documents := merge(shared, strategy).documents)
    ]


def _marked_words(document: Document) -> int:
    all_words = words(document.text)
    return len({word for span in document.rationales for word in words_under(span, all_words)})

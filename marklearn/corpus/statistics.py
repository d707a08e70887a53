"""The figures that describe a corpus."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from marklearn.corpus.record import SPLITS, Document


def corpus_statistics(documents: Sequence[Document]) -> list[dict[str, Any]]:
    """One row a split, for documents that are cut into sentences."""
    rows = []
    for split in SPLITS:
        if members := [document for document in documents if document.split == split]:
            flags = [document.rationale_flags() for document in members]
            classes = Counter(str(label) for document in members for label in document.labels)
            rows.append(
                {
                    "split": split,
                    "documents": len(members),
                    "classes": dict(sorted(classes.items())),
                    "highlighted_documents": sum(map(any, flags)),
                    "sentences_per_document": fmean(map(len, flags)),
                    "rationale_sentences_per_document": fmean(map(sum, flags)),
                    "rationale_share": fmean(map(fmean, flags)),
                }
            )
    return rows

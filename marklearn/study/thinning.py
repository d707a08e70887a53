"""Zaidan, Eisner and Piatko's two ways of marking less: fewer documents, or less of each."""

from dataclasses import replace

from marklearn.encoders.encoded import EncodedCorpus
from marklearn.files import json_digest


def highlight_first(train: EncodedCorpus, count: int) -> EncodedCorpus:
    """Only the first documents keep their rationales."""
    plain = [replace(document, rationales=()) for document in train.documents[count:]]
    return replace(train, documents=[*train.documents[:count], *plain])


def matching_documents(budget: int, share: float) -> int:
    """The R that a lazy annotator is set beside."""
    return round(share * budget)


def highlight_lazily(train: EncodedCorpus, share: float, seed: int) -> EncodedCorpus:
    """As many rationales as that share of the documents holds, drawn from all of them.

    A larger share keeps all that a smaller one does.
    """
    rationales = [document.supporting_rationales() for document in train.documents]
    count = sum(map(len, rationales[: matching_documents(len(train), share)]))
    places = [(owner, i) for owner, spans in enumerate(rationales) for i in range(len(spans))]
    places.sort(key=lambda at: json_digest([seed, str(train.documents[at[0]].id), at[1]]))
    kept = set(places[:count])
    documents = [
        replace(document, rationales=tuple(s for i, s in enumerate(spans) if (owner, i) in kept))
        for owner, (document, spans) in enumerate(zip(train.documents, rationales, strict=True))
    ]
    return replace(train, documents=documents)

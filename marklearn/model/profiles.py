"""What a model has learnt of each class: its telling words, and sentences that speak for it.

It asks only for probabilities and evidence, so it works for every method.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from marklearn.corpus.partition import text_key
from marklearn.corpus.record import Document, Span
from marklearn.corpus.words import words
from marklearn.encoders.base import EncodedCorpus, Encoder, encode_documents
from marklearn.model.record import ClassProfile
from marklearn.model.trained import Model

# Enough to tell a class's words from chance, and few enough to add little to training.
_DOCUMENTS_PER_CLASS, _MOST_UNLABELLED = 100, 500
_CANDIDATES, _WORDS = 30, 10


def class_profiles(model: Model, corpus: EncodedCorpus, examples: int = 3) -> list[ClassProfile]:
    """Return a profile for each class, from the documents that the model rightly gives it.

    `corpus` is from `model.encode`. An unlabelled document counts for its predicted class.
    """
    corpus = corpus.take(_sample(corpus.documents))
    doc_index, targets = model.claims(model.predictor.probabilities(corpus))
    is_right = [
        document.label is None or model.classes[target] in document.labels
        for document, target in zip((corpus.documents[i] for i in doc_index), targets, strict=True)
    ]
    doc_index, targets = doc_index[np.array(is_right, bool)], targets[np.array(is_right, bool)]
    if not len(targets):
        return [ClassProfile(words=[], sentences=[]) for _ in model.classes]

    claimed = corpus.take(doc_index.tolist())
    weights = claimed.by_document(model.evidence_weights(claimed, targets))
    attributions = claimed.by_document(model.predictor.attributions(claimed, targets))
    vocabularies = [_vocabulary([document.text]) for document in corpus.documents]
    everywhere = Counter(word for vocabulary in vocabularies for word in vocabulary)
    candidates, sentences = [], []
    for target in range(len(model.classes)):
        in_evidence, elsewhere, best = Counter[str](), everywhere.copy(), {}
        members = np.flatnonzero(targets == target).tolist()
        for member in members:
            texts, own = claimed.documents[member].sentence_texts(), weights[member]
            in_evidence.update(_vocabulary(texts[i] for i in np.flatnonzero(own)))
            elsewhere.subtract(vocabularies[doc_index[member]])
            strongest = texts[own.argmax()]
            best[text_key(strongest)] = attributions[member][own.argmax()], strongest
        others = len(corpus) - len(members)
        candidates.append(_contrasts(in_evidence, len(members), elsewhere, others))
        sentences.append([text for _, text in sorted(best.values(), reverse=True)[:examples]])
    telling = _confirmed(model, corpus.encoder, candidates)
    return [ClassProfile(words=a, sentences=b) for a, b in zip(telling, sentences, strict=True)]


def _sample(documents: Sequence[Document]) -> list[int]:
    """Return evenly spaced positions from each class, so that a rare one keeps all of its own."""
    by_label = defaultdict(list)
    for index, document in enumerate(documents):
        for label in document.labels or [None]:
            by_label[label].append(index)
    chosen: set[int] = set()
    for label, members in by_label.items():
        most = _MOST_UNLABELLED if label is None else _DOCUMENTS_PER_CLASS
        chosen.update(members[:: math.ceil(len(members) / most)])
    return sorted(chosen)


def _vocabulary(texts: Iterable[str]) -> set[str]:
    found = {text[word.start : word.end].lower() for text in texts for word in words(text)}
    return {word for word in found if not any(map(str.isdigit, word))}


def _contrasts(
    in_evidence: Counter[str], members: int, elsewhere: Counter[str], others: int
) -> dict[str, float]:
    """Score the words that are commoner in a class's evidence than in the other documents."""
    scores = {}
    for word, count in sorted(in_evidence.items()):
        share, other_share = count / members, (elsewhere[word] + 0.5) / (others + 1)
        # In a class of any size, one document's word is as likely a name as a sign.
        if share > other_share and (count > 1 or members < _WORDS):
            scores[word] = share * math.log(share / other_share)
    return dict(Counter(scores).most_common(_CANDIDATES))


def _confirmed(
    model: Model, encoder: Encoder, candidates: Sequence[dict[str, float]]
) -> list[list[str]]:
    """Rank each class's candidates by how far the model, reading one alone, leans to the class."""
    distinct = sorted({word for own in candidates for word in own})
    if not distinct:
        return [[] for _ in candidates]
    alone = [Document("", word, sentences=(Span(0, len(word)),)) for word in distinct]
    probabilities = model.predictor.probabilities(encode_documents(encoder, alone))
    probabilities = probabilities.clip(1e-9, 1 - 1e-9)
    logits = np.log(probabilities / (1 - probabilities))
    leanings = dict(zip(distinct, logits - np.median(logits, axis=0), strict=True))
    ranked = []
    for target, own in enumerate(candidates):
        scores = Counter({word: own[word] * leanings[word][target] for word in own})
        ranked.append([word for word, _ in (+scores).most_common(_WORDS)])
    return ranked

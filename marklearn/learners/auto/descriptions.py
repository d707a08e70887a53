"""What the classes' names and descriptions give to learn from."""

from itertools import zip_longest

import regex

from marklearn.corpus.record import Document, Span
from marklearn.encoders.base import EncodedCorpus, encode_documents
from marklearn.learners.base import Task

# Names that only number or flag a class, such as 0, B, True and LABEL_1.
_PLACEHOLDER = regex.compile(r"(?i)[\W\d]*(class|label|[a-z]|true|false|yes|no)?[\W\d]*")


def query(name: str, description: str) -> str:
    """Return the text to look for in documents, or "" if there is none."""
    name = regex.sub(r"[-_]+|(?<=\p{Ll})(?=\p{Lu})", " ", name).strip()
    return ": ".join(filter(None, ["" if _PLACEHOLDER.fullmatch(name) else name, description]))


def class_queries(task: Task) -> list[str]:
    pairs = zip_longest(task.class_names, task.descriptions, fillvalue="")
    return [query(*pair) for pair in pairs]


def with_stand_ins(task: Task) -> EncodedCorpus:
    """Return the training documents, and the description of each class that has none as one."""
    train, labelled = task.train, {each.label for each in task.train.documents}
    is_highlighted = train.is_rationale.any()
    stand_ins = []
    for label, text in zip(task.classes, task.descriptions, strict=False):
        if text and label not in labelled:
            whole = (Span(0, len(text)),)
            marks = whole if is_highlighted else ()
            stand_ins.append(
                Document(f"description of {label}", text, label, marks, sentences=whole)
            )
    if not stand_ins:
        return train
    return train.followed_by(encode_documents(train.encoder, stand_ins))

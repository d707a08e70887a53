"""The classes of a training set, their descriptions, and what looks wrong about them."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from marklearn.corpus.labels import classes_of, label_key
from marklearn.corpus.record import Document, Label
from marklearn.errors import InputError
from marklearn.terminal import one_line

_MANY_CLASSES, _TINY_CLASS, _LABELS_QUOTED, _SEARCHED = 100, 2, 10, 500
# Signs and decimal points belong to their numbers.
_TRIMMINGS = re.compile(r"""(?<=\w{3})s\b|[-.](?!\d)|[\s_,;:!?'"]""")


def training_classes(
    documents: Sequence[Document], source: str, described: Iterable[str] = ()
) -> list[Label]:
    """Return the documents' classes, and those of `described` that no document has."""
    sizes = Counter(label for document in documents for label in document.labels)
    check_class_sizes(sizes.values(), source)
    known = set(map(label_key, sizes))
    unseen = [Document("", "", name) for name in described if label_key(name) not in known]
    return classes_of([*documents, *unseen], source)


def descriptions_of(names: Sequence[object], descriptions: Mapping[str, str]) -> list[str]:
    """Return each class's description, or "". Without any descriptions, the list is empty."""
    by_key = {label_key(name): text for name, text in descriptions.items()}
    return [by_key.get(label_key(name), "") for name in names] if by_key else []


def check_class_sizes(sizes: Collection[int], source: str) -> None:
    """Refuse what a column of ids or texts gives when it is read as the labels."""
    single = sum(size == 1 for size in sizes)
    if len(sizes) > _MANY_CLASSES and 2 * single > len(sizes):
        raise InputError(
            f"{source}: there are {len(sizes):,} different labels, and {single:,} of them have one "
            "document each, so these are hardly classes. Check that the right column is read "
            "as the labels (--label-column), or join the rare classes."
        )


def class_warnings(sizes: Mapping[Any, int]) -> list[str]:
    """Return warnings of classes with one document or none, and of names that look like typos."""
    warnings = [
        f'The classes "{one_line(rare)}" ({sizes[rare]:,}) and "{one_line(usual)}" '
        f"({sizes[usual]:,}) have nearly the same name. If they are one, spell them alike."
        for rare, usual in islice(_near_twins(sizes), _LABELS_QUOTED)
    ]
    for size, lack in ((1, "Only one document has"), (0, "No document has")):
        if names := [name for name in sizes if sizes[name] == size]:
            kind = "the label" if len(names) == 1 else "each of the labels"
            warnings.append(f"{lack} {kind} {quoted(names)}. Label more, to learn and to measure.")
    return warnings


def quoted(labels: Sequence[object]) -> str:
    """Return the first few labels for a message, with any escape codes made harmless."""
    rest = len(labels) - _LABELS_QUOTED
    names = ", ".join(f'"{one_line(label)}"' for label in labels[:_LABELS_QUOTED])
    return names + (f" and {rest:,} more" if rest > 0 else "")


def _near_twins(sizes: Mapping[Any, int]) -> Iterator[tuple[Any, Any]]:
    """Yield pairs that differ in punctuation or a plural, or by a typo in a tiny class."""
    larger: dict[str, Any] = {}
    for name in sorted((each for each in sizes if isinstance(each, str)), key=lambda n: -sizes[n]):
        key = _TRIMMINGS.sub("", label_key(name))
        close = [key] if key in larger else []
        # Each is compared with all, which a column of names would make slow.
        if not close and sizes[name] <= _TINY_CLASS and key.isalpha() and len(sizes) <= _SEARCHED:
            alike = (each for each in larger if abs(len(each) - len(key)) <= 1)
            close = difflib.get_close_matches(key, [*alike], n=1, cutoff=0.85)
        if close:
            yield name, larger[close[0]]
        else:
            larger[key] = name

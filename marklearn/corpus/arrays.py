"""Documents and labels from Python's lists, arrays and data frames."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from marklearn.corpus.classes import check_class_sizes, quoted
from marklearn.corpus.labels import class_position, label_key
from marklearn.corpus.record import Document
from marklearn.corpus.schema import parse_record
from marklearn.errors import InputError

_MOST_FRACTIONS = 20


def as_list(column: Any, name: str, length: int | None = None) -> list[Any]:
    """Return the column's values by position, whatever a pandas index says."""
    is_table = getattr(column, "ndim", 1) == 2
    if is_table and column.shape[1] == 1:
        column = np.asarray(column, dtype=object)[:, 0]
    elif (
        is_table
        or isinstance(column, str | bytes | Mapping | Set)
        or not isinstance(column, Iterable)
    ):
        raise InputError(f"{name} must be a list or one column, with an entry for each document.")
    values = list(column)
    if length is not None and len(values) != length:
        raise InputError(f"there are {length} texts and {len(values)} {name}. Give one for each.")
    return values


def plain(value: Any) -> Any:
    """Return the value in Python's own types, with None for the several ways to say missing."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "mM":
        value = value.tolist()
    if isinstance(value, list):
        return [plain(item) for item in value]
    is_missing = type(value).__name__ in ("NAType", "NaTType") or value != value
    return None if is_missing else value


def documents_from_texts(texts: Any, rationales: Any = None) -> list[Document]:
    texts = as_list(texts, "texts")
    if rationales is None:
        rationales = [None] * len(texts)
    elif isinstance(rationales, np.ndarray):
        rationales = rationales.tolist()
    pairs = zip(texts, as_list(rationales, "rationales", len(texts)), strict=True)
    return [
        parse_record(
            {"text": plain(text), "rationales": plain(spans)}, f"texts[{index}]", index + 1
        )
        for index, (text, spans) in enumerate(pairs)
    ]


@dataclass(frozen=True)
class Labels:
    classes: list[Any]
    # For each document: a position in the classes, or a tuple of them for multi-label.
    positions: list[Any]
    # Whether they came as a matrix of 0 and 1, with a column a class.
    are_indicators: bool = False

    @classmethod
    def read(
        cls, y: Any, count: int, described: Iterable[Any] = (), taught: Iterable[Any] = ()
    ) -> "Labels":
        """Read any hashable value as a label, and a list or a set as several.

        The labels of `described` are classes even if no text has them. So are a teacher's, unless
        a matrix has a column for each class.
        """
        if (flags := indicators(y)) is not None:
            rows = as_list(flags.tolist(), "rows of labels", count)
            classes = list(getattr(y, "columns", range(flags.shape[1])))
            if unknown := [each for each in described if class_position(each, classes) is None]:
                raise InputError(f"descriptions: the labels have no column {quoted(unknown)}.")
            return cls(classes, [tuple(np.flatnonzero(row).tolist()) for row in rows], True)
        given = [plain(label) for label in as_list(y, "labels", count)]
        if len({len(each) for each in given if isinstance(each, tuple)}) > 1:
            raise InputError(
                "the labels are tuples of several lengths, and a tuple is one class. "
                "For several labels a text, give lists."
            )
        several = [list(each) if isinstance(each, list | set) else [each] for each in given]
        for index, own in enumerate(several):
            if any(label is None for label in own):
                raise InputError(f"texts[{index}]: it has no label. Drop that row.")
            if any(isinstance(label, list | set | dict) for label in own):
                raise InputError(f"texts[{index}]: give it a label, or a flat list of labels.")
        sizes = Counter(label for own in several for label in own)
        _refuse_continuous(sizes)
        check_class_sizes(sizes.values(), "y")
        distinct = [*sizes]
        for label in [*described, *taught]:
            distinct += [label] if class_position(label, distinct) is None else []
        try:
            classes = sorted(distinct)
        except TypeError:
            classes = sorted(distinct, key=repr)
        if len(classes) < 2:
            raise InputError(f"the labels hold only {classes}. Add texts of two or more classes.")
        position = {label: index for index, label in enumerate(classes)}
        if any(isinstance(each, list | set) for each in given):
            return cls(classes, [tuple(sorted({*map(position.get, own)})) for own in several])
        return cls(classes, [position[label] for label in given])

    def put_on(self, documents: Sequence[Document]) -> list[Document]:
        """Return training documents, whose labels and rationales' labels are positions."""
        named = {label_key(label): index for index, label in enumerate(self.classes)}
        labelled = []
        for document, label in zip(documents, self.positions, strict=True):
            if not document.text.strip():
                raise InputError(f"{document.origin}: it has no text. Drop that row.")
            for span in document.rationales if self.are_indicators else ():
                if span.label is not None and label_key(span.label) not in named:
                    raise InputError(
                        f'{document.origin}: a rationale is for "{span.label}", which is no column '
                        "of the labels. Give them as a data frame, or name columns by number."
                    )
            spans = tuple(
                span
                if span.label is None
                else replace(span, label=named.get(label_key(span.label)))
                for span in document.rationales
            )
            labelled.append(replace(document, label=label, rationales=spans, split="train"))
        return labelled


def _refuse_continuous(sizes: Counter[Any]) -> None:
    """Refuse fractions that are measurements. A few that recur, such as half stars, are classes."""
    fractions = [each for each in sizes if isinstance(each, float) and each % 1]
    is_scattered = len(sizes) > _MOST_FRACTIONS or 2 * [*sizes.values()].count(1) > len(sizes) > 2
    if fractions and is_scattered:
        raise InputError(
            f"the labels are continuous, with {len(sizes):,} values such as {fractions[0]}, and a "
            "classifier needs classes. Cut the values into ranges, or give them as strings."
        )


def indicators(y: Any) -> np.ndarray | None:
    """Return the labels as a matrix, if scikit-learn would take them for one."""
    try:
        matrix = np.asarray(y.toarray() if sparse.issparse(y) else y)
        if matrix.dtype == object and hasattr(y, "columns"):
            # Nullable columns.
            matrix = matrix.astype(float)
        elif matrix.dtype == object and matrix.ndim == 1:
            # A column whose cells are rows of flags.
            matrix = np.asarray(matrix.tolist())
    except (ValueError, TypeError):
        return None
    is_wide = matrix.ndim == 2 and matrix.shape[1] > 1 and matrix.dtype.kind in "biuf"
    return matrix if is_wide and np.isin(matrix, (0, 1)).all() else None

"""Documents from Python's lists, arrays and data frame columns."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from marklearn.corpus.record import Document
from marklearn.corpus.schema import parse_record
from marklearn.errors import InputError


def as_list(column: Any, name: str, length: int | None = None) -> list[Any]:
    """By position, whatever a pandas index says."""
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
    """The value in Python's own types, with None for the several ways to say missing."""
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

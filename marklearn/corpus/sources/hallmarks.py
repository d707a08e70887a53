"""Baker et al.'s Hallmarks of Cancer: abstracts whose sentences carry any of ten labels."""

import re
from collections.abc import Sequence
from pathlib import Path

from marklearn.corpus.record import Document, Span
from marklearn.corpus.sources.draw import draw

_SIZES = {"train": 400, "validation": 200, "test": 400}


def hallmarks(paths: Sequence[Path]) -> list[Document]:
    folder = paths[0]
    return draw(
        [_read(path, folder / "labels" / path.name) for path in folder.glob("text/*")], _SIZES
    )


def _read(text_file: Path, label_file: Path) -> Document:
    text = text_file.read_text(encoding="utf-8").rstrip()
    sentences = tuple(Span(*line.span()) for line in re.finditer(r".+", text))
    # Each "<" opens the labels of one sentence.
    entries = label_file.read_text(encoding="utf-8").split("<")[1:]
    rationales = tuple(
        Span(sentence.start, sentence.end, label)
        for sentence, entry in zip(sentences, entries, strict=True)
        for label in _top_level_classes(entry)
    )
    return Document(
        id=text_file.stem,
        text=text,
        label=tuple(sorted({str(span.label) for span in rationales})),
        rationales=rationales,
        sentences=sentences,
        origin=f"text/{text_file.name}",
    )


def _top_level_classes(entry: str) -> list[str]:
    return sorted({label.split("--")[0].strip() for label in entry.split("AND")} - {"", "NULL"})

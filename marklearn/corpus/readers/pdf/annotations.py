"""What lies on top of a PDF page: highlights and comments, typed notes and filled form fields."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as api

from marklearn.corpus import limits
from marklearn.corpus.readers.parsing.shapes import Record
from marklearn.corpus.readers.pdf.layout import Layout
from marklearn.corpus.readers.pdf.lines import Line
from marklearn.errors import InputError
from marklearn.terminal import counted

_HIGHLIGHTS = (api.FPDF_ANNOT_HIGHLIGHT, api.FPDF_ANNOT_UNDERLINE, api.FPDF_ANNOT_SQUIGGLY)
_TEXT_FIELDS = (
    api.FPDF_FORMFIELD_TEXTFIELD,
    api.FPDF_FORMFIELD_COMBOBOX,
    api.FPDF_FORMFIELD_LISTBOX,
)


class _Mark(NamedTuple):
    # The corners, as [corners, 2], of what it covers on each line.
    areas: list[np.ndarray]
    # None for a note, which is only a comment.
    colour: str | None
    comment: str


def check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"the PDF is over the limit of {limit:,} {unit}. Cut it into several.")


def typed_lines(page: pdfium.PdfPage) -> Iterator[Line]:
    """Yield what was typed onto the page or into its fields, spread evenly over its box."""
    for annotation, kind in _visible(page):
        text = _string(api.FPDFAnnot_GetStringValue, annotation, b"Contents")
        if kind == api.FPDF_ANNOT_WIDGET and page.formenv:
            is_text = api.FPDFAnnot_GetFormFieldType(page.formenv, annotation) in _TEXT_FIELDS
            text = _string(api.FPDFAnnot_GetFormFieldValue, page.formenv, annotation) * is_text
        elif kind != api.FPDF_ANNOT_FREETEXT:
            continue
        if text and np.isfinite(corners := _rectangle(annotation)).all():
            (left, bottom), (right, top) = corners.min(0), corners.max(0)
            edges = np.linspace(left, right, len(text) + 1)
            boxes = [(start, bottom, end, top) for start, end in pairwise(edges)]
            yield Line(text, np.array(boxes, np.float32), 0)


def has_pinned_file(page: pdfium.PdfPage) -> bool:
    return api.FPDF_ANNOT_FILEATTACHMENT in [kind for _, kind in _visible(page)]


def read_marks(
    document: pdfium.PdfDocument, layout: Layout, note: Callable[[str], None]
) -> list[Record]:
    """Return the highlights and comments, as `legend` takes them. This changes the document."""
    marks, empty = [], []
    for number, (start, end) in enumerate(pairwise([*layout.page_starts, len(layout.text)])):
        offsets = start + np.flatnonzero(~np.isnan(layout.boxes[start:end, 0]))
        centres = (layout.boxes[offsets, :2] + layout.boxes[offsets, 2:]) / 2
        with closing(document[number]) as page:
            found = list(_marks(page))
        for areas, colour, comment in found:
            if colour is None:
                distances = np.linalg.norm(centres - areas[0].mean(0), axis=1)
                at = int(offsets[distances.argmin()]) if len(offsets) else start
                marks.append({"start": at, "end": at, "comment": comment})
                continue
            covered = np.zeros(len(offsets), dtype=bool)
            for corners in areas:
                covered |= ((corners.min(0) <= centres) & (centres <= corners.max(0))).all(1)
            runs = np.flatnonzero(np.diff(covered, prepend=False, append=False)).reshape(-1, 2)
            spans = [(int(offsets[a]), int(offsets[b - 1]) + 1) for a, b in runs]
            empty += [] if spans else [number + 1]
            # Some programs copy the highlighted words into the comment.
            is_copy = comment.split() == " ".join(layout.text[a:b] for a, b in spans).split()
            own = {"colour": colour, "comment": "" if is_copy else comment}
            marks += [{"start": a, "end": b} | own for a, b in spans]
    if empty:
        note(
            f"left out {counted(len(empty), 'highlight')} with no text under it, or only a "
            f"running header's (the first is on page {empty[0]})."
        )
    return _joined(marks, layout)


def _joined(marks: list[Record], layout: Layout) -> list[Record]:
    """Join the highlights of one colour that overlap, or that run on to the next page."""
    joined: list[Record] = []
    latest: dict[str, Record] = {}
    page_starts = set(layout.page_starts)
    for mark in sorted(marks, key=lambda it: (it["start"], it["end"])):
        last = latest.get(mark.get("colour", ""))
        if last and len({last["comment"], mark["comment"]} - {""}) < 2:
            start, end = mark["start"], last["end"]
            runs_on = start in page_starts and layout.text[end:start] in ("", " ")
            if start < end or (runs_on and layout.text[end - 1] not in ".!?;"):
                last |= {
                    "end": max(end, mark["end"]),
                    "comment": last["comment"] or mark["comment"],
                }
                continue
        joined.append(mark)
        latest |= {mark["colour"]: mark} if "colour" in mark else {}
    return joined


def _visible(page: pdfium.PdfPage) -> Iterator[tuple[Any, int]]:
    """Yield each annotation that is not hidden, with its kind."""
    count = api.FPDFPage_GetAnnotCount(page)
    check_limit(count, limits.PDF_MARKS, "annotations on a page")
    for index in range(count):
        annotation = api.FPDFPage_GetAnnot(page, index)
        try:
            if not api.FPDFAnnot_GetFlags(annotation) & api.FPDF_ANNOT_FLAG_HIDDEN:
                yield annotation, api.FPDFAnnot_GetSubtype(annotation)
        finally:
            api.FPDFPage_CloseAnnot(annotation)


def _marks(page: pdfium.PdfPage) -> Iterator[_Mark]:
    lines = 0
    for annotation, kind in _visible(page):
        comment = _string(api.FPDFAnnot_GetStringValue, annotation, b"Contents")
        if kind in _HIGHLIGHTS:
            lines += api.FPDFAnnot_CountAttachmentPoints(annotation)
            check_limit(lines, limits.PDF_MARKS, "highlighted lines on a page")
            yield _Mark([*_areas(annotation)], _colour(annotation), comment)
        elif kind == api.FPDF_ANNOT_TEXT and comment:
            # A reply belongs to the highlight that it answers, wherever its own icon is.
            parent = api.FPDFAnnot_GetLinkedAnnot(annotation, b"IRT")
            yield _Mark([*_areas(parent or annotation)], None, comment)
            api.FPDFPage_CloseAnnot(parent)


def _areas(annotation: Any) -> Iterator[np.ndarray]:
    count = api.FPDFAnnot_CountAttachmentPoints(annotation)
    for index in range(count):
        api.FPDFAnnot_GetAttachmentPoints(annotation, index, quad := api.FS_QUADPOINTSF())
        yield np.frombuffer(quad, np.float32).reshape(4, 2)
    if not count:
        yield _rectangle(annotation)


def _rectangle(annotation: Any) -> np.ndarray:
    api.FPDFAnnot_GetRect(annotation, box := api.FS_RECTF())
    return np.frombuffer(box, np.float32).reshape(2, 2)


def _colour(annotation: Any) -> str:
    # pdfium does not tell the colour of an annotation that brings its own drawing.
    api.FPDFAnnot_SetAP(annotation, api.FPDF_ANNOT_APPEARANCEMODE_NORMAL, None)
    parts = [ctypes.c_uint() for _ in "rgba"]
    api.FPDFAnnot_GetColor(annotation, api.FPDFANNOT_COLORTYPE_Color, *parts)
    return "#" + bytes(min(part.value, 255) for part in parts[:3]).hex()


def _string(get: Callable[..., int], *arguments: Any) -> str:
    """Return a text of pdfium's, with its white space collapsed."""
    buffer = ctypes.create_string_buffer(size := get(*arguments, None, 0))
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(api.FPDF_WCHAR)), size)
    return " ".join(buffer.raw.decode("utf-16-le", "replace").replace("\0", "").split())

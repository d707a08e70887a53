"""Adding highlight annotations to a copy of a PDF file."""

import ctypes
import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from operator import itemgetter
from typing import Any, BinaryIO

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as api

from marklearn.corpus.readers.pdf.file import opened, read_layout
from marklearn.corpus.readers.pdf.layout import Layout
from marklearn.corpus.readers.pdf.lines import turned
from marklearn.outputs.passages import Passage, tint

# The legend's type size and its distance from the page's edges, in points.
_TYPE, _MARGIN = 7, 6


def highlight_pdf(
    original: BinaryIO, passages: Sequence[Passage], legend: Mapping[str, str]
) -> tuple[str, bytes]:
    """Return the file's text, and a copy with an annotation for each passage and page."""
    with opened(original) as document:
        layout = read_layout(document)
        by_page: dict[int, list[tuple[Passage, list[np.ndarray]]]] = defaultdict(list)
        for passage in passages:
            quads = defaultdict(list)
            for number, quad in _quads(layout, passage):
                quads[number].append(quad)
            for number, own in quads.items():
                by_page[number].append((passage, own))
        for number, marks in by_page.items():
            with closing(document[number]) as page:
                for passage, own in marks:
                    _annotate(page, passage, np.array(own))
        if legend:
            _add_legend(document, legend)
        document.save(copy := io.BytesIO())
    return layout.text, copy.getvalue()


def _quads(layout: Layout, passage: Passage) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the page and the corners, as [4, 2], of the passage's part of each line."""
    first = bisect_right(layout.lines, passage.start, key=itemgetter(3))
    last = bisect_right(layout.lines, passage.end - 1, key=itemgetter(2))
    for number, turn, start, end in layout.lines[first:last]:
        boxes = turned(layout.boxes[max(start, passage.start) : min(end, passage.end)], turn)
        if len(boxes := boxes[~np.isnan(boxes[:, 0])]):
            (left, bottom), (right, top) = boxes[:, :2].min(0), boxes[:, 2:].max(0)
            # Viewers expect Acrobat's order of corners, which is not the standard's.
            corners = np.array([[left, top], [right, top], [left, bottom], [right, bottom]])
            yield number, corners @ np.linalg.matrix_power([[0, 1], [-1, 0]], turn)


def _annotate(page: pdfium.PdfPage, passage: Passage, quads: np.ndarray) -> None:
    annotation = api.FPDFPage_CreateAnnot(page, api.FPDF_ANNOT_HIGHLIGHT)
    (left, bottom), (right, top) = quads.min((0, 1)), quads.max((0, 1))
    api.FPDFAnnot_SetRect(annotation, api.FS_RECTF(left, top, right, bottom))
    for quad in quads:
        api.FPDFAnnot_AppendAttachmentPoints(annotation, api.FS_QUADPOINTSF(*quad.ravel()))
    colour = bytes.fromhex(passage.tint)
    api.FPDFAnnot_SetColor(annotation, api.FPDFANNOT_COLORTYPE_Color, *colour, 255)
    _finish(annotation, passage.comment)


def _add_legend(document: pdfium.PdfDocument, legend: Mapping[str, str]) -> None:
    """Stamp the first page's top margin. Unlike text on the page, a stamp is not read back."""
    with closing(document[0]) as page:
        left, _, right, top = page.get_cropbox()
        x, y, parts = left + _MARGIN, top - _MARGIN - _TYPE, list[Any]()
        for colour, name in legend.items():
            text = api.FPDFPageObj_NewTextObj(document, b"Helvetica", _TYPE)
            api.FPDFText_SetText(text, _wide(name))
            bounds = [ctypes.c_float() for _ in range(4)]
            api.FPDFPageObj_GetBounds(text, *bounds)
            width = bounds[2].value + 4
            if x + width > right - _MARGIN:
                x, y = left + _MARGIN, y - _TYPE - 5
            api.FPDFPageObj_Transform(text, 1, 0, 0, 1, x + 2, y)
            box = api.FPDFPageObj_CreateNewRect(x, y - 3, width, _TYPE + 3)
            api.FPDFPath_SetDrawMode(box, api.FPDF_FILLMODE_WINDING, False)
            api.FPDFPageObj_SetFillColor(box, *bytes.fromhex(tint(colour)), 255)
            api.FPDFPageObj_SetFillColor(text, 0, 0, 0, 255)
            x, parts = x + width + 4, [*parts, box, text]
        stamp = api.FPDFPage_CreateAnnot(page, api.FPDF_ANNOT_STAMP)
        api.FPDFAnnot_SetRect(stamp, api.FS_RECTF(left, top, right, y - 4))
        for part in parts:
            api.FPDFAnnot_AppendObject(stamp, part)
        _finish(stamp, f"Legend: {', '.join(legend.values())}")


def _finish(annotation: Any, comment: str) -> None:
    api.FPDFAnnot_SetFlags(annotation, api.FPDF_ANNOT_FLAG_PRINT)
    for key, text in ((b"T", "marklearn"), (b"Contents", comment)):
        api.FPDFAnnot_SetStringValue(annotation, key, _wide(text))
    api.FPDFPage_CloseAnnot(annotation)


def _wide(text: str) -> Any:
    buffer = ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le"))
    return ctypes.cast(buffer, api.FPDF_WIDESTRING)

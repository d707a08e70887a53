"""Adding highlight annotations to a copy of a PDF file."""

import colorsys
import ctypes
import io
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from operator import itemgetter
from typing import BinaryIO

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as api

from marklearn.corpus.readers.pdf.file import opened, read_layout
from marklearn.corpus.readers.pdf.layout import Layout
from marklearn.corpus.readers.pdf.lines import turned
from marklearn.outputs.sheet import Passage

# The lightness of the weakest and of the strongest evidence.
_LIGHTNESS = 0.93, 0.68


def highlight_pdf(original: BinaryIO, passages: Sequence[Passage]) -> tuple[str, bytes]:
    """Return the file's text, and a copy with an annotation for each passage and page."""
    with opened(original) as document:
        layout = read_layout(document, lambda message: None)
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
    lightness = float(np.interp(passage.strength, (0, 1), _LIGHTNESS))
    colour = (round(255 * part) for part in colorsys.hls_to_rgb(passage.hue / 360, lightness, 1))
    api.FPDFAnnot_SetColor(annotation, api.FPDFANNOT_COLORTYPE_Color, *colour, 255)
    api.FPDFAnnot_SetFlags(annotation, api.FPDF_ANNOT_FLAG_PRINT)
    for key, text in ((b"T", "marklearn"), (b"Contents", passage.comment)):
        wide = ctypes.create_string_buffer(f"{text}\0".encode("utf-16-le"))
        api.FPDFAnnot_SetStringValue(annotation, key, ctypes.cast(wide, api.FPDF_WIDESTRING))
    api.FPDFPage_CloseAnnot(annotation)

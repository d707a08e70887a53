"""Opening a PDF file with pdfium, and taking its text and its highlights."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from typing import BinaryIO

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as api

from marklearn.corpus import limits
from marklearn.corpus.readers.parsing.shapes import Record
from marklearn.corpus.readers.pdf.layout import Layout, Page, lay_out
from marklearn.corpus.readers.pdf.lines import Line, page_lines, upright_text
from marklearn.errors import InputError
from marklearn.terminal import counted

_MARKS = (api.FPDF_ANNOT_HIGHLIGHT, api.FPDF_ANNOT_UNDERLINE, api.FPDF_ANNOT_SQUIGGLY)
_LOCKED = (api.FPDF_ERR_PASSWORD, api.FPDF_ERR_SECURITY)
# A scanned page may bear a stamp or a number as real text.
_STAMP_CHARACTERS = 100
# pdfium may be used by only one thread at a time.
_IN_USE = threading.RLock()


@contextmanager
def opened(file: BinaryIO) -> Iterator[pdfium.PdfDocument]:
    """Yield the document, and turn pdfium's errors within the block into an InputError."""
    _check_limit(file.seek(0, os.SEEK_END), limits.PDF_BYTES, "bytes")
    file.seek(0)
    try:
        with _IN_USE, closing(pdfium.PdfDocument(file)) as document:
            _check_limit(len(document), limits.PDF_PAGES, "pages")
            yield document
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise InputError("the PDF is locked. Save a copy without its password.") from None
        raise InputError("the PDF is damaged. Save or copy it again.") from None


def read_layout(document: pdfium.PdfDocument, note: Callable[[str], None]) -> Layout:
    """Return the text of all pages. A scan is refused, and single scanned pages are noted."""
    pages, scanned, characters = [], [], 0
    for number in range(len(document)):
        with closing(document[number]) as page:
            text = upright_text(page)
            characters += text.count_chars()
            _check_limit(characters, limits.DOCUMENT_CHARACTERS, "characters")
            lines = page_lines(text)
            if _is_scan(page, lines):
                scanned.append(number + 1)
            pages.append(Page(lines, np.array(page.get_bbox())))
    layout = lay_out(pages)
    if len(scanned) == len(pages) or not any(map(str.isalnum, layout.text)):
        raise InputError(
            "the PDF has no text that can be read, as a scan has none. Run text recognition "
            "(OCR) on it first."
        )
    if scanned:
        note(
            f"{counted(len(scanned), 'page')} of {len(pages):,} had a picture and no text (the "
            f"first is page {scanned[0]}). If scanned, run text recognition (OCR) on the file."
        )
    return layout


def read_record(file: BinaryIO, note: Callable[[str], None]) -> Record:
    """Return the text, the rationales, and the offset at which each page starts."""
    with opened(file) as document:
        layout = read_layout(document, note)
        found = [*_highlighted(document, layout)]
    if empty := [number for number, spans in found if not spans]:
        note(
            f"left out {counted(len(empty), 'highlight')} with no text under it, or only a "
            f"running header's (the first is on page {empty[0] + 1})."
        )
    rationales: list[list[int]] = []
    page_starts = set(layout.page_starts)
    for start, end in sorted(span for _, spans in found for span in spans):
        last = rationales[-1][1] if rationales else -1
        # An annotation lies on one page, so a phrase that runs on to the next is two.
        runs_on = start in page_starts and layout.text[max(last, 0) : start] in ("", " ")
        if start < last or (rationales and runs_on and layout.text[last - 1] not in ".!?;"):
            rationales[-1][1] = max(last, end)
        else:
            rationales.append([start, end])
    return {"text": layout.text, "rationales": rationales, "page_starts": layout.page_starts}


def _check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"the PDF is over the limit of {limit:,} {unit}. Cut it into several.")


def _is_scan(page: pdfium.PdfPage, lines: list[Line]) -> bool:
    if sum(len(line.text) for line in lines) > _STAMP_CHARACTERS:
        return False
    width, height = page.get_size()
    images = (each.get_bounds() for each in page.get_objects([api.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in images)
    return area > (width * height / 2 if lines else 0)


def _highlighted(
    document: pdfium.PdfDocument, layout: Layout
) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """Yield each highlight's page, and the runs of characters whose centres it covers."""
    for number, (start, end) in enumerate(pairwise([*layout.page_starts, len(layout.text)])):
        offsets = start + np.flatnonzero(~np.isnan(layout.boxes[start:end, 0]))
        centres = (layout.boxes[offsets, :2] + layout.boxes[offsets, 2:]) / 2
        with closing(document[number]) as page:
            marks = _marks(page)
        for areas in marks:
            covered = np.zeros(len(offsets), dtype=bool)
            for corners in areas:
                covered |= ((corners.min(0) <= centres) & (centres <= corners.max(0))).all(1)
            runs = np.flatnonzero(np.diff(covered, prepend=False, append=False)).reshape(-1, 2)
            yield number, [(int(offsets[a]), int(offsets[b - 1]) + 1) for a, b in runs]


def _marks(page: pdfium.PdfPage) -> list[list[np.ndarray]]:
    """Return the areas of each visible highlight or underline."""
    marks, lines, count = [], 0, api.FPDFPage_GetAnnotCount(page)
    _check_limit(count, limits.PDF_MARKS, "annotations on a page")
    for index in range(count):
        annotation = api.FPDFPage_GetAnnot(page, index)
        try:
            is_hidden = api.FPDFAnnot_GetFlags(annotation) & api.FPDF_ANNOT_FLAG_HIDDEN
            if api.FPDFAnnot_GetSubtype(annotation) in _MARKS and not is_hidden:
                lines += api.FPDFAnnot_CountAttachmentPoints(annotation)
                _check_limit(lines, limits.PDF_MARKS, "highlighted lines on a page")
                marks.append([*_areas(annotation)])
        finally:
            api.FPDFPage_CloseAnnot(annotation)
    return marks


def _areas(annotation: api.FPDF_ANNOTATION) -> Iterator[np.ndarray]:
    """Yield the corners, as [corners, 2], of what the annotation covers on each line."""
    count = api.FPDFAnnot_CountAttachmentPoints(annotation)
    for index in range(count):
        api.FPDFAnnot_GetAttachmentPoints(annotation, index, quad := api.FS_QUADPOINTSF())
        yield np.frombuffer(quad, np.float32).reshape(4, 2)
    if not count and api.FPDFAnnot_GetRect(annotation, box := api.FS_RECTF()):
        yield np.frombuffer(box, np.float32).reshape(2, 2)

"""Opening a PDF file with pdfium, and taking its text and its highlights."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import BinaryIO

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as api

from marklearn.corpus import limits
from marklearn.corpus.readers.parsing.shapes import Record, with_unread
from marklearn.corpus.readers.pdf.annotations import (
    check_limit,
    has_pinned_file,
    read_marks,
    typed_lines,
)
from marklearn.corpus.readers.pdf.layout import Layout, Page, lay_out
from marklearn.corpus.readers.pdf.lines import page_lines, upright_text
from marklearn.corpus.readers.pdf.unread import STAMP_CHARACTERS, shows_unread_text, unread_parts
from marklearn.errors import InputError

_LOCKED = (api.FPDF_ERR_PASSWORD, api.FPDF_ERR_SECURITY)
# pdfium may be used by only one thread at a time.
_IN_USE = threading.RLock()


@contextmanager
def opened(file: BinaryIO) -> Iterator[pdfium.PdfDocument]:
    """Yield the document, and turn pdfium's errors within the block into an InputError."""
    check_limit(file.seek(0, os.SEEK_END), limits.PDF_BYTES, "bytes")
    file.seek(0)
    try:
        with _IN_USE, closing(pdfium.PdfDocument(file)) as document:
            check_limit(len(document), limits.PDF_PAGES, "pages")
            if document.get_formtype() in (api.FORMTYPE_ACRO_FORM, api.FORMTYPE_XFA_FOREGROUND):
                document.init_forms()
            yield document
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise InputError("the PDF is locked. Save a copy without its password.") from None
        raise InputError("the PDF is damaged. Save or copy it again.") from None


def read_layout(document: pdfium.PdfDocument) -> Layout:
    """Return the text of all pages."""
    return lay_out([own for _, own in _pages(document)])


def read_record(file: BinaryIO, note: Callable[[str], None]) -> Record:
    """Return the text, its marks, the offset at which each page starts, and what was not read."""
    with opened(file) as document:
        pages, pictured, pinned = [], [], []
        for number, (page, own) in enumerate(_pages(document)):
            pages.append(own)
            if shows_unread_text(page, own.lines):
                pictured.append(number)
            if has_pinned_file(page):
                pinned.append(f"a file on page {number + 1} was not read. Save that as a file.")
        layout = lay_out(pages)
        is_scan = len(pictured) == len(pages) and len(layout.text) <= STAMP_CHARACTERS
        if is_scan or not any(map(str.isalnum, layout.text)):
            raise InputError(
                "the PDF has no text that can be read, as a scan has none. Run text recognition "
                "(OCR) on it first."
            )
        unread = [*unread_parts(document, pictured, layout.text), *pinned]
        marks = read_marks(document, layout, note)
    record = {"text": layout.text, "rationales": marks, "page_starts": layout.page_starts}
    return with_unread(record, unread)


def _pages(document: pdfium.PdfDocument) -> Iterator[tuple[pdfium.PdfPage, Page]]:
    """Yield each page while it is open, with the lines that it shows."""
    characters = 0
    for number in range(len(document)):
        with closing(document[number]) as page:
            text, typed = upright_text(page), list(typed_lines(page))
            characters += text.count_chars() + sum(len(line.text) for line in typed)
            check_limit(characters, limits.DOCUMENT_CHARACTERS, "characters")
            yield page, Page(page_lines(text) + typed, np.array(page.get_bbox()))

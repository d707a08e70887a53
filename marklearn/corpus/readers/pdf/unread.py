"""Finding what a PDF file shows or holds that is not in its text."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import groupby
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as api
import regex

from marklearn.corpus.readers.parsing import pictures
from marklearn.corpus.readers.pdf.lines import LOST, Line
from marklearn.terminal import counted

# A scanned page may bear a stamp or a number as real text, or even a legend of a few lines.
STAMP_CHARACTERS, _LEGEND_CHARACTERS = 100, 600
# So many strokes on a page without text are letters that were turned into drawings.
_OUTLINE_SEGMENTS = 2000
# The share of lost characters from which they are more than a few signs in a formula.
_MOST_LOST = 0.001
_LOST_IN_WORD = regex.compile(rf"(?<=[\p{{L}}{LOST}]){LOST}|{LOST}(?=[\p{{L}}{LOST}])")


def shows_unread_text(page: pdfium.PdfPage, lines: Sequence[Line]) -> bool:
    """Tell whether the page has a scan or a picture of text, or text that is only drawn."""
    boxes = np.concatenate([np.zeros((0, 4)), *(line.boxes for line in lines)])
    if len(boxes) <= STAMP_CHARACTERS:
        paths = page.get_objects([api.FPDF_PAGEOBJ_PATH])
        if sum(map(api.FPDFPath_CountSegments, paths)) >= _OUTLINE_SEGMENTS:
            return True
    centres, edges = (boxes[:, :2] + boxes[:, 2:]) / 2, np.reshape(page.get_bbox(), (2, 2))
    bare = []
    for image in page.get_objects([api.FPDF_PAGEOBJ_IMAGE]):
        low, high = np.clip(_bounds(image), *edges)
        share = np.prod(high - low) / max(np.prod(edges[1] - edges[0]), 1)
        characters = ((low <= centres) & (centres <= high)).all(1).sum()
        if characters and is_recognised(page):
            return False
        # With more text on it, a picture is a background.
        if characters <= STAMP_CHARACTERS:
            bare.append((share, image))
        elif characters <= _LEGEND_CHARACTERS and pictures.has_print(_loaded(image)):
            return True
    # Some scanners cut a page into strips.
    largest = max(bare, key=lambda each: each[0], default=(0, None))[1]
    share = sum(share for share, _ in bare)
    # A picture that is all a page has counts however it looks.
    return pictures.may_hold_text(share, lambda: _loaded(largest) if lines else None)


def is_recognised(page: pdfium.PdfPage) -> bool:
    """Tell whether the page has the invisible text that text recognition lays over a scan."""
    modes = map(api.FPDFTextObj_GetTextRenderMode, page.get_objects([api.FPDF_PAGEOBJ_TEXT]))
    return api.FPDF_TEXTRENDERMODE_INVISIBLE in modes


def unread_parts(document: pdfium.PdfDocument, pages: list[int], text: str) -> Iterator[str]:
    """Yield a sentence for each part that was not read. `pages` show unread text, from 0."""
    if pages := [number + 1 for number in pages if not _is_blank_scan(document, number)]:
        runs = [
            [it for _, it in run] for _, run in groupby(enumerate(pages), lambda it: it[1] - it[0])
        ]
        named = [f"{run[0]} to {run[-1]}" if run[1:] else str(run[0]) for run in runs]
        listed = ", ".join(named[:8]) + (" and more" if named[8:] else "")
        subject = f"pages {listed} have" if pages[1:] else f"page {listed} has"
        yield f"{subject} a scan or a picture that may hold text. Run text recognition (OCR) on it."
    if (lost := len(_LOST_IN_WORD.findall(text))) > _MOST_LOST * len(text):
        yield (
            f"its fonts do not say what {counted(lost, 'character')} of its words "
            f"{'is' if lost == 1 else 'are'}. Run text recognition (OCR) on it."
        )
    for index in range(document.count_attachments()):
        # Acrobat Distiller attaches its settings.
        if not (name := document.get_attachment(index).get_name()).endswith(".joboptions"):
            yield f'its attachment "{name}" was not read. Save that as a file.'
    if document.get_formtype() == api.FORMTYPE_XFA_FULL:
        yield "it is a form that only Acrobat shows. Print it to PDF."


def _is_blank_scan(document: pdfium.PdfDocument, number: int) -> bool:
    """Tell whether a page is the empty back of one whose text was recognised."""
    with closing(document[max(number - 1, 0)]) as front, closing(document[number]) as page:
        if not is_recognised(front):
            return False
        pixels = page.render(800 / max(*page.get_size(), 1), grayscale=True).to_numpy()
        return bool((pixels < 180).mean() < 0.0005)


def _bounds(image: Any) -> np.ndarray:
    """Return the lower left and the upper right corner on the page."""
    bounds = image.get_bounds()
    while image := image.container:
        bounds = image.get_matrix().on_rect(*bounds)
    return np.nan_to_num(np.reshape(bounds, (2, 2)))


def _loaded(image: Any) -> Any:
    with suppress(pdfium.PdfiumError):
        if np.prod(image.get_px_size(), dtype=float) <= pictures.MOST_PIXELS:
            return image.get_bitmap().to_pil()
    return None

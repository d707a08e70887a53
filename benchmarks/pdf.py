"""Pages a second of reading PDF files and of highlighting them, beside pdfium's bare text.

Without arguments it reads 100 full pages that it sets from the sample corpus.
"""

import argparse
import io
import random
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import pypdfium2 as pdfium
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from marklearn.corpus.readers import read_documents
from marklearn.corpus.sentences import Splitter
from marklearn.errors import exit_on_failure
from marklearn.outputs.pdf import highlight_pdf
from marklearn.outputs.sheet import Passage
from marklearn.terminal import table
from marklearn.version import LIBRARY

PAGES, LINES, COLUMNS = 100, 55, 95
LEAST_PAGES_A_SECOND = 20


def typeset(path: Path) -> Path:
    texts = [each.text for each in read_documents([LIBRARY / "datasets" / "sample.jsonl"])]
    lines = textwrap.wrap(" ".join(random.Random(0).choices(texts, k=40 * PAGES)), COLUMNS)
    with rc_context({"pdf.fonttype": 42, "text.parse_math": False}), PdfPages(path) as file:
        for start in range(0, PAGES * LINES, LINES):
            figure = Figure((8.5, 11))
            figure.text(0.1, 0.92, "\n".join(lines[start : start + LINES]), va="top", size=9)
            file.savefig(figure)
    return path


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def measure(path: Path) -> tuple[int, int, float, float, float]:
    """Return the pages and words, and the seconds for bare text, reading and highlighting."""
    (document,) = read_documents([path])
    sentences = Splitter().split(document.text)[::10]
    passages = [Passage(each.start, each.end, 1, None, "FFFF00", ["a"]) for each in sentences]
    return (
        len(document.page_starts),
        len(document.text.split()),
        cpu_seconds(
            lambda: [page.get_textpage().get_text_range() for page in pdfium.PdfDocument(path)]
        ),
        cpu_seconds(lambda: [*read_documents([path])]),
        cpu_seconds(lambda: highlight_pdf(io.BytesIO(path.read_bytes()), passages, {})),
    )


def main(paths: list[Path]) -> None:
    pages, words, *seconds = map(sum, zip(*map(measure, paths), strict=True))
    steps = zip(("pdfium's bare text", "reading", "highlighting"), seconds, strict=True)
    rows = [[name, f"{pages / own:,.0f}", f"{own / seconds[0]:.1f}"] for name, own in steps]
    print(f"{pages:,} pages of {words / pages:.0f} words")
    print(table(["step", "pages_a_cpu_second", "time_against_bare"], rows))
    if pages / seconds[1] < LEAST_PAGES_A_SECOND:
        raise SystemExit(f"The target is to read {LEAST_PAGES_A_SECOND} pages a second.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", help="PDF files to read instead.")
    with exit_on_failure(), TemporaryDirectory() as folder:
        main(parser.parse_args().files or [typeset(Path(folder) / "pages.pdf")])

"""What is shown on a terminal: notes and progress on stderr, users' text, and tables."""

import io
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stderr, redirect_stdout
from datetime import timedelta
from textwrap import fill
from typing import Any, TextIO, cast

from rich.cells import cell_len

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BEFORE_BAR = 0.5
# Escape sequences and direction overrides would act on the terminal, not show in it.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"[-–+≤>±%.,\d ]*")


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Write each control character as its escape, which in JSON means the same character."""
    return _CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text)


class _Printable:
    """A stream to which no control character is written."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(printable(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self._stream.writelines(map(printable, lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def printable_stdout() -> AbstractContextManager[object]:
    """Keep users' text from acting on the terminal, whichever command prints it."""
    return redirect_stdout(cast(TextIO, _Printable(sys.stdout)))


def muted() -> AbstractContextManager[object]:
    return redirect_stderr(io.StringIO())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the count: a bar on a terminal, spaced lines in a log."""
    display = _bar if sys.stderr.isatty() else _lines
    with display(title, total) as advance:
        yield advance


@contextmanager
def _bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, started = bar.add_task(escape(printable(title)), total=total), time.monotonic()

    def advance(steps: int) -> None:
        bar.advance(task, steps)
        if time.monotonic() - started > _SECONDS_BEFORE_BAR:
            bar.start()

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def _lines(title: str, total: int) -> Iterator[Callable[[int], None]]:
    printed, done = time.monotonic(), 0
    # The pace counts from the first step, whose own time holds the loading of a model.
    first: tuple[float, int] | None = None

    def advance(steps: int) -> None:
        nonlocal done, printed, first
        done, now = done + steps, time.monotonic()
        if not done:
            return
        started, before = first = first or (now, done)
        if now - printed >= _SECONDS_BETWEEN_LINES:
            printed, left = now, ""
            if now - started >= _SECONDS_BETWEEN_LINES / 2 and done > before:
                seconds = (now - started) * (total - done) / (done - before)
                left = f", {timedelta(seconds=round(seconds))} remaining"
            note(f"{title}: {done:,} of {total:,}{left}")

    yield advance


def one_line(value: object) -> str:
    return _CONTROLS.sub("�", re.sub(r"\s+", " ", str(value)))


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def wrapped(paragraph: str, indent: str = "") -> str:
    return fill(paragraph, width=100, subsequent_indent=indent, break_on_hyphens=False)


def table(columns: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: figures to the right, words to the left."""
    padded = []
    for column in zip(columns, *rows, strict=True):
        cells = [one_line(cell) for cell in column]
        width, is_figures = max(map(cell_len, cells)), all(map(_FIGURE.fullmatch, cells[1:]))
        gaps = [" " * (width - cell_len(cell)) for cell in cells]
        pairs = zip(cells, gaps, strict=True)
        padded.append([gap + cell if is_figures else cell + gap for cell, gap in pairs])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))

"""Notes and progress, on stderr."""

import io
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stderr
from datetime import timedelta

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BEFORE_BAR = 0.5


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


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
    task, started = bar.add_task(escape(title), total=total), time.monotonic()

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
    started = printed = time.monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, printed
        done += steps
        now = time.monotonic()
        if done and now - printed >= _SECONDS_BETWEEN_LINES:
            printed = now
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            note(f"{title}: {done:,} of {total:,}, {left} remaining")

    yield advance

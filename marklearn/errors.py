"""Failures that are shown to the user as one message, without a traceback."""

import difflib
import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from marklearn.terminal import note


class MarklearnError(Exception):
    """A failure whose message says what happened and what to do about it."""

    exit_code = 1


class InputError(MarklearnError, ValueError):
    """A file, a setting or an argument cannot be used as it is."""

    exit_code = 2


class NetworkError(InputError):
    """A download failed, and another try may succeed."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Name the choice that `word` is probably a typo of, or else all of them."""
    choices = list(choices)
    if close := difflib.get_close_matches(word, choices, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(choices)}."


@contextmanager
def error_context(origin: object) -> Iterator[None]:
    """Say where a fault that the block finds lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None


def describe_system_error(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror or error}."


def is_full_disk(error: BaseException | None) -> bool:
    """SQLite, safetensors and DVC wrap it in errors of their own, which keep only the words."""
    signs = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "database or disk is full")
    while error is not None:
        if any(sign in str(error) for sign in signs):
            return True
        error = error.__cause__ or error.__context__
    return False


def full_disk(place: Path) -> MarklearnError:
    return MarklearnError(f"{place}: the disk is full. Free some space and run the command again.")


@contextmanager
def system_errors_explained() -> Iterator[None]:
    """Turn a full disk, a denied permission and the like into a MarklearnError."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise MarklearnError(
            f"{describe_system_error(error)} Put that right and run the command again."
        ) from error
    except MarklearnError:
        raise
    except Exception as error:
        if not is_full_disk(error):
            raise
        raise full_disk(Path.cwd()) from error


@contextmanager
def exit_on_failure() -> Iterator[None]:
    """End a program with one line on stderr and the failure's exit code."""
    try:
        with system_errors_explained():
            yield
    except MarklearnError as error:
        note(f"error: {error}")
        raise SystemExit(error.exit_code) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None

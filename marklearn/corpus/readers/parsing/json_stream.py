"""The values of a JSON Lines file or a JSON array, one at a time."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from marklearn.corpus import limits
from marklearn.errors import InputError

_CHUNK_CHARACTERS = 1 << 16
# A comma too many between records changes no meaning, nor does the mark of a file joined on.
_GAP = re.compile(r"[\s,\ufeff]*")
_REST_OF_LINE = re.compile(r"[^\n]*+\n++(.)")
_ESCAPED_SURROGATE, _SURROGATE = re.compile(r"\\u[dD][89a-fA-F]"), re.compile("[\ud800-\udfff]")
_TOO_DEEP = f"values are nested more than {limits.NESTING_DEPTH} deep. Flatten the record."


def json_values(
    file: TextIO, path: Path, reject: Callable[[str, str], None], note: Callable[[str, str], None]
) -> Iterator[tuple[str, Any]]:
    """Yield each value and its place: the line it starts on, or its number in the array.

    A broken line of JSON Lines goes to `reject`, with its place and the cause.
    """
    stream, item = _Stream(file, note), 0
    while stream.peek():
        if not stream.take("["):
            origin = f"{path}, line {stream.line}"
            try:
                value = stream.value(origin)
            except InputError as error:
                if not stream.skip_line():
                    raise
                reject(origin, str(error).removeprefix(f"{origin}: "))
                continue
            yield origin, value
            continue
        while not stream.take("]"):
            if not stream.peek():
                raise InputError(f'{path}: the file ends before its closing "]". Export it again.')
            item += 1
            origin = f"{path}, item {item}"
            yield origin, stream.value(origin)


class _Stream:
    """A window on the file that grows until it holds the next value."""

    def __init__(self, file: TextIO, note: Callable[[str, str], None]) -> None:
        self._note = note
        self._file, self._buffer, self._position = file, "", 0
        self._decoder = json.JSONDecoder(object_pairs_hook=_object)
        self.line = 1

    def peek(self) -> str:
        """The first character of the next value, or "" at the end of the file."""
        while True:
            gap = _GAP.match(self._buffer, self._position)
            self._advance(gap.end() if gap else self._position)
            if self._position < len(self._buffer) or not self._grow():
                return self._buffer[self._position : self._position + 1]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._position += 1
        return found

    def value(self, origin: str) -> Any:
        try:
            value, end = self._decode()
        except RecursionError:
            raise InputError(f"{origin}: {_TOO_DEEP}") from None
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        except ValueError:
            raise InputError(f"{origin}: a number is too long. Put it in quotes.") from None
        if _is_too_deep(value):
            raise InputError(f"{origin}: {_TOO_DEEP}")
        if _ESCAPED_SURROGATE.search(self._buffer, self._position, end):
            mended, count = _SURROGATE.subn("\ufffd", json.dumps(value, ensure_ascii=False))
            if count:
                self._note("halves", "half of an emoji, cut off by some program, is read as �.")
                value = json.loads(mended)
        self._advance(end)
        return value

    def skip_line(self) -> bool:
        """Pass over a broken record, unless it may go on in the next line."""
        while not (match := _REST_OF_LINE.match(self._buffer, self._position)):
            if len(self._buffer) - self._position > limits.LINE_CHARACTERS:
                return False
            if not self._grow():
                self._advance(len(self._buffer))
                return True
        if not match[1].isspace():
            self._advance(match.start(1))
        return not match[1].isspace()

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return self._decoder.raw_decode(self._buffer, self._position)
            except json.JSONDecodeError as error:
                # No token spans lines, so more text cannot mend a fault on a finished line.
                if self._buffer.find("\n", error.pos) >= 0:
                    raise self._invalid(error.msg, error.pos) from None
                if len(self._buffer) - self._position > limits.LINE_CHARACTERS:
                    raise InputError(
                        f"the record is broken, or longer than the limit of "
                        f"{limits.LINE_CHARACTERS:,} characters. Mend it or cut it into several."
                    ) from None
                if not self._grow():
                    raise self._invalid(error.msg, error.pos) from None

    def _invalid(self, cause: str, position: int) -> InputError:
        line = self.line + self._buffer.count("\n", self._position, position)
        near = self._buffer[position : position + 25].partition("\n")[0]
        place = f"{near!r} in line {line}" if near else f"the end of line {line}"
        cause = cause.removesuffix(" at").lower()
        return InputError(f"not valid JSON ({cause} at {place}). Correct it or export it again.")

    def _advance(self, position: int) -> None:
        self.line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _grow(self) -> bool:
        more = self._file.read(max(_CHUNK_CHARACTERS, len(self._buffer) - self._position))
        if more:
            self._buffer, self._position = self._buffer[self._position :] + more, 0
        return bool(more)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {json.dumps(key)} stands twice in one object. Remove one.")
    return result


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(limits.NESTING_DEPTH + 1):
        if not (containers := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [
            child
            for each in containers
            for child in (each.values() if isinstance(each, dict) else each)
        ]
    return True

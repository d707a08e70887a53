"""JSON Lines: one object a line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marklearn.errors import InputError


def jsonl_values(path: Path) -> Iterator[tuple[str, Any]]:
    """Each line's place and value."""
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(file, start=1):
            origin = f"{path}, line {number}"
            if line.strip():
                try:
                    yield origin, json.loads(line)
                except json.JSONDecodeError as error:
                    raise InputError(f"{origin}: not valid JSON ({error.msg}).") from None

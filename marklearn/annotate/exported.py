"""Which files `screened` wrote, so that it replaces no other, and none is taken for a search.

The list is kept in the files' own folder, so that exporting leaves the project as it is.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from marklearn.errors import InputError
from marklearn.files import file_digest, read_json, write_json

_LIST = ".marklearn-exports.json"


def check_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if not (digest := _entry(path).get("sha256")):
        raise InputError(f"{path}: it exists already. Move or delete it, or choose another name.")
    if digest != file_digest(path):
        raise InputError(
            f"{path}: it was edited after it was exported. Move it away, or choose another name."
        )


@contextmanager
def remembered(path: Path, review: str) -> Iterator[None]:
    """List the file that the block writes as an export of the review with this identity."""
    yield
    entry = {"review": review, "sha256": file_digest(path)}
    write_json(path.resolve().with_name(_LIST), _entries(path) | {path.resolve().name: entry})


def is_export_of(review: str, path: Path) -> bool:
    return _entry(path).get("review") == review


def _entry(path: Path) -> dict[str, str]:
    entry = _entries(path).get(path.resolve().name)
    return entry if isinstance(entry, dict) else {}


def _entries(path: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(read_json(path.resolve().with_name(_LIST)))
    return {}

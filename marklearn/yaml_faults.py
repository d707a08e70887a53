"""Saying where in a YAML file a fault lies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import CommentedMap, CommentedSeq, YAMLError

from marklearn.errors import InputError


@contextmanager
def syntax_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8. Save it in that encoding.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or "it holds a control character"
        raise InputError(f"{place}: not valid YAML ({problem}). Correct it there.") from None


def best_clue(error: ValidationError) -> ErrorDetails:
    """A misspelt key is also a missing one, and the misspelling says more."""
    return min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")


def place_of(path: Path, node: Any, location: Sequence[str | int]) -> str:
    """The file, and the line of the deepest key that it has. `node` is loaded with its comments."""
    place = str(path)
    for key in location:
        if not isinstance(node, CommentedMap | CommentedSeq) or key not in (node.lc.data or ()):
            break
        node, place = node[key], f"{path}, line {node.lc.data[key][0] + 1}"
    return place

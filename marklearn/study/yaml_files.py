"""YAML files: saying where an error lies, and changing values while keeping the comments."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError

from marklearn.errors import InputError


def read_yaml(path: Path) -> Any:
    try:
        # The parser that DVC uses, so that both read a value alike.
        return YAML(typ="safe", pure=True).load(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8. Save it in that encoding.") from None
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", None) or "it holds a control character"
        raise InputError(f"{place}: not valid YAML ({problem}). Correct it there.") from None


def best_clue(error: ValidationError) -> ErrorDetails:
    """Pick the error to show. A misspelt key is also a missing one, and says more."""
    return min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")


def place_of(path: Path, node: Any, location: Sequence[str | int]) -> str:
    """Name the file and the line of the deepest key found. `node` is loaded with its comments."""
    place = str(path)
    for key in location:
        if not isinstance(node, CommentedMap | CommentedSeq) or key not in (node.lc.data or ()):
            break
        node, place = node[key], f"{path}, line {node.lc.data[key][0] + 1}"
    return place


def changed(params: Path, changes: Mapping[str, Any]) -> str:
    """Return the file's text with new values, each named as `group.key`."""
    yaml = YAML()
    yaml.width = 200
    yaml.preserve_quotes = True
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    settings = yaml.load(params)
    for name, value in changes.items():
        group, key = name.split(".")
        if isinstance(value, list):
            value = CommentedSeq(value)
            value.fa.set_flow_style()
        settings.setdefault(group, {})[key] = value
    text = io.StringIO()
    yaml.dump(settings, text)
    # The blank line after a group belongs to its last value, and goes with it.
    return re.sub(r"(?<=\S)\n(?=[a-z]+:\n)", "\n\n", text.getvalue())

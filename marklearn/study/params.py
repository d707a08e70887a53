"""Changing values in params.yaml, and keeping its comments."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq

REMOVED = object()


def changed(params: Path, changes: Mapping[str, Any]) -> str:
    """The file's text with new values, each named as `group.key`."""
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
        if value is REMOVED:
            del settings[group][key]
        else:
            settings.setdefault(group, {})[key] = value
    text = io.StringIO()
    yaml.dump(settings, text)
    # The blank line after a group belongs to its last value, and goes with it.
    return re.sub(r"(?<=\S)\n(?=[a-z]+:\n)", "\n\n", text.getvalue())

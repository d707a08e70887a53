"""Other values in params.yaml for the length of one run.

DVC reads only that file, so it is changed in place. The state folder keeps it as it was and as it
was made, so that the next run can put it back if this one is killed.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from marklearn.errors import InputError
from marklearn.files import write_text
from marklearn.study.settings import read_settings
from marklearn.study.workspace.folder import Study, copy_file
from marklearn.study.yaml_files import REMOVED, changed

_NOTICE = (
    "# A run has overridden some of these values. It puts them back, or else the next run does.\n"
)


@contextmanager
def overridden(study: Study, overrides: Mapping[str, Any]) -> Iterator[None]:
    """Apply the overrides until the block ends. The caller holds the study's lock."""
    params, original, made = _files(study)
    try:
        if overrides:
            write_text(made, _NOTICE + changed(params, _by_key(overrides)))
            _check(made, study.root)
            copy_file(params, original)
            copy_file(made, params)
        yield
    finally:
        restore(study)


def restore(study: Study) -> None:
    """Undo a run's overrides, and keep whatever the user has changed since."""
    params, original, made = _files(study)
    if original.exists() and made.exists():
        if params.read_bytes() == made.read_bytes():
            copy_file(original, params)
        elif params.read_bytes() != original.read_bytes():
            read_settings(params)
            before, during, now = map(_values, (original, made, params))
            undone = {
                key: before.get(key, REMOVED)
                for key, value in during.items()
                if now.get(key, REMOVED) == value != before.get(key, REMOVED)
            }
            write_text(params, changed(params, undone).replace(_NOTICE, ""))
    original.unlink(missing_ok=True)
    made.unlink(missing_ok=True)


def _files(study: Study) -> tuple[Path, Path, Path]:
    copies = (study.state / "params.original.yaml", study.state / "params.overridden.yaml")
    return study.root / "params.yaml", *copies


def _by_key(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten `{"train": {"seeds": [0]}}` to `{"train.seeds": [0]}`."""
    values = {}
    for name, value in overrides.items():
        if name.count(".") == 1:
            values[name] = value
        elif "." not in name and isinstance(value, Mapping):
            values |= _by_key({f"{name}.{key}": each for key, each in value.items()})
        else:
            raise InputError(
                f'overrides: "{name}" is not a setting. Name a group and a key, as in train.seeds.'
            )
    return values


def _check(made: Path, folder: Path) -> None:
    try:
        read_settings(made, folder)
    except InputError as error:
        cause = re.sub(rf"^{re.escape(str(made))}(, line \d+)?: ", "", str(error))
        raise InputError(f"overrides: {cause}") from None


def _values(params: Path) -> dict[str, Any]:
    return _by_key(YAML(typ="safe", pure=True).load(params))

"""The progress of a long fit, in one safetensors file."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from marklearn.errors import MarklearnError
from marklearn.files import atomic_file, cache_folder, remove_temp_files
from marklearn.terminal import note


def checkpoints_folder() -> Path:
    return cache_folder() / "checkpoints"


@dataclass(frozen=True)
class FileCheckpoint:
    """A checkpoint in a file, whose name must identify the data, the settings and the code."""

    path: Path

    def load(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        from safetensors import SafetensorError, safe_open

        if not self.path.exists():
            return None
        try:
            with safe_open(self.path, "pt") as file:
                tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
                return tensors, json.loads(file.metadata()["state"])
        except (SafetensorError, ValueError, KeyError, TypeError):
            note(f"{self.path}: the checkpoint is damaged, so training starts again.")
            return None

    def save(self, tensors: Mapping[str, Any], state: Mapping[str, Any]) -> None:
        from safetensors import SafetensorError
        from safetensors.torch import save_file

        # A killed run leaves one behind, and it can be gigabytes.
        remove_temp_files(self.path.parent, self.path.name)
        try:
            with atomic_file(self.path) as draft:
                save_file(dict(tensors), draft, {"state": json.dumps(state)})
        except SafetensorError as error:
            raise MarklearnError(
                f"{self.path}: the checkpoint cannot be written ({error}). Free some disk space "
                "and run the command again."
            ) from error

    def discard(self) -> None:
        remove_temp_files(self.path.parent, self.path.name)
        self.path.unlink(missing_ok=True)

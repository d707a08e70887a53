"""A file or a folder of the driver's, for a worker that may not see the driver's disk."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

# It travels in one message, and is held in memory at every stop.
_MAX_BYTES = 1_500_000_000


@dataclass
class ShippedPath:
    origin: Path
    # By path from the origin's parent. None if the worker must find the origin itself.
    files: dict[str, bytes] | None = None

    @classmethod
    def packed(cls, origin: Path) -> "ShippedPath":
        found = filter(Path.is_file, [origin, *origin.rglob("*")])
        # A model's folder is often a clone, whose history doubles its size.
        paths = [path for path in found if ".git" not in path.relative_to(origin).parts]
        if sum(path.stat().st_size for path in paths) > _MAX_BYTES:
            return cls(origin)
        names = (path.relative_to(origin.parent).as_posix() for path in paths)
        return cls(origin, dict(zip(names, map(Path.read_bytes, paths), strict=True)))

    @cached_property
    def path(self) -> Path:
        """The path at which this process can read it. A copy lasts as long as this object."""
        if self.files is None:
            return self.origin
        self._scratch = TemporaryDirectory(prefix="marklearn-")
        while self.files:
            name, content = self.files.popitem()
            copy = Path(self._scratch.name, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        return Path(self._scratch.name, self.origin.name)

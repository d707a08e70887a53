"""Tar archives that are pinned by what they hold, since packing changes their bytes."""

import hashlib
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from marklearn.corpus import limits
from marklearn.errors import InputError
from marklearn.files import json_digest


def content_digest(archive: Path, patterns: Sequence[str]) -> str:
    members = _members(archive, patterns)
    return json_digest({name: hashlib.sha256(body).hexdigest() for name, body in members.items()})


def unpack(archive: Path, patterns: Sequence[str], folder: Path) -> Path:
    for name, body in _members(archive, patterns).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(body)
    return folder


def _members(archive: Path, patterns: Sequence[str]) -> dict[str, bytes]:
    """The plain files whose paths end in a pattern, by that end of the path."""
    members, size = {}, 0
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                name = _matching_end(member.name, patterns)
                if name and member.isfile() and (file := tar.extractfile(member)):
                    if (size := size + member.size) > limits.UNZIPPED_BYTES:
                        raise InputError(f"it unpacks to over {limits.UNZIPPED_BYTES:,} bytes.")
                    members[name] = file.read()
    except (tarfile.TarError, EOFError, zlib.error):
        raise InputError("it is not a tar archive, or it is damaged.") from None
    return members


def _matching_end(name: str, patterns: Sequence[str]) -> str | None:
    # Such a name could lead out of the folder that it is unpacked into.
    if ".." in name.split("/") or "\\" in name or ":" in name:
        return None
    path = PurePosixPath(name.lstrip("/"))
    pattern = next(filter(path.match, patterns), None)
    return pattern and "/".join(path.parts[-len(PurePosixPath(pattern).parts) :])

"""Getting a pinned file or archive from the mirror or from its address."""

import hashlib
import os
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from marklearn.corpus import limits
from marklearn.corpus.sources.card import PinnedFile
from marklearn.errors import InputError, NetworkError
from marklearn.files import cache_folder, file_digest, json_digest

_TIMEOUT_SECONDS = 30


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


def mirror_folder() -> Path | None:
    chosen = os.environ.get("MARKLEARN_MIRROR")
    return Path(chosen).expanduser() if chosen else None


def obtain(file: PinnedFile, card_folder: Path) -> Path:
    """A local copy of the file whose SHA-256 is the pinned one."""
    if file.url is None:
        return _local(card_folder / file.path, file, "Restore the file that the card describes.")
    if mirror := mirror_folder():
        remedy = "Put the original there, or unset MARKLEARN_MIRROR to download it."
        return _local(mirror / file.path, file, remedy)
    remedy = f"Try again, or set MARKLEARN_MIRROR to a folder that holds {file.path}."
    kept = _download(file.url, file, remedy)
    if file.members:
        try:
            _verify(kept, file, file.url, remedy)
        except InputError:
            kept.unlink()
            raise
    return kept


def _local(path: Path, file: PinnedFile, remedy: str) -> Path:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. {remedy}")
    _verify(path, file, str(path), remedy)
    return path


def _verify(path: Path, file: PinnedFile, name: str, remedy: str) -> None:
    try:
        found = content_digest(path, file.members) if file.members else file_digest(path)
    except InputError as error:
        raise InputError(f"{name}: {error} {remedy}") from None
    if found != file.sha256:
        raise InputError(
            f"{name}: wrong checksum (its SHA-256 is {found}, not {file.sha256}). {remedy}"
        )


def _download(url: str, file: PinnedFile, remedy: str) -> Path:
    """Return the cached download. An archive that is pinned by its members is not checked here."""
    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    name, folder = f"{file.sha256[:16]}-{Path(file.path).name}", cache_folder() / "downloads"
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS, chunk_size=1 << 20)
    try:
        pinned = None if file.members else file.sha256
        return Path(pooch.retrieve(url, pinned, name, folder, downloader=downloader))
    except requests.RequestException as error:
        refusal = error.response if isinstance(error, requests.HTTPError) else None
        status = None if refusal is None else refusal.status_code
        cause = f"the server answered {status}" if status else "the connection failed"
        passing = status is None or status >= 500 or status in (408, 429)
        message = f"{url}: the download failed ({cause}). {remedy}"
        raise (NetworkError if passing else InputError)(message) from error
    except ValueError:
        raise InputError(
            f"{url}: wrong checksum (its SHA-256 is not {file.sha256}). {remedy}"
        ) from None

"""Finding a transformer's files, in a folder or on the Hugging Face Hub."""

import logging
import re
from pathlib import Path

from marklearn.errors import InputError, NetworkError
from marklearn.files import file_digest, json_digest
from marklearn.progress import note

WAY_OUT = 'The "tfidf" encoder works offline: pass --encoder tfidf, or set encode.encoder to it.'
_MODEL_SUFFIXES = (".json", ".safetensors", ".txt", ".model")


def resolve_revision(name: str, revision: str | None) -> str:
    """The Hub commit to use, or a digest of a local folder. A downloaded copy needs no network."""
    if Path(name).is_dir():
        found = _folder_revision(Path(name))
        if revision not in (None, found):
            raise InputError(
                f"{name}: the encoder's files are not those of revision {revision}. "
                "Restore them, or train again with the new ones."
            )
        return found
    if Path(name).is_absolute() or name.startswith((".", "~")):
        raise InputError(f"{name}: there is no such encoder folder. {WAY_OUT}")

    from huggingface_hub import hf_hub_download

    # Its notices of each retry would bury our one message.
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        try:
            config = hf_hub_download(name, "config.json", revision=revision, local_files_only=True)
        except FileNotFoundError:
            note(f"Downloading the encoder {name}.")
            config = hf_hub_download(name, "config.json", revision=revision)
    except Exception as error:
        raise download_failure(name, error) from error
    return Path(config).parent.name


def download_failure(name: str, error: Exception) -> InputError:
    status = getattr(getattr(error.__cause__ or error, "response", None), "status_code", None)
    status = getattr(getattr(error, "response", None), "status_code", status)
    if isinstance(error, ValueError) or status in (401, 403, 404):
        return InputError(
            f'the encoder "{name}" cannot be downloaded: the Hugging Face Hub offers no such '
            f"model or revision. Check the name. {WAY_OUT}"
        )
    return NetworkError(
        f'the encoder "{name}" cannot be downloaded: the Hugging Face Hub did not answer. '
        f"Check the connection. {WAY_OUT}"
    )


def load_failure(subject: str, kind: str, error: Exception) -> InputError:
    cause = " ".join(str(error).split())[:200].rstrip(".")
    return InputError(
        f"{subject} cannot be loaded ({cause}). It must be a text {kind} with safetensors "
        f"weights, downloaded whole. {WAY_OUT}"
    )


def trained_prefix(name: str) -> str:
    """E5 models expect "query: " before a text that is to be classified."""
    return "query: " if re.search(r"(^|[-_])e5[-_]", Path(name).name.lower()) else ""


def _folder_revision(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in _MODEL_SUFFIXES)
    return json_digest({path.name: file_digest(path) for path in files})[:40]

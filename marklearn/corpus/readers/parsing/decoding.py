"""Working out how a file's bytes become text."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from marklearn.errors import InputError
from marklearn.progress import note

_CHUNK_BYTES = 1 << 16
# UTF-32 comes first, since its mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8-sig",
}
_OTHER_KINDS = {
    (b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b"): "an archive. Unpack it and give what it holds",
    (b"\xd0\xcf\x11\xe0",): "an old or password-protected Office file. Save it as .xlsx or .docx",
    (b"%PDF-",): "a PDF. Save its text as .docx or .txt",
    (b"{\\rtf",): "an RTF file. Save it as .docx",
    (b"PAR1\x15", b"ARROW1"): "a Parquet or Arrow file. Export it as JSONL or CSV",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_DECLARED = re.compile(rb"<meta[^<>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)
# What other encodings look like when taken for Windows-1252: rare signs, or accents in a row.
_NOT_WESTERN = re.compile(
    r"[^\x00-\x7fÀ-ÏÑ-ÖØ-Üß-ïñ-öø-üœŒ\xa0‘’“”„«»–—…•·€£¥§©®™°ºª¿¡´µ×½]|[À-ÿ]{3}|\w[¿¡]|[ÂÃ][^ -~\s]"
)


def detect_encoding(path: Path, start: bytes, given: str | None) -> str:
    """An encoding that decodes the whole file, which begins with the bytes `start`."""
    for signatures, kind in _OTHER_KINDS.items():
        if start.startswith(signatures):
            raise InputError(f"{path}: this is {kind}.")
    marked = (name for marks, name in _BYTE_ORDER_MARKS.items() if start.startswith(marks))
    stated = next(marked, None) or given or _utf16_without_mark(start)
    if stated and not _is_known(stated):
        raise InputError(f'--encoding: "{stated}" is unknown. Try utf-8, cp1252 or shift_jis.')
    opening = start.decode(stated or "utf-8", errors="replace")
    if len(_CONTROL.findall(opening)) > 2 + len(opening) // 50:
        raise InputError(f"{path}: this is not a text file. Export the data as CSV or JSONL.")

    encoding = stated or "utf-8"
    if (line := _undecodable_line(path, encoding)) is None:
        return encoding
    if not stated and (legacy := _legacy_encoding(path, start)):
        return legacy
    raise InputError(
        f"{path}, line {line}: the text is not {encoding.removesuffix('-sig').upper()}. Save the "
        "file as UTF-8, or name its encoding with --encoding (such as cp1250 or shift_jis)."
    )


def _is_known(encoding: str) -> bool:
    try:
        b"a".decode(encoding, errors="replace")
    except (LookupError, ValueError):
        return False
    return True


def _utf16_without_mark(start: bytes) -> str | None:
    """Spaces, digits and Latin letters leave a zero in every other byte."""
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > 1 + len(start) // 8 and min(even, odd) * 10 < max(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _undecodable_line(path: Path, encoding: str) -> int | None:
    line = 1
    try:
        for text in codecs.iterdecode(_chunks(path), encoding):
            line += text.count("\n")
    except UnicodeDecodeError as error:
        return line + error.object.count(b"\n", 0, error.start)
    except UnicodeError:
        return line
    return None


def _legacy_encoding(path: Path, start: bytes) -> str | None:
    """The encoding that a web page declares, or the one that Excel uses in Western countries."""
    if match := _DECLARED.search(start):
        declared = match[1].decode()
        # Browsers read this name as Windows-1252, so pages are written that way.
        declared = "cp1252" if declared.lower() == "iso-8859-1" else declared
        if _is_known(declared) and _undecodable_line(path, declared) is None:
            return declared
    if any(_NOT_WESTERN.search(chunk.decode("cp1252", "replace")) for chunk in _chunks(path)):
        return None
    note(f"{path} is not UTF-8 and is read as Windows-1252. If it is not that, pass --encoding.")
    return "cp1252"

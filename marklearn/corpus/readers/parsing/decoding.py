"""Finding the encoding of a text file, without holding the file in memory."""

import codecs
import re
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from marklearn.errors import InputError
from marklearn.terminal import note

START_BYTES = 4096
# UTF-32 comes first, since its mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8-sig",
}
_OTHER_KINDS = {
    (b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b"): "an archive. Unpack it and give what it holds",
    (b"\xd0\xcf\x11\xe0",): "an old or locked Office file. Save it as .xlsx, .docx or .eml",
    (b"%PDF-",): "a PDF, which holds no table or records",
    (b"{\\rtf",): "an RTF file. Save it as .docx",
    (b"PAR1\x15", b"ARROW1"): "a Parquet or Arrow file. Export it as JSONL or CSV",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_DECLARED = re.compile(rb"<meta[^<>]{0,200}charset=[\"']?([\w-]+)", re.IGNORECASE)
# charset_normalizer takes a line that is rich in these for garbled, so it is not shown them.
_SIGNS = "\xa0‘’“”„«»–—…•·€£¥§©®™°ºª´µ×½".encode("cp1252")


def detect_encoding(file: BinaryIO, path: Path, given: str | None) -> str:
    """Return an encoding that decodes the whole file. `path` names it in messages."""
    start = file.read(START_BYTES)
    for signatures, kind in _OTHER_KINDS.items():
        if start.startswith(signatures):
            raise InputError(f"{path}: this is {kind}.")
    marked = (name for marks, name in _BYTE_ORDER_MARKS.items() if start.startswith(marks))
    stated = next(marked, given)
    if not stated and start.count(0) > 1 + len(start) // 8:
        stated = _guess(start, "utf_16_le", "utf_16_be")
    if stated and not _is_known(stated):
        raise InputError(f'--encoding: "{stated}" is unknown. Try utf-8, cp1252 or shift_jis.')
    opening = start.decode(encoding := stated or "utf-8", errors="replace")
    if len(_CONTROL.findall(opening)) > 2 + len(opening) // 50:
        raise InputError(f"{path}: this is not a text file. Export the data as CSV or JSONL.")
    if (line := _undecodable_line(file, encoding)) is None:
        return encoding
    if not stated and (legacy := _legacy_encoding(file, path, start)):
        return legacy
    raise InputError(
        f"{path}, line {line}: the text is not {encoding.removesuffix('-sig').upper()}. Save the "
        "file as UTF-8, or name its encoding with --encoding (such as cp1250 or shift_jis)."
    )


def _guess(sample: bytes, *encodings: str) -> str | None:
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=list(encodings), threshold=0.5).best()
    return match.encoding if match else None


def _is_known(encoding: str) -> bool:
    try:
        b"a".decode(encoding, errors="replace")
    except (LookupError, ValueError):
        return False
    return True


def _undecodable_line(file: BinaryIO, encoding: str) -> int | None:
    line = 1
    file.seek(0)
    try:
        for text in codecs.iterdecode(iter(lambda: file.read(1 << 16), b""), encoding):
            line += text.count("\n")
    except UnicodeDecodeError as error:
        return line + error.object.count(b"\n", 0, error.start)
    except UnicodeError:
        return line
    return None


def _legacy_encoding(file: BinaryIO, path: Path, start: bytes) -> str | None:
    """Return the encoding that a web page declares, or else Windows-1252 if the text suits it."""
    if match := _DECLARED.search(start):
        # Browsers read this name as Windows-1252, so pages are written that way.
        declared = re.sub(r"(?i)^iso-8859-1$", "cp1252", match[1].decode())
        if _is_known(declared) and _undecodable_line(file, declared) is None:
            return declared
    file.seek(0)
    lines = iter(lambda: file.readline(START_BYTES), b"")
    sample = b"".join(islice((line for line in lines if not line.isascii()), 200))
    # Where most accents are UTF-8, the file is damaged and not in another encoding.
    accents = re.findall(r"[^\x00-\x7f]", sample.decode(errors="replace"))
    if 2 * accents.count("\ufffd") <= len(accents) or _undecodable_line(file, "cp1252"):
        return None
    if encoding := _guess(sample.translate(None, _SIGNS), "cp1252"):
        note(f"{path} is not UTF-8 and is read as Windows-1252. If it is not, pass --encoding.")
    return encoding

"""Bytes to text: in the encoding that is named or declared, or else in the one chardet finds."""

import codecs
import re
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import webencodings

from marklearn.errors import InputError
from marklearn.terminal import note, one_line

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
_ACCENTED = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")
_LINES_SAMPLED = 200


def detect_encoding(file: BinaryIO, path: Path, given: str | None) -> str:
    """Return an encoding that decodes the whole file. `path` names it in messages."""
    start = file.read(START_BYTES)
    for signatures, kind in _OTHER_KINDS.items():
        if start.startswith(signatures):
            raise InputError(f"{path}: this is {kind}.")
    if given and not _is_known(given):
        raise InputError(f'--encoding: "{given}" is unknown. Try utf-8, cp1252 or shift_jis.')
    stated = _marked(start) or given
    # UTF-16 that has no mark passes for UTF-8, but for its zeros.
    is_utf8 = not stated and 0 not in start and not _undecodable_line(file, "utf-8")
    encoding = stated or ("utf-8" if is_utf8 else _detected(_sample(file)))
    opening = start.decode(encoding, errors="replace")
    if len(_CONTROL.findall(opening)) > 2 + len(opening) // 50:
        raise InputError(f"{path}: this is not a text file. Export the data as CSV or JSONL.")
    if not is_utf8 and (line := _undecodable_line(file, encoding)):
        raise InputError(
            f"{path}, line {line}: the text is not {encoding.removesuffix('-sig').upper()}. Save "
            "the file as UTF-8, or name its encoding with --encoding (such as cp1250 or shift_jis)."
        )
    is_guess = not (stated or encoding.startswith("utf") or b"charset=" in start)
    if is_guess and (word := _ACCENTED.search(_sample(file).decode(encoding, "replace"))):
        quoted = f'is read as {encoding}: "{word[0]}"'
        note(one_line(f"{path} is not Unicode, and {quoted}. If that is garbled, pass --encoding."))
    return encoding


def decoded(data: bytes, charset: str | None = None) -> str:
    """Decode a part of a mail or a web page, whose `charset` is named as those name them."""
    # ASCII is what programs declare that did not look.
    declared = None if charset in (None, "us-ascii", "unknown-8bit") else codec_of(str(charset))
    encoding = _marked(data) or declared or ("ascii" if data.isascii() else _detected(data))
    return data.decode(encoding, errors="replace")


def codec_of(charset: str) -> str:
    """Return Python's name for a charset of the WHATWG Encoding Standard, or for another."""
    found = webencodings.lookup(charset)
    name = found.codec_info.name if found and found.name != "replacement" else charset
    if not _is_known(name):
        raise InputError(f'its charset "{one_line(charset[:40])}" is unknown.')
    # The standard reads GBK as its superset.
    return "gb18030" if name == "gbk" else name


def readable(name: str) -> str:
    """Return a file's name as text. One that is not UTF-8 comes from an old Western system."""

    def mended(run: re.Match[str]) -> str:
        data = run[0].encode(errors="surrogateescape")
        return data.decode(errors="ignore") or data.decode("cp1252", errors="replace")

    return re.sub("[\udc80-\udcff]+", mended, name)


def _marked(start: bytes) -> str | None:
    return next((it for marks, it in _BYTE_ORDER_MARKS.items() if start.startswith(marks)), None)


def _detected(sample: bytes) -> str:
    import chardet

    # Where nearly all accents are UTF-8, the text is damaged and not in another encoding.
    accents = re.findall(r"[^\x00-\x7f]", sample[:100_000].decode(errors="replace"))
    if 3 * accents.count("\ufffd") < len(accents) and 0 not in sample:
        return "utf-8"
    return chardet.detect(sample, prefer_superset=True, compat_names=False)["encoding"] or "utf-8"


def _sample(file: BinaryIO) -> bytes:
    """Return the file's start, and the next lines that are not ASCII, however late they come."""
    file.seek(0)
    start = file.read(START_BYTES) + file.readline(START_BYTES)
    lines = iter(lambda: file.readline(START_BYTES), b"")
    return start + b"".join(islice((it for it in lines if not it.isascii()), _LINES_SAMPLED))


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

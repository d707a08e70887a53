"""Mail: an .eml file of one message, or an mbox of many.

A message is a record of its subject and body. An attachment is a record with only its name and
its bytes, which `inputs.File` reads as it would a file.
"""

import io
import mimetypes
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes
from email.message import EmailMessage, Message
from email.policy import EmailPolicy, default
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any, cast

from marklearn.corpus import limits
from marklearn.corpus.account import UNREADABLE
from marklearn.corpus.readers import html
from marklearn.corpus.readers.parsing.highlights import bracketed
from marklearn.corpus.readers.parsing.joining import join_parts
from marklearn.corpus.readers.parsing.shapes import Located, Record
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

# The key of an attachment's bytes. A part that cannot be read has its cause under UNREADABLE.
ATTACHMENT = "attachment"
_HEADERS = ("subject", "from", "to", "cc", "date", "message-id")
# Bodies have lines that begin with "From " too, so the date must follow.
_SEPARATOR = re.compile(rb"From \S+ .{0,40}\d:\d\d.{0,20}\d{4}")
_HEADER_BLOCK = re.compile(rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
_LOCKED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_SUPERSETS = {"gb2312": "gb18030", "ks_c_5601-1987": "cp949"}
# The standard library takes quadratic time over a header.
_HEADER_CHARACTERS = 4_000


def is_message(source: Source) -> bool:
    headers = _HEADER_BLOCK.match(source.start)
    has_mime = headers and re.search(rb"(?im)^mime-version:", headers[0])
    return source.suffix == ".eml" or bool(has_mime and source.suffix not in (".mht", ".mhtml"))


def is_mailbox(source: Source) -> bool:
    opens_one = source.suffix != ".eml" and _SEPARATOR.match(source.start)
    return source.suffix in (".mbox", ".mbx") or bool(opens_one)


def read_message(source: Source) -> Iterator[Located]:
    with source.binary() as file:
        yield from _read(file.read(limits.MAIL_BYTES + 1), str(source.path), "")


def read_mailbox(source: Source) -> Iterator[Located]:
    for number, data in enumerate(_messages(source), start=1):
        origin = f"{source.path}, message {number}"
        try:
            yield from _read(data, origin, str(number))
        except InputError as error:
            yield origin, {"id": str(number), UNREADABLE: str(error)}


def _messages(source: Source) -> Iterator[bytes]:
    """Cut an mbox into messages. The standard library's would cut at every "From " line."""
    message = io.BytesIO()
    with source.binary() as file:
        for line in iter(lambda: file.readline(1 << 20), b""):
            if _SEPARATOR.match(line):
                if data := message.getvalue().lstrip():
                    yield data
                message = io.BytesIO()
            elif message.tell() <= limits.MAIL_BYTES:
                message.write(re.sub(rb"^>(?=>*From )", b"", line) if line[:1] == b">" else line)
    if data := message.getvalue().lstrip():
        yield data


class _Policy(EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        return _header(name, value[:_HEADER_CHARACTERS])


# The standard library parses a header anew whenever it is looked at.
@lru_cache(maxsize=4 * limits.MAIL_PARTS)
def _header(name: str, value: str) -> Any:
    # Addresses and dates pass through as they are written, however malformed.
    return default.header_fetch_parse("subject" if name.lower() in _HEADERS else name, value)


def _parse(data: bytes, depth: int) -> EmailMessage:
    """Parse a message, and stop as soon as it passes a limit."""
    if len(data) > limits.MAIL_BYTES:
        raise InputError(f"the message is larger than the limit of {limits.MAIL_BYTES:,} bytes.")
    count = 0

    class Part(EmailMessage):
        level = depth

        def attach(self, payload: Any) -> None:
            nonlocal count
            count, payload.level = count + 1, self.level + 1
            if count > limits.MAIL_PARTS or payload.level > limits.MAIL_DEPTH:
                raise InputError(
                    f"the message is past the limit of {limits.MAIL_PARTS:,} parts, nested "
                    f"{limits.MAIL_DEPTH} deep."
                )
            super().attach(payload)

    policy = _Policy(message_factory=Part)
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=policy)
    if not any(name in message for name in (*_HEADERS, "content-type")):
        raise InputError("it has no mail headers.")
    return cast("EmailMessage", message)


def _read(data: bytes, origin: str, id: str) -> list[Located]:
    try:
        return list(_records(_parse(data, 0), origin, id))
    except InputError as error:
        cause = str(error).removeprefix(origin).lstrip(",: ")
    # The email package raises whatever its parser trips on.
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
        cause = "the message is damaged."
    raise InputError(f"{origin}: {cause} Save its text and attachments as files.")


def _records(message: EmailMessage, origin: str, id: str) -> Iterator[Located]:
    if message.get_content_type() in _LOCKED:
        raise InputError("the message is encrypted.")
    headers = {name: " ".join(str(message[name]).split()) for name in _HEADERS if message[name]}
    texts, attachments = _contents(message, origin)
    parts = [bracketed(headers.get("subject", "")), *texts]
    yield origin, {"id": id} | join_parts(parts, has_title=True) | headers

    names: Counter[str] = Counter()
    for part in attachments:
        name = _file_name(part)
        names[name.name] += 1
        if names[name.name] > 1:
            name = name.with_stem(f"{name.stem} ({names[name.name]})")
        place, inner_id = f"{origin}/{name}", f"{id}/{name}".lstrip("/")
        if not part.is_multipart() and name.suffix.lower() != ".eml":
            is_text = part.get_content_maintype() == "text" and part.get_content_charset()
            content = _text(part).encode("utf-8-sig") if is_text else _payload(part)
            yield place, {"id": inner_id, ATTACHMENT: content} | headers
            continue
        try:
            inner = part.get_payload(0) if part.is_multipart() else _reparsed(part)
            yield from _records(cast("EmailMessage", inner), place, inner_id)
        except InputError as error:
            yield place, {"id": inner_id, UNREADABLE: str(error)}


def _reparsed(part: Any) -> EmailMessage:
    if part.level >= limits.MAIL_DEPTH:
        raise InputError(f"the message is nested more than {limits.MAIL_DEPTH} deep.")
    return _parse(_payload(part), part.level + 1)


def _contents(part: EmailMessage, origin: str) -> tuple[list[Record], list[EmailMessage]]:
    """Return the texts that make the body, and the attachments."""
    kind = part.get_content_type()
    if part.get_content_maintype() == "multipart":
        if not part.is_multipart():
            raise InputError("the message is damaged.")
        found = [_contents(cast("EmailMessage", each), origin) for each in part.iter_parts()]
        bodies = [texts for texts, _ in found if any(each["text"].strip() for each in texts)]
        if kind == "multipart/alternative" and bodies:
            # The plain version comes first, and only the HTML can have highlights.
            bodies = [max(bodies, key=lambda texts: any(each["rationales"] for each in texts))]
        return [it for texts in bodies for it in texts], [it for _, own in found for it in own]
    if kind not in ("text/plain", "text/html") or part.is_attachment() or part.get_filename():
        is_report = part.is_multipart() and kind not in ("message/rfc822", "message/global")
        return [], [] if is_report else [part]
    text = _text(part).strip()
    return [html.read_body(text, origin) if kind == "text/html" else bracketed(text)], []


def _payload(part: Message) -> bytes:
    return cast("bytes", part.get_payload(decode=True) or b"")


def _text(part: Message) -> str:
    """Decode a text. Under the names of its subsets, programs write Windows-1252 or UTF-8."""
    declared, data = part.get_content_charset("us-ascii"), _payload(part)
    text = data.decode("cp1252", errors="replace")
    with suppress(LookupError, ValueError):
        if declared in ("us-ascii", "iso-8859-1"):
            text = data.decode()
        else:
            text = data.decode(_SUPERSETS.get(declared, declared), errors="replace")
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))


def _file_name(part: Message) -> PurePosixPath:
    """Return an attachment's name without folders. One with no suffix gets that of its type."""
    given = re.split(r"[/\\]", part.get_filename(""))[-1]
    name = PurePosixPath(given.strip(". ") or "attachment")
    suffix = mimetypes.guess_extension(part.get_content_type()) or ""
    return name if name.suffix else name.with_name(name.name + suffix)

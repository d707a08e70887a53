"""Mail: an .eml file of one message, or an mbox of many.

A message is a record of its subject and body, which lists its attachments. An attachment is a
message too, or a record with only its name and its bytes, which `inputs.File` reads as a file.
"""

import io
import mimetypes
import re
from collections import Counter
from collections.abc import Iterator
from email import message_from_bytes
from email.errors import CloseBoundaryNotFoundDefect
from email.message import EmailMessage, Message
from email.policy import EmailPolicy, default
from functools import lru_cache
from itertools import filterfalse, islice
from pathlib import PurePosixPath
from typing import Any, cast

from marklearn.corpus import limits
from marklearn.corpus.readers import html
from marklearn.corpus.readers.parsing import pictures
from marklearn.corpus.readers.parsing.decoding import codec_of, decoded
from marklearn.corpus.readers.parsing.highlights import bracketed
from marklearn.corpus.readers.parsing.joining import join_parts
from marklearn.corpus.readers.parsing.shapes import Located, Record, with_unread
from marklearn.corpus.readers.parsing.source import Source
from marklearn.corpus.reasons import UNREADABLE
from marklearn.errors import InputError

# The keys of a message's attachments and of a file's bytes. A message that cannot be read has
# no text, and its cause under UNREADABLE.
ATTACHMENTS, CONTENT = "attachments", "content"
_HEADERS = ("subject", "from", "to", "cc", "date", "message-id")
# "From " and a sender, a date, both or neither. Bodies have such lines too, so headers must follow.
_SEPARATOR = re.compile(rb"(\xef\xbb\xbf)?From( [^\s:]*| .{0,200}[\d@].{0,40})?[ \t\r]*\n")
_SURE_SEPARATOR = re.compile(rb"From\W*$|@|MAILER-DAEMON|\d:\d\d.*\d{4}")
_HEADER_LINE = re.compile(rb"[!-9;-~]+:|[ \t]+\S|>From ")
_USUAL_HEADER = re.compile(rb"(?i)(from|to|date|subject|message-id|received|return-path|x-\S+):")
_HEADER_BLOCK = re.compile(rb"(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
_ENCODED = re.compile(rb"(?im)^content-(type: *multipart/|transfer-encoding: *(base64|quoted))")
# In an encoded word, and in a parameter such as a file's name.
_CHARSET = re.compile(r"(?<==\?)[\w.:-]+(?=(?:\*\w+)?\?[BbQq]\?)|(?<=\*=)[\w.:-]+(?='[\w-]*')")
_LOCKED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
# Signatures, keys, visiting cards and the Mac's resource forks say nothing of the message.
_TRIMMINGS = re.compile(
    r".*/(x-)?(pkcs7-signature|pgp-signature|pgp-keys|vcard|directory|applefile)"
)
_INVITATION = re.compile(r"text/(x-v)?calendar|application/ics")
_INVITATION_TEXT = re.compile(
    r'^(?:SUMMARY|LOCATION|DESCRIPTION)(?:;(?:"[^"\n]*"|[^:"\n])*+)?:(.*)', re.M
)
_ARMOUR = re.compile(r"^(-----BEGIN PGP MESSAGE-----|begin [0-7]{3} \S+\nM)", re.MULTILINE)
# The standard library takes quadratic time over a header.
_HEADER_CHARACTERS = 4_000


def is_message(source: Source) -> bool:
    headers = _HEADER_BLOCK.match(source.start)
    has_mime = headers and re.search(rb"(?im)^mime-version:", headers[0])
    return source.suffix == ".eml" or bool(has_mime and source.suffix not in (".mht", ".mhtml"))


def is_mailbox(source: Source) -> bool:
    first, *rest = source.start.lstrip().splitlines(keepends=True) or [b""]
    opens_one = _SEPARATOR.fullmatch(first) and any(map(_USUAL_HEADER.match, rest[:3]))
    if source.suffix == ".eml":
        return bool(opens_one) and _has_several(source)
    return source.suffix in (".mbox", ".mbx") or bool(opens_one)


def needs_parsing(source: Source) -> bool:
    """Tell whether mail would be misread as plain text: it is encoded, or several messages."""
    is_box = is_mailbox(source)
    headers = _HEADER_BLOCK.match(source.start.partition(b"\n")[2] if is_box else source.start)
    return bool(headers and _ENCODED.search(headers[0])) or (is_box and _has_several(source))


def _has_several(source: Source) -> bool:
    return len([*islice(_messages(source), 2)]) > 1


def read_message(source: Source) -> Iterator[Located]:
    with source.binary() as file:
        yield _read(file.read(limits.MAIL_BYTES + 1), str(source.path), "", source)


def read_mailbox(source: Source) -> Iterator[Located]:
    for number, data in enumerate(_messages(source), start=1):
        origin = f"{source.path}, message {number}"
        try:
            yield _read(data, origin, str(number), source)
        except InputError as error:
            yield origin, {"id": str(number), UNREADABLE: str(error)}


def read_web_archive(data: bytes, origin: str) -> Record:
    """Return the text and highlights of an .mht file, which is a web page sent as a message."""
    texts, files = _contents(_parse(data, 0), origin)
    has_picture = any(it.get_content_maintype() == "image" and not _is_trimming(it) for it in files)
    return with_unread(join_parts(texts, has_title=False), [pictures.UNREAD] * has_picture)


def _messages(source: Source) -> Iterator[bytes]:
    """Cut an mbox into messages. The standard library's would cut at every "From " line."""
    message = io.BytesIO()
    # A line that may be a separator, and the lines like headers that have followed it.
    held: list[bytes] = []
    # Old Macs end their lines with a carriage return alone.
    newline = "\n" if b"\n" in source.start else None
    with io.TextIOWrapper(source.binary(), "latin-1", newline=newline) as file:
        for line in iter(lambda: file.readline(1 << 20).encode("latin-1"), b""):
            if held and _opens_a_message(*held, line):
                if data := message.getvalue().lstrip():
                    yield data
                message, held = io.BytesIO(), [it for it in held[1:] if it[:1] != b">"]
            elif 0 < len(held) < 100 and _HEADER_LINE.match(line):
                held.append(line)
                continue
            lines, held = (held, [line]) if _SEPARATOR.fullmatch(line) else ([*held, line], [])
            for each in lines if message.tell() <= limits.MAIL_BYTES else ():
                message.write(re.sub(rb"^>(?=>*From )", b"", each) if each[:1] == b">" else each)
    if data := (message.getvalue() + b"".join(held)).lstrip():
        yield data


def _opens_a_message(separator: bytes, *following: bytes) -> bool:
    """Tell a separator from "From London" above "To: Paris", by the headers that follow it."""
    is_sure = _SURE_SEPARATOR.search(separator)
    return sum(bool(_USUAL_HEADER.match(each)) for each in following) >= (1 if is_sure else 2)


class _Policy(EmailPolicy):
    def header_fetch_parse(self, name: str, value: str) -> Any:
        return _header(name, value[:_HEADER_CHARACTERS])


# The standard library parses a header anew whenever it is looked at.
@lru_cache(maxsize=4 * limits.MAIL_PARTS)
def _header(name: str, value: str) -> Any:
    value = _CHARSET.sub(lambda match: codec_of(match[0]), value)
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

        def set_payload(self, payload: Any, charset: Any = None) -> None:
            # Gateways pad lines, and the standard library then misses the "=" that joins two.
            encoding = str(self.get("content-transfer-encoding", "")).strip().lower()
            if encoding == "quoted-printable" and isinstance(payload, str):
                payload = re.sub(r"=[ \t]++(?=\r?\n)", "=", payload)
            if "content-transfer-encoding" in self:
                self.replace_header("content-transfer-encoding", encoding)
            super().set_payload(payload, charset)

    policy = _Policy(message_factory=Part)
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    data = _with_utf8_headers(data.removeprefix(b"\xef\xbb\xbf").lstrip())
    message = message_from_bytes(data, policy=policy)
    if not any(name in message for name in (*_HEADERS, "content-type")):
        raise InputError("it has no mail headers.")
    return cast("EmailMessage", message)


def _with_utf8_headers(data: bytes) -> bytes:
    """Recode headers that were written as they were typed, in the charset of the body."""
    block = _HEADER_BLOCK.match(data)
    if not block or block[0].decode(errors="ignore").encode() == block[0]:
        return data
    declared = re.search(rb"(?i)charset=\"?(?!utf-8)([\w.:-]+)", block[0])
    headers = decoded(block[0], declared[1].decode().lower() if declared else None)
    return headers.encode() + data[block.end() :]


def _read(data: bytes, origin: str, id: str, source: Source) -> Located:
    try:
        return _record(_parse(data, 0), origin, id, source)
    except InputError as error:
        cause = str(error).removeprefix(origin).lstrip(",: ")
    # The email package raises whatever its parser trips on.
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
        cause = "the message is damaged."
    raise InputError(f"{origin}: {cause} Save its text and attachments as files.")


def _record(message: EmailMessage, origin: str, id: str, source: Source) -> Located:
    if message.get_content_type() in _LOCKED:
        raise InputError("the message is encrypted.")
    headers = {name: " ".join(str(message[name]).split()) for name in _HEADERS if message[name]}
    texts, attachments = _contents(message, origin)
    subject = bracketed(headers.get("subject", ""))
    for part in filter(_is_invitation, attachments):
        texts += _invitation(part, [subject, *texts])
    record = {"id": id} | join_parts([subject, *texts], has_title=True) | headers

    attached: list[Located] = []
    names: Counter[str] = Counter()
    for part in filterfalse(_is_invitation, attachments):
        name = _file_name(part)
        names[name.name] += 1
        if names[name.name] > 1:
            name = name.with_stem(f"{name.stem} ({names[name.name]})")
        place, inner_id = f"{origin}/{name}", f"{id}/{name}".lstrip("/")
        try:
            if part.is_multipart() or name.suffix.lower() == ".eml":
                inner = part.get_payload(0) if part.is_multipart() else _reparsed(part)
                attached.append(_record(cast("EmailMessage", inner), place, inner_id, source))
            elif not _is_trimming(part):
                is_text = _is_text(part) and part.get_content_charset()
                content = _text(part).encode("utf-8-sig") if is_text else _payload(part)
                attached.append((place, {"id": inner_id, CONTENT: content} | headers))
            elif source.report:
                source.report.other_files[place] = None
        except InputError as error:
            attached.append((place, {"id": inner_id, UNREADABLE: str(error)}))
    return origin, with_unread(record | {ATTACHMENTS: attached}, _faults(message, record["text"]))


def _faults(message: EmailMessage, text: str) -> Iterator[str]:
    """Yield a sentence for each part of the message itself that was not read."""
    if any(isinstance(each, CloseBoundaryNotFoundDefect) for each in message.defects):
        yield "the message is cut off before its end."
    if _ARMOUR.search(text):
        yield "its body holds an encrypted or uuencoded part."
    if 100 * (lost := text.count("\ufffd")) > len(text):
        yield f"{lost:,} of its characters are not in the charset that it declares."


def _is_invitation(part: EmailMessage) -> bool:
    """Tell whether a part is a calendar's entry that holds no file."""
    is_named = part.get_filename("").lower().endswith(".ics")
    is_entry = is_named or _INVITATION.fullmatch(part.get_content_type())
    return bool(is_entry) and b"=BASE64" not in _payload(part).upper()


def _invitation(part: EmailMessage, read: list[Record]) -> list[Record]:
    """Return the lines of its title, place and description that the message does not have."""
    values = "\n".join(_INVITATION_TEXT.findall(re.sub(r"\n[ \t]", "", _text(part))))
    lines = re.sub(r"\\(.)", lambda it: "\n" if it[1] in "nN" else it[1], values).splitlines()
    known = {"", *(line.strip() for each in read for line in each["text"].splitlines())}
    new = [line for line in dict.fromkeys(map(str.strip, lines)) if line not in known]
    return [{"text": "\n".join(new), "rationales": []}] if new else []


def _is_trimming(part: EmailMessage) -> bool:
    """Tell whether a part is a logo in the body, a digital signature or the like."""
    is_in_body = "content-id" in part or not part.is_attachment()
    # Some programs give a picture no type but its name's.
    kind = mimetypes.guess_type(part.get_filename(""))[0] or part.get_content_type()
    if is_in_body and "image" in (part.get_content_maintype(), kind.partition("/")[0]):
        return not pictures.on_screen_may_hold_text(_payload(part))
    return bool(_TRIMMINGS.fullmatch(part.get_content_type()))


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
        attachments = [it for _, own in found for it in own]
        if kind == "multipart/alternative" and bodies:
            bodies = [_best_version(bodies)]
            # An invitation, or a version for some other mail program, repeats the body.
            attachments = [it for it in attachments if it.get_filename() or not _is_text(it)]
        return [it for texts in bodies for it in texts], attachments
    if kind not in ("text/plain", "text/html") or part.is_attachment() or part.get_filename():
        is_report = part.is_multipart() and kind not in ("message/rfc822", "message/global")
        return [], [] if is_report else [part]
    text = _text(part).strip()
    return [html.read_body(text, origin) if kind == "text/html" else bracketed(text)], []


def _best_version(versions: list[list[Record]]) -> list[Record]:
    """Return the first, which is the plain one, unless it lacks highlights or half of the words."""
    lengths = [sum(len(each["text"]) for each in texts) for texts in versions]
    whole = [it for it, own in zip(versions, lengths, strict=True) if 2 * own >= max(lengths)]
    return max(whole, key=lambda texts: any(each["rationales"] for each in texts))


def _is_text(part: Message) -> bool:
    return part.get_content_maintype() == "text"


def _payload(part: Message) -> bytes:
    return cast("bytes", part.get_payload(decode=True) or b"")


def _text(part: Message) -> str:
    return re.sub(r"\r\n?", "\n", decoded(_payload(part), part.get_content_charset()))


def _file_name(part: Message) -> PurePosixPath:
    """Return an attachment's name without folders. One with no suffix gets that of its type."""
    given = re.split(r"[/\\]", part.get_filename(""))[-1]
    name = PurePosixPath(given.strip(". ") or "attachment")
    suffix = mimetypes.guess_extension(part.get_content_type()) or ""
    return name if name.suffix else name.with_name(name.name + suffix)

"""Adding comments to a copy of a Word file, beside those that it has."""

import posixpath
import re
import zipfile
from collections.abc import Iterable
from xml.sax.saxutils import escape

from marklearn.corpus import limits
from marklearn.errors import InputError
from marklearn.terminal import one_line

_PART, _TYPES = "word/comments.xml", "[Content_Types].xml"
_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.comments+xml"
_RELATIONSHIPS = "http://schemas.openxmlformats.org/package/2006/relationships"
_KIND = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/comments"
_STRICT_KIND = "http://purl.oclc.org/ooxml/officeDocument/relationships/comments"


class Comments:
    def __init__(self, archive: zipfile.ZipFile, main: str, namespace: str) -> None:
        self._archive, self._main, self._namespace = archive, main, namespace
        self._old = self._read(_PART, f'<w:comments xmlns:w="{namespace}"/>')
        ids = re.findall(r""":id=["'](\d{1,9})["']""", self._old)
        self._first_id = max(map(int, ids), default=0) + 1
        self._new: list[str] = []

    def add(self, lines: Iterable[tuple[str, str]]) -> tuple[str, str]:
        """Take lines of text and their settings, and return the XML to put around the words."""
        id = f'w:id="{self._first_id + len(self._new)}"'
        paragraphs = "".join(
            f"<w:p><w:r><w:rPr>{settings}</w:rPr><w:t>{escape(one_line(text))}</w:t></w:r></w:p>"
            for text, settings in lines
        )
        self._new.append(f'<w:comment {id} w:author="marklearn">{paragraphs}</w:comment>')
        end = f"<w:commentRangeEnd {id}/><w:r><w:commentReference {id}/></w:r>"
        return f"<w:commentRangeStart {id}/>", end

    def parts(self) -> dict[str, bytes]:
        """Return the parts of the file that the comments change or add."""
        if not self._new:
            return {}
        parts = {_PART: _appended(self._old, "".join(self._new))}
        if _PART not in self._archive.namelist():
            kind = _STRICT_KIND if "purl.oclc.org" in self._namespace else _KIND
            name = f"word/_rels/{posixpath.basename(self._main)}.rels"
            parts[name] = _appended(
                self._read(name, f'<Relationships xmlns="{_RELATIONSHIPS}"/>'),
                f'<Relationship xmlns="{_RELATIONSHIPS}" Id="rIdMarklearn" Type="{kind}" '
                'Target="comments.xml"/>',
            )
            listed = f'<Override PartName="/{_PART}" ContentType="{_TYPE}"/>'
            parts[_TYPES] = _appended(self._read(_TYPES, "<Types/>"), listed)
        return {name: xml.encode() for name, xml in parts.items()}

    def _read(self, name: str, default: str) -> str:
        if name not in self._archive.namelist():
            return default
        if self._archive.getinfo(name).file_size > limits.WHOLE_FILE_BYTES:
            raise InputError(f"its {name} is over the limit of {limits.WHOLE_FILE_BYTES:,} bytes.")
        return self._archive.read(name).decode()


def _appended(xml: str, children: str) -> str:
    """Put the children last in the root element."""
    start, _, last = xml.rstrip().rpartition("<")
    if last.startswith("/"):
        return f"{start}{children}<{last}"
    opening = last.removesuffix("/>")
    return f"{start}<{opening}>{children}</{opening.split()[0]}>"

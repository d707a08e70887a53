"""The parts of a Word file, and reading their XML in one pass."""

import posixpath
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import cached_property
from xml.parsers import expat

from marklearn.corpus import limits

Attributes = dict[str, str]
# What a broken archive, a password, or broken XML raises.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, expat.ExpatError),
    *(EOFError, OSError, RuntimeError, LookupError, ValueError),
)


def main_part(parts: Iterable[str]) -> str | None:
    # Word on the web calls it document2.xml.
    names = (name for name in parts if name.endswith(".xml"))
    return next((name for name in names if name.startswith("word/document")), None)


def local(name: str) -> str:
    """Return a name without its prefix. Namespaces are ignored, as Strict OOXML has others."""
    return name.rpartition(":")[2]


def attribute(attributes: Attributes, name: str) -> str:
    return next((value for key, value in attributes.items() if local(key) == name), "")


def is_on(attributes: Attributes) -> bool:
    return attribute(attributes, "val") not in ("0", "false", "off")


def new_parser() -> "expat.XMLParserType":
    def refuse(*_: object) -> None:
        raise expat.ExpatError("Word declares no entities")

    parser = expat.ParserCreate()
    parser.buffer_text, parser.StartDoctypeDeclHandler = True, refuse
    return parser


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.names = archive, set(archive.namelist())
        self.main = main_part(archive.namelist()) or ""
        self._targets: dict[str, dict[str, str]] = {}

    def related(self, part: str, id: str) -> tuple[str, bytes] | None:
        """Return the name and content of what a part refers to, if the file holds it."""
        folder, name = posixpath.split(part)
        if part not in self._targets:
            targets = self._targets[part] = {}
            self._each_element(
                f"{folder}/_rels/{name}.rels",
                lambda _, given: targets.update({given.get("Id", ""): given.get("Target", "")}),
            )
        target = posixpath.normpath(posixpath.join(folder, self._targets[part].get(id, "")))
        target = target.lstrip("/")
        if (
            target in self.names
            and self.archive.getinfo(target).file_size <= limits.WHOLE_FILE_BYTES
        ):
            return target, self.archive.read(target)
        return None

    @cached_property
    def hidden_styles(self) -> set[str]:
        """The ids of the styles that hide their text."""
        parents: dict[str, str] = {}
        hides: dict[str, bool] = {}
        style = ""

        def meet(name: str, attributes: Attributes) -> None:
            nonlocal style
            if name == "style":
                style = attribute(attributes, "styleId")
            elif name == "basedOn":
                parents[style] = attribute(attributes, "val")
            elif name == "vanish" and style:
                hides[style] = is_on(attributes)

        self._each_element("word/styles.xml", meet)
        for _ in range(limits.NESTING_DEPTH if hides else 0):
            hides = {own: hides[it] for own, it in parents.items() if it in hides} | hides
        return {style for style, is_hidden in hides.items() if is_hidden}

    def parse(self, part: str, parser: "expat.XMLParserType") -> None:
        with self.archive.open(part) as xml:
            while chunk := xml.read(1 << 20):
                parser.Parse(chunk)
        parser.Parse(b"", True)

    def _each_element(self, part: str, meet: Callable[[str, Attributes], None]) -> None:
        if part in self.names:
            parser = new_parser()
            parser.StartElementHandler = lambda name, attributes: meet(local(name), attributes)
            self.parse(part, parser)

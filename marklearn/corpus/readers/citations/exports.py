"""The formats in which citations are exported: those that are read, and those that are refused."""

import re
from collections.abc import Iterator

from marklearn.corpus.readers.citations import bibtex, endnote, tagged, web_of_science
from marklearn.corpus.readers.parsing.shapes import Located
from marklearn.corpus.readers.parsing.source import Source
from marklearn.errors import InputError

# These are known by how they begin, and their makers all offer a format that is read.
_REFUSED = {
    "PubMed's XML": r"\s*(<\?xml[^>]*>\s*)?<(!DOCTYPE )?PubmedArticleSet",
    "PubMed's summary or abstract text": r"\s*1[.:] (?s:.*?)\bPMID: \d+(?s:.*?)\n\n2[.:] ",
    "Scopus's plain text": r"Scopus\s+EXPORT DATE",
    "Embase's plain text": r"(?:.*\n){0,12}?RECORD 1\s+TITLE\n",
    "the Cochrane Library's plain text": r"\s*Record #\d+ of \d+\s+ID: ",
    "Ovid's text": r"(?s:.*?)^<\d+\.? ?>\s+(VN|UI|AN|DB|Accession Number|Unique Identifier)\b",
    "ProQuest's text": r"(?:.*\n){0,40}?_{20,}\s+.*\s+Author: (?s:.*?)ProQuest",
    "RefWorks's tagged text": r"\s*RT [A-Z][A-Za-z, /]+\n(SR|ID|A1|T1) ",
    "Zotero's RDF": r"\s*(<\?xml[^>]*>\s*)?<rdf:RDF[^>]*(zotero\.org|/biblio|/bibo)",
    "MODS": r"\s*(<\?xml[^>]*>\s*)?<(mods:)?mods(Collection)?[\s>]",
    "Word's list of sources": r"\s*(<\?xml[^>]*>\s*)?<(b:)?Sources[^>]*/bibliography",
    "EBSCO's XML": r"\s*(<\?xml[^>]*>\s*)?<records>\s*<rec resultID",
}


def _refused_as(source: Source) -> str:
    head = source.head()
    return next((name for name, start in _REFUSED.items() if re.match(start, head, re.M)), "")


def _refuse(source: Source) -> Iterator[Located]:
    name = _refused_as(source) or "an export of citations"
    instead = "in the PubMed format" if name.startswith("PubMed") else "as RIS"
    raise InputError(f"{source.path}: it is {name}, which is not read. Export it {instead}.")


# How each is recognised and read. What a file holds counts for more than its suffix.
EXPORT_FORMATS = {
    "web-of-science": (web_of_science.recognises, web_of_science.read),
    "endnote-xml": (endnote.is_xml, endnote.read_xml),
    "endnote": (endnote.is_tagged, endnote.read_tagged),
    "medline": (tagged.is_medline, tagged.read),
    "ris": (tagged.is_ris, tagged.read),
    "bibtex": (bibtex.recognises, bibtex.read),
    "other-citations": (lambda source: bool(_refused_as(source)), _refuse),
}


def is_export(source: Source) -> bool:
    """Tell whether a file of text holds citations, in a format that is read or not."""
    return any(recognises(source) for recognises, _ in EXPORT_FORMATS.values())

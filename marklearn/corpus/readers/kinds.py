"""What a file's name says of its kind, and what to do about the kinds that are not read."""

import re
from pathlib import Path

DOCUMENT_SUFFIXES = (
    *(".txt", ".text", ".md", ".html", ".htm", ".xhtml"),
    *(".docx", ".pdf", ".eml", ".mbox", ".mbx"),
)
_REMEDIES = {
    ".doc .dot .rtf .odt .pages .wpd .wps": "Save it as .docx.",
    ".msg .pst .ost .olm .emlx": "Save the mail as .eml or mbox.",
    ".ppt .pptx .odp .key .xps .epub .mht .mhtml": "Save it as PDF.",
    ".jpg .jpeg .png .gif .tif .tiff .bmp .webp .heic": (
        "If it shows text, make a PDF of it with text recognition (OCR)."
    ),
    ".zip .7z .rar .tar .gz .tgz": "Unpack it.",
    ".xls .ods .numbers": "Save it as .xlsx, and name that file.",
}
OTHER_SUFFIXES = {suffix: it for suffixes, it in _REMEDIES.items() for suffix in suffixes.split()}
DATA_SUFFIXES = (
    *(".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx"),
    *(".ris", ".nbib", ".bib", ".enw", ".ciw"),
)


_AS_BRAT = "Export the documents in brat's format instead."
_AS_TABLE = "Export the texts and their labels as CSV or JSON Lines instead."
# How files begin that would otherwise pass for a table or for plain text.
_NOT_READ = {
    r"#FORMAT=WebAnno TSV": f"WebAnno TSV. {_AS_BRAT}",
    r"(<\?xml[^<>]*>\s*)?<xmi:XMI": f"UIMA CAS XMI. {_AS_BRAT}",
    r'\{\s*"(%TYPES|%HEADER|_context|_views)"': f"UIMA CAS JSON. {_AS_BRAT}",
    r"-DOCSTART-|(#.*\n)*+1(\t[^\t\n]+){9}\n(#.*\n)*+[12](-\d)?\t": f"CoNLL. {_AS_TABLE}",
    r"(%.*\n\s*)*+(?i:@relation) ": f"Weka's ARFF. {_AS_TABLE}",
    r"@prefix \S*: +<": f"RDF, such as NIF. {_AS_TABLE}",
    r"<\?xml ": f"XML of a kind that is not read. {_AS_TABLE}",
}


def unread_format(head: str) -> str | None:
    """Name the format that a text begins in, if it has no reader, and say what to export."""
    return next((it for start, it in _NOT_READ.items() if re.match(start, head.lstrip())), None)


def is_document_name(path: Path) -> bool:
    # Some corpora number their files, and give them no suffix.
    return path.suffix.lower() in DOCUMENT_SUFFIXES or not path.suffix.strip(".0123456789")


def why_not_read(suffix: str) -> str:
    """Say why a file among documents is not read, and what to do about it."""
    if suffix in DATA_SUFFIXES:
        return "a table or export is not read among documents. Name it alone, or with --labels."
    remedy = OTHER_SUFFIXES.get(suffix, "Save it as PDF, .docx or .txt.")
    return f"files that end in {suffix} are not read. {remedy}"

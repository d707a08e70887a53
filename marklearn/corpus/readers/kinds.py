"""What a file's name says of its kind, and what to do about the kinds that are not read."""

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


def is_document_name(path: Path) -> bool:
    # Some corpora number their files, and give them no suffix.
    return path.suffix.lower() in DOCUMENT_SUFFIXES or not path.suffix.strip(".0123456789")


def why_not_read(suffix: str) -> str:
    """Say why a file among documents is not read, and what to do about it."""
    if suffix in DATA_SUFFIXES:
        return "a table or export is not read among documents. Name it alone, or with --labels."
    remedy = OTHER_SUFFIXES.get(suffix, "Save it as PDF, .docx or .txt.")
    return f"files that end in {suffix} are not read. {remedy}"

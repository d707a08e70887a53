"""Sizes past which input is refused. Each lies far above real use."""

DOCUMENT_CHARACTERS = 5_000_000
# A line or a cell of a table, or one JSON record.
LINE_CHARACTERS = 50_000_000
# Of JSON values, and of the XML in a Word file.
NESTING_DEPTH = 100
# A text file or a web page, which is read in one piece.
WHOLE_FILE_BYTES = 50_000_000
# What an Excel or Word file unpacks to.
UNZIPPED_BYTES = 1_000_000_000
# Of one mail message: its size, its MIME parts, and how deep they are nested.
MAIL_BYTES, MAIL_PARTS, MAIL_DEPTH = 100_000_000, 1_000, 20
# Of a PDF file: its size, its pages, and the annotations or highlighted lines on one page.
PDF_BYTES, PDF_PAGES, PDF_MARKS = 500_000_000, 5_000, 5_000

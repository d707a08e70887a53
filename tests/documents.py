"""PDF and Word files for tests, written byte by byte so that no code under test makes them."""

import io
import textwrap
import zipfile
from xml.sax.saxutils import escape

# Courier's characters are all 0.6 of its size wide, so a test knows where each word stands.
SIZE, WIDTH, LEADING, LEFT, TOP = 10, 6, 13, 72, 700
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
# Byte 1 is the ligature "fi", and byte 2 an emoji.
_FONT = (
    "<</Type/Font/Subtype/Type1/BaseFont/Courier/ToUnicode 4 0 R"
    "/Encoding<</BaseEncoding/WinAnsiEncoding/Differences[1/fi/o]>>>>"
)
_UNICODE = "2 beginbfchar <01> <FB01> <02> <D83DDE42> endbfchar"
PICTURE = "q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID a EI Q"


def _stream(content):
    return f"<</Length {len(content)}>>\nstream\n{content}\nendstream"


def column(lines, left=LEFT, top=TOP):
    """Lines one below the other, each as its place and its text."""
    return [(left, top - LEADING * number, line) for number, line in enumerate(lines) if line]


def pdf(*pages, kind="Highlight", turn=0, rotate=0, trailer="", page=""):
    """A page is a list of placed lines, in which [[words]] are annotated, or of raw operators.

    The text is drawn `turn` quarter turns anticlockwise, and the page is shown `rotate` degrees
    clockwise. `page` holds more entries for each page's dictionary.
    """
    a, b = [(1, 0), (0, 1), (-1, 0), (0, -1)][turn]
    e, f = [(0, 0), (792, 0), (792, 792), (0, 792)][turn]
    objects, kids = ["<</Type/Catalog/Pages 2 0 R>>", "", _FONT, _stream(_UNICODE)], []
    is_open = False
    for lines in pages:
        operators, marks = [f"{a} {b} {-b} {a} {e} {f} cm"], [[]] * is_open
        for line in lines:
            if isinstance(line, str):
                operators.append(line)
                continue
            x, y, text = line
            for piece in text.replace("[[", "\0[[").replace("]]", "\0]]").split("\0"):
                if piece.startswith(("[[", "]]")):
                    is_open, piece = piece.startswith("[["), piece[2:]
                    marks += [[]] * is_open
                if not piece:
                    continue
                shown = (
                    piece.translate({ord("ﬁ"): 1, ord("🙂"): 2}).encode("cp1252", "replace").hex()
                )
                operators.append(f"BT /F {SIZE} Tf {x} {y} Td <{shown}> Tj ET")
                end = x + WIDTH * len(piece)
                for u, v in [(x, y + 8), (end, y + 8), (x, y - 2), (end, y - 2)] * is_open:
                    marks[-1] += [a * u - b * v + e, b * u + a * v + f]
                x = end
        objects.append(_stream("\n".join(operators)))
        annotations = "".join(
            f"<</Type/Annot/Subtype/{kind}/C[1 1 0]/QuadPoints[{' '.join(map(str, points))}]/Rect"
            f"[{min(points[::2])} {min(points[1::2])} {max(points[::2])} {max(points[1::2])}]>>"
            for points in marks
            if points
        )
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {792 if turn else 612} 792]/Rotate {rotate}"
            f"/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects)} 0 R/Annots[{annotations}]"
            f"{page}>>"
        )
        kids.append(f"{len(objects)} 0 R")
    objects[1] = f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]>>"
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    end = f"trailer\n<</Size {size}/Root 1 0 R{trailer}>>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{end}".encode()


def typeset(text, lines_a_page=46):
    """A PDF of running text with [[marks]], under a header and above a page number."""
    lines = [
        line
        for paragraph in text.splitlines()
        for line in [*textwrap.wrap(paragraph, 76, break_long_words=False), ""]
    ]
    pages = [lines[start : start + lines_a_page] for start in range(0, len(lines), lines_a_page)]
    return pdf(
        *(
            [*[(LEFT, 750, "Private")] * (len(pages) > 1), *column(page), (290, 40, f"{number}")]
            for number, page in enumerate(pages, start=1)
        )
    )


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{escape(text)}</w:t></w:r>'


def picture(kind):
    """A PNG of "print", in four lines, or else of a "logo"."""
    from PIL import Image, ImageDraw

    draw = ImageDraw.Draw(image := Image.new("L", (900, 400), 255))
    if kind == "print":
        lines = "The recipient shall not solicit any employee of the discloser for a year.\n" * 4
        draw.text((20, 20), lines, font_size=24, spacing=16)
    else:
        draw.ellipse((50, 50, 350, 350), fill=40)
        draw.text((400, 150), "ACME Ltd", font_size=90)
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def word(body, namespace=WORD, **others):
    """A Word file around the XML of its body. A part with the id a_xml is word/a.xml."""
    office = "officeDocument/2006/relationships/officeDocument"
    main = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    parts = {
        "[Content_Types].xml": f'<Types xmlns="{_PACKAGE}/content-types"><Default Extension="rels" '
        'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
        f'<Override PartName="/word/document.xml" ContentType="{main}"/></Types>',
        "_rels/.rels": f'<Relationships xmlns="{_PACKAGE}/relationships"><Relationship Id="r1" '
        f'Type="http://schemas.openxmlformats.org/{office}" Target="word/document.xml"/>'
        "</Relationships>",
        "word/document.xml": f'<w:document xmlns:w="{namespace}" mc:Ignorable="w14" '
        'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006" '
        'xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml">'
        f"<w:body>{body}</w:body></w:document>",
    }
    if others:
        targets = {id: id.replace("_", ".") for id in others}
        links = "".join(f'<Relationship Id="{id}" Target="{it}"/>' for id, it in targets.items())
        parts["word/_rels/document.xml.rels"] = f"<Relationships>{links}</Relationships>"
        parts |= {f"word/{targets[id]}": content for id, content in others.items()}
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def typed(text):
    """A Word file of running text with [[marks]]."""
    paragraphs = [""]
    for number, piece in enumerate(text.replace("]]", "[[").split("[[")):
        settings = '<w:highlight w:val="yellow"/>' * (number % 2)
        first, *rest = (run(line, settings) for line in piece.split("\n"))
        paragraphs[-1:] = [paragraphs[-1] + first, *rest]
    return word("".join(f"<w:p>{each}</w:p>" for each in paragraphs))

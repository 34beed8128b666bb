"""Small PDFs, written by hand. A page is 600 by 800 points, and `y` is a baseline's distance from its top."""

import io

from pypdf import PdfWriter
from pypdf.generic import ContentStream, read_object

_FONTS = b"""<< /Font <<
/R << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>
/B << /Type /Font /Subtype /Type1 /BaseFont /Helvetica-Bold /Encoding /WinAnsiEncoding >>
/L << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding << /Differences [1 /fi] >> >>
/G << /Type /Font /Subtype /Type1 /BaseFont /Sub /Encoding << /Differences [65 /G21 /G22 /G23 /G24] >> >>
>> >>"""
PICTURE = "q 500 0 0 600 50 100 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID ff> EI Q\n"


def parsed(source):
    return read_object(io.BytesIO(source), None)


def text(y, *lines, x=60, size=10, font="R"):
    """`^` goes up to a superscript, and back down."""
    drawn = ""
    for number, line in enumerate(lines):
        parts = line.replace("(", "\\(").replace(")", "\\)").split("^")
        shown = (f"/{font} {size * (1 - at % 2 * 0.3)} Tf {at % 2 * 4} Ts ({part}) Tj" for at, part in enumerate(parts))
        drawn += f"BT {x} {800 - y - number * 1.2 * size} Td {' '.join(shown)} ET\n"
    return drawn


def rule(left, top, right, bottom):
    return f"{left} {800 - top} m {right} {800 - bottom} l S\n"


def pdf(*pages, edit=None):
    writer, stream = PdfWriter(), io.BytesIO()
    for drawn in pages:
        page, content = writer.add_blank_page(600, 800), ContentStream(None, writer)
        page.update(parsed(b"<< /Resources %s >>" % _FONTS))
        content.set_data(drawn.encode("cp1252"))
        page.replace_contents(content)
    if edit:
        edit(writer)
    writer.write(stream)
    return stream.getvalue()

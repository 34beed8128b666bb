"""The CPU that reading a long PDF takes."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.browser import browser_page
from tests.support.pdfs import pdf, rule, text

PAGES = (30, 300)
WORDS = "the supplier keeps each record of an audit for seven years and gives its customer access on request".split()  # noqa: SIM905
# Run in a checkout's folder, this finds that checkout's reader. The first reading pays for the imports.
READ = """
import sys, time
from pathlib import Path
from orchestra.ingest.document import Options
if Path("orchestra/ingest/pdf").is_dir():
    from orchestra.ingest.pdf.reading import read_pdf
else:
    from orchestra.ingest.office import read_pdf
for name in sys.argv[1:]:
    start = time.process_time()
    assert read_pdf(Path(name), Options(None, None)).passages
    print(time.process_time() - start)
"""


def contents(number):
    """Of one page: a heading, three paragraphs of five lines, and a table of 20 rows and 5 columns."""
    chance = random.Random(number)
    paragraphs = [[" ".join(chance.choices(WORDS, k=16)) for _ in range(5)] for _ in range(3)]
    rows = [["Route", "Loads", "Tonnes", "Cost", "Revenue"]]
    rows += [[f"Route {number}-{row}", *(f"{chance.randrange(99_999):,}" for _ in range(4))] for row in range(19)]
    return f"Depot {7 * number}", [[one.capitalize(), *rest, f"{last}."] for one, *rest, last in paragraphs], rows


def printed(count):
    """As Chromium prints it."""
    html = (
        "<style>body {font: 10pt sans-serif} table {border-collapse: collapse; width: 100%; break-after: page}</style>"
    )
    for heading, paragraphs, rows in map(contents, range(count)):
        html += f"<h2>{heading}</h2>" + "".join(f"<p>{' '.join(lines)}" for lines in paragraphs) + "<table border=1>"
        html += "".join(
            "<tr>" + "".join(f"<t{'d' if at else 'h'}>{cell}" for cell in row) for at, row in enumerate(rows)
        )
        html += "</table>"
    with browser_page() as page:
        page.set_content(html)
        return page.pdf(display_header_footer=True, margin={"top": "2cm", "bottom": "2cm"})


def bare(count):
    """With no embedded font or kerning, and one step for each line or cell: the least that a reader can have to do."""
    pages = []
    for number, (heading, paragraphs, rows) in enumerate(map(contents, range(count)), start=1):
        page = text(30, "Annual report") + text(80, heading, size=14, font="B") + text(770, str(number), x=295)
        page += "".join(text(110 + 80 * at, *lines) for at, lines in enumerate(paragraphs))
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                page += text(372 + 17 * row, cell, x=64 + 96 * column, font="R" if row else "B")
        page += "".join(rule(60, y, 540, y) for y in range(360, 701, 17))
        pages.append(page + "".join(rule(x, 360, x, 700) for x in range(60, 541, 96)))
    return pdf(*pages)


def cpu_seconds(checkout, *paths):
    command = [sys.executable, "-c", READ, paths[0], *paths]
    return [float(line) for line in subprocess.check_output(command, cwd=checkout, text=True).split()[1:]]


def long_pdf(older):
    """Reading a short and a long PDF with a table on each page: printed by a browser, and bare."""
    figures = {}
    for make in (printed, bare):
        with tempfile.TemporaryDirectory() as folder:
            kind, paths = make.__name__, [Path(folder, f"{count}.pdf") for count in PAGES]
            for path, count in zip(paths, PAGES, strict=True):
                path.write_bytes(make(count))
            short, long = cpu_seconds(Path(__file__).parent.parent, *paths)
            figures |= {f"{kind}: CPU s, {PAGES[1]} pages": long, f"{kind}: CPU of ten times the pages": long / short}
            if older:
                figures[f"{kind}: CPU against the older checkout's"] = long / cpu_seconds(older, *paths)[1]
    return figures

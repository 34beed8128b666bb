"""The CPU that reading a long PDF takes."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.pdfs import pdf, rule, text

PAGES = (50, 500)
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


def report_page(number):
    """A header, a heading, three paragraphs, a ruled table of 20 rows and 5 columns, and a page number."""
    chance = random.Random(number)
    page = text(30, "Annual report") + text(80, f"Depot {7 * number}", size=14, font="B")
    for top in (110, 190, 270):
        lines = [" ".join(chance.choices(WORDS, k=16)) for _ in range(5)]
        page += text(top, lines[0].capitalize(), *lines[1:-1], f"{lines[-1]}.")
    rows = [["Route", "Loads", "Tonnes", "Cost", "Revenue"]]
    rows += [[f"Route {number}-{row}", *(f"{chance.randrange(99_999):,}" for _ in range(4))] for row in range(19)]
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            page += text(372 + 17 * row, cell, x=64 + 96 * column, font="R" if row else "B")
    page += "".join(rule(60, y, 540, y) for y in range(360, 701, 17))
    page += "".join(rule(x, 360, x, 700) for x in range(60, 541, 96))
    return page + text(770, str(number), x=295)


def cpu_seconds(checkout, *paths):
    command = [sys.executable, "-c", READ, paths[0], *paths]
    return [float(line) for line in subprocess.check_output(command, cwd=checkout, text=True).split()[1:]]


def long_pdf(older):
    """Reading a short and a long PDF with a table on each page."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{count}.pdf") for count in PAGES]
        for path, count in zip(paths, PAGES, strict=True):
            path.write_bytes(pdf(*map(report_page, range(1, count + 1))))
        short, long = cpu_seconds(Path(__file__).parent.parent, *paths)
        figures = {f"CPU s, {PAGES[1]} pages": long, "CPU of ten times the pages": long / short}
        if older:
            figures["CPU against the older checkout's"] = long / cpu_seconds(older, *paths)[1]
    return figures

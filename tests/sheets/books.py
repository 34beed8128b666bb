"""Workbooks for tests: spelled out in XML, or opened in LibreOffice."""

import subprocess
import zipfile

from orchestra.sheets.xlsx.reading import open_workbook
from tests.support.cluster import need

MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def raw_workbook(path, sheets, *, before="", after="", **parts):
    """`sheets`, `styles` and `sharedStrings` come without their root; `before` and `after` flank the sheets."""

    def links(*targets):
        entries = (f'<Relationship Id="{to}" Type="{LINKS}/{kind}" Target="/xl/{to}.xml"/>' for kind, to in targets)
        return f"<Relationships>{''.join(entries)}</Relationships>"

    listed = "".join(f'<sheet name="{name}" r:id="sheet{n}"/>' for n, name in enumerate(sheets, 1))
    targets = [*(("worksheet", f"sheet{n + 1}") for n in range(len(sheets))), *zip(parts, parts, strict=True)]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", links(("officeDocument", "workbook")))
        archive.writestr("xl/_rels/workbook.xml.rels", links(*targets))
        book = f'<workbook {MAIN} xmlns:r="{LINKS}">{before}<sheets>{listed}</sheets>{after}</workbook>'
        archive.writestr("xl/workbook.xml", book)
        for (kind, name), xml in zip(targets, [*sheets.values(), *parts.values()], strict=True):
            archive.writestr(f"xl/{name}.xml", xml if xml.startswith("<?xml") else f"<{kind} {MAIN}>{xml}</{kind}>")
    return path


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def texts(path, sheet):
    with open_workbook(path) as book:
        return {(c.row, c.column): c.text for row in book.sheet(sheet).rows() for c in row.cells if c.text}


def saved_by_libreoffice(path):
    """The workbook as LibreOffice, with its default settings, opens and saves it."""
    folder = path.parent / "libreoffice"
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [need("soffice"), profile, "--headless", "--convert-to", "xlsx", "--outdir", folder, path]
    subprocess.run(command, check=True, capture_output=True, timeout=180)
    return folder / path.name

import io
import zipfile
from datetime import date

import pytest
from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from orchestra.ingest.splitting import MAX_CHARS


def located(items):
    return [(item.location, item.text) for item in items]


def test_folders_and_headings_become_the_hierarchy(ingest):
    scenario = ingest({"security/data.md": "# Data\n## Keys\n### Rotation\nKeys are\n*rotated* [yearly](x.md).\n"})
    assert [item.text for item in scenario.knowledge][1:] == [
        *("security", "Data", "Keys", "Rotation"),
        "Keys are rotated yearly.",
    ]
    assert [item.parent for item in scenario.knowledge[1:]] == [item.id for item in scenario.knowledge[:-1]]
    assert scenario.knowledge[-1].location == "security/data.md > Keys > Rotation"


def test_a_windows_file_reads_like_a_clean_one(passages):
    text = "---\ntitle: Leave\ndate: 2024-03-04\nValid until: 5 May 2030\n---\n## Days\nStaff get 25 days.\n"
    (clean,) = passages({"a.md": text})
    assert (clean.date, clean.valid_until) == (date(2024, 3, 4), date(2030, 5, 5))
    assert passages({"a.md": "\ufeff" + text.replace("\n", "\r\n")}) == [clean]
    assert passages({"a.md": text.replace(" ", "\xa0").replace("25", "\x1b[32m25\x1b[0m")}) == [clean]
    assert passages({"a.md": text.encode("utf-16")}, "--encoding", "utf-16") == [clean]


def test_long_prose_is_split_at_sentence_ends(passages):
    text = " ".join(f"Rule {number} was written by Dr. Who for version 1.5 of the plan." for number in range(90))
    pieces = [item.text for item in passages({"a.txt": text})]
    assert len(pieces) > 3 and " ".join(pieces) == text
    assert all(piece.endswith("plan.") and len(piece) <= MAX_CHARS for piece in pieces)


def test_every_row_of_a_long_table_has_its_header_and_introduction(passages):
    rows = "".join(f"| P{number} | {number} GB |\n" for number in range(200))
    pieces = [item.text.split("\n") for item in passages({"a.md": f"Quotas:\n\n| Plan | Disk |\n|-|-|\n{rows}"})]
    assert len(pieces) > 1 and {piece[0] for piece in pieces} == {"Quotas:"}
    assert [row for piece in pieces for row in piece[1:]] == [f"Plan: P{n}; Disk: {n} GB." for n in range(200)]


def test_code_and_placeholders_survive(passages):
    code = "```\n# no heading\nif a:\n\n    b(*c)\n```"
    (item,) = passages({"a.md": f"Run <b>it</b> on <host>.\n\n{code}\n"})
    assert item.text == f"Run it on <host>.\n{code}"


def test_a_short_list_stays_with_the_paragraph_that_explains_it(passages):
    (item,) = passages({"a.md": "* Default: 2\n* Type: Number\n\nHow often to retry.\n"})
    assert item.text == "- Default: 2\n- Type: Number\nHow often to retry."


def test_html_loses_its_furniture_and_keeps_its_text(passages):
    page = """<title>Site</title><style>p {}</style><nav>Home</nav><script>track()</script><h1>Fees</h1>
    <h2>Cards</h2><p>1. A *fee* of &lt;b&gt; &amp; more.</p><h2>Plans</h2>
    <table><tr><td>Plan</td><td>Fee</td></tr><tr><td>A|B</td><td>5</td></tr></table>"""
    assert located(passages({"a.html": page})) == [
        ("a.html > Cards", "1. A *fee* of <b> & more."),
        ("a.html > Plans", "Plan: A|B; Fee: 5."),
    ]


MERGED = """<table><tr><th>Region</th><th>Host</th><th>Tier</th></tr>
<tr><td rowspan=3>EU</td><td>AWS</td><td rowspan=2>Gold</td></tr><tr><td>GCP</td></tr>
<tr><td>OVH</td><td>Tin</td></tr><tr><td>US</td><td rowspan=x>IBM</td><td rowspan=9>Lead</td></tr></table>"""


def test_a_merged_cell_counts_in_each_of_its_rows(passages):
    (item,) = passages({"a.html": MERGED})
    assert item.text.split("\n") == [
        "Region: EU; Host: AWS; Tier: Gold.",
        "Region: EU; Host: GCP; Tier: Gold.",
        "Region: EU; Host: OVH; Tier: Tin.",
        "Region: US; Host: IBM; Tier: Lead.",
    ]


def test_merged_cells_have_a_limit(ingest, capsys):
    assert ingest({"a.html": "<table><tr>" + "<td rowspan=999>a" * 999 + "<tr>" * 999}) is None
    assert "merged cells" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["a.html", "a.md"])
def test_blocks_do_not_run_together(passages, name):
    page = "<details><summary>Bounty</summary>Up to $50.</details><aside>One.</aside><address>Two.</address>"
    assert [item.text for item in passages({name: page})] == ["Bounty:\nUp to $50.", "One.", "Two."]


def test_underlined_headings(passages):
    text = "=====\nGuide\n=====\n\nOffice\n===\n\nVPN\n~~~\nUse it.\n\n-----\n\nThanks to all\n---\nAnn\n"
    assert located(passages({"a.rst": text})) == [
        ("a.rst > Office > VPN", "Use it."),
        ("a.rst > Office > VPN", "Thanks to all --- Ann"),
    ]


@pytest.mark.parametrize("text", ['Plan,Price\nTeam,"4,50"\n', "Plan;Price\r\nTeam;4,50\r\n"])
def test_any_words_can_head_a_table(passages, text):
    assert located(passages({"t.csv": text})) == [("t.csv, line 2", "Plan: Team; Price: 4,50.")]


@pytest.mark.parametrize(
    "name, text",
    [
        ("t.csv", "id,created,subject\n007,2024-03-04,Login fails\n"),
        ("t.csv", 'Export\n\nid;created;subject\r\n007;2024-03-04;"Login\nfails"\r\n;;\r\n'),
        ("t.jsonl", '[{"id": "007", "created": "2024-03-04", "subject": "Login fails\\u0000"}]'),
        ("t.jsonl", '{"id": "007", "created": "2024-03-04", "subject": "Login fails", "tags": []}\n'),
    ],
)
def test_rows_become_dated_records(passages, name, text):
    (item,) = passages({name: text})
    assert item.text == "id 007: created: 2024-03-04; subject: Login fails."
    assert (item.location, item.date) == (f"{name}, id 007", date(2024, 3, 4))


@pytest.mark.parametrize(
    "written, options",
    [
        ("2024-02-13T23:00:00-05:00", []),
        ("2024/02/13", []),
        ("13.02.2024 09:30", []),
        ("2/13/2024", []),
        ("13 Feb 2024", []),
        ("13/02/24", ["--date-order", "dmy"]),
    ],
)
def test_dates_as_people_write_them(passages, written, options):
    assert passages({"t.csv": f"date,text\n{written},Hello\n"}, *options)[0].date == date(2024, 2, 13)


@pytest.mark.parametrize("written", ["01/02/2024", "24/01/15", "March 2024", "45000", "soon", "2024-02-30"])
def test_an_unclear_date_is_not_guessed(ingest, capsys, written):
    assert ingest({"t.csv": f"date,text\n2024-01-01,Hi\n{written},Hello\n"}) is None
    message = capsys.readouterr().err
    assert "line 3" in message and written in message


def test_the_date_order_settles_it(passages):
    files = {"t.csv": "date,text\n01/02/2024,Hello\n"}
    assert passages(files, "--date-order", "dmy")[0].date == date(2024, 2, 1)
    assert passages(files, "--date-order", "mdy")[0].date == date(2024, 1, 2)


def pdf(*pages):
    writer, stream = PdfWriter(), io.BytesIO()
    font = DictionaryObject(
        {NameObject("/Subtype"): NameObject("/Type1"), NameObject("/BaseFont"): NameObject("/Helvetica")}
    )
    for number, lines in enumerate(pages):
        page, content = writer.add_blank_page(500, 500), ContentStream(None, writer)
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        content.set_data(f"BT /F 12 Tf 20 400 Td {' '.join(f'({line}) Tj 0 -14 Td' for line in lines)} ET".encode())
        page.replace_contents(content)
        if lines:
            writer.add_outline_item(title=lines[0], page_number=number)
    writer.write(stream)
    return stream.getvalue()


def test_a_pdf_keeps_its_pages_and_bookmarks(passages, capsys):
    files = {"a.pdf": pdf(["Keys", "Keys are", "rotated."], [], ["Logs", "Logs are kept."]), "scan.pdf": pdf([])}
    assert located(passages(files | {"bad.pdf": b"%PDF-1.4 junk"})) == [
        ("a.pdf > Keys, page 1", "Keys are rotated."),
        ("a.pdf > Logs, page 3", "Logs are kept."),
    ]
    message = capsys.readouterr().err
    assert "a.pdf" not in message and "scan.pdf: empty" in message and "not a readable PDF" in message


def test_a_word_file_keeps_its_headings(passages):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(
            "word/document.xml",
            '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>'
            "<w:p><w:r><w:t>Read this.</w:t></w:r></w:p>"
            '<w:p><w:pPr><w:pStyle w:val="Heading2"/></w:pPr><w:r><w:t>Keys</w:t></w:r></w:p>'
            "<w:p><w:r><w:t>Keys are rotated.</w:t></w:r></w:p></w:body></w:document>",
        )
    assert located(passages({"a.docx": stream.getvalue()})) == [
        ("a.docx", "Read this."),
        ("a.docx > Keys", "Keys are rotated."),
    ]

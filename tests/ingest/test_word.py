import io
import zipfile

import pytest

from orchestra.errors import InputError
from orchestra.ingest.document import Options
from orchestra.ingest.ooxml import package
from orchestra.ingest.ooxml.word import read_docx

USUAL = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
STRICT = "http://purl.oclc.org/ooxml/wordprocessingml/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def docx(body, namespace=USUAL, prolog="", **parts):
    """Each part is linked under its own name."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in {"document": f"<body>{body}</body>", **parts}.items():
            spaces = f'xmlns="{namespace}" xmlns:w="{namespace}" xmlns:r="{LINKS}"'
            archive.writestr(f"word/{name}.xml", f"{prolog}<{name} {spaces}>{xml}</{name}>")
        links = "".join(f'<Relationship Id="{name}" Type="{LINKS}/{name}" Target="{name}.xml"/>' for name in parts)
        links += (
            f'<Relationship Id="web" Type="{LINKS}/hyperlink" Target="https://example.com/" TargetMode="External"/>'
        )
        archive.writestr("word/_rels/document.xml.rels", f"<Relationships>{links}</Relationships>")
    return stream.getvalue()


@pytest.fixture
def read(tmp_path):
    def run(*body, **parts):
        (tmp_path / "a.docx").write_bytes(docx("".join(body), **parts))
        return read_docx(tmp_path / "a.docx", Options())

    return run


def lines(document):
    return [line for passage in document.passages for line in passage.text.split("\n")]


def r(text, settings=""):
    return f"<r><rPr>{settings}</rPr><t>{text}</t></r>"


def p(*runs, style="", settings=""):
    inside = "".join(run if run.startswith("<") else r(run) for run in runs)
    return f'<p><pPr><pStyle w:val="{style}"/>{settings}</pPr>{inside}</p>'


def begin(code, form=""):
    mark = f'<fldChar w:fldCharType="begin"><ffData>{form}</ffData></fldChar>'
    return f'<r>{mark}</r><r><instrText>{code}</instrText></r><r><fldChar w:fldCharType="separate"/></r>'


END = '<r><fldChar w:fldCharType="end"/></r>'
RAISED = '<vertAlign w:val="superscript"/>'
PROMPT = r("Klicken Sie hier.", '<rStyle w:val="Platzhaltertext"/>')


def control(settings, inside):
    return f"<sdt><sdtPr>{settings}</sdtPr><sdtContent>{inside}</sdtContent></sdt>"


def style(id, inside, name=""):
    return f'<style w:styleId="{id}"><name w:val="{name or id}"/>{inside}</style>'


def tc(*inside, settings=""):
    return f"<tc><tcPr>{settings}</tcPr>{''.join(each if each.startswith('<') else p(each) for each in inside)}</tc>"


def tr(*cells, settings=""):
    return f"<tr><trPr>{settings}</trPr>{''.join(each if each.startswith('<') else tc(each) for each in cells)}</tr>"


NOTES = {"footnote": "Before tax.", "endnote": "Until 2030."}
MENU = '<ddList><result w:val="1"/><listEntry w:val="US"/><listEntry w:val="EU"/></ddList>'
FRACTION = f"<f><num>{r('a+b')}</num><den>{r('2')}</den></f>"
POWER = f"<sSup><e>{r('10')}</e><sup>{r('-6')}</sup></sSup>"


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        ([control('<checkbox><checked w:val="1"/></checkbox>', r("x")), "No"], "☒ No"),
        ([begin("FORMCHECKBOX", '<checkBox><default w:val="1"/><checked w:val="0"/></checkBox>'), END, "EU"], "☐ EU"),
        ([begin("FORMCHECKBOX", '<checkBox><default w:val="0"/><checked/></checkBox>'), END, "EU"], "☒ EU"),
        (['<r><sym w:font="Wingdings" w:char="F0FE"/></r>', r("£", '<rFonts w:ascii="Wingdings 2"/>')], "☑☐"),
        (['<r><sym w:font="Symbol" w:char="F0A3"/></r>', "5 ", r("m", '<rFonts w:ascii="Symbol"/>'), "s"], "≤5 μs"),
        (["Region: ", begin("FORMDROPDOWN", MENU), END], "Region: EU"),
        (["Name: ", begin("FORMTEXT"), "\u2002\u2002", END], "Name: (not filled in)"),
        (["Name: ", control("<showingPlcHdr/>", PROMPT)], "Name: (not filled in)"),
        (["Name: ", control("<showingPlcHdr/>", r("Acme"))], "Name: Acme"),
        (["See ", begin("IF"), begin("REF a"), "4.2", END, END], "See 4.2"),
        ([f'<fldSimple w:instr="SEQ Table">{r("3")}</fldSimple>'], "3"),
        ([begin('HYPERLINK "https://example.com/a"'), "Terms", END], "Terms (https://example.com/a)"),
        ([f'<hyperlink r:id="web">{r("Terms")}</hyperlink>'], "Terms (https://example.com/)"),
        (["2", r("3", RAISED), r("2", RAISED), " on the 1", r("st", RAISED)], "2^32 on the 1st"),
        (["CO", r("2", '<vertAlign w:val="subscript"/>'), r("1", RAISED), "500"], "CO2^1 500"),
        (["<r><t>9</t><noBreakHyphen/><t>5</t><tab/><t>7 re</t><softHyphen/><t>gions</t></r>"], "9-5 7 regions"),
        ([f"<del>{r('30')}</del><ins>{r('45')}</ins><moveFrom>{r('x')}</moveFrom><moveTo>{r('d')}</moveTo>"], "45d"),
        (
            ["a", f'<r><drawing><anchor><docPr hidden="1"/><txbxContent>{p("b")}</txbxContent></anchor></drawing></r>'],
            "a",
        ),
        ([r("$9", "<strike/>"), f"<smartTag>{r(' $7')}</smartTag>"], "~~$9~~ $7"),
        (
            [
                r("a", "<vanish/>"),
                r("b", '<rStyle w:val="Aside"/>'),
                r("c", '<rStyle w:val="Aside"/><vanish w:val="0"/>'),
            ],
            "c",
        ),
        ([f"<oMath>{FRACTION}{r('=')}{POWER}</oMath>"], "(a+b)/2 =10^(-6)"),
    ],
)
def test_a_paragraph_reads_as_word_shows_it(read, runs, shown):
    styles = style("Hidden", "<rPr><vanish/></rPr>") + style("Aside", '<basedOn w:val="Hidden"/>')
    assert lines(read(p(*runs), styles=styles)) == [shown]


def test_a_deleted_paragraph_mark_joins_two_paragraphs(read):
    assert lines(read(p("Kept for ", settings="<rPr><del/></rPr>"), p("45 days."))) == ["Kept for 45 days."]


def test_clauses_have_the_numbers_that_word_shows(read):
    def item(text, list, depth=0, settings=""):
        return p(text, settings=f'<numPr><ilvl w:val="{depth}"/><numId w:val="{list}"/></numPr>{settings}')

    levels = [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerLetter", "(%3)"), ("lowerRoman", "(%4)")]
    numbering = "".join(
        f'<lvl w:ilvl="{at}"><start w:val="1"/><numFmt w:val="{kind}"/><pStyle w:val="L{at}"/>'
        f'<lvlText w:val="{text}"/></lvl>'
        for at, (kind, text) in enumerate(levels)
    )
    numbering = (
        f'<abstractNum w:abstractNumId="0">{numbering}</abstractNum>'
        '<num w:numId="1"><abstractNumId w:val="0"/></num><num w:numId="2"><abstractNumId w:val="0"/></num>'
        '<num w:numId="3"><abstractNumId w:val="0"/>'
        '<lvlOverride w:ilvl="0"><startOverride w:val="7"/></lvlOverride></num>'
    )
    styles = style("L0", '<pPr><numPr><numId w:val="1"/></numPr></pPr>') + style("L1", '<basedOn w:val="L0"/>')
    body = [p("A", style="L0"), p("B", style="L1"), item("C", 1, 2), item("D", 1, 3), item("E", 1, 2)]
    body += [item("<del/>", 1, 1, "<rPr><del/></rPr>"), item("F", 1, 1), item("G", 1, 2), item("H", 2)]
    body += [item("I", 3), item("J", 3), p("K", style="L0", settings='<numPr><numId w:val="0"/></numPr>')]
    shown = ["1. A", "1.1 B", "(a) C", "(i) D", "(b) E", "1.2 F", "(a) G", "2. H", "7. I", "8. J", "K"]
    assert lines(read(*body, numbering=numbering, styles=styles)) == shown


def test_a_note_stays_in_its_sentence_even_where_a_long_paragraph_is_cut(read):
    foot, end = (f'<r><rPr>{RAISED}</rPr><{kind}noteReference w:id="2"/></r>' for kind in ("foot", "end"))
    notes = {f"{kind}s": f'<{kind} w:id="2">{p(text)}</{kind}>' for kind, text in NOTES.items()}
    document = read(
        p("Word " * 194 + "ends. It costs $500", foot, " a year.", end),
        p("Fees", foot, style="Heading1"),
        p("None."),
        **notes,
    )
    assert document.passages[1].text == "It costs $500 [note: Before tax] a year [note: Until 2030]."
    assert document.passages[2][:2] == ("Fees [note: Before tax]", ())
    assert document.title == "Fees"


@pytest.mark.parametrize("namespace", [USUAL, STRICT])
def test_headings_come_from_styles_and_outline_levels_in_any_language(read, namespace):
    styles = style("berschrift1", "", "heading 1") + style("Klausel", '<pPr><outlineLvl w:val="1"/></pPr>')
    clause = "The supplier shall delete all data within 45 days."
    body = [p("Terms", style="Title"), p("Data", style="berschrift1"), p("Keys", style="Klausel"), p("Rotated.")]
    body += [p(clause, style="Klausel"), p("Version 2", style="berschrift1")]
    document = read(*body, styles=styles, namespace=namespace)
    assert document.title == "Terms"
    assert [each[:2] for each in document.passages] == [
        ("Rotated.", ("Data", "Keys")),
        (clause, ("Data",)),
        ("Version 2", ()),
    ]


def test_a_table_of_contents_is_left_out(read):
    gallery = '<docPartObj><docPartGallery w:val="Table of Contents"/></docPartObj>'
    field = [p(begin("TOC \\o"), "Keys", begin("PAGEREF a"), "3", END), p("Logs 4"), p(END, "Text.")]
    assert lines(read(control(gallery, p("Contents")), p("Keys 3", style="TOC1"), *field)) == ["Text."]


def test_a_text_box_and_a_page_footer_are_read_once(read):
    box = f"<txbxContent>{p('Boxed.')}</txbxContent>"
    both = (
        f"<Choice><drawing><graphicData>{box}</graphicData></drawing></Choice><Fallback><pict>{box}</pict></Fallback>"
    )
    section = '<sectPr><footerReference w:type="default" r:id="footer"/></sectPr>'
    footer = p("Version 3 | Page ", begin("PAGE"), "1", END, " of ", begin("NUMPAGES"), "9", END)
    body = p("Before ", f"<r><AlternateContent>{both}</AlternateContent></r>", "after.", settings=section)
    document = read(body, section, footer=footer)
    assert [(each.text, each.place) for each in document.passages] == [
        ("Before after.", ""),
        ("Boxed.", ""),
        ("Version 3", "page footer"),
    ]


def test_a_table_keeps_its_merges_and_the_rows_in_controls(read):
    rows = [
        tr(
            tc("Plan", settings='<vMerge w:val="restart"/>'),
            tc("Fee", settings='<gridSpan w:val="2"/>'),
            settings="<tblHeader/>",
        ),
        tr(tc(settings="<vMerge/>"), "EU", "US", settings="<tblHeader/>"),
        control(
            "", tr(tc("Team", settings='<vMerge w:val="restart"/>'), "12", control("<showingPlcHdr/>", tc(p(PROMPT))))
        ),
        tr(tc(settings="<vMerge/>"), "13", "14"),
        tr("Old", "1", "2", settings="<del/>"),
        tr("15", settings='<gridBefore w:val="2"/>'),
    ]
    assert lines(read(f"<tbl>{''.join(rows)}</tbl>")) == [
        "Plan: Team; Fee EU: 12; Fee US: (not filled in).",
        "Plan: Team; Fee EU: 13; Fee US: 14.",
        "Fee US: 15.",
    ]


@pytest.mark.parametrize(("name", "shown"), [("Grid", ["Cat: Dog.", "Tom: Rex."]), ("Fancy", ["Cat: Tom; Dog: Rex."])])
def test_a_header_row_counts_only_if_the_tables_style_shows_it(read, name, shown):
    styles = style("Fancy", '<tblStylePr w:type="firstRow"><rPr><b/></rPr></tblStylePr>')
    settings = f'<tblPr><tblStyle w:val="{name}"/><tblLook w:val="04A0"/></tblPr>'
    assert lines(read(f"<tbl>{settings}{tr('Cat', 'Dog')}{tr('Tom', 'Rex')}</tbl>", styles=styles)) == shown


PICTURE = "<r><drawing><graphicData><pic/></graphicData></drawing></r>"


def test_what_is_not_read_is_named(ingest, capsys):
    others = '<r><object/><commentReference/><sym w:font="Wingdings 3" w:char="F021"/></r>'
    files = {"a.docx": docx(p("Text.", PICTURE, PICTURE, others) + "<altChunk/>"), "scan.docx": docx(p(PICTURE))}
    assert ingest(files | {"open.docx": docx(p("Text.") + p(begin("TOC")) + p("Lost."))})
    message = capsys.readouterr().err
    assert all(loss in message for loss in ("2 pictures", "1 embedded object", "1 comment", "1 symbol", "1 inserted"))
    assert "scan.docx: it has no text, only 1 picture" in message and "unfinished field" in message


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (docx(p("x" * 1_100_000)), "unpacks to more than 1 MB"),
        (docx(p("&a;"), prolog='<!DOCTYPE d [<!ENTITY a "b">]>'), "declares a document type"),
        (docx("<p>"), "not a readable Word file"),
        (b"\xd0\xcf\x11\xe0 and so on", "needs a password"),
    ],
    ids=["large", "entities", "broken", "locked"],
)
def test_a_bad_word_file_is_refused(tmp_path, monkeypatch, content, reason):
    monkeypatch.setattr(package, "MAX_UNPACKED_MB", 1)
    (tmp_path / "a.docx").write_bytes(content)
    with pytest.raises(InputError, match=reason):
        read_docx(tmp_path / "a.docx", Options())

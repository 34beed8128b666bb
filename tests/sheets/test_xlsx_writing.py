import io
import re
from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestra.errors import InputError
from orchestra.sheets.xlsx.reading import open_workbook
from orchestra.sheets.xlsx.writing import write_cells
from tests.sheets.books import parts_of, raw_workbook, saved_by_libreoffice, texts

SHEET = "xl/worksheets/sheet1.xml"


def filled(source, **values):
    with source.with_name("filled.xlsx").open("wb") as out:
        write_cells(source, out, values)
    return source.with_name("filled.xlsx")


@pytest.fixture
def form(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "form.xlsx") as book:
        sheet, summary = book.add_worksheet("Form"), book.add_worksheet("Summary")
        sheet.set_column("E:E", 30, book.add_format({"italic": True}))
        sheet.set_row(3, 20, book.add_format({"bold": True}))
        sheet.write_formula("A1", "=Summary!A1", None, "Encrypted?")
        sheet.write_formula("A2", '=IF(B1="Yes","How?","Why not?")', None, "Why not?")
        sheet.write_formula("A3", "=ROW()", None, 3)
        sheet.write_blank("B1", None, book.add_format({"bg_color": "yellow", "text_wrap": True}))
        sheet.write("B2", "old")
        sheet.write_formula("G1", '=IF(G2>5,"pass","fail")', None, "fail")
        sheet.write_formula("G2", '=1+10*COUNTIF(answers,"Yes")', None, 1)
        sheet.write_array_formula("H1:H2", "{=A1:A2}")
        sheet.write_comment("A1", "A comment")
        sheet.data_validation("B1", {"validate": "list", "source": ["Yes", "No"]})
        book.define_name("answers", "=Form!$B$1:$B$2")
        summary.write("A1", "Encrypted?")
    return tmp_path / "form.xlsx"


def test_only_the_cells_and_the_request_to_recalculate_differ(form):
    before, after = parts_of(form), parts_of(filled(form, Form={(3, 3): "New"}, Summary={}))
    cell = b'<c r="C3" t="inlineStr"><is><t xml:space="preserve">New</t></is></c>'
    assert cell in after[SHEET]
    assert list(after) == list(before)
    assert after | {SHEET: after[SHEET].replace(cell, b"")} == before


def test_values_are_typed_and_cells_keep_their_style(form):
    day, moment = date(2024, 3, 1), datetime(2024, 3, 1, 9, 30)
    values = {(1, 2): day, (2, 2): None, (2, 5): "=1+1", (4, 1): True, (4, 5): 7, (9, 5): 0.25, (9, 12): moment}
    values |= {(10, 1): date(1850, 1, 1), (10, 2): 10**18, (10, 3): "😀" * 20_000}
    sheet = openpyxl.load_workbook(filled(form, form=values))["Form"]
    assert [sheet.cell(*place).value for place in values] == [
        *(datetime(2024, 3, 1), None, "=1+1", True, 7, 0.25, moment),
        *("1850-01-01", str(10**18), "😀" * 16_379 + " … [cut]"),
    ]
    assert sheet["E2"].data_type == "s"
    assert (sheet["B1"].fill.fgColor.rgb, sheet["B1"].alignment.wrap_text) == ("FFFFFF00", True)
    assert sheet["E2"].font.i and sheet["E9"].font.i and sheet["E4"].font.b
    assert b'<dimension ref="A1:L10"/>' in parts_of(form.with_name("filled.xlsx"))[SHEET]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"Form": {(2, 7): 5}}, "G2 on the sheet 'Form' holds a formula"),
        ({"Form": {(2, 8): None}}, "H2 on the sheet 'Form' holds a formula"),
        ({"Form": {(0, 1): 5}}, "no cell in row 0"),
        ({"Gone": {(1, 1): 5}}, "no sheet 'Gone'"),
    ],
)
def test_a_refusal_writes_nothing(form, values, cause):
    out = io.BytesIO()
    with pytest.raises(InputError, match=cause):
        write_cells(form, out, values)
    assert not out.getvalue()


def test_libreoffice_finds_a_score_that_depends_on_an_answer(form):
    odd = " <a> & _x0041_ =1+1\nnext "
    copy = filled(form, Form={(1, 2): "Yes", (2, 2): odd, (3, 2): date(2024, 3, 1)})
    stored = texts(copy, "Form")
    assert [stored.get(place) for place in ((1, 1), (2, 1), (3, 1), (2, 7))] == ["Encrypted?", "Why not?", "3", None]
    shown = texts(saved_by_libreoffice(copy), "Form")
    assert [shown[place] for place in ((2, 7), (1, 7), (2, 2), (3, 2))] == ["11", "pass", odd, "2024-03-01"]


def test_a_filled_down_formula_loses_its_value_only_beside_an_answer(tmp_path):
    first = '<row><c r="B1"><f t="shared" si="0" ref="B1:B2">A1*2</f><v>5</v></c></row>'
    rows = first + '<row><c r="B2"><f t="shared" si="0"/><v>6</v></c></row>'
    names = '<definedNames><definedName name="a">1</definedName></definedNames>'
    source = raw_workbook(tmp_path / "a.xlsx", {"A": f"<sheetData>{rows}</sheetData>"}, after=names + "<extLst/>")
    copy = filled(source, A={(2, 1): 4})
    assert texts(copy, "A") == {(1, 2): "5", (2, 1): "4"}
    assert b'</definedNames><calcPr fullCalcOnLoad="1"/><extLst/>' in parts_of(copy)["xl/workbook.xml"]


def test_a_workbook_that_is_recalculated_by_hand_keeps_its_results(tmp_path):
    sheet = '<sheetData><row><c r="B1"><f>A1*2</f><v>5</v></c></row></sheetData>'
    source = raw_workbook(tmp_path / "a.xlsx", {"A": sheet}, after='<calcPr calcMode="manual"/>')
    copy = filled(source, A={(1, 1): 4})
    assert texts(copy, "A") == {(1, 1): "4", (1, 2): "5"}
    assert b'<calcPr calcMode="manual" fullCalcOnLoad="1"/>' in parts_of(copy)["xl/workbook.xml"]


def test_a_date_follows_the_workbooks_epoch(tmp_path):
    styles = '<cellXfs count="1"><xf/></cellXfs>'
    source = raw_workbook(
        tmp_path / "a.xlsx", {"A": "<sheetData/>"}, before='<workbookPr date1904="1"/>', styles=styles
    )
    with open_workbook(filled(source, A={(1, 1): date(1904, 1, 11)})) as book:
        ((cell,),) = (row.cells for row in book.sheets[0].rows())
    assert (cell.text, cell.number) == ("1904-01-11", 10)


ROWS = '<row><c><v>1</v></c><c/></row><row a=">"/>\n'
ROWS += '<row r="4"> <c r="B4" t="str"><v>é</v></c><c r="D4"/><!-- <c/> --></row>'
TEXT = st.lists(st.sampled_from([*'a <&"\n\t\0\x0bé😀_', "_x0041", "_x005F_", "]]>"]), max_size=5).map("".join)


@given(
    st.dictionaries(st.tuples(st.integers(1, 6), st.integers(1, 5)), TEXT | st.none()),
    st.booleans(),
    st.integers(1, 99),
)
@settings(derandomize=True, max_examples=100, deadline=None, database=None)
def test_any_text_lands_in_any_cell(tmp_path_factory, values, prefixed, chunk):
    xml = f"<worksheet><sheetData>{ROWS}</sheetData></worksheet>"
    if prefixed:
        xml = re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("<x:worksheet", '<x:worksheet xmlns:x="urn:x"')
    source = raw_workbook(tmp_path_factory.getbasetemp() / "any.xlsx", {"A": '<?xml version="1.0"?>' + xml})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("orchestra.sheets.xlsx.package.CHUNK", chunk)
        copy = filled(source, A=values)
    assert texts(copy, "A") == {place: text for place, text in ({(1, 1): "1", (4, 2): "é"} | values).items() if text}
    assert not (prefixed and re.search(rb"<(?!/?x:|[?!])", parts_of(copy)["xl/sheet1.xml"]))

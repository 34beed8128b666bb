import random
from datetime import date

import pytest
import xlsxwriter

from orchestra.errors import InputError
from orchestra.sheets.xlsx.ranges import Range
from orchestra.sheets.xlsx.reading import open_workbook
from orchestra.sheets.xlsx.styles import Style
from orchestra.sheets.xlsx.validations import Option
from tests.sheets.books import raw_workbook, texts


def row(*cells):
    return "<row>" + "".join(f'<c t="str"><v>{cell}</v></c>' for cell in cells) + "</row>"


def test_each_way_of_storing_text_is_read(tmp_path):
    strings = "<si><r><t>Ri</t></r><r><rPr><b/></rPr><t>ch</t></r><rPh><t>guide</t></rPh></si>"
    cells = '<c t="s"><v>0</v></c><c r="C1" t="inlineStr"><is><t>a_x000D_\nb _x005F_x0041_ _xD83D__xDE00_</t></is></c>'
    cells += (
        '<c t="d"><v>2024-03-01T00:00:00</v></c><c t="e"><v>#N/A</v></c><c t="b"><v>0</v></c><c s="9"><v>1E3</v></c>'
    )
    path = raw_workbook(tmp_path / "a.xlsx", {"A": f"<sheetData><row>{cells}</row></sheetData>"}, sharedStrings=strings)
    found = texts(path, " a ")
    assert list(found.values()) == ["Rich", "a\nb _x0041_ 😀", "2024-03-01", "#N/A", "FALSE", "1000"]
    assert [column for _, column in found] == [1, 3, 4, 5, 6, 7]


def test_styles_and_the_frame_of_a_sheet(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet, style = book.add_worksheet("A"), book.add_format
        book.add_worksheet("B").hide()
        sheet.protect()
        sheet.set_column("B:B", 40, style({"locked": False}))
        sheet.set_column("C:XFD", None, None, {"hidden": True})
        sheet.set_row(1, None, style({"bold": True}), {"hidden": True})
        sheet.merge_range("A1:B1", "Title", style({"bold": True, "bg_color": "navy", "text_wrap": True}))
        sheet.write_number("A2", 45352, style({"bg_color": "white", "num_format": "d mmm yy"}))
    with open_workbook(tmp_path / "a.xlsx") as book:
        sheet, hidden = book.sheets
        first, second = sheet.rows()
        assert [cell.style for cell in first.cells] == [Style(bold=True, filled=True)] * 2
        assert (second.cells[0].text, second.cells[0].style.filled, second.hidden) == ("2024-03-01", False, True)
        assert (sheet.details.merges, sheet.details.protected, hidden.visible) == ([Range(1, 1, 1, 2)], True, False)
        assert (round(sheet.column_width(2)), min(sheet.hidden_columns)) == (41, 3)
        assert (second.style, book.styles[sheet.column_style_index(2)]) == (Style(bold=True), Style(locked=False))


SOURCES = {
    '"Yes, No,"&amp;"N/A"': ["Yes", "No", "N/A"],
    "'It''s'!$A:$A": ["a", "c"],
    "$A$1:$B$1": ["x", "y"],
    "Global": ["a", "b"],
    "scoped": ["c"],
    "'It''s'!Scoped": ["a"],
    "Broken": None,
    "Loop": None,
    'INDIRECT("A1:A2")': None,
    "[1]Other!$A$1:$A$2": None,
}
NAMES = [("Global", "", "'It''s'!$A$1:$B$1"), ("Scoped", "", "'It''s'!$A$1"), ("Broken", "", "#REF!$A$1")]
NAMES += [("Scoped", 'localSheetId="0"', "'It''s'!$A$2"), ("Loop", "", "Loop")]


def validations(tmp_path, rules):
    names = "".join(f'<definedName name="{name}" {scope}>{cells}</definedName>' for name, scope, cells in NAMES)
    sheets = {
        "A": f"<sheetData>{row('x', 'y')}{row('z')}</sheetData>{rules}",
        "It's": f"<sheetData>{row('a', 'b')}{row('c')}</sheetData>",
    }
    return open_workbook(raw_workbook(tmp_path / "a.xlsx", sheets, after=f"<definedNames>{names}</definedNames>"))


@pytest.mark.parametrize("source", SOURCES)
def test_a_list_gives_its_options(tmp_path, source):
    plain = f'<dataValidation type="list" sqref="C:C E5"><formula1>{source}</formula1></dataValidation>'
    extended = f"<x14:formula1><xm:f>{source}</xm:f></x14:formula1><xm:sqref>C:C E5</xm:sqref>"
    with validations(tmp_path, f'{plain}<x14:dataValidation type="list">{extended}</x14:dataValidation>') as book:
        lists = [(v.ranges, v.options_at(1, 3)) for v in book.sheets[0].details.validations]
    found = [(ranges, options and [option.text for option in options]) for ranges, options in lists]
    assert found == [([Range(1, 3, 1_048_576, 3), Range(5, 5, 5, 5)], SOURCES[source])] * 2


def test_moving_lists_numbers_and_bounds(tmp_path):
    kinds = [('type="list"', "$A1:$B1", ""), ('type="list"', '"1,2.5,01"', ""), ('type="whole"', "1", "5")]
    kinds += [('type="date" operator="greaterThan"', "45352", ""), ('type="textLength" operator="lessThan"', "9", "")]
    rule = '<dataValidation {} sqref="C1:C2"><formula1>{}</formula1><formula2>{}</formula2></dataValidation>'
    with validations(tmp_path, "".join(rule.format(*kind) for kind in kinds)) as book:
        moving, numbers, *bounded = book.sheets[0].details.validations
        assert [moving.options_at(row, 3) for row in (1, 2)] == [(Option("x"), Option("y")), (Option("z"),)]
        assert numbers.options_at(1, 3) == (Option("1", 1), Option("2.5", 2.5), Option("01"))
        assert [(v.minimum, v.maximum) for v in bounded] == [(1, 5), (date(2024, 3, 1), None), (None, 9)]


@pytest.mark.parametrize(
    ("xml", "cause"),
    [
        ('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "entities"),
        ("<a>" * 200, "nested more than"),
        ('<row r="2"/><row r="1"/>', "out of order"),
        ('<row r="2000000"/>', "more than 1,048,576 rows"),
        ('<row><c t="s"><v>3</v></c></row>', "damaged"),
        ("<row><c><v>three</v></c></row>", "damaged"),
    ],
)
def test_senseless_xml_is_refused(tmp_path, xml, cause):
    with pytest.raises(InputError, match=cause):
        texts(raw_workbook(tmp_path / "a.xlsx", {"A": xml}), "A")


def test_a_changed_byte_is_harmless_or_refused(tmp_path):
    path, chance = tmp_path / "a.xlsx", random.Random(1)
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("A").write("A1", "text")
    whole, refused = path.read_bytes(), 0
    for _ in range(400):
        changed = bytearray(whole)
        changed[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        path.write_bytes(changed)
        try:
            assert texts(path, "A") == {(1, 1): "text"}
        except InputError:
            refused += 1
    assert refused

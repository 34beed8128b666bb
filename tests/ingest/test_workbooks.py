from datetime import date, datetime

import pytest
import xlsxwriter

from orchestra.errors import InputError
from orchestra.ingest.document import Options
from orchestra.ingest.workbook import reading


@pytest.fixture
def book(tmp_path):
    return xlsxwriter.Workbook(tmp_path / "a.xlsx")


def read(book):
    book.close()
    return reading.read_xlsx(book.filename, Options())


def lines(book):
    return [line for passage in read(book).passages for line in passage.text.split("\n")]


@pytest.mark.parametrize(
    "value, code, shown",
    [
        (0.999, "0.0%", "99.9%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-1200, "#,##0 [$€-407];[Red]#,##0 [$€-407]", "-1,200 €"),
        (-5, '_("$"* #,##0_);_("$"* \\(#,##0\\);_("$"* "-"??_);_(@_)', "$(5)"),
        (0, '_(* #,##0_);_(* \\(#,##0\\);_(* "-"??_);_(@_)', "-"),
        (2500000, '0.0,," m"', "2.5 m"),
        (30, 'General" days"', "30 days"),
        (7, "000", "007"),
        (5551234, "000-0000", "555-1234"),
        (1.5, "# ?/?", "1.5"),
        (0.1 + 0.2, "General", "0.3"),
        (1.5, "[h]:mm", "36:00"),
        (date(2024, 2, 1), "dd/mm/yy", "2024-02-01"),
        (date(2024, 2, 1), "mmm-yy", "2024-02"),
        (datetime(2024, 2, 1, 9, 30), "d mmm yyyy h:mm", "2024-02-01 09:30"),
    ],
)
def test_a_value_reads_as_it_is_shown(book, value, code, shown):
    book.add_worksheet().write_row(0, 0, ["Limit", value], book.add_format({"num_format": code}))
    assert lines(book) == [f"Limit: {shown}."]


@pytest.mark.parametrize(
    "sheet, expected",
    [
        ("Plan|Fee // A|1 // // B|2 // // Owner|Ann", "Plan: A; Fee: 1. // Plan: B; Fee: 2. // Owner: Ann."),
        ("Plan|Fee // A|1 // // Region|Cost // EU|2", "Plan: A; Fee: 1. // Region: EU; Cost: 2."),
        ("Plan|Fee||Region|Cost // A|1||EU|2", "Plan: A; Fee: 1. // Region: EU; Cost: 2."),
        ("Id|Question||Answer|Note // A|Why?||No|Ask", "Id: A; Question: Why?; Answer: No; Note: Ask."),
        ("Item||2023|2022 // // Sales||5|4", "Item: Sales; 2023: 5; 2022: 4."),
        ("Owner|Ann // Plan|Fee|Term // A|1|2", "Owner: Ann. // Plan: A; Fee: 1; Term: 2."),
        ("|Prices // |Plan|Fee|Term // |A||2", "Prices: // Plan: A; Term: 2."),
    ],
)
def test_the_tables_of_a_sheet_are_told_apart(book, sheet, expected):
    page = book.add_worksheet()
    for number, row in enumerate(sheet.split("//")):
        page.write_row(number, 0, row.strip().split("|"))
    assert " // ".join(lines(book)) == expected


def test_what_is_visible_is_read_and_a_formula_with_no_value_is_named(book):
    sheet = book.add_worksheet("Hosts")
    for number, row in enumerate([["Region", "Margin", "Host", "Cost"], ["", 9, "AWS"], ["", 9, "Old"], ["", 9]]):
        sheet.write_row(number, 0, row)
    sheet.merge_range("A2:A4", "EU", book.add_format())
    sheet.set_row(2, options={"hidden": True})
    sheet.set_column(1, 1, options={"hidden": True})
    sheet.write_formula("D2", "=2*3", value=6)
    sheet.write_comment("D2", "Before tax.")
    sheet.write("C4", "GCP", book.add_format({"font_strikeout": True}))
    sheet.write_rich_string("D4", "10", book.add_format({"font_script": 1}), "6")
    sheet.write_formula("D6", "=D2", value="")
    secret = book.add_worksheet("Secret")
    secret.write("A1", "Draft")
    secret.hide()
    book.add_worksheet("Terms").insert_textbox("A1", "Net 30.")
    document = read(book)
    assert [(passage.place, passage.text) for passage in document.passages] == [
        ("sheet Hosts", "Region: EU; Host: AWS; Cost: 6 [note: Before tax].\nRegion: EU; Host: ~~GCP~~; Cost: 10^6."),
        ("sheet Terms", "Net 30."),
    ]
    assert "sheet Hosts" in document.omissions[0] and "D6" in document.omissions[0]


def test_a_chart_is_named_as_unread(book):
    sheet, chart = book.add_worksheet("Sales"), book.add_chart({"type": "bar"})
    sheet.write_column("A1", [1, 2])
    chart.add_series({"values": "=Sales!$A$1:$A$2"})
    sheet.insert_chart("C1", chart)
    assert read(book).omissions == ["not read on sheet Sales: 1 picture(s) or chart(s)"]


def test_a_workbook_has_a_limit(book, monkeypatch):
    monkeypatch.setattr(reading, "MAX_CELLS", 3)
    for _ in range(2):
        book.add_worksheet().write_row(0, 0, ["a", "b"])
    with pytest.raises(InputError, match="filled cells"):
        read(book)


def test_the_command_reads_a_workbook(book, passages):
    book.add_worksheet("Fees").write_row(0, 0, ["Setup", 40])
    book.close()
    (item,) = passages({"a.xlsx": book.filename.read_bytes()})
    assert item.text == "Setup: 40." and "sheet Fees" in item.location

import zipfile
from functools import partial

import openpyxl
import pytest

from orchestra.errors import InputError
from orchestra.forms.describing import describe
from orchestra.forms.finding import find_layout
from orchestra.forms.layout_file import load_layout, save_layout
from orchestra.forms.questions import form_questions
from tests.forms.shapes import SHAPES, draw
from tests.sheets.books import parts_of, raw_workbook

SIMPLE = "*Question | *Answer\nIs there a firewall? | !\nIs it monitored? | !"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "form.xlsx"


def asked(layout, overwrite=False):
    questions = form_questions(layout, overwrite)
    return {f"{q.input['sheet']}!{cell}" for q in questions for cell in q.input["cells"].split(", ")}


def questions_of(path, drawing, **options):
    draw(path, SHAPES.get(drawing, drawing) if isinstance(drawing, str) else drawing, **options)
    return list(form_questions(find_layout(path), overwrite=False))


@pytest.mark.parametrize("shape", SHAPES)
def test_every_answer_cell_is_found_and_no_other(path, shape):
    ours = draw(path, SHAPES[shape])
    layout = find_layout(path)
    assert asked(layout) == ours
    assert not [doubt for doubt in layout.doubts if doubt.stops]
    for name in ("layout.yaml", "layout.json"):
        save_layout(layout, path.with_name(name))
        assert load_layout(path.with_name(name), path).questions == layout.questions


@pytest.mark.parametrize("shape", SHAPES)
def test_a_shape_may_stand_anywhere_on_its_sheet(path, shape):
    moved = "\n".join(f" | {line}" for line in f"\n\n{SHAPES[shape]}".split("\n"))
    ours = draw(path, moved)
    assert asked(find_layout(path)) == ours


def test_only_the_sheets_that_are_ours_are_filled(path):
    sheets = {
        "Instructions": "*Question | *Answer\nWho fills this in? | You do.\nMay we skip one? |",
        "Security": SIMPLE,
        "Privacy": SIMPLE,
        "Empty": "*ID | *Question | *Answer",
        "Changes": "*Version | *Description | *Notes\n1 | The first version that was sent to anybody. |",
        "Report": "*Question | *Vendor Answer | *Comments | *Verdict\n=Is there a firewall? | = | | [Pass,Fail]",
        "Crosswalk": "*Text | *Alpha | *Beta\n=Is there a firewall? | 1.2 |\n=Is it monitored? | 1.3 |",
        "Lists": SIMPLE.replace("!", ""),
    }
    ours = draw(path, sheets, hidden=["Lists"])
    layout = find_layout(path)
    assert asked(layout, overwrite=True) == ours
    assert {skip.sheet for skip in layout.skipped} == set(sheets) - {"Security", "Privacy"}
    assert all("--sheet" in doubt.text and not doubt.stops for doubt in layout.doubts)
    assert asked(find_layout(path, ["lists"])) == {"Lists!B2", "Lists!B3"}


def test_on_a_protected_sheet_the_unlocked_cells_are_ours(path):
    drawing = """
*Tunnus | *Kysymys | *Vastaus | *Arvio
1 | Salataanko tiedot? | _! |
2 | Onko palomuuria? | _! |
3 | Onko muuta? | |
"""
    ours = draw(path, drawing, protected=["Form"])
    assert asked(find_layout(path)) == ours


def test_a_hidden_column_is_not_written(path):
    ours = draw(path, "*Question | *Answer | *Answer\nIs there a firewall? | | !", hidden_columns="B:B")
    assert asked(find_layout(path)) == ours


@pytest.mark.parametrize(
    ("drawing", "option"),
    [
        ("*Question | *Response A | *Response B\nIs there a firewall? | |", "--layout"),
        ("*Soru | *Cevap | *Puan\nVeriler şifreleniyor mu? | |", "--layout"),
        ("*Part | *Shelf\nA long bolt with a square head | \nA short bolt with a round head |", "--sheet"),
        ("Is there a firewall?\nIs it monitored?", "--sheet"),
    ],
)
def test_a_risk_of_writing_in_the_wrong_place_stops_the_run(path, drawing, option):
    draw(path, drawing)
    [doubt] = [doubt for doubt in find_layout(path).doubts if doubt.stops]
    assert option in doubt.text
    if option == "--sheet":
        assert not any(doubt.stops for doubt in find_layout(path, ["Form"]).doubts)


def test_the_section_and_control_text_are_context_and_marks_are_one_choice(path):
    second = questions_of(path, "a header three rows tall, marks, and control text merged down")[1]
    assert (second.id, second.question) == ("AIS-01.2", "Do you scan source code?")
    assert second.context == {
        "Control Domain": "Application Security",
        "Control Specification": "Applications shall be designed and tested by accepted standards.",
    }
    assert [(field.name, field.choices) for field in second.fields] == [
        ("Consensus Assessment Answers", ("Yes", "No", "Not Applicable"))
    ]


def test_sections_guidance_and_the_question_before_are_context(path):
    questions = questions_of(path, "a header in each section's title row, and questions above the first")
    assert questions[2].context == {"Section": "Documentation", "Guidance": "Name the auditor in your answer."}
    last = questions_of(path, "title rows, sections, an instruction and a footer")[-1]
    assert last.context == {
        "Section": "Additional Information",
        "Follows the question": "Are comments in code reviewed?",
    }


def test_the_requirement_is_asked_and_not_the_guidance_beside_it(path):
    first = questions_of(path, "a long heading, and guidance that asks")[0]
    assert "Encryption of customer data at rest" in (first.question, *first.context.values())


def test_cells_have_types(path):
    days, reviewed = questions_of(path, "numbers and dates")[0].fields
    assert (days.type, days.minimum, days.maximum, reviewed.type) == ("integer", 0, 365, "date")
    assert [field.choices for field in questions_of(path, "options in the heading")[0].fields] == [("Y", "N")]
    fields = questions_of(path, "two drop-downs and two comments, with the control to their right")[0].fields
    assert [field.name[:8] for field in fields] == ["CSP CAIQ", "SSRM Con", "CSC Resp"]


def test_options_come_from_ranges_and_names_and_a_broken_list_is_left_alone(path):
    form = """
*Question | *Answer | *Comment
Is there a firewall? | [=Lists!$A$1:$A$2]! | !
Which tier? | [=tiers]! | !
Which region? | [=gone] | !
"""
    names = {"tiers": "=Lists!$B$1:$B$2", "gone": "=#REF!"}
    ours = draw(path, {"Form": form, "Lists": "Yes | 1\nNo | 2"}, hidden=["Lists"], names=names)
    layout = find_layout(path)
    assert asked(layout) == ours
    assert [[f.choices for f in q.fields] for q in form_questions(layout, False)] == [[("Yes", "No")], [("1", "2")], []]
    assert "--layout" in layout.doubts[0].text


def test_ids_are_unique_across_sheets(path):
    numbered = (
        "*# | *Question | *Answer\n1 | Is there a firewall? |\n1 | Is it monitored? |\n | Is it patched? |\n2 | Who? |"
    )
    ids = [question.id for question in questions_of(path, {"One": numbered, "Two": numbered})]
    assert len(set(ids)) == 8
    assert ids[0] == "1 (One, row 2)" and ids[2] == "One!B4"


def test_a_dry_run_says_what_goes_where_and_what_is_skipped(path):
    draw(path, {"Form": SHAPES["a header in each section's title row, and questions above the first"], "About": "Hi"})
    text = "\n".join(describe(find_layout(path), overwrite=False))
    assert "Form: 5 questions to answer" in text
    assert "C (Vendor Answers): one of Yes | No | N/A" in text
    assert "skipped rows 4, 12: already answered (--overwrite" in text
    assert "skipped column F (Analyst Notes): it is for whoever reviews" in text
    assert "About: skipped" in text


def test_a_dry_run_stays_short_when_every_row_differs(path):
    draw(path, "*Question | *Answer\n" + "\n".join(f"Is {n} on? | [Yes,No,Level {n}]" for n in range(300)))
    assert len(list(describe(find_layout(path), overwrite=False))) < 100


@pytest.mark.parametrize(
    ("drawing", "sheets", "cause"),
    [
        ("*Name | *Price\nBolt | 3", [], "holds no questions.*--layout"),
        ("*Question | *Answer", [], "a header and no questions"),
        (SIMPLE, ["Other"], "has no sheet 'Other'"),
        ({"Form": SIMPLE, "About": "Hello"}, ["About"], "'About' cannot be filled"),
        (f"*Question | *Answer\n{'Why? ' * 5000} |", [], "Form!A2: the question is longer than"),
    ],
    ids=["a price list", "no rows", "a missing sheet", "a sheet of prose", "a long question"],
)
def test_bad_input_is_refused_with_its_cause(path, drawing, sheets, cause):
    draw(path, drawing)
    with pytest.raises(InputError, match=f"(?s){cause}"):
        find_layout(path, sheets)


@pytest.mark.parametrize("heading", ["Question", None])
def test_a_question_that_was_never_calculated_is_refused(path, heading):
    book = openpyxl.Workbook()
    for row in (["ID", heading, "Answer"], ["A-1", "=Other!A1"], ["A-2", "=Other!A2"]):
        book.active.append(row)
    book.save(path)
    with pytest.raises(InputError, match="Sheet!B2: the question is a formula with no stored value"):
        find_layout(path)


def test_a_hidden_row_is_left_out_and_that_is_said(path):
    draw(path, SIMPLE)
    book = openpyxl.load_workbook(path)
    book.active.row_dimensions[2].hidden = True
    book.save(path)
    layout = find_layout(path)
    assert asked(layout) == {"Form!B3"}
    assert "hidden rows" in layout.doubts[0].text


def test_a_sheet_with_too_many_different_headers_is_refused(path):
    draw(path, "\n".join(f"*Question | *Answer {n}\nIs {n} on?" for n in range(201)))
    with pytest.raises(InputError, match="over 200 different headers"):
        find_layout(path)


@pytest.mark.parametrize(
    ("shape", "choices"),
    [
        ("marks in the sender's own words", ("Standard", "Add-on", "Custom", "Not supported")),
        ("marks that are verbs", ("Meets", "Partially Meets", "Does Not Meet")),
        ("an unknown mark between known ones", ("Yes", "Roadmap", "No", "Don't know")),
    ],
)
def test_marks_in_unknown_words_are_one_choice(path, shape, choices):
    assert [field.choices for field in questions_of(path, shape)[0].fields] == [choices]


def test_a_lead_in_is_context_for_the_questions_under_it_only(path):
    sections = [q.context.get("Section") for q in questions_of(path, "a lead-in to the questions under it")]
    assert sections == [None, "Does the policy cover:", "Does the policy cover:", None]


def test_a_cell_merged_across_the_marks_takes_words(path):
    draw(path, SHAPES["an open question across the marks"])
    assert [cell.type for cell in find_layout(path).questions[1].cells] == ["prose", "text"]


def raw_form(path, first_answer="", encoding="utf-8"):
    def row(number, *texts, rest=""):
        cells = "".join(f'<c t="inlineStr"><is><t>{text}</t></is></c>' for text in texts)
        return f'<row r="{number}">{cells}{rest}</row>'

    rows = row(1, "Question", "Answer") + row(2, "Is it on?", rest=first_answer) + row(3, "Is it new?")
    raw_workbook(path, {"Form": f"<sheetData>{rows}{row(4, 'Is it safe?')}</sheetData>"})
    parts = parts_of(path)
    parts["xl/sheet1.xml"] = parts["xl/sheet1.xml"].decode().encode(encoding)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def test_the_whole_range_of_an_array_formula_is_not_ours(path):
    raw_form(path, '<c t="str"><f t="array" ref="B2:B3">Z1:Z2</f><v></v></c>')
    assert asked(find_layout(path), overwrite=True) == {"Form!B4"}


def test_a_workbook_that_cannot_be_written_is_refused_with_its_layout(path):
    saved = path.with_name("layout.yaml")
    save_layout(find_layout(raw_form(path)), saved)
    raw_form(path, encoding="utf-16")
    for find in (find_layout, partial(load_layout, saved)):
        with pytest.raises(InputError, match="not UTF-8"):
            find(path)


def test_a_drop_down_s_prompt_is_no_choice(path):
    [question] = questions_of(path, "*Question | *Answer\nIs there a firewall? | [-- Please select --,Yes,No]")
    assert question.fields[0].choices == ("Yes", "No")

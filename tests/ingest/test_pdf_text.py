import random
import re

import pytest
from pypdf.generic import ArrayObject, NameObject

from orchestra.ingest.pdf import ocr
from orchestra.ingest.pdf.glyphs import Style
from orchestra.ingest.pdf.pages import Box
from orchestra.ingest.pdf.runs import runs_of
from orchestra.ingest.pdf.words import Spelling, with_ligatures
from tests.support.pdfs import PICTURE, parsed, pdf, text

PROSE = "The supplier keeps each record for as long as the contract says."


@pytest.fixture
def read(passages, monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)

    def run(*pages, **options):
        return [
            (item.location.removeprefix("a.pdf"), item.text) for item in passages({"a.pdf": pdf(*pages, **options)})
        ]

    return run


def test_a_sentence_crosses_a_page_without_its_header_number_or_footnote(read):
    def page(number, body):
        return text(30, "Norland Terms") + body + text(780, f"Page {number} of 2", x=280)

    first = text(660, "Fees are $500^1^ a month for 10^6^ calls. Customer data is deleted within")
    note = text(730, "^1^Before tax.", size=8)
    assert read(page(1, first + note), page(2, text(100, "45 days of termination."))) == [
        (
            ", page 1 to page 2",
            "Fees are $500 [Note: Before tax.] a month for 10^6 calls. "
            "Customer data is deleted within 45 days of termination.",
        )
    ]


def test_a_fact_in_a_running_footer_is_kept_once_and_one_in_the_body_each_time(read):
    pages = [
        text(120, name, size=14) + text(140, "Support is included.") + text(770, "All prices exclude sales tax.")
        for name in ("Gold", "Silver")
    ]
    assert read(*pages) == [
        (", page 1", "All prices exclude sales tax."),
        (" > Gold, page 1", "Support is included."),
        (" > Silver, page 2", "Support is included."),
    ]


def test_each_piece_of_a_long_paragraph_names_its_own_pages(read):
    lines = [f"ends here. Sentence {number} of the one long paragraph runs on until it" for number in range(100, 160)]
    places = [place for place, _ in read(text(200, *lines[:30]), text(200, *lines[30:]))]
    assert list(dict.fromkeys(places)) == [", page 1", ", page 1 to page 2", ", page 2"]


def test_columns_are_read_in_turn_though_drawn_across(read):
    left = [
        "Backups are made every night and are",
        "kept in a second region, where they",
        "stay for no longer than the agreed",
    ]
    right = [
        "period of 35 days. They are tested by",
        "the operations team once a quarter,",
        "and the results go to the board.",
    ]
    rows = (text(200 + 12 * at, left[at]) + text(200 + 12 * at, right[at], x=320) for at in range(3))
    assert read("".join(rows)) == [(", page 1", " ".join(left + right))]


def test_size_and_weight_make_an_outline_and_swallow_no_fact(read):
    page = text(110, "Handbook", size=20) + text(150, "Security", size=14) + text(180, "Keys", font="B")
    page += text(192, PROSE) + text(220, "Total due: $500", font="B") + text(250, "Not for resale", font="B")
    page += text(290, "Billing", size=14) + text(320, "Invoices go out monthly.")
    assert read(page) == [
        (" > Security > Keys, page 1", PROSE),
        (" > Security > Keys, page 1", "Total due: $500\nNot for resale"),
        (" > Billing, page 1", "Invoices go out monthly."),
    ]


def test_a_list_has_a_line_for_each_item(read):
    page = text(200, "We support:", "• SAML, with any provider that publishes its metadata at a fixed")
    page += text(224, "address", x=67) + text(236, "• OIDC")
    assert read(page)[0][1].splitlines() == [
        "We support:",
        "- SAML, with any provider that publishes its metadata at a fixed address",
        "- OIDC",
    ]


@pytest.mark.parametrize(
    ("before", "after", "joined"),
    [
        ("their reim-", "bursement", "their reimbursement"),
        ("a third-", "party audit", "a third-party audit"),
        ("with AES-", "256", "with AES-256"),
        ("for 10-", "20 days", "for 10-20 days"),
        ("pre-", "and post-tax", "pre- and post-tax"),
        ("a co-", "owner", "a co-owner"),
        ("四十五", "天内", "四十五天内"),
    ],
)
def test_lines_join_as_the_words_are_spelt(before, after, joined):
    assert Spelling(["Each co-owner signs.", before, after]).joined(before, after) + after == joined


def test_ligatures_become_their_letters(read):
    assert read(text(200, "The \x01rst \x01le.", font="L")) == [(", page 1", "The first file.")]
    lost = "bene_ts di_er in_ation o_ce sta_ identi_ed 5_".replace("_", "\ufffd")
    assert with_ligatures(lost) == "benefits differ inflation office staff identified 5\ufffd"


def test_hebrew_is_read_from_the_right():
    style = Style(0, 100, 10, False, False)
    drawn = ["Acme", "Cloud", "ימים", "45", "תוך", "נמחקים"]
    words = [(word, 30 * at, 30 * at + 27, style, True) for at, word in enumerate(drawn)]
    assert [run.text for run in runs_of(words, Box(0, 0, 600, 800), [])] == ["נמחקים תוך 45 ימים Acme Cloud"]


@pytest.mark.parametrize("turn", ["0 1 -1 0 800 -40", "-1 0 0 -1 600 800", "0 -1 1 0 -300 800"])
def test_turned_text_is_read_in_order(read, turn):
    page = f"{turn} cm " + text(312, "45 days.") + text(300, "Customer data is deleted within")
    assert read(page, edit=lambda writer: writer.pages[0].rotate(90)) == [
        (", page 1", "Customer data is deleted within 45 days.")
    ]


def test_filled_fields_and_boxes_stand_by_their_labels(read):
    def fill(writer):
        fields = ArrayObject()
        for field in (
            b"/FT /Tx /T (a) /V (Acme Ltd) /Rect [130 596 300 612]",
            b"/FT /Btn /T (b) /V /Off /AS /Off /AP << /N << /Yes null >> >> /Rect [150 558 160 568]",
            b"/FT /Btn /T (c) /V /Yes /AS /Yes /AP << /N << /Yes << >> >> >> /Rect [200 558 210 568]",
        ):
            annotation = writer.add_annotation(0, parsed(b"<< /Type /Annot /Subtype /Widget %s >>" % field))
            fields.append(annotation.indirect_reference)
        writer.root_object.update(parsed(b"<< /AcroForm << >> >>"))
        writer.root_object["/AcroForm"][NameObject("/Fields")] = fields

    page = text(200, "Company:") + text(240, "Do you sell data?") + text(240, "Yes", x=164) + text(240, "No", x=214)
    assert read(page, edit=fill) == [(", page 1", "Company: Acme Ltd\nDo you sell data? ☐ Yes ☒ No")]


def test_unread_pages_are_named_and_a_blank_one_is_not(read, capsys):
    garbage = text(200, "ABCD DCBA ABCD BBCC", font="G")
    mixed = text(300, *[PROSE] * 2) + garbage
    found = read(text(200, PROSE), "", PICTURE + text(780, "3"), garbage, mixed)
    assert {place for place, _ in found} == {", page 1", ", page 5"} and "ABCD" not in str(found)
    message = capsys.readouterr().err
    assert "pages 3, 4 not read" in message and "part of page 5" in message


def test_a_picture_beside_typed_text_is_named_but_a_logo_or_a_background_is_not(read, capsys):
    def picture(size):
        return f"q {size} 0 0 {size} 20 20 cm BI /W 1 /H 1 /CS /G /BPC 8 /F /AHx ID 00> EI Q "

    read(*(picture(size) + text(200, *[PROSE] * 3) for size in (40, 250, 800)))
    assert "not read on page 2: a picture" in capsys.readouterr().err


def test_only_a_file_that_asks_for_a_password_is_refused(passages, capsys):
    def locked(password):
        return pdf(text(200, PROSE), edit=lambda writer: writer.encrypt(password, "owner"))

    assert [item.location for item in passages({"a.pdf": locked(""), "b.pdf": locked("x")})] == ["a.pdf, page 1"]
    assert "b.pdf: it needs a password" in capsys.readouterr().err


def test_a_roomy_tables_headings_are_no_running_header(read):
    def page(*rows):
        rows = [("Control", "Status"), *rows]
        return "".join(
            text(60 + 25 * at, cell, x=60 + 200 * column, font="R" if at else "B")
            for at, row in enumerate(rows)
            for column, cell in enumerate(row)
        )

    found = read(page(("Keys", "Met"), ("Logs", "Open"), ("Staff", "Met")), page(("Sites", "Met"), ("Code", "Open")))
    assert "Control: Keys; Status: Met." in found[0][1] and "Control: Sites; Status: Met." in found[-1][1]


def test_a_list_names_the_page_of_its_introduction_too(read):
    assert read(text(600, "We support:"), text(200, "• SAML", "• OIDC")) == [
        (", page 1 to page 2", "We support:\n- SAML\n- OIDC")
    ]


def test_a_box_beside_the_text_does_not_cut_into_it(read):
    main = [
        "The first office opened in Leeds with forty",
        "staff and a small warehouse beside the old",
        "canal, which it has since left.",
    ]
    page = text(200, *main) + text(200, "Founded 1999", "Staff 240", x=400) + text(260, "It is now in York.")
    assert read(page)[0][1] == " ".join(main)


@pytest.mark.parametrize("seed", range(3))
def test_no_figure_is_lost_or_glued_in_any_arrangement(read, seed):
    chance, figures, pages = random.Random(seed), iter(range(70001, 80000)), []
    shapes = [
        "# is kept",
        "Total #",
        "• item #",
        "#^2^",
        "^2^Note #",
        "Part I #",
        "1. Step #.",
        "#",
        "- # re-",
        "Key: #",
    ]
    for _ in range(30):
        spots = chance.sample([(x, y) for x in (60, 230, 400) for y in range(30, 790, 19)], chance.choice([1, 8, 60]))
        styles = ({"size": chance.choice([7, 10, 10, 14]), "font": chance.choice("RRB")} for _ in spots)
        lines = (chance.choice(shapes).replace("#", str(next(figures))) for _ in spots)
        pages.append("".join(text(y, next(lines), x=x, **next(styles)) for x, y in spots))
    found = set(re.findall(r"\d{5,}", str(read(text(200, "Title", size=30) + text(250, PROSE), *pages))))
    assert found == set(map(str, range(70001, next(figures))))

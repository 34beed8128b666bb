"""Tables on pages that are drawn as text: a character is 5 points wide, a line 12 high, and two spaces part runs."""

import random
import re

import pytest

from orchestra.ingest.pdf.margins import remove_margins
from orchestra.ingest.pdf.pages import Box, Page, Run
from orchestra.ingest.pdf.tables import find_tables
from tests.support.pdfs import pdf, text


def page_of(drawing, number=1, top=80):
    """`|` and `+` are upright rules, `--` and `+` level ones, and a line that ends in `!` is bold."""
    page = Page(number, 612, 792, [])
    for row, line in enumerate(drawing.strip("\n").split("\n")):
        y = top + 12 * row
        for rule in re.finditer(r"[+-]{3,}", line):
            page.rules.append(Box(5 * rule.start(), y + 4, 5 * rule.end() - 5, y + 5))
        for rule in re.finditer(r"\|", line):
            page.rules.append(Box(5 * rule.start(), y - 8, 5 * rule.start() + 1, y + 17))
        words = re.sub(r"[+-]{3,}|\||!$", lambda drawn: " " * len(drawn[0]), line)
        for run in re.finditer(r"\S+(?: \S+)*", words):
            page.runs.append(Run(run[0], 5 * run.start(), y, 5 * run.end(), y + 10, 10, line.endswith("!")))
    return page


def read(*pages):
    find_tables(list(pages))
    return [line for page in pages for table in page.tables for b in table.blocks for line in b.text.split("\n")]


def test_a_ruled_grid_keeps_wrapped_and_merged_cells():
    page = page_of("""
+--------+------------+------------------+
| Region | Plan       | Price            |!
|        |            +---------+--------+
|        |            | Monthly | Yearly |!
+--------+------------+---------+--------+
| Europe | Team, with | 12      | 120    |
|        | support    |         |        |
|        +------------+---------+--------+
|        | Business   |         | 300    |
+--------+------------+---------+--------+
""")
    assert read(page) == [
        "Region: Europe; Plan: Team, with support; Price Monthly: 12; Price Yearly: 120.",
        "Region: Europe; Plan: Business; Price Yearly: 300.",
    ]
    assert page.runs == []


def test_rows_are_found_where_only_the_columns_are_ruled():
    page = page_of("""
+--------+------+-------+
| Plan   | Disk | Seats |!
+--------+------+-------+
| Solo   | 10   | 1     |
| Team   | 50   | 20    |
| Firm   | 900  | 500   |
+--------+------+-------+
""")
    assert read(page)[1] == "Plan: Team; Disk: 50; Seats: 20."


def test_a_statement_keeps_each_figure_under_its_year():
    page = page_of("""
The results of the three years, which the auditors have seen, were as follows:

                                           Year ended December 31,
                                       2023          2022         2021
Revenue ........................    $  1,200      $  1,100     $   900
Costs:
   Interest                             (234 )           —          12
   Amortization of the assets that
      were bought                                       45
Margin                                    12  %         11  %        9  %

The auditors had no remarks on any of these figures, or on the notes to them.
""")
    year = "Year ended December 31,"
    assert read(page) == [
        f"Revenue; {year} 2023: $1,200; {year} 2022: $1,100; {year} 2021: $900.",
        f"Costs: Interest; {year} 2023: (234 ); {year} 2022: —; {year} 2021: 12.",
        f"Costs: Amortization of the assets that were bought; {year} 2022: 45.",
        f"Margin; {year} 2023: 12%; {year} 2022: 11%; {year} 2021: 9%.",
    ]
    assert len(page.runs) == 2


def test_a_borderless_table_joins_the_lines_of_a_cell():
    assert read(
        page_of("""
Vendor     Purpose                       Location!
Nimbus     Hosting of all production     Ireland
           systems
Tally      Payments                      Canada
Helpline                                 Spain
""")
    ) == [
        "Vendor: Nimbus; Purpose: Hosting of all production systems; Location: Ireland.",
        "Vendor: Tally; Purpose: Payments; Location: Canada.",
        "Vendor: Helpline; Location: Spain.",
    ]


def test_keys_and_values_get_no_header():
    page = page_of("Owner        Security team\nRetention    7 years\nCopies       3")
    assert read(page) == ["Owner: Security team.", "Retention: 7 years.", "Copies: 3."]


def test_a_narrow_gap_parts_cells_where_a_column_starts():
    page = page_of("Plan    Disk     Seats!\nSolo    10 GB    1\nTeam    50 GB    20")
    page.runs += [Run("Company 90 GB", 0, 116, 65, 126, 10, gaps=((0, 35, 40),)), Run("70", 85, 116, 95, 126, 10)]
    assert read(page)[-1] == "Plan: Company; Disk: 90 GB; Seats: 70."


def test_a_value_across_columns_gets_no_heading():
    page = page_of("""
Plan      Disk     Seats     Price!
Solo      10       1         5
Team      50       20        12
Firm      Ask our staff      90
""")
    assert read(page)[-1] == "Firm Ask our staff 90."


HEADER = "Plan      Disk     Seats     Price!\n"


@pytest.mark.parametrize("again", ["", HEADER])
@pytest.mark.parametrize("more", ["", "\nState     990                95"])
def test_a_table_goes_on_over_the_page(again, more):
    first = page_of(HEADER + "Solo      10       1         5\nTeam      50       20        12", top=680)
    second = page_of(again + "Firm      900                90" + more, number=2)
    assert read(first, second)[2] == "Plan: Firm; Disk: 900; Price: 90."
    assert second.tables[0].blocks[0].place == "page 2"


def test_a_table_below_other_text_inherits_no_header():
    first = page_of(HEADER + "Solo      10       1         5\nTeam      50       20        12", top=680)
    second = page_of("Our offices are these:\n\n\nRome      70       9         8\nOslo      30       4         6", 2)
    assert read(first, second)[2] == "Rome; 70; 9; 8."


def test_a_row_that_the_break_splits_is_joined():
    rule = "+------+-----------------+\n"
    first = page_of(f"{rule}| Data | Retention       |!\n{rule}| Logs | Deleted within  |\n{rule}", top=660)
    second = page_of(f"{rule}|      | 45 days         |\n{rule}| Mail | Kept for a year |\n{rule}", number=2)
    assert read(first, second) == [
        "Data: Logs; Retention: Deleted within 45 days.",
        "Data: Mail; Retention: Kept for a year.",
    ]


PROSE = [
    "We keep all data in the region that",
    "was chosen at the start, and do not",
    "move it without notice to the firm",
]


@pytest.mark.parametrize(
    "drawing",
    [
        "\n".join(f"{left:40}{right}" for left, right in zip(PROSE * 2, PROSE[::-1] * 2, strict=True)),
        "1.   Lock the screen\n2.   Encrypt the disk\n3.   Report a loss",
        "•   Lock the screen\n•   Encrypt the disk",
        "4.1    The supplier keeps the data.\n4.2    The customer may ask for it.",
        "Scope ............   1\nAccess ...........   4\nBackups ..........  12",
        "1   Scope        1\n2   Access       4\n3   Backups     12",
        "+" + "-" * 40 + "+\n" + "".join(f"| {line:39}|\n" for line in PROSE) + "+" + "-" * 40 + "+",
    ],
    ids=["columns", "numbers", "bullets", "clauses", "contents", "numbered contents", "frame"],
)
def test_what_only_looks_like_a_table_is_left(drawing):
    page = page_of(drawing)
    runs = list(page.runs)
    assert read(page) == []
    assert page.runs == runs


def test_a_table_beside_a_column_of_prose_takes_none_of_it():
    table = ["Plan      Disk     Seats", *(f"Tier {n}    {n}0       {n}5" for n in range(1, 6))]
    page = page_of("\n".join(f"{left:40}{right}" for left, right in zip(PROSE * 2, table, strict=True)))
    assert read(page)[0] == "Plan: Tier 1; Disk: 10; Seats: 15."
    assert [run.text for run in page.runs] == PROSE * 2


def test_no_word_is_lost_however_a_page_is_laid_out():
    rng = random.Random(15)
    for _ in range(300):
        pages, words = [], set()
        for number in (1, 2):
            stops, lines = sorted(rng.sample(range(0, 90, 10), rng.randint(2, 5))), []
            for _ in range(rng.randint(1, 12)):
                line = rng.choice(["", "", "", "", "|"])
                for stop in (stop for stop in stops if rng.random() < 0.75):
                    words.add(word := rng.choice(["", "", "W", "w"]) + str(3000 + len(words)))
                    before, after = rng.choice(["", "", "", "$  ", "| ", "Total ", "and so on " * 2]), rng.choice(" :!")
                    line = f"{line:{stop + rng.choice([0, 0, 0, 3])}}{before}{word}{after}"
                lines += [line.rstrip() or "x", *rng.choice([[], [], [], [""], ["-" * 95]])]
            pages.append(page_of("\n".join(lines), number, top=600 if number == 1 else 80))
        kept = " ".join([*read(*pages), *(run.text for page in pages for run in page.runs)])
        assert words <= set(re.findall(r"\w+", kept))


def test_a_header_that_the_break_parts_from_its_rows_heads_them():
    second = page_of("Solo      10       1         5\nTeam      50       20        12", number=2)
    assert read(page_of(HEADER, top=700), second)[0] == "Plan: Solo; Disk: 10; Seats: 1; Price: 5."


def test_what_a_long_table_repeats_is_no_running_header():
    rows = "Control     Met     Owner!" + "".join(f"\n\nAC-{{0}}{n}       Yes     Legal" for n in range(10))
    pages = [page_of(rows.format(number), number, top=40) for number in (1, 2, 3)]
    remove_margins(pages)
    assert read(*pages) == [f"Control: AC-{n}; Met: Yes; Owner: Legal." for n in range(10, 40)]


def test_tall_narrow_columns_drawn_letter_by_letter_keep_their_words(passages):
    rows = [("Code", "Cost"), *((f"{2000 + n}", f"{500 + n}") for n in range(45))]
    widths = {"C": 7.22, "s": 5}
    drawn = ""
    for at, row in enumerate(rows):
        for x, cell in zip((72, 400), row, strict=True):
            for letter in cell:
                drawn += text(100 + 12 * at, letter, x=x)
                x += widths.get(letter, 5.56)
    assert passages({"a.pdf": pdf(drawn)})[0].text.startswith("Code: 2000; Cost: 500.\n")

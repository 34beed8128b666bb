import pytest

from orchestra.errors import InputError
from orchestra.ingest.splitting import document_of
from orchestra.ingest.tables import Cell, table_blocks


def cell(written):
    """#header, *bold, and after ~ a > or a v for each further column or row that it covers."""
    text, _, spans = written.strip().partition("~")
    return Cell(text.lstrip("#*"), text[:1] == "#", 1 + spans.count("v"), 1 + spans.count(">"), text[:1] == "*")


def read(table, **options):
    rows = [[cell(written) for written in row.split("|")] for row in table.split(" // ")]
    return " // ".join(line for block in table_blocks(rows, **options) for line in block.text.split("\n"))


@pytest.mark.parametrize(
    "table, lines",
    [
        ("Owner|Security team // Retention|7 years", "Owner: Security team. // Retention: 7 years."),
        ("Billing|Fixed fee // Seats|12", "Billing: Fixed fee. // Seats: 12."),
        ("#Owner|#Security team // Retention|7 years", "Owner: Security team. // Retention: 7 years."),
        ("Support|Priority // Seats|12", "Support: Priority. // Seats: 12."),
        ("|#2023 // Sales|5", "Sales; 2023: 5."),
        ("#Item|#Team // *SSO| // *Seats|5", "Item: SSO. // Item: Seats; Team: 5."),
        ("*Report~>|*Draft // Q1|Sold?|No", "Report: Draft. // Q1; Sold?; No."),
        ("Keys|AES-256|Daily // Logs|35 days|9 GB", "Keys; AES-256; Daily. // Logs; 35 days; 9 GB."),
        ("A-1|Date|Today // A-2|Name|Ann", "A-1; Date; Today. // A-2; Name; Ann."),
        ("#Option|#Use it when // `--column`|Unsure", "Option: `--column`; Use it when: Unsure."),
        ("Plan|Monthly USD // Team|12", "Plan: Team; Monthly USD: 12."),
        ("*Fruit|*Colour // Fig|Green", "Fruit: Fig; Colour: Green."),
        ("Ann|Sales|Leeds // Bob|Legal|York", "Ann; Sales; Leeds. // Bob; Legal; York."),
        ("Ann|Sales|2019 // Bob|Legal|2021", "Ann; Sales; 2019. // Bob; Legal; 2021."),
        ("Fruit|Colour|Grams // Fig|Green|50", "Fruit: Fig; Colour: Green; Grams: 50."),
        ("Owner|Ann|Status|Draft // Author|Bob|Version|3", "Owner: Ann; Status: Draft. // Author: Bob; Version: 3."),
        ("#Plan|Team|Firm // #Seats|5|50", "Plan: Team; Seats: 5. // Plan: Firm; Seats: 50."),
        ("Plan~v|Fee~> // Month|Year // Team|1|9", "Plan: Team; Fee Month: 1; Fee Year: 9."),
        ("|Quarter~> // |2023|2022 // Sales|5|4", "Sales; Quarter 2023: 5; Quarter 2022: 4."),
        ("|#2023~> // Sales|$|5", "Sales; 2023: $5."),
        ("#Item|#Team|#Firm // SSO|Yes~>", "Item: SSO; Team / Firm: Yes."),
        ("Fees~> // #A|#B // EU~> // x|1 // #A|#B // y|2", "Fees: // EU: // A: x; B: 1. // A: y; B: 2."),
        ("#A|#B // x|1 // #C|#D // y|2 // #Sum|#3", "A: x; B: 1. // C: y; D: 2. // C: Sum; D: 3."),
        (
            "Name|Acme|Country|Eire // Contact|Legal|Phone|555",
            "Name: Acme; Country: Eire. // Contact: Legal; Phone: 555.",
        ),
        ("#A|#B", "A: B."),
        ("One. // Two.", "One. // Two."),
        ("| // |", ""),
    ],
)
def test_each_value_keeps_its_labels_and_gains_no_others(table, lines):
    assert read(table) == lines


def test_a_section_and_a_caption_open_each_record_of_their_rows():
    rows = [[Cell("Host", True), Cell("Cores", True)]]
    for region in ("EU", "US"):
        rows += [[Cell(region, columns=2)], *([Cell(f"{region}{n}"), Cell("8")] for n in range(150))]
    passages = document_of(table_blocks(rows, caption="Hosts")).passages
    assert len(passages) > 4
    for passage in passages:
        caption, section, *lines = passage.text.split("\n")
        assert caption == "Hosts:" and lines[0].startswith(f"Host: {section[:2]}")


def test_huge_spans_cost_nothing_or_are_refused():
    (block,) = table_blocks([[Cell("a", rows=10**9, columns=10**9), Cell("b")], [Cell("c")]])
    assert block.text == "a: b.\na: c."
    with pytest.raises(InputError, match="merged cells"):
        table_blocks([[Cell("a", rows=999)] * 999, *[[]] * 999])

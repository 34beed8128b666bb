import pytest

from orchestra.errors import InputError
from orchestra.ingest.document import Options
from orchestra.ingest.markup import read_html, read_markdown


@pytest.fixture
def read(tmp_path):
    def run(content, reader=read_html, encoding=None):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return [passage.text for passage in reader(tmp_path / "file", Options(encoding)).passages]

    return run


@pytest.mark.parametrize("reader", [read_html, read_markdown])
@pytest.mark.parametrize(
    "page, texts",
    [
        ("Up to $500<sup>2</sup> or 10<sup>-6</sup> m<sup>2</sup>", ["Up to $500[2] or 10^-6 m^2"]),
        ("The 1<sup>st</sup> CO<sub>2</sub> is 101<sub>2</sub>", ["The 1st CO2 is 101_2"]),
        ("Within 30<sup><a href='#x'>1</a></sup> days", ["Within 30[1] days"]),
        ("Pay <del>$9</del><ins>$5</ins>", ["Pay ~~$9~~$5"]),
        ("MFA <input type=radio>Yes <input type=radio checked>No", ["MFA ☐ Yes ☒ No"]),
        ("Name: <input value=Acme><input type=password value=x>", ["Name: Acme"]),
        ("Region: <select><option>US</option><option selected>EU</option></select>", ["Region: EU"]),
        ("So <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>", ["So 1/2"]),
        ("1<sup>1</sup>/<sub>2</sub> days<sup>a</sup>", ["1 1/2 days[a]"]),
        ("<div class=flex><span>5</span><span>12</span></div>", ["5 12"]),
        ("<div role=table><p role=row><b role=rowheader>Seats</b><i role=cell>5</i></div>", ["Seats: 5."]),
        ("<div hidden><main>All of it.", ["All of it."]),
        ("<p>One<p>Two<ul><li>a<li>b</ul>", ["One", "Two", "- a\n- b"]),
        ("<ol type=i start=4><li>a<li value=9>b<ol type=A><li>c</ol></ol>", ["iv) a\nix) b\n  A) c"]),
        ("<dl><dt>Owner<dd><dt>Kept<dd>7 years<dd>In the EU</dl>", ["Owner", "Kept: 7 years", "Kept: In the EU"]),
        ("<h1>FAQ</h1><h2><button>Sold?</button></h2><p>No.", ["Sold?\nNo."]),
        ("<div><button>Sold?</button><div hidden>No.</div><button>Copy</button></div>", ["Sold?\nNo."]),
        ("<details><summary><b>Bounty</b> size</summary>$50.</details>", ["Bounty size:\n$50."]),
        ("<p>Shown.<p hidden>Draft.<p style='display: none'>Old.", ["Shown."]),
        ("<p><button role=tab id=t>Team</button><p role=tabpanel aria-labelledby=t hidden>$5", ["Team:\n$5"]),
        ("<p>99%<sup><a href=#fn1>1</a></sup>.<ol><li id=fn1>Paid only. <a href=#r>↩</a>", ["99% [note: Paid only]."]),
        ("<table><tr><th>Plan<th>SSO<tr><td>Team<td><i class='fa fa-check'></i></table>", ["Plan: Team; SSO: ✓."]),
        ("<table><tr><td><h2>Help</h2><p>Ask.<td><p>Menu</table>", ["Ask.", "Menu"]),
        ("<div>" + "<font>" * 3000 + "Deep", ["Deep"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_page_reads_as_it_is_shown(read, reader, page, texts):
    assert read(page, reader) == texts


@pytest.mark.parametrize(
    "text, texts",
    [
        (
            "99.9%[^a] up.\n\n[^a]: Not on *Starter*.\n[^b]: Spare.",
            ["99.9% [note: Not on Starter] up.", "[b]:\nSpare."],
        ),
        ("- [x] SSO\n- [ ] SCIM", ["- ☒ SSO\n- ☐ SCIM"]),
        ("Run diff <a> <s> on <title>.\n\nNext.", ["Run diff <a> <s> on <title>.", "Next."]),
        ('<iframe src="x" />\n\nNext.', ["Next."]),
        ("| | |\n|-|-|\n|Owner|Ann|\n|Kept|7 years|", ["Owner: Ann.\nKept: 7 years."]),
        ("|A|B|\n|-|-|\n|`a \\| b`|12<br>500|", ["A: `a | b`; B: 12, 500."]),
        ("<details>\n<summary>Sold?</summary>\n\nNo.\n\n</details>", ["Sold?\nNo."]),
    ],
)
def test_markdown_reads_as_it_is_shown(read, text, texts):
    assert read(text, read_markdown) == texts


@pytest.mark.parametrize(
    "head, written_in, option",
    [
        ("", "utf-8", None),
        ("", "utf-16", None),
        ("", "cp1252", "cp1252"),
        ("<meta charset=iso-8859-1>", "cp1252", None),
        ("<meta charset=iso-8859-1>", "utf-8", None),
        ("<meta charset=utf-8>", "utf-8", "cp1252"),
        ("<meta charset=utf-8>", "cp1252", "cp1252"),
        ("<!--" + " " * 2000 + "--><meta charset=iso-8859-15>", "iso-8859-15", None),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_page_is_read_in_its_own_encoding(read, head, written_in, option):
    assert read(f"{head}<p>Café €4".encode(written_in), encoding=option) == ["Café €4"]


@pytest.mark.parametrize("head", ["", "<meta charset=utf-8>"])
def test_an_unknown_encoding_is_not_guessed(read, head):
    with pytest.raises(InputError, match="--encoding"):
        read(f"{head}<p>Café €4".encode("cp1252"))

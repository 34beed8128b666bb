import pytest

from orchestra.schemas.calls import Claim, Quote
from orchestra.text.excerpts import AROUND_CHARS, highlighted
from orchestra.web.passages import passages


@pytest.mark.parametrize(
    ("record", "quotes", "shown"),
    [
        ("One. Two (2).\nThree.", ["Two (2). Three."], "One. [Two (2).\nThree.]"),
        ("One. Two. Three.", ["Three.", "One.", "One."], "[One.] Two. [Three.]"),
        ("a b c d", ["a b c", "b", "c d"], "[a b c][ d]"),
        ("One.", ["One.", "Elsewhere."], "[One.]\n[Elsewhere.]"),
        ("", ["From a tool."], "[From a tool.]"),
        ("x" * 9000 + "Here." + "y" * 9000, ["Here."], f"…{'x' * AROUND_CHARS}[Here.]{'y' * AROUND_CHARS}…"),
    ],
    ids=["spacing", "two", "overlap", "stray", "no record", "long"],
)
def test_quotes_are_marked_in_their_record(record, quotes, shown):
    assert "".join(f"[{text}]" if quoted else text for text, quoted in highlighted(record, quotes)) == shown


def test_a_record_is_shown_once_with_its_file_headings_and_page():
    quotes = [Quote(source="r", text=text, location="a.pdf > Keys > Rotation, page 3") for text in ("One.", "Two.")]
    (passage,) = passages([Claim(text="?", quotes=[quote]) for quote in quotes], {"r": "One. Two."})
    assert (passage.file, passage.headings) == ("a.pdf", "Keys › Rotation, page 3")
    assert [text for text, quoted in passage.pieces if quoted] == ["One.", "Two."]
    (paged,) = passages([Claim(text="?", quotes=[Quote(source="r", text="One.", location="a, b.pdf, page 3")])], {})
    assert (paged.file, paged.headings) == ("a, b.pdf", "page 3")

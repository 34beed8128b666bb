"""Which rows of a table are its header. Without a sign of one there is none, since a wrong one changes facts."""

from __future__ import annotations

import re
from collections.abc import Sequence

from orchestra.ingest.table_grid import Row, Slot

MAX_HEADER_ROWS = 8
_MAX_HEADING_CHARS = 80
_NOUNS = (
    "abbreviation acronym action activity address amount answer approver area assignee attribute author balance "
    "benefit category change city class classification code column command comment company condition contact control "
    "cost count country criteria customer date deadline default definition department description detail discount "
    "document duration effect evidence example explanation feature fee field format frequency function header id "
    "impact issue item key label level limit link location meaning measure method metric model name note number "
    "objective option owner parameter percentage period phase plan price priority product property provider purpose "
    "qty quantity question quota rate rating reason reference region remark requirement response responsibility "
    "responsibilities result retention reviewer revision risk role rule scope score service setting severity size sla "
    "source status step subject summary supplier system target task term tier time title topic total type unit "
    "usage value vendor version weight"
)
_HEADING_NOUNS = frozenset(_NOUNS.split())
_VALUE_NOUNS = (  # as in "Support | Priority"
    "approver author code company contact country customer default document key link metric model owner priority "
    "product provider region reviewer service source supplier system time usage vendor"
)
_VALUES_TOO = frozenset(_VALUE_NOUNS.split())
_QUALIFIERS = frozenset(["annual", "eur", "gbp", "in", "max", "maximum", "min", "minimum", "monthly", "of", "usd"])
_FIGURE = re.compile(r"[^\w]{0,3}(?:[A-Z]{3} ?)?\d")
_ROW_ID = re.compile(r"[A-Z]{1,6}[-. ]?\d[\d.]*")
_PERIOD = re.compile(r"(?:[A-Za-z]+\.? (?:\d\d?,? )?|\d\d? [A-Za-z]+ )?(?:19|20)\d\d(?:[-/–]\d\d)?(?: ?[(\[^].*)?")


def header_depth(rows: Sequence[Row]) -> int:
    """How many of the first rows are headings."""
    if len(rows) < 2:
        return 0
    marked = next((at for at, row in enumerate(rows) if not is_marked(row)), 0)
    depth = marked if 0 < marked <= MAX_HEADER_ROWS else int(_looks_like_header(rows[0], rows[1:50]))
    while 0 < depth < min(MAX_HEADER_ROWS, len(rows) - 1) and _subdivides(*rows[depth - 1 : depth + 2]):
        depth += 1
    if depth == 1 and len(rows[0]) == 2 and not rows[0][0].left:
        is_title = not marked and any(_is_split(rows[0][0], row) for row in rows[1:9])  # as a name and its version
        return int(not is_title and not _is_first_field(rows[0], rows[1:50]))
    return depth


def _is_first_field(top: Row, body: Sequence[Row]) -> bool:
    """Markdown and templates make a header of any first row, even of "Owner | Ann" above "Status | Draft"."""
    if any(len(row) > 2 for row in body) or _is_only_a_heading(top[1].text) or _PERIOD.fullmatch(top[1].text):
        return False
    fields = sum(row[0].text[0].isupper() and _is_only_a_heading(row[0].text) for row in body)
    return bool(_FIGURE.match(top[1].text)) or (2 * fields >= len(body) and not _names_a_column(top[1]))


def is_marked(row: Row) -> bool:
    """The corner may be a plain cell. A header in the first column alone labels its row."""
    beyond = [slot for slot in row if slot.left]
    return (
        bool(beyond) and all(slot.cell.is_header for slot in beyond) and (row[0].cell.is_header or _could_head(row[0]))
    )


def starts_anew(row: Row) -> bool:
    """Whether a row amid the others heads those below it. A total is often marked as a header too."""
    if is_marked(row):
        return all(map(_could_head, row)) and not any(slot.is_repeat for slot in row)
    return len(row) > 1 and row[0].left > 0 and _are_periods(row)


def is_pairs(rows: Sequence[Row]) -> bool:
    """Whether labels and values take turns along the rows, as on a form."""
    labels = [slot for row in rows for slot in row[::2]]
    values = [slot for row in rows for slot in row[1::2]]
    if not any(len(row) > 3 for row in rows) or any(len(row) % 2 for row in rows if len(row) > 1):
        return False
    if all(map(_is_set_off, labels)) and not any(map(_is_set_off, values)):
        return True
    later = [slot for row in rows for slot in row[2::2]]
    are_labels = all(map(_names_a_column, later)) or 4 * sum(map(_names_a_column, labels)) >= 3 * len(labels)
    return are_labels and not any(_names_a_column(slot) for slot in rows[0][1::2])


def _looks_like_header(top: Row, body: Sequence[Row]) -> bool:
    beyond = [slot for slot in top if slot.left]
    below = [slot for row in body for slot in row if slot.left]
    if not beyond or not below:
        return False
    if not top[0].left and _ROW_ID.fullmatch(top[0].text) and any(_ROW_ID.fullmatch(row[0].text) for row in body):
        return False
    if all(slot.cell.is_bold for slot in beyond) and not all(slot.cell.is_bold for slot in below):
        return len(beyond) > 1 or _could_head(beyond[0])
    if not all(map(_could_head, top)) or is_pairs([top, *body]):
        return False
    if top[0].left:  # an empty corner
        return any(not row[0].left for row in body) or any(map(_names_a_column, top))
    if max(map(len, (top, *body))) <= 2:
        is_clear = _names_a_column(top[0]) and not any(_names_a_column(row[0]) for row in body)
        return _is_only_a_heading(beyond[0].text) and (is_clear or not set(_words(beyond[0].text)) <= _VALUES_TOO)
    columns = [(head, [slot.text for slot in below if head.left <= slot.left < head.right]) for head in beyond]
    if any(head.text in texts and head.cell.columns == head.cell.rows == 1 for head, texts in columns):
        return any(_is_only_a_heading(head.text) for head in beyond)
    if any(_PERIOD.fullmatch(head.text) and all(map(_PERIOD.fullmatch, texts)) for head, texts in columns if texts):
        return False
    if any(_is_only_a_heading(head.text) for head in beyond) or 2 * sum(map(_names_a_column, top)) > len(top):
        return True
    if all(row[0].cell.is_header for row in (top, *body)):
        return False
    return any(head.cell.columns > 1 for head in beyond) or any(_stands_out(*column) for column in columns)


def _stands_out(head: Slot, texts: list[str]) -> bool:
    """Words above figures, above far longer text, or above a few values that recur."""
    if not texts or (re.search(r"\d", head.text) and not _PERIOD.fullmatch(head.text)):
        return False
    # One "30 days" below "Daily" shows nothing.
    figures = sum(bool(_FIGURE.match(text)) and (len(texts) > 1 or not text[-1].isalpha()) for text in texts)
    are_longer = min(map(len, texts)) > 3 * len(head.text) + 10
    return 3 * figures > 2 * len(texts) or are_longer or 2 * len(set(texts)) <= len(texts) > 3


def _is_split(head: Slot, row: Row) -> bool:
    return sum(head.left <= slot.left < head.right for slot in row) > 1


def _subdivides(above: Row, row: Row, below: Row) -> bool:
    """Whether a row names the columns that a wider heading above it groups."""
    own = [slot for slot in row if not slot.is_repeat]
    if not all(map(_could_head, own)):
        return False
    if own[0].left and _are_periods(own):
        return True
    is_split = any(_is_split(head, own) for head in above[:100])
    is_set_off = all(slot.cell.is_bold for slot in own) and not any(slot.cell.is_bold for slot in below[1:])
    return is_split and (own[0].left > 0 or is_set_off or all(map(_names_a_column, own)))


def _are_periods(row: Row) -> bool:
    return len({slot.text for slot in row}) > 1 and all(_PERIOD.fullmatch(slot.text) for slot in row)


def _could_head(slot: Slot) -> bool:
    text = slot.text
    longest = _MAX_HEADING_CHARS // 3 if text.endswith("?") else _MAX_HEADING_CHARS
    return len(text) <= longest and (not _FIGURE.match(text) or bool(_PERIOD.fullmatch(text)))


def _is_set_off(slot: Slot) -> bool:
    return slot.cell.is_header or slot.cell.is_bold or slot.text.endswith(":")


def _words(text: str) -> list[str]:
    words = re.findall(r"[^\W\d]+", re.sub(r"\([^()]*\)", "", text).lower())
    return [word.removesuffix("s") if word.removesuffix("s") in _HEADING_NOUNS else word for word in words]


def _names_a_column(slot: Slot) -> bool:
    words = _words(slot.text)
    return 0 < len(words) <= 3 and words[-1] in _HEADING_NOUNS


def _is_only_a_heading(text: str) -> bool:
    """No value reads "Monthly fee", though one may read "Fixed fee" or just "Monthly" alone."""
    words = _words(text)
    if re.search(r"\d", text) or not all(word in _HEADING_NOUNS or word in _QUALIFIERS for word in words):
        return False
    return len(words) > 1 or any(word in _HEADING_NOUNS for word in words)

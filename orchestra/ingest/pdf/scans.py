"""Whether a page shows words that its text does not hold."""

from __future__ import annotations

import re

from orchestra.ingest.pdf.pages import Page
from orchestra.ingest.pdf.words import LOST

_STAMP_CHARS = 100
_LOGO_SHARE = 0.05  # of a page
_OUTLINED_LETTERS = 60
# Glyphs' names and codes, which a font without a character map yields in place of letters.
_NO_LETTER = re.compile(r"(?:/[A-Za-z]{0,5}\d+){3,}|\(cid:\d+\)|[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]+")
_WORDLIKE = re.compile(r"[(\"]?(?=[A-Za-z]*[aeiouyAEIOU])[A-Za-z][a-z]{1,14}[-.,;:)\"]*")
_SAMPLE_CHARS = 600


def is_nonsense(codes: str) -> bool:
    """Of the codes of glyphs that have no letters. Old TeX files use the letters' own codes, and so read well."""
    words = [word for word in codes.split() if len(word) > 2 and not re.fullmatch(r"[-$(]*\d[\d.,%)]*", word)]
    letters = sum(map(len, words))
    return letters >= 12 and sum(len(word) for word in words if _WORDLIKE.fullmatch(word)) < 0.4 * letters


def is_garbage(text: str) -> bool:
    return sum(map(len, _NO_LETTER.findall(text))) > 0.25 * len(text) or _is_shifted(text[:_SAMPLE_CHARS])


def _is_shifted(text: str) -> bool:
    """A wrong character map gives `7KH IHH LV`: Latin letters, but few vowels."""
    letters = re.findall("[A-Za-z]", text)
    if len(letters) < max(100, len(text) / 2):
        return False
    return (
        len(re.findall("[aeiouyAEIOUY]", text)) < 0.2 * len(letters)
        and len(re.findall("[a-z]", text)) < len(letters) / 4
    )


def drop_garbage(pages: list[Page]) -> list[str]:
    """Where one font of a page is unreadable. Returns what the user must be told."""
    told = []
    for page in pages:
        kept = [run for run in page.runs if run.text.isascii() or len(run.text) < 4 or not is_garbage(run.text)]
        if len(kept) < len(page.runs):
            page.runs = kept
            told.append(f"part of page {page.number} is in a font that does not say what its letters are")
        elif any(LOST in run.text for run in kept):
            told.append(f"page {page.number} has signs that the file does not name; each is shown as {LOST}")
    return told


def has_unread_picture(page: Page) -> bool:
    """One too large for a logo. Text on top of a picture makes it a background, or a scan that has had OCR."""
    return any(
        (box.right - box.left) * (box.bottom - box.top) > _LOGO_SHARE * page.width * page.height
        and not any(box.left <= run.left <= box.right and box.top <= run.top <= box.bottom for run in page.runs)
        for box in page.pictures
    )


def is_scan(page: Page) -> bool:
    """Garbage; or a picture, or letters in outline, with at most a typed page number or stamp."""
    text = "".join(run.text for run in page.runs)
    if is_garbage(text):
        return True
    covered = sum((box.right - box.left) * (box.bottom - box.top) for box in page.pictures)
    share = covered / max(1, page.width * page.height)
    if sum(map(str.isalpha, text[:_STAMP_CHARS])) < 10 and len(text) < 20:
        return share > 0.02 or page.curves > _OUTLINED_LETTERS
    inner = sum(len(run.text) for run in page.runs if not page.in_margin(run))
    return inner < _STAMP_CHARS and (share > 0.25 or page.curves > 5 * _OUTLINED_LETTERS)

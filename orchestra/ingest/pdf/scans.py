"""Whether a page shows words that its text does not hold."""

from __future__ import annotations

import re

from orchestra.ingest.pdf.pages import Page

_STAMP_CHARS = 200
_OUTLINED_LETTERS = 60
# Glyphs' names and codes, which a font without a character map yields in place of letters.
_NO_LETTER = re.compile(r"(?:/[A-Za-z]{0,5}\d+){3,}|\(cid:\d+\)|[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]+")


def is_garbage(text: str) -> bool:
    return sum(map(len, _NO_LETTER.findall(text))) > 0.25 * len(text)


def is_scan(page: Page) -> bool:
    """Garbage; or a picture, or letters in outline, with at most a typed page number or stamp."""
    text = "".join(run.text for run in page.runs)
    if is_garbage(text):
        return True
    covered = sum((box.right - box.left) * (box.bottom - box.top) for box in page.pictures)
    share = covered / max(1, page.width * page.height)
    if sum(map(str.isalpha, text[:_STAMP_CHARS])) < 10 and len(text) < 20:
        return share > 0.02 or page.curves > _OUTLINED_LETTERS
    return len(text) < _STAMP_CHARS and (share > 0.3 or page.curves > 5 * _OUTLINED_LETTERS)

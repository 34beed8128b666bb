"""Words joined into runs, with what is raised or lowered kept apart from the figure beside it."""

from __future__ import annotations

import math
import re
import unicodedata

from orchestra.ingest.pdf.glyphs import SPACE, Style, Word
from orchestra.ingest.pdf.pages import Box, Run
from orchestra.ingest.pdf.words import RIGHT_TO_LEFT, is_backwards, with_ligatures

WIDE_GAP = 0.8  # of the type's size, as are the next two
ASCENT, DESCENT = 0.8, 0.2
_ODD = re.compile("[\x00-\x1f\u200b\ud800-\uf8ff\ufb00-\uffff\u2f00-\u2fdf]")
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fdf]+")
_PLAIN = {2: "-", 0x200B: "", 0xFEFF: ""}
# Symbol and Wingdings keep their signs in the private area.
_PLAIN |= dict(zip(b"\xb7\xa7\xd8\x76\xa8\x6f\x71\xfe\xfd\x78\xfc\xfb", "••••☐☐☐☑☒☒✓✗", strict=True))
_PLAIN = {code + 0xF000 if 2 < code < 256 else code: sign for code, sign in _PLAIN.items()}
_NOT_A_MARK = re.compile(r"(st|nd|rd|th|er|re|e|[®™©°$€£*†‡])\W*$")


def runs_of(words: list[Word], origin: Box, uprights: list[Box]) -> list[Run]:
    """A run ends at a wide gap, at another line, or at an upright rule."""
    runs: list[Run] = []
    line: list[Word] = []
    start = end = 0.0
    main = Style(0, math.inf, 0, False, False)
    for word in words:
        _, left, right, style, _ = word
        size = style.size if style.size > main.size else main.size
        gap = left - end
        if gap < -0.5 * size and line and RIGHT_TO_LEFT.search("".join(each[0] for each in (*line, word))):
            gap = max(start - right, 0)
        if (
            -0.5 * size <= gap < WIDE_GAP * size
            and (style is main or abs(style.baseline - main.baseline) < 0.6 * size)
            and size < 2.2 * min(style.size, main.size)
            and not (uprights and gap > 0.35 * size and _ruled(end, left, style.baseline, origin, uprights))
        ):
            line.append(word)
            if right > end:
                end = right
            if left < start:
                start = left
            if style.size > 1.1 * main.size:
                main = style
        else:
            if line:
                runs.append(_run(line, start, end, main, origin))
            line, start, end, main = [word], left, right, style
    return [*runs, _run(line, start, end, main, origin)] if line else runs


def _ruled(left: float, right: float, baseline: float, origin: Box, uprights: list[Box]) -> bool:
    left, right, y = left - origin.left, right - origin.left, baseline - origin.top - 2
    return any(left <= rule.left <= right and rule.top < y < rule.bottom for rule in uprights)


def _run(words: list[Word], left: float, right: float, main: Style, origin: Box) -> Run:
    _, baseline, size, bold, italic, _ = main
    text, end, level = "", left, 0
    gaps = []
    for letters, start, stop, style, spaced in words:
        was, level = level, 0
        if style is not main:
            if (style.bold != bold or style.italic != italic) and any(map(str.isalnum, letters)):
                bold, italic = bold and style.bold, italic and style.italic
            rise = (baseline - style.baseline) / size
            level = 1 if rise > 0.15 else -1 if rise < -0.08 and style.size < 0.9 * size else 0
        if text:
            apart = start - end > SPACE * size
            if level == 1 and was != 1 and len(letters) < 12 and not _NOT_A_MARK.match(letters):
                text += " ^" if apart else "^"
            elif level == -1 and not was and not apart and text[-1].isdigit():
                text += "_"
            elif apart or (spaced and level == was) or (was == 1 and not level and letters[0].isalnum()):
                if start - end > 0.4 * size:
                    gaps.append((text.count(" "), end - origin.left, start - origin.left))
                text += " "
        text += letters
        end = stop
    if not text.isascii() and RIGHT_TO_LEFT.search(text):
        text, gaps = _from_the_right(words, size), []
    if not (text.isascii() and text.isprintable()) and _ODD.search(text):
        text = text.translate(_PLAIN).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = with_ligatures(_PRESENTATION_FORMS.sub(lambda form: unicodedata.normalize("NFKC", form[0]), text))
    x, y = origin.left, baseline - origin.top
    box = left - x, y - ASCENT * size, right - x, y + DESCENT * size
    return Run(text.strip(), *box, size, bold, italic, tuple(gaps))


def _from_the_right(words: list[Word], size: float) -> str:
    """The words in the order in which they are read, by where they stand."""
    backwards = is_backwards("".join(word[0] for word in words))
    stretches: list[list[Word]] = []
    against = False
    for word in sorted(words, key=lambda word: word[1], reverse=backwards):
        was, against = against, any(map(str.isalpha, word[0])) and bool(RIGHT_TO_LEFT.search(word[0])) != backwards
        if was and against:
            stretches[-1].insert(0, word)
        else:
            stretches.append([word])
    text, last = "", None
    for word in (word for stretch in stretches for word in stretch):
        touches = last is None or max(word[1] - last[2], last[1] - word[2]) < SPACE * size
        text, last = text + ("" if touches else " ") + word[0], word
    return text

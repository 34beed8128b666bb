"""The words of a page, from PDFium, joined into runs. Calls into PDFium are the cost, so they are made by the word."""

from __future__ import annotations

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from orchestra.ingest.pdf.pages import Box, Run
from orchestra.ingest.pdf.words import LOST, RIGHT_TO_LEFT, is_backwards, with_ligatures

WIDE_GAP = 0.8  # of the type's size, as are the next three
_SPACE = 0.15
ASCENT, DESCENT = 0.8, 0.2
SLANTED = 4  # in place of a number of quarter turns

_STAND_IN = re.compile("[\ufffe\x02\x00]")  # for a hyphen that ends a line, or for a glyph without a letter
_WORD = re.compile("[^\\s\x02]+\x02?|\x02")
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi(?!um)|-bd|^(\w{6}\+)?(cm|sf)(ss)?bx", re.IGNORECASE)
_ITALIC = re.compile(rb"ital|obli|-it\b|^(\w{6}\+)?(cm|sf)(bx)?ti", re.IGNORECASE)
_BACKWARDS_WORD = re.compile(rf"[.,:;!?]*{RIGHT_TO_LEFT.pattern}+(?<!\d)[.,:;!?]*")
_REVERSED_LAM_ALEF = re.compile("([\u0622\u0623\u0625\u0627])\u0644")  # one glyph, of two letters
_FORCE_BOLD, _SLOPED = 1 << 18, 1 << 6  # among a font's flags
_ODD = re.compile("[\x00-\x1f\u200b\ud800-\uf8ff\ufb00-\uffff\u2f00-\u2fdf]")
_PRESENTATION_FORMS = re.compile("[\ufb00-\ufdff\ufe70-\ufefc\u2f00-\u2fdf]+")
_PLAIN = {2: "-", 0x200B: "", 0xFEFF: ""}
# Symbol and Wingdings keep their signs in the private area.
_PLAIN |= dict(zip(b"\xb7\xa7\xd8\x76\xa8\x6f\x71\xfe\xfd\x78\xfc\xfb", "••••☐☐☐☑☒☒✓✗", strict=True))
_PLAIN = {code + 0xF000 if 2 < code < 256 else code: sign for code, sign in _PLAIN.items()}
_NOT_A_MARK = re.compile(r"(st|nd|rd|th|er|re|e|[®™©°$€£*†‡])\W*$")


def unchecked(function: Any, result: Any = ctypes.c_int) -> Any:
    """The function without ctypes' conversion of its arguments, which takes longer than the call."""
    return ctypes.cast(function, ctypes.CFUNCTYPE(result))


_object_at = unchecked(pdfium.FPDFText_GetTextObject, ctypes.c_void_p)
_box_at = unchecked(pdfium.FPDFText_GetLooseCharBox)
_matrix_at = unchecked(pdfium.FPDFText_GetMatrix)
_size_at = unchecked(pdfium.FPDFText_GetFontSize, ctypes.c_double)
_code_at = unchecked(pdfium.FPDFText_GetUnicode)
_is_unmapped = unchecked(pdfium.FPDFText_HasUnicodeMapError)
_is_hyphen = unchecked(pdfium.FPDFText_IsHyphen)
_is_generated = unchecked(pdfium.FPDFText_IsGenerated)
_font_of = unchecked(pdfium.FPDFTextObj_GetFont, ctypes.c_void_p)


class Style(NamedTuple):
    turns: int
    baseline: float
    size: float
    bold: bool
    italic: bool
    unmapped: bool = False  # its font does not say which letters its glyphs are


Word = tuple[str, float, float, Style, bool]  # text, left, right, style, and whether a space comes before it


def turned(left: float, bottom: float, right: float, top: float, turns: int) -> Box:
    """From PDF's axes to those of text that is turned so often: x along the line, y down the page."""
    if turns == 1:
        return Box(bottom, left, top, right)
    if turns == 2:
        return Box(-right, bottom, -left, top)
    if turns == 3:
        return Box(-top, -right, -bottom, -left)
    return Box(left, -top, right, -bottom)


class Glyphs:
    def __init__(self, text_page: Any) -> None:
        self._page = text_page
        self._styles: dict[int, Style] = {}
        self._faces: dict[int, tuple[bool, bool]] = {}
        self._six = (ctypes.c_float * 6)()

    def words(self) -> Iterator[Word]:
        page, styles, box, text = self._page, self._styles, self._six, self._text()
        end, reached, has_backwards = -1, -math.inf, not text.isascii() and RIGHT_TO_LEFT.search(text)
        for match in _WORD.finditer(text):
            spaced = match.start() != end
            start, end = match.span()
            first = _object_at(page, start)
            style = styles.get(first) or self._style(first, start)
            if end - start > 1 and _object_at(page, end - 1) != first:
                parts = self._parts(start, end)
            else:
                parts = [(start, end, style)]
            for begin, stop, style in parts:
                _box_at(page, begin, box)
                left, top, right, bottom = box[:4]
                _box_at(page, stop - 1, box)
                if style.turns or box[0] < left:
                    area = min(left, box[0]), min(bottom, box[3]), max(right, box[2]), max(top, box[1])
                    left, _, right, _ = turned(*area, style.turns)
                else:
                    right = box[2]
                if spaced and abs(left - reached) < 0.12 * style.size and _is_generated(page, begin - 1) == 1:
                    spaced = False  # PDFium took kerning for a space
                letters = text[begin:stop]
                if has_backwards and not style.turns and _BACKWARDS_WORD.fullmatch(letters):
                    letters, left, right = self._backwards(letters, begin)
                yield letters, left, right, style, spaced
                spaced, reached = False, right

    def _backwards(self, letters: str, start: int) -> tuple[str, float, float]:
        """Programs disagree on the order in which to draw a Hebrew or Arabic word, so its letters' places decide."""
        placed = []
        for at, letter in enumerate(letters, start):
            _box_at(self._page, at, self._six)
            placed.append((self._six[0], self._six[2], letter))
        placed.sort(key=lambda glyph: -glyph[0] - glyph[1])
        glyphs = ("".join(letter for *_, letter in same) for _, same in groupby(placed, key=lambda glyph: glyph[:2]))
        word = "".join(_REVERSED_LAM_ALEF.sub("\u0644\\1", glyph) for glyph in glyphs)
        return word, min(glyph[0] for glyph in placed), max(glyph[1] for glyph in placed)

    def _text(self) -> str:
        """A character for each of PDFium's."""
        count = max(0, pdfium.FPDFText_CountChars(self._page))
        units = (ctypes.c_ushort * (2 * count + 1))()
        written = pdfium.FPDFText_GetText(self._page, 0, count, units)
        text = bytes(units)[: 2 * max(0, written - 1)].decode("utf-16-le", "surrogatepass")
        if len(text) != count:
            text = "".join(chr(min(_code_at(self._page, at) & 0x1FFFFF, 0x10FFFF)) for at in range(count))
        return _STAND_IN.sub(lambda sign: "\x02" if _is_hyphen(self._page, sign.start()) == 1 else LOST, text)

    def _parts(self, start: int, end: int) -> list[tuple[int, int, Style]]:
        """A word that was drawn in several steps, cut where its style changes."""
        parts: list[tuple[int, int, Style]] = []
        for at in range(start, end):
            drawn = _object_at(self._page, at)
            style = self._styles.get(drawn) or self._style(drawn, at)
            parts.append((parts.pop()[0] if parts and parts[-1][2] == style else at, at + 1, style))
        return parts

    def _style(self, drawn: int, at: int) -> Style:
        _matrix_at(self._page, at, self._six)
        a, b, c, d, x, y = self._six[:]
        size = _size_at(self._page, at)
        if a > 0 and not b and size > 0:
            turns, baseline, size = 0, -y, size * abs(d)
        else:
            quarters = math.atan2(b * size, a * size) / (math.pi / 2)
            turns = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.06 else SLANTED
            baseline, size = turned(x, y, x, y, turns).top, abs(size) * math.hypot(c, d)
        if not 2 < size < 500:  # a Type 3 font has a scale of its own
            _box_at(self._page, at, self._six)
            size = max(2.0, abs(self._six[1] - self._six[3]))
        font = _font_of(ctypes.c_void_p(drawn))
        bold, italic = self._faces.get(font) or self._face(font)
        style = self._styles[drawn] = Style(turns, baseline, size, bold, italic, _is_unmapped(self._page, at) == 1)
        return style

    def _face(self, address: int) -> tuple[bool, bool]:
        font, name = ctypes.cast(address, pdfium.FPDF_FONT), ctypes.create_string_buffer(256)
        pdfium.FPDFFont_GetBaseFontName(font, name, len(name))
        flags = max(0, pdfium.FPDFFont_GetFlags(font))
        bold, italic = _BOLD.search(name.value) or flags & _FORCE_BOLD, _ITALIC.search(name.value) or flags & _SLOPED
        face = self._faces[address] = bool(bold), bool(italic)
        return face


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
            apart = start - end > _SPACE * size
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
    if _ODD.search(text):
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
        touches = last is None or max(word[1] - last[2], last[1] - word[2]) < _SPACE * size
        text, last = text + ("" if touches else " ") + word[0], word
    return text

"""The words of a page, from PDFium. Calls into it are the cost, so they are made by the line or the word."""

from __future__ import annotations

import ctypes
import math
import re
from itertools import groupby
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from orchestra.ingest.pdf.pages import Box
from orchestra.ingest.pdf.words import LOST, RIGHT_TO_LEFT

SPACE = 0.15  # of the type's size
SLANTED = 4  # in place of a number of quarter turns

_STAND_IN = re.compile("[\ufffe\x02\x00]")  # for a hyphen that ends a line, or for a glyph without a letter
_WORD = re.compile("[^\\s\x02]+\x02?|\x02")
_LINE = re.compile("[^\\s](?:[^\r\n\x02]*[^\\s])?")
_BOLD = re.compile(rb"bold|black|heavy|demi|-medi(?!um)|-bd|^(\w{6}\+)?(cm|sf)(ss)?bx", re.IGNORECASE)
_ITALIC = re.compile(rb"ital|obli|-it\b|^(\w{6}\+)?(cm|sf)(bx)?ti", re.IGNORECASE)
_BACKWARDS_WORD = re.compile(rf"[.,:;!?]*{RIGHT_TO_LEFT.pattern}+(?<!\d)[.,:;!?]*")
_REVERSED_LAM_ALEF = re.compile("([\u0622\u0623\u0625\u0627])\u0644")  # one glyph, of two letters
_FORCE_BOLD, _SLOPED = 1 << 18, 1 << 6  # among a font's flags


def unchecked(function: Any, result: Any = ctypes.c_int, *arguments: Any) -> Any:
    """The function without the checks of its pointers' types or the release of the GIL, which outlast the call."""
    return ctypes.cast(function, ctypes.PYFUNCTYPE(result, *arguments))


_object_at = unchecked(pdfium.FPDFText_GetTextObject, ctypes.c_void_p)
_box_at = unchecked(pdfium.FPDFText_GetLooseCharBox)
_matrix_at = unchecked(pdfium.FPDFText_GetMatrix)
_size_at = unchecked(pdfium.FPDFText_GetFontSize, ctypes.c_double)
_code_at = unchecked(pdfium.FPDFText_GetUnicode)
_is_unmapped = unchecked(pdfium.FPDFText_HasUnicodeMapError)
_is_hyphen = unchecked(pdfium.FPDFText_IsHyphen)
_is_generated = unchecked(pdfium.FPDFText_IsGenerated)
_font_of = unchecked(pdfium.FPDFTextObj_GetFont, ctypes.c_void_p, ctypes.c_void_p)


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


class _Widths(dict[str, float]):
    """Of a font's letters, at a size of 1."""

    def __init__(self, font: int) -> None:
        self._font = ctypes.cast(font, pdfium.FPDF_FONT)

    def __missing__(self, letter: str) -> float:
        width = ctypes.c_float()
        pdfium.FPDFFont_GetGlyphWidth(self._font, ord(letter), 1, width)
        return self.setdefault(letter, width.value)


class Glyphs:
    def __init__(self, text_page: Any) -> None:
        self._page = ctypes.byref(text_page.contents)
        self._styles: dict[int, Style] = {}  # by the address of what draws the text
        self._alike: dict[tuple[float, ...], Style] = {}
        self._faces: dict[int, tuple[bool, bool]] = {}
        self._widths: dict[int, _Widths] = {}
        self._six = (ctypes.c_float * 6)()
        self._into = ctypes.byref(self._six)

    def words(self) -> list[Word]:
        """A plain line counts as one word."""
        text = self._text()
        has_backwards = not text.isascii() and bool(RIGHT_TO_LEFT.search(text))
        words: list[Word] = []
        for line in _LINE.finditer(text):
            if not has_backwards and (whole := self._plain_line(line[0], *line.span())):
                words.append(whole)
            else:
                self._add_words(words, text, *line.span(), has_backwards)
        return words

    def _plain_line(self, line: str, start: int, end: int) -> Word | None:
        """One that is drawn in one step, and is as wide as its letters are, hides no gap."""
        page, box, into = self._page, self._six, self._into
        if "  " in line or (drawn := _object_at(page, start)) != _object_at(page, end - 1) or not drawn:
            return None
        style, font = self._styles.get(drawn) or self._style(drawn, start), _font_of(drawn)
        if font not in self._widths:
            self._widths[font] = _Widths(font)
        _box_at(page, start, into)
        left = box[0]
        _box_at(page, end - 1, into)
        excess = (box[2] - left) / style.size - sum(map(self._widths[font].__getitem__, line))
        return (line, left, box[2], style, False) if abs(excess) < SPACE and not style.turns else None

    def _add_words(self, words: list[Word], text: str, line_start: int, line_end: int, has_backwards: bool) -> None:
        page, styles, box, into = self._page, self._styles, self._six, self._into
        reached = -math.inf
        for match in _WORD.finditer(text, line_start, line_end):
            start, end = match.span()
            first = _object_at(page, start)
            style = styles.get(first) or self._style(first, start)
            if _object_at(page, end - 1) == first or self._is_level(match[0], start, style):
                parts = [(start, end, style)]
            else:
                parts = self._parts(start, end)
            for begin, stop, style in parts:
                _box_at(page, begin, into)
                left, top, right, bottom = box[:4]
                _box_at(page, stop - 1, into)
                if style.turns or box[0] < left:
                    area = min(left, box[0]), min(bottom, box[3]), max(right, box[2]), max(top, box[1])
                    left, _, right, _ = turned(*area, style.turns)
                else:
                    right = box[2]
                kerned = abs(left - reached) < 0.12 * style.size and self._is_kerning(text, begin - 1, style)
                letters = text[begin:stop]
                if has_backwards and not style.turns and _BACKWARDS_WORD.fullmatch(letters):
                    letters, left, right = self._backwards(letters, begin)
                # On a page of tall, narrow columns it can end a line at each letter, so only a gap shows a space there.
                words.append((letters, left, right, style, line_start < begin == start and not kerned))
                reached = right

    def _is_kerning(self, text: str, at: int, style: Style) -> bool:
        """Of a very narrow space, which PDFium may have made up. An italic or an f overhangs a real one."""
        return not style.italic and "f" not in text[at - 1 : at + 2] and _is_generated(self._page, at) == 1

    def _is_level(self, word: str, start: int, style: Style) -> bool:
        """Whether nothing in it is raised or lowered. Among letters alone, only the last is ever a mark."""
        end, matrix = start + len(word), self._six
        for at in range(end - 1 if word.isalpha() else start + 1, end):
            _matrix_at(self._page, at, self._into)
            if matrix[5] != -style.baseline:
                return False
        return True

    def _backwards(self, letters: str, start: int) -> tuple[str, float, float]:
        """Programs disagree on the order in which to draw a Hebrew or Arabic word, so its letters' places decide."""
        placed = []
        for at, letter in enumerate(letters, start):
            _box_at(self._page, at, self._into)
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
        _matrix_at(self._page, at, self._into)
        a, b, c, d, x, y = self._six[:]
        size, font = _size_at(self._page, at), _font_of(drawn)
        key = a, b, c, d, x if b else 0, y, size, font
        if key not in self._alike:
            self._alike[key] = self._new_style(at, size, font)
        style = self._styles[drawn] = self._alike[key]
        return style

    def _new_style(self, at: int, size: float, font: int) -> Style:
        a, b, c, d, x, y = self._six[:]
        if a > 0 and not b and size > 0:
            turns, baseline, size = 0, -y, size * abs(d)
        else:
            quarters = math.atan2(b * size, a * size) / (math.pi / 2)
            turns = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.06 else SLANTED
            baseline, size = turned(x, y, x, y, turns).top, abs(size) * math.hypot(c, d)
        if not 2 < size < 500:  # a Type 3 font has a scale of its own
            _box_at(self._page, at, self._into)
            size = max(2.0, abs(self._six[1] - self._six[3]))
        bold, italic = self._faces.get(font) or self._face(font)
        return Style(turns, baseline, size, bold, italic, _is_unmapped(self._page, at) == 1)

    def _face(self, address: int) -> tuple[bool, bool]:
        font, name = ctypes.cast(address, pdfium.FPDF_FONT), ctypes.create_string_buffer(256)
        pdfium.FPDFFont_GetBaseFontName(font, name, len(name))
        flags = max(0, pdfium.FPDFFont_GetFlags(font))
        bold, italic = _BOLD.search(name.value) or flags & _FORCE_BOLD, _ITALIC.search(name.value) or flags & _SLOPED
        face = self._faces[address] = bool(bold), bool(italic)
        return face

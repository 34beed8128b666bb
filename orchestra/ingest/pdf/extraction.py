"""A page of PDFium's to a page of plain values."""

from __future__ import annotations

import ctypes
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise, repeat
from typing import Any

import pypdfium2.raw as pdfium
from pypdfium2 import PdfMatrix

from orchestra.ingest.pdf.fields import add_fields
from orchestra.ingest.pdf.glyphs import SLANTED, Glyphs, turned, unchecked
from orchestra.ingest.pdf.pages import Box, Page
from orchestra.ingest.pdf.runs import runs_of
from orchestra.ingest.pdf.scans import is_nonsense

_RULE_WIDTH = 3.0
_OBJECT = pdfium.FPDF_PAGEOBJECT._type_
_MAX_BULLETS = 100
_MAX_SEGMENTS = 2000

_page_object = unchecked(pdfium.FPDFPage_GetObject, ctypes.c_void_p)
_form_object = unchecked(pdfium.FPDFFormObj_GetObject, ctypes.c_void_p)
_type_of = unchecked(pdfium.FPDFPageObj_GetType, ctypes.c_int, ctypes.c_void_p)
_bounds_of = unchecked(pdfium.FPDFPageObj_GetBounds)


def extract(source: Any, number: int) -> Page:
    source.set_rotation(0)  # the direction of the text says which way is up
    with closing(source.get_textpage()) as text_page:
        words = Glyphs(text_page.raw).words()
    unmapped = " ".join(word[0] for word in words if word[3].unmapped)
    if is_nonsense(unmapped):
        words = [("\ufffd" * len(word[0]), *word[1:]) if word[3].unmapped else word for word in words]
    directions: Counter[int] = Counter()
    for word in words:
        directions[word[3].turns] += len(word[0])
    turns = max(directions, key=lambda turns: (turns != SLANTED, directions[turns]), default=0)
    left, bottom, right, top = source.get_bbox()
    frame = turned(left, bottom, right, top, turns)
    page = Page(number, frame.right - frame.left, frame.bottom - frame.top, [])
    objects = map(_page_object, repeat(source.raw), range(pdfium.FPDFPage_CountObjects(source.raw)))
    drawing = _Drawing(page, frame, turns)
    drawing.add(objects, None)
    uprights = [rule for rule in page.rules if rule.bottom - rule.top > _RULE_WIDTH]
    for direction in directions:
        own = [word for word in words if word[3].turns == direction] if len(directions) > 1 else words
        if direction == turns != SLANTED:
            page.runs = [run for run in runs_of(own, frame, uprights) if run.text]
        else:
            page.asides.append(" ".join(run.text for run in runs_of(own, frame, [])))
    _add_bullets(page, drawing.dots[:_MAX_BULLETS])
    add_fields(page, source, drawing.placed)
    return page


def _add_bullets(page: Page, dots: list[Box]) -> None:
    """A browser draws a list's bullets as shapes."""
    for dot in dots:
        for at, run in enumerate(page.runs):
            if run.top < dot.top < dot.bottom < run.bottom and 0 < run.left - dot.right < 1.2 * run.size:
                page.runs[at] = run._replace(text=f"• {run.text}", left=dot.left, gaps=())


class _Drawing:
    """Adds to a page what is on it besides text."""

    def __init__(self, page: Page, frame: Box, turns: int) -> None:
        self._page, self._frame, self._turns = page, frame, turns
        self.dots: list[Box] = []
        self._edges = [ctypes.c_float() for _ in range(4)]
        self._pointers = [ctypes.byref(edge) for edge in self._edges]

    def add(self, addresses: Iterator[int], outer: Any) -> None:
        for address in addresses:
            if (kind := _type_of(address)) == pdfium.FPDF_PAGEOBJ_TEXT:
                continue
            drawn = ctypes.byref(_OBJECT.from_address(address))
            if kind == pdfium.FPDF_PAGEOBJ_PATH:
                self._path(drawn, outer)
            elif kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                self._page.pictures.append(self._bounds(drawn, outer))
            elif kind == pdfium.FPDF_PAGEOBJ_FORM:
                count = pdfium.FPDFFormObj_CountObjects(drawn)
                self.add(map(_form_object, repeat(drawn), range(count)), _matrix(drawn, outer))

    def _path(self, path: Any, outer: Any) -> None:
        box = self._bounds(path, outer)
        width, height = box.right - box.left, box.bottom - box.top
        if 2 < width < 7 and abs(width - height) < 0.5 and pdfium.FPDFPath_CountSegments(path) > 8:
            self.dots.append(box)
            return
        if _is_thin(box):
            self._page.rules.append(box)
            return
        filled, stroked, count = ctypes.c_int(), ctypes.c_int(), pdfium.FPDFPath_CountSegments(path)
        pdfium.FPDFPath_GetDrawMode(path, filled, stroked)
        if count <= 5 and not stroked.value:
            self._page.shades.append(box)
        elif count > _MAX_SEGMENTS or not (figures := _figures(path, count, _matrix(path, outer))):
            self._page.curves += 1 + count // 30
        elif stroked.value:
            sides = (self._around(side) for points in figures for side in pairwise(points))
            self._page.rules += filter(_is_thin, sides)
        else:
            for area in map(self._around, figures):
                (self._page.rules if _is_thin(area) else self._page.shades).append(area)

    def _bounds(self, drawn: Any, outer: Any) -> Box:
        _bounds_of(drawn, *self._pointers)
        edges = [edge.value for edge in self._edges]
        return self.placed(*(outer.on_rect(*edges) if outer else edges))

    def _around(self, points: Any) -> Box:
        xs, ys = zip(*points, strict=True)
        return self.placed(min(xs), min(ys), max(xs), max(ys))

    def placed(self, left: float, bottom: float, right: float, top: float) -> Box:
        box, (x, y, _, _) = turned(left, bottom, right, top, self._turns), self._frame
        return Box(box.left - x, box.top - y, box.right - x, box.bottom - y)


def _is_thin(box: Box) -> bool:
    return box.right - box.left <= _RULE_WIDTH or box.bottom - box.top <= _RULE_WIDTH


def _matrix(drawn: Any, outer: Any) -> Any:
    own = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(drawn, own)
    return PdfMatrix.from_raw(own).multiply(outer) if outer else PdfMatrix.from_raw(own)


def _figures(path: Any, count: int, matrix: Any) -> list[list[tuple[float, float]]]:
    """The corners of each figure in a path; none if it has a curve."""
    figures: list[list[tuple[float, float]]] = []
    x, y = ctypes.c_float(), ctypes.c_float()
    for at in range(count):
        segment = pdfium.FPDFPath_GetPathSegment(path, at)
        kind = pdfium.FPDFPathSegment_GetType(segment)
        if kind == pdfium.FPDF_SEGMENT_BEZIERTO:
            return []
        if kind == pdfium.FPDF_SEGMENT_MOVETO or not figures:
            figures.append([])
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        figures[-1].append(matrix.on_point(x.value, y.value))
    return figures

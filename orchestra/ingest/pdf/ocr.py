"""Scanned pages, read by Tesseract where it is installed."""

from __future__ import annotations

import math
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from statistics import mean, median
from typing import Any, NamedTuple
from xml.etree import ElementTree

from orchestra.errors import InputError
from orchestra.ingest.document import one_line
from orchestra.ingest.limits import clock
from orchestra.ingest.pdf.pages import Page, Run

SECONDS_PER_PAGE = 120
_DPI, _MAX_PIXELS, _MAX_SIDE = 300, 25_000_000, 30_000
_LEAST_CONFIDENCE = 60  # of 100; below it a page is a picture, handwriting, or in another language
_ASCENT, _DESCENT, _WIDE_GAP = 0.8, 0.2, 1.2  # of the type's size


class OcrError(Exception):
    """Tesseract failed on a page, and might not the next time."""


class _Word(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    size: float
    line: int
    confidence: float


def is_installed() -> bool:
    return shutil.which("tesseract") is not None


def check_language(language: str) -> None:
    if not is_installed():
        raise InputError("--ocr-language needs Tesseract, which is not installed")
    listing = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True, check=False).stdout
    known = [name for name in listing.splitlines()[1:] if name != "osd"]
    if missing := [name for name in language.split("+") if name not in known]:
        raise InputError(f"Tesseract has no language {missing[0]!r}; it has {', '.join(known) or 'none'}")


def read_scan(source: Any, page: Page, language: str | None) -> bool:
    """Puts the words that a page of PDFium's shows in place of `page`'s own. False if none can be made out."""
    width, height = source.get_size()
    scale = min(_DPI / 72, math.sqrt(_MAX_PIXELS / max(1, width * height)), _MAX_SIDE / max(1, width, height))
    for rotation in (0, 90, 180, 270):
        words = list(_words(_recognised(_image(source, scale, rotation), scale, language), scale))
        if not words:
            break
        if mean(word.confidence for word in words for _ in word.text) >= _LEAST_CONFIDENCE:
            page.width, page.height = (height, width) if rotation % 180 else (width, height)
            page.runs, page.by_ocr = list(_runs(words)), True
            page.rules, page.shades, page.pictures, page.asides = [], [], [], []
            return True
    return False


def _image(source: Any, scale: float, rotation: int) -> bytes:
    """In the PGM format, which is a header and a byte for each pixel."""
    with closing(source.render(scale=scale, rotation=rotation, grayscale=True)) as bitmap:
        pixels, width, stride = bytes(bitmap.buffer), bitmap.width, bitmap.stride
        rows = (pixels[start : start + width] for start in range(0, stride * bitmap.height, stride))
        return b"P5 %d %d 255\n" % (width, bitmap.height) + b"".join(rows)


def _recognised(image: bytes, scale: float, language: str | None) -> ElementTree.Element:
    """As hOCR, the one output that gives each line's baseline and size."""
    command = ["tesseract", "stdin", "stdout", "--dpi", str(max(70, round(72 * scale))), "-l", language or "eng"]
    command += ["-c", "tessedit_create_hocr=1"]
    try:
        with clock.paused(at_most=SECONDS_PER_PAGE + 10):
            done = subprocess.run(command, input=image, capture_output=True, timeout=SECONDS_PER_PAGE, check=True)
        return ElementTree.fromstring(done.stdout)
    except subprocess.TimeoutExpired:
        raise OcrError(f"OCR took more than {SECONDS_PER_PAGE} s") from None
    except subprocess.CalledProcessError as error:
        raise OcrError(f"Tesseract failed: {one_line(error.stderr.decode(errors='replace'))[:200]}") from None
    except (OSError, ElementTree.ParseError) as error:
        raise OcrError(f"Tesseract failed: {error}") from None


def _words(hocr: ElementTree.Element, scale: float) -> Iterator[_Word]:
    lines = (element for element in hocr.iter() if "x_size" in element.get("title", ""))
    for number, line in enumerate(lines):
        facts = _facts(line)
        (start, top, end, bottom), (slope, offset) = facts["bbox"], facts.get("baseline", (0, 0))
        baseline, size = (bottom + offset + slope * (end - start) / 2) / scale, max(2, facts["x_size"][0] / scale)
        # Text that lies on its side is read with the page turned, so that its lines stand in order.
        sideways = "textangle" in facts or (len(line) > 1 and bottom - top > end - start)
        for word in line:
            if text := "".join(word.itertext()).strip():
                own = _facts(word)
                confidence = 0 if sideways else own["x_wconf"][0]
                yield _Word(text, own["bbox"][0] / scale, own["bbox"][2] / scale, baseline, size, number, confidence)


def _facts(element: ElementTree.Element) -> dict[str, list[float]]:
    """From a title such as `bbox 1 2 3 4; x_size 40`."""
    facts = (fact.split() for fact in element.attrib["title"].split(";"))
    return {name: [float(value) for value in values] for name, *values in facts}


def _runs(words: list[_Word]) -> Iterator[Run]:
    """A measured size wavers from line to line, so only a clear difference from the page's usual one counts."""
    usual = median(word.size for word in words for _ in word.text)
    for _, line in groupby(words, key=lambda word: word.line):
        first, *rest = line
        size = round(usual if 0.75 < first.size / usual < 1.25 else first.size)
        top, bottom = first.baseline - _ASCENT * size, first.baseline + _DESCENT * size
        run = Run(first.text, first.left, top, first.right, bottom, size)
        for word in rest:
            if max(word.left - run.right, run.left - word.right) > _WIDE_GAP * size:
                yield run
                run = Run(word.text, word.left, top, word.right, bottom, size)
            else:
                left, right = min(run.left, word.left), max(run.right, word.right)
                run = run._replace(text=f"{run.text} {word.text}", left=left, right=right)
        yield run

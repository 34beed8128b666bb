"""What was filled in on a page: form fields, and text typed over it. Each value joins its label's run."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2.raw as pdfium

from orchestra.ingest.document import one_line
from orchestra.ingest.pdf.pages import Box, Page, Run

_TICKED = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_CHOSEN = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)
_UNSEEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_BOXES = "☐☒"


def add_fields(page: Page, source: Any, placed: Callable[[float, float, float, float], Box]) -> None:
    filled = []
    for at in range(pdfium.FPDFPage_GetAnnotCount(source.raw)):
        annotation = pdfium.FPDFPage_GetAnnot(source.raw, at)
        if value := _value(annotation, source.formenv):
            area = pdfium.FS_RECTF()
            pdfium.FPDFAnnot_GetRect(annotation, area)
            (left, right), (bottom, top) = sorted((area.left, area.right)), sorted((area.bottom, area.top))
            filled.append((placed(left, bottom, right, top), value))
        pdfium.FPDFPage_CloseAnnot(annotation)
    labels = dict(enumerate(page.runs))
    for box, value in filled:
        _attach(page, labels, box, value)


def _value(annotation: Any, form: Any) -> str:
    kind = pdfium.FPDFAnnot_GetSubtype(annotation)
    if pdfium.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
        return ""
    if kind == pdfium.FPDF_ANNOT_FREETEXT:
        return _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if kind != pdfium.FPDF_ANNOT_WIDGET:
        return ""
    field = pdfium.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    if field < 0:  # the file's list of fields has lost it, as when pages are merged
        state = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"AS")
        return _BOXES[state != "Off"] if state else _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"V")
    if field in _TICKED:
        return _BOXES[bool(pdfium.FPDFAnnot_IsChecked(form, annotation))]
    if field == pdfium.FPDF_FORMFIELD_TEXTFIELD:
        secret = pdfium.FPDFAnnot_GetFormFieldFlags(form, annotation) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD
        return "" if secret else _string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)
    if field not in _CHOSEN:
        return ""
    options = range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
    chosen = [at for at in options if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, at)]
    shown = ", ".join(_string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, at) for at in chosen)
    return shown or _string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def _string(function: Any, *arguments: Any) -> str:
    size = function(*arguments, None, 0)
    units = (ctypes.c_ushort * (size // 2 + 1))()
    function(*arguments, units, size)
    return one_line(bytes(units).decode("utf-16-le", "replace"))


def _attach(page: Page, labels: dict[int, Run], box: Box, value: str) -> None:
    """A check box's label is looked for just after it; any other's just before it, or else above it."""
    beside = {at: run for at, run in labels.items() if box.top - 2 < (run.top + run.bottom) / 2 < box.bottom + 2}
    after = [(run.left - box.right, at) for at, run in beside.items() if -3 < run.left - box.right < 1.5 * run.size]
    before = [(box.left - run.right, at) for at, run in beside.items() if run.left < box.left - 3]
    above = [
        (box.top - run.bottom, at)
        for at, run in labels.items()
        if -3 < box.top - run.bottom < run.size and abs(run.left - box.left) < run.size
    ]
    ticked = value in _BOXES
    if ticked and after and not (before and 0 <= min(before)[0] < min(after)[0]):
        run = labels.pop(at := min(after)[1])
        page.runs[at] = run._replace(text=f"{value} {run.text}", left=box.left, gaps=())
    elif not ticked and (near := above or before) and not _in_grid(page, box, before):
        at = min(before if before and min(before)[0] < 30 else near)[1]
        run = labels.pop(at)
        label = run.text.rstrip("_.: ")
        page.runs[at] = run._replace(text=f"{label}{' ' if label.endswith('?') else ': '}{value}", bold=False, gaps=())
    else:
        line = next(iter(beside.values()), Run("", 0, box.top, 0, box.top + 10, 10))
        page.runs.append(Run(value, box.left, line.top, box.right, line.bottom, line.size))


def _in_grid(page: Page, box: Box, before: list[tuple[float, int]]) -> bool:
    """A field in a table's cell stays there, to get both its row's label and its column's heading."""
    middle = (box.top + box.bottom) / 2
    start = page.runs[min(before)[1]].left if before else box.left
    return any(rule.top < middle < rule.bottom and start - 20 < rule.left < start for rule in page.rules) and bool(
        before
    )

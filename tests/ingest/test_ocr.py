import io

import pypdfium2
import pytest

from orchestra.ingest.pdf import ocr
from tests.support.cluster import need

TYPED = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <<>> stream
BT /F 12 Tf 14 TL 30 120 Td (Customer data is deleted within) Tj (45 days of the end of the contract.) ' ET
endstream endobj
trailer <</Root 1 0 R>>
"""
SENTENCE = "Customer data is deleted within 45 days of the end of the contract."


def typed_then_scanned(rotation=0, blank=False):
    pdf, data = pypdfium2.PdfDocument(TYPED.replace(b"Customer data", b"Every backup")), io.BytesIO()
    bitmap = pypdfium2.PdfDocument(TYPED)[0].render(scale=3, rotation=rotation)
    if blank:
        bitmap.fill_rect((255, 255, 255, 255), 0, 0, bitmap.width, bitmap.height)
    page, image = pdf.new_page(bitmap.width / 3, bitmap.height / 3), pypdfium2.PdfImage.new(pdf)
    image.set_bitmap(bitmap)
    image.set_matrix(pypdfium2.PdfMatrix().scale(*page.get_size()))
    page.insert_obj(image)
    page.gen_content()
    pdf.save(data)
    return {"a.pdf": data.getvalue()}


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_scan_is_read_and_marked_whichever_way_up(passages, capsys, rotation):
    need("tesseract")
    typed, scanned = passages(typed_then_scanned(rotation), "--ocr-language", "eng")
    assert (typed.location, scanned.location, scanned.text) == ("a.pdf, page 1", "a.pdf, page 2 (OCR)", SENTENCE)
    assert "a.pdf: page 2 read by OCR" in capsys.readouterr().err


@pytest.mark.parametrize("reason", ["a scan needs OCR", "OCR made out no text", "OCR took more", "Tesseract failed"])
def test_an_unread_page_is_named(passages, capsys, monkeypatch, tmp_path, reason):
    need("tesseract")
    if reason == "a scan needs OCR":
        monkeypatch.setenv("PATH", str(tmp_path))
    elif reason == "OCR took more":
        monkeypatch.setattr(ocr, "SECONDS_PER_PAGE", 0.001)
    elif reason == "Tesseract failed":
        monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    assert [item.location for item in passages(typed_then_scanned(blank=True))] == ["a.pdf, page 1"]
    assert f"a.pdf: page 2 not read: {reason}" in capsys.readouterr().err


def test_a_language_that_is_not_installed_is_refused(ingest, capsys):
    need("tesseract")
    assert ingest({"a.md": "Hello."}, "--ocr-language", "eng+elvish") is None
    assert "no language 'elvish'" in capsys.readouterr().err

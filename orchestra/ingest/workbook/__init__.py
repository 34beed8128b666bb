"""A workbook as a document."""

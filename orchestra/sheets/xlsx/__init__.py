"""XLSX workbooks, read and patched straight on their XML."""

"""PDF files. A PDF holds only glyphs at positions, so its lines, paragraphs, headings and tables are inferred."""

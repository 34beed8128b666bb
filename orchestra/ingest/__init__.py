"""From documents to a scenario. `formats.py` lists the reader of each format, and `reading.py` runs them.

It reads files, and calls no model.
"""

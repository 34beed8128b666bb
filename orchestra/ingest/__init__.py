"""From documents to a scenario. `building.py` lists the reader of each format.

It reads files, and calls no model.
"""

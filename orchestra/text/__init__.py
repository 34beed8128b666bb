"""Words, sentences, numbers and dates, however they are written.

Pure functions of text, which import nothing else of Orchestra's.
"""

"""From replies to one answer: fusion, fields, scores, reasons for review, and what to refine.

Pure functions of the replies.
"""

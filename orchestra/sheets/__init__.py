"""Question files in, result files out, and the reading and patching of workbooks.

It knows rows and cells, and nothing of how a question is answered.
"""

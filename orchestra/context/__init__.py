"""What a model is sent: the context tree, and the words of every prompt (`prompt.py`).

It does no I/O. A change of wording changes the cache's keys.
"""

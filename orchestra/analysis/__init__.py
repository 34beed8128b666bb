"""Finished runs as evaluations, episodes and rebuilt prompts.

It reads what `answering` produced, and calls no model or tool.
"""

"""From a question to a plan of sub-tasks within its budget.

It searches the knowledge base, and calls no model itself.
"""

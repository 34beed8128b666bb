"""The knowledge base: its index, and the ranking of records for a query.

The only package that searches. It calls no provider.
"""

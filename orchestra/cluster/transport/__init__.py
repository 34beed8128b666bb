"""Celery's configuration, the canvas of a round, and every use of Celery's internals.

A message carries only ids, and may be lost or repeated: the ledger is the truth.
"""

"""A worker's collector: it sends deferred calls to providers' batch APIs, and settles their results.

The calls wait in the ledger (`ledger/desks.py`). `providers.batches` speaks the vendors' protocols.
"""

"""The controller: admits questions, plans them, sends their rounds, and recovers lost work.

It keeps no state outside the ledger, so several controllers can run. It calls no model.
"""

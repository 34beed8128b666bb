"""Flower, with tabs and metrics from the ledger, behind one guard."""

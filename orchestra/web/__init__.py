"""The dashboard: Flower, with tabs for batches and providers.

An entry point, like `cli`. It reads and steers the cluster through `cluster`, and calls no model.
"""

"""The dashboard: Flower, with tabs for batches and providers, and a page to review answers.

An entry point, like `cli`. It reads and steers the cluster through `cluster`, and calls no model.
"""

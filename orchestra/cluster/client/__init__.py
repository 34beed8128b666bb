"""Submits batches, steers them, and reads their status and rows.

It runs in the user's process, needs only Redis, and calls no model.
"""

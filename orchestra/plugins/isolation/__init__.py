"""Runs users' tools outside a worker, where they can be killed.

`runner` decides where a call runs and whose fault a failure is, `process` is the worker's handle on one tool process,
`server` is what runs inside that, and `line` joins the two.
"""

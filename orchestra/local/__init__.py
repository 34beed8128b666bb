"""Orchestra on one machine: `Orchestrator`, which answers in one process, and the private cluster in `.orchestra/`.

It may start processes and write to the current folder. Nothing in `cluster` knows that it is private.
"""

"""One sub-task: its evidence, its turns with a model and tools, and the check of the reply.

The only part of `answering` that runs users' code.
"""

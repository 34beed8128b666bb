"""Users' tools, hooks and scaffolds, and their loading.

It defines them; `answering/subtask` runs them.
"""

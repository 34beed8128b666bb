"""How a question is answered. `pipeline.py` joins its three phases: `planning`, `subtask` and `synthesis`.

One process and the cluster both run this code. It reaches a model only through a `Caller`, and never Redis.
"""

"""A model call on a worker: the gate before it, the settlement after it, and every retry and failover.

The cap, the cache, pacing and cooldowns are decided here. `providers` makes the call and names its error.
"""

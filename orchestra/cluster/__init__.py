"""All that knows Redis or Celery. Each Lua script is beside its caller.

    client, scheduling, calling    submit and read; admit and recover; the gate and the call
    transport                      Celery
    ledger                         the stored state

It decides when and where a step runs. What the step does is in `answering`.
"""

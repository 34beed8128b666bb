"""The state in Redis: the connection, each question's transitions, and a view of the whole.

`common.lua` describes every key. Nothing here knows Celery.
"""

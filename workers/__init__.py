"""What runs inside a Celery worker: its two tasks, and its start.

It may import any part of `orchestra`, which names the tasks by string and never imports this.
"""

"""What runs inside a Celery process. `orchestra worker` and `orchestra flower` start it as `python -m workers`."""

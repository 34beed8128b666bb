"""Everything that knows Redis or Celery."""

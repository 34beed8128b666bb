"""The Celery application of a worker or of Flower."""

from __future__ import annotations

from typing import Any

from celery import signals

from orchestra.cluster.canvas import make_app
from orchestra.cluster.launch import ProcessSettings

settings = ProcessSettings.from_environment()
app = make_app(settings.redis_url)


@signals.setup_logging.connect  # type: ignore[untyped-decorator]
def keep_our_logging(**_: Any) -> None:
    """That this has a receiver stops Celery from setting up its own."""

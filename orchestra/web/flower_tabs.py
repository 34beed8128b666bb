"""What Flower's own tabs need in order to work here: our additions to its templates, and the queues from the ledger."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from flower.api.tasks import GetQueueLengths
from flower.views.broker import BrokerView
from tornado import template, web

from orchestra.cluster.client.status import known_providers
from orchestra.cluster.ledger.spec import SYNTHESIS_QUEUE
from orchestra.cluster.ledger.store import Store
from orchestra.cluster.ledger.view import ClusterView
from orchestra.errors import ClusterError

OURS = Path(__file__).parent / "templates"
FLOWER_TABS = '<ul class="app-nav navbar-nav">'
SCRIPTS = "{% block extra_scripts %}"
# The guard forbids inline scripts, so static/flower-tabs.js sets this variable.
INLINE_SCRIPT = re.compile(r"<script[^>]*>\s*var autorefresh = [^<]*</script>")


class Templates(template.Loader):
    """Our templates beside Flower's, with our styles, script and tabs put into its pages."""

    def _create_template(self, name: str) -> template.Template:
        ours = OURS / name
        source = (ours if ours.exists() else Path(self.root, name)).read_text("utf-8")
        if name == "base.html":
            source = source.replace("</head>", '<link rel="stylesheet" href="/assets/dashboard.css"></head>')
            source = source.replace(SCRIPTS, '<script src="/assets/flower-tabs.js"></script>' + SCRIPTS)
        elif name == "navbar.html":
            source = source.replace(FLOWER_TABS, FLOWER_TABS + '{% include "tabs.html" %}')
        elif name == "workers.html":
            source = INLINE_SCRIPT.sub("", source)
        return template.Template(source, name=name, loader=self)


def read_queues(store: Store) -> list[dict[str, Any]]:
    """Those that a worker serves or an unfinished batch needs."""
    view = ClusterView.read(store)
    served = {queue for member in view.members for queue in member.queues}
    names = sorted({SYNTHESIS_QUEUE, *served, *map(view.queue_for, known_providers(view))})
    lengths = {name: store.redis.llen(name) for name in names}
    return [
        {"name": name, "messages": length, "messages_ready": length, "consumers": len(view.serving(name))}
        for name, length in lengths.items()
    ]


class QueueLengths:
    """Stands in for Flower's own Redis client, which would read the URL in another way."""

    application: Any

    def get_broker(self) -> QueueLengths:
        return self

    async def queues(self, names: list[str]) -> Any:
        """Flower's `names` are only those of the workers that were up when it started."""
        try:
            return await self.application.reader.run(read_queues)
        except ClusterError as error:
            raise web.HTTPError(503, "%s", error) from None


class BrokerPage(QueueLengths, BrokerView):  # type: ignore[misc]
    pass


class QueuesApi(QueueLengths, GetQueueLengths):  # type: ignore[misc]
    pass

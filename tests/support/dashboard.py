"""A real `orchestra flower`, and plain HTTP to it."""

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from tests.support.cluster import free_port
from tests.support.waiting import wait_for


class Dashboard:
    def __init__(self, site, *options, env=None, auth=None, command="flower"):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = site.start(command, "--port", self.port, *options, env=env)
        log = self.process.log if command == "flower" else site.folder / ".orchestra/logs/flower.log"
        wait_for(lambda: (log.exists() and "is ready" in log.read_text()) or self.process.poll() is not None, "Flower")
        assert self.process.poll() is None, self.process.log.read_text()
        self.http = httpx2.Client(base_url=self.url, auth=auth, trust_env=False, timeout=60)

    def celery_pages(self):
        """The text of Flower's own pages about the broker and the workers, once a worker has replied to it."""
        wait_for(lambda: "broker_url" in self.http.get("/api/workers?refresh=1").text, "a worker's settings")
        assert self.http.get("/api/queues/length").json()["active_queues"]
        return "".join(self.http.get(path).raise_for_status().text for path in ("/api/workers", "/workers", "/broker"))

    def metrics(self):
        """Our samples, as {(name, *label values): value}."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return {
            (sample.name, *sample.labels.values()): sample.value
            for family in families
            for sample in family.samples
            if sample.name.startswith("orchestra_")
        }

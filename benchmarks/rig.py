"""A cluster and simulated providers on loopback, and ways to measure them. It reads Linux's /proc."""

import json
import os
import sys
import tempfile
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

from orchestra.cluster.ledger.store import key
from tests.support.cluster import Cluster
from tests.support.waiting import wait_for

ROOT = Path(__file__).resolve().parents[1]
LONGEST_RUN_S = 3600
ONE_THREAD = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # idle BLAS threads spin, and would count as CPU


class Rig(Cluster):
    """Its processes run the code in `checkout`."""

    def __init__(self, folder, checkout):
        super().__init__(folder)
        del self.env["ORCHESTRA_LEASE_S"]
        self.checkout = Path(checkout).resolve()
        self.env["PYTHONPATH"] = str(self.checkout)

    def simulate(self, latency_s):
        """Start providers `a` and `b`, in a process of their own."""
        behaviour = {"latency_s": latency_s, "sigma": 0.2, "keep_prompts": False}
        arguments = json.dumps({"a": behaviour, "b": behaviour}), "--seconds", LONGEST_RUN_S
        command = sys.executable, "-m", "tests.support.provider_sim", *arguments
        self.simulator = self.spawn(*command, env={"PYTHONPATH": str(ROOT)})
        wait_for(lambda: self.simulator.log.read_text().endswith("\n"), "the simulator")
        self.simulator_url = self.simulator.log.read_text().strip()
        prices = {"input_usd_per_mtok": 1, "output_usd_per_mtok": 4}
        bases = {name: f"{self.simulator_url}/{name}/v1" for name in "ab"}
        self.use_providers(*({"name": n, "model": f"openai/sim-{n}", "api_base": bases[n]} | prices for n in bases))

    def submit(self, asked, scenario=None, **options):
        if self.checkout == ROOT:
            return super().submit(asked, scenario, **options)
        # Older processes cannot read a batch that newer code has stored.
        return self.client.batch(self.run("submit", *self.write_inputs(asked, scenario)).stdout.strip())

    def calls(self):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.simulator_url}/calls") as reply:
            return json.load(reply)

    def redis_bytes(self):
        return self.redis.info("memory")["used_memory"]

    def forget_replies(self):
        for name in self.redis.scan_iter(key("cache", "*"), count=1000):
            self.redis.delete(name)

    def work(self, scenario, questions):
        """Answer a batch. Returns the calls that the providers saw."""
        earlier = len(self.calls())
        rows = self.submit(questions, scenario).wait(LONGEST_RUN_S)["rows"]
        assert rows["answered"] >= 0.98 * len(questions), rows
        return self.calls()[earlier:]


@contextmanager
def rig(checkout=ROOT):
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder), checkout)) as made:
        yield made


def steady_rate(times):
    """Events a second, without the first fifth and the last tenth, in which a run starts and winds down."""
    middle = sorted(times)[len(times) // 5 : len(times) * 9 // 10]
    return (len(middle) - 1) / (middle[-1] - middle[0])


def cpu_s(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024

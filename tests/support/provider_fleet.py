"""One cluster that holds many simulated providers, so that each test has some with no history."""

from collections import defaultdict
from contextlib import closing, contextmanager

from orchestra.providers.config import ProviderConfig
from tests.support.cluster import Cluster, depots
from tests.support.provider_sim import ProviderSim


class Fleet:
    def __init__(self, cluster, sim, entries):
        self.cluster = cluster
        self.sim = sim
        self.entries = entries

    def submit(self, names, asked, *, pinned=False, edit=lambda scenario: None, **options):
        """A batch on the named providers, which prefers the first."""
        scenario = depots(pinned=pinned)
        scenario.profiles[0] = scenario.profiles[0].model_copy(update={"provider": names[0]})
        edit(scenario)
        configs = [ProviderConfig(**self.entries[name]) for name in names]
        return self.cluster.client.submit(scenario, asked, providers=configs, **options)

    def set(self, names, **changes):
        for name in names:
            self.sim.set(name, **changes)

    def calls(self, *names):
        return [call for call in self.sim.calls if call.provider in names]

    def paid(self, *names):
        return [call for call in self.calls(*names) if call.status == 200]

    def bill(self, *names):
        return sum(call.input_tokens + 4 * call.output_tokens for call in self.paid(*names)) / 1e6

    def health(self, name):
        return self.cluster.provider(name)


@contextmanager
def launch_fleet(folder, plain, special, slots=16):
    """Two workers that hold the `plain` names, and the `special` ones with their fields."""
    fields = defaultdict(dict, special)
    with ProviderSim() as sim, closing(Cluster(folder)) as cluster:
        entries = {name: sim.config(name, **fields[name]) for name in (*plain, *special)}
        cluster.use_providers(*entries.values())
        cluster.launch(workers=2, slots=slots)
        yield Fleet(cluster, sim, entries)

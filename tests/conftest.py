import os
from contextlib import closing

import pytest

from tests.support.cluster import Cluster, Site
from tests.support.provider_sim import ProviderSim

os.environ["ORCHESTRA_DOCUMENT_CACHE"] = "off"  # it would be in the home folder
os.environ["ORCHESTRA_EMBEDDER"] = "off"  # the tests of the model turn it on


@pytest.fixture
def sim():
    with ProviderSim() as simulator:
        yield simulator


@pytest.fixture
def site(tmp_path):
    """An empty folder to run commands in."""
    with closing(Site(tmp_path)) as made:
        yield made


@pytest.fixture
def cluster(tmp_path):
    """A site with a Redis. `launch` adds a controller and workers."""
    with closing(Cluster(tmp_path)) as made:
        yield made


@pytest.fixture
def paid_cluster(cluster, sim):
    """A cluster whose providers `a` and `b` are simulated."""
    cluster.use_providers(sim.config("a"), sim.config("b"))
    return cluster

"""The manifests, without a cluster: against Kubernetes' schemas, and with their commands run as processes."""

import copy
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from orchestra.cli import build_parser
from orchestra.providers.room import CEILING, timeout_for
from tests.support.cluster import kill

ROOT = Path(__file__).parents[2]
BASE = ROOT / "deploy/kubernetes"
VERSION = "1.34"


def resources_of(folder):
    listed = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    return [resource for name in listed for resource in yaml.safe_load_all((folder / name).read_text())]


RESOURCES = resources_of(BASE) + resources_of(BASE / "redis")
WORKLOADS = {each["metadata"]["name"]: each["spec"] for each in RESOURCES if "template" in each["spec"]}


def pod(name):
    return WORKLOADS[f"orchestra-{name}"]["template"]["spec"]


def container(name):
    return pod(name)["containers"][0]


def test_every_manifest_fits_the_schemas_of_kubernetes():
    for resource in RESOURCES:
        assert kubernetes_validate.validate(resource, VERSION, strict=True) == VERSION

    misspelt = copy.deepcopy(RESOURCES[0])
    misspelt["spec"]["template"]["spec"]["terminationGracePeriod"] = 1
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(misspelt, VERSION, strict=True)


def test_the_manifests_agree_with_each_other_and_with_the_code():
    for workload in WORKLOADS.values():
        assert workload["selector"]["matchLabels"] == workload["template"]["metadata"]["labels"]
    for service in (each for each in RESOURCES if each["kind"] == "Service"):
        template = WORKLOADS[service["metadata"]["name"]]["template"]
        assert service["spec"]["selector"] == template["metadata"]["labels"]
        assert service["spec"]["ports"][0]["targetPort"] == template["spec"]["containers"][0]["ports"][0]["name"]
    for name in ("controller", "worker", "dashboard"):
        assert build_parser().parse_args(container(name)["args"]).run
    assert [name for name in WORKLOADS if "orchestra-keys" in str(WORKLOADS[name])] == ["orchestra-worker"]
    assert pod("worker")["terminationGracePeriodSeconds"] > timeout_for(CEILING)

    (autoscaler,) = (each["spec"] for each in RESOURCES if each["kind"] == "HorizontalPodAutoscaler")
    assert "replicas" not in WORKLOADS[autoscaler["scaleTargetRef"]["name"]]
    assert f"\n{autoscaler['metrics'][0]['external']['metric']['name']} " in (ROOT / "docs/dashboard.md").read_text()


def test_the_probes_restart_a_silent_worker_but_not_one_that_waits_for_redis(cluster):
    def passes(name, probe):
        _, *arguments = container(name)[probe]["exec"]["command"]
        return cluster.start(*arguments).wait(60) == 0

    cluster.start(*container("controller")["args"])
    cluster.await_members(0)
    assert passes("controller", "readinessProbe") and passes("controller", "livenessProbe")
    assert not passes("worker", "readinessProbe") and not passes("worker", "livenessProbe")

    cluster.start(*container("worker")["args"], env={"ORCHESTRA_PROVIDERS": str(BASE / "providers.yaml")})
    cluster.await_members(1)
    assert passes("worker", "readinessProbe") and passes("worker", "livenessProbe")

    kill(cluster.server)
    assert not passes("worker", "readinessProbe") and passes("worker", "livenessProbe")

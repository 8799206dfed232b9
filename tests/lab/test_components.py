"""A run starts only the components that its cases need."""

import pytest

from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.errors import UsageError
from harness.lab import PARTS
from harness.lab.needs import components_for
from harness.lab.supervisor.components import start_order
from tests.lab.kubectl import Kubectl, eventually, manifest, pod

CASES = {spec.id: spec for spec in load_catalog([paths.CASES])}
STANDARD = {"dra", "kserve", "kueue", "storage", "trainer"}


@pytest.mark.parametrize(
    ("case", "add_ons"),
    [
        ("C3", {"storage", "trainer"}),
        ("C7", {"storage"}),
        ("C12", {"storage", "kueue", "trainer"}),
        ("C20", {"storage", "kueue", "trainer", "torch"}),
        ("C23", {"storage", "kueue", "kserve"}),
    ],
)
def test_a_case_gets_what_it_needs_or_prefers_and_no_more(case, add_ons):
    order = start_order(components_for([CASES[case]]))
    assert (list(order.parts), set(order.add_ons)) == (["cluster"], add_ons)


def test_nothing_slow_to_build_comes_unasked():
    assert set(start_order(["cluster"]).add_ons) == set(start_order(PARTS).add_ons) == STANDARD
    assert set(components_for(list(CASES.values()), on_demand=False)) <= STANDARD | set(PARTS)


def test_a_number_of_nodes_past_the_limit_is_refused(mlconform):
    ran = mlconform("lab", "up", "--nodes", "17")
    assert ran.code == 2 and "from 0 to 16" in ran.output


@pytest.mark.full
def test_a_bare_control_plane_takes_its_settings_and_later_add_ons(own_lab):
    settings = {"kueue": {"featureGates": {"PartialAdmission": False}, "manageJobsWithoutQueueName": True}}
    with own_lab.use(["kueue"], nodes=0, residents=False, settings=settings):
        kubectl = Kubectl(own_lab)
        assert not kubectl.get("nodes,clusterqueues")["items"] and not own_lab.started("trainer")
        with pytest.raises(UsageError, match="already runs with 0 nodes"):
            own_lab.up(["kueue"], nodes=1)
        with own_lab.use(["trainer"]):
            job = {"name": "node", "template": {"spec": {"template": {"spec": pod("one")["spec"]}}}}
            kubectl.apply(manifest("jobset.x-k8s.io/v1alpha2", "JobSet", "late", replicatedJobs=[job]))
            eventually(lambda: kubectl.get("workloads")["items"])
            kubectl("delete", "jobset", "late")
            eventually(lambda: not kubectl.get("workloads,jobs")["items"])


@pytest.mark.full
@pytest.mark.lab
def test_a_third_node_runs_pods(own_lab):
    with own_lab.use(["storage"], nodes=3):
        kubectl = Kubectl(own_lab)
        assert kubectl.output_of(pod("third", "echo", "here", nodeName="node-3")) == "here"

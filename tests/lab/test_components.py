"""A cluster takes the nodes, settings and add-ons that it is asked for."""

import pytest

from harness.core.errors import UsageError
from tests.lab.kubectl import Kubectl, eventually, manifest, pod


def test_a_number_of_nodes_past_the_limit_is_refused(mlconform):
    ran = mlconform("lab", "up", "--nodes", "17")
    assert ran.code == 2, ran.output
    assert "from 0 to 16" in ran.output


@pytest.mark.full
def test_a_bare_control_plane_takes_its_settings_and_later_add_ons(own_lab):
    settings = {"kueue": {"featureGates": {"PartialAdmission": False}, "manageJobsWithoutQueueName": True}}
    with own_lab.use(["kueue"], nodes=0, residents=False, settings=settings):
        kubectl = Kubectl(own_lab)
        assert not kubectl.get("nodes,clusterqueues")["items"]
        assert not own_lab.started("trainer")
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


@pytest.mark.full
@pytest.mark.lab
def test_a_node_that_was_stopped_before_its_first_heartbeat_starts_again(own_lab):
    with own_lab.use(["storage"], nodes=1):
        kubectl = Kubectl(own_lab)
        own_lab.control("cluster", "stop_node", node="node-1")
        kubectl("delete", "lease", "node-1", "--namespace=kube-node-lease", "--ignore-not-found")
        own_lab.control("cluster", "start_node", node="node-1")
        assert kubectl.output_of(pod("again", "echo", "here")) == "here"

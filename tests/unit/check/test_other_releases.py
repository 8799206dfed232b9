"""Listings and replays against staged replies of releases that the lab does not run."""

from contextlib import closing

import pytest

from harness.core.errors import Failure
from harness.core.target.cluster import ClusterSection
from harness.core.target.policy import Deadline
from harness.core.timeline import Timeline
from harness.kube.api.client import KubeError
from harness.kube.case.observer import Observer
from harness.kube.operator import routes_for
from harness.queues.model import kinds
from harness.queues.model.configuration import KueueConfig
from harness.queues.model.setup import QueueSetup
from harness.queues.reading.listing import list_objects
from harness.queues.replay.copy import QueueCopy
from harness.queues.replay.decisions import LiveWorkload, wait_decided
from harness.queues.replay.stage import ReplayStage
from harness.queues.rules.capacity import starved_queues
from tests.check.setups import GPU, groups

GROUP = "kueue.x-k8s.io"


class OldKueue:
    """Kueue 0.12's API: Cohort is only in v1alpha1. A queue that owns nothing borrows from one."""

    last_outage, last_failed_call = 0, ""

    def __init__(self, cohorts_status=None):
        self.cohorts_status = cohorts_status
        specs = {
            ("v1alpha1", "Cohort"): {"parent": "top", "resourceGroups": groups({"gpu": {GPU: 8}})},
            ("v1beta1", "ClusterQueue"): {"cohort": "a", "resourceGroups": groups({"gpu": {GPU: 0}})},
        }
        self.replies = {
            "/apis": {
                "groups": [{"name": GROUP, "versions": [{"version": v} for v in ("v1beta1", "v1alpha1")]}]
            }
        }
        for (version, kind), spec in specs.items():
            resource = {"name": f"{kind.lower()}s", "kind": kind, "namespaced": False}
            self.replies[f"/apis/{GROUP}/{version}"] = {"resources": [resource]}
            self.replies[f"/apis/{GROUP}/{version}/{resource['name']}"] = [
                {"metadata": {"name": "a"}, "spec": spec}
            ]

    def impatient(self):
        return self

    def get(self, path):
        return self.replies.get(path)

    def send(self, _, path):
        return self.replies[path]

    def items(self, path, **_):
        status = 404 if path not in self.replies else path.endswith("cohorts") and self.cohorts_status
        if status:
            raise KubeError(f"GET {path}", status, "refused")
        return self.replies[path]


def setup_on(server):
    routes = routes_for(ClusterSection.model_construct(), server)
    wanted = dict.fromkeys((kinds.CLUSTER_QUEUE, kinds.COHORT, kinds.TOPOLOGY), "")
    return QueueSetup(list_objects(server, routes, wanted, [kinds.CLUSTER_QUEUE]), KueueConfig(None))


@pytest.fixture
def stage():
    """What is created on it is kept in `stage.client.made`."""
    server, moment = OldKueue(), Deadline("admit", 0.01)
    server.made = []
    routes = routes_for(ClusterSection.model_construct(), server)
    with closing(Observer(server, Timeline())) as observer:
        yield ReplayStage(
            server,
            routes,
            observer,
            "ml",
            "copy-",
            "",
            lambda *made: server.made.append(made),
            moment,
            moment,
        )


def test_a_cohort_is_read_in_the_version_that_has_it():
    setup = setup_on(OldKueue())
    assert [one.name for one in setup.queues["a"].upwards()] == ["a", "a", "top"]
    assert list(starved_queues(setup)) == []


def test_and_is_copied_in_that_version(stage):
    QueueCopy(setup_on(stage.client), stage).make()
    ((version, _, _, spec),) = (one for one in stage.client.made if one[1] == kinds.COHORT)
    assert version == f"{GROUP}/v1alpha1"
    assert spec["parent"].startswith("copy-")


@pytest.mark.parametrize("status", [404, 500])
def test_a_failed_listing_is_not_an_empty_one(status):
    with pytest.raises(KubeError):
        setup_on(OldKueue(status))


def test_cohorts_that_may_not_be_listed_starve_no_queue():
    setup = setup_on(OldKueue(403))
    assert list(setup.inventory.unread) == [kinds.COHORT]
    assert list(starved_queues(setup)) == []


def workload_with(reason, message):
    live, told = (
        LiveWorkload(),
        {"type": "QuotaReserved", "status": "False", "reason": reason, "message": message},
    )
    live.update({"status": {"conditions": [told]}})
    return live


def test_pending_evaluation_is_no_decision(stage):
    pending = workload_with("PendingEvaluation", "Workload is pending evaluation in the scheduling queue")
    refused = workload_with("ExceedsMaxQuota", "insufficient quota")
    assert wait_decided(stage, [pending, refused], "a Workload") == [refused]


def test_a_kueue_that_decides_nothing_is_said_not_to_answer(stage):
    with pytest.raises(Failure, match=r"^Kueue is not answering"):
        wait_decided(stage, [LiveWorkload({"metadata": {}})], "a Workload")

"""What keeps a pod to the nodes that exist."""

from types import SimpleNamespace

import pytest

from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.core.target.extensible import extended
from harness.kube.facts import Facts
from harness.kube.objects import selects
from harness.kube.operators.autoscaling.existing_nodes import on_existing_nodes
from harness.kube.operators.kueue.facts import KueueFacts

DELAY = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
POD = {"containers": [{"name": "node", "image": "python"}]}
LENT = {"namespace": "a", "queues": {"training": "q"}, "kueue": {"may_provision": True}}


def guarded(manifest, served=("karpenter.sh",), provisions=None, **cluster):
    settings = extended(ClusterSection)(context="any", **cluster)
    facts = Facts(served=dict.fromkeys(served, "v1"))
    facts.of(KueueFacts).queue_provisions = provisions
    scope = SimpleNamespace(settings=settings, facts=facts, may_add_nodes=settings.autoscaled)
    return on_existing_nodes(scope, manifest)


def fits(pod, labels):
    terms = pod["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    return any(selects(term, labels) for term in terms)


def test_a_pod_fits_every_working_node_and_none_that_karpenter_plans():
    pod = guarded({"spec": POD})["spec"]
    assert fits(pod, {})
    assert fits(pod, {"karpenter.sh/nodepool": "gpu", "karpenter.sh/initialized": "true"})
    assert not fits(pod, {"karpenter.sh/nodepool": "gpu"})


def test_each_of_a_users_own_terms_still_holds_and_none_lets_a_new_node_in():
    terms = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]} for zone in "ab"]
    once = guarded({"spec": POD | {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}})
    assert [fits(once["spec"], {"zone": zone}) for zone in "abc"] == [True, True, False]
    assert not fits(once["spec"], {"zone": "b", "karpenter.sh/nodepool": "gpu"})
    assert guarded(once) == once


@pytest.mark.parametrize(
    ("manifest", "template"),
    [
        ({"spec": POD}, ()),
        ({"spec": {"predictor": POD}}, ()),
        (
            {"spec": {"jobs": [{"spec": {"template": {"spec": POD}}}]}},
            ("spec", "jobs", 0, "spec", "template"),
        ),
    ],
)
def test_the_delay_is_put_where_the_pod_takes_its_annotations_from(manifest, template):
    assert DELAY in dig(guarded(manifest), *template, "metadata", "annotations")


def test_nothing_is_added_where_it_is_not_needed():
    patch = {"spec": {"overrides": [{"containers": [{"name": "node", "env": []}]}]}}
    assert guarded(patch) == patch
    assert guarded({"spec": POD}, autoscaled=True) == {"spec": POD}
    assert guarded({"spec": POD}, served=())["spec"] == POD


def test_may_provision_lifts_the_delay_only_for_a_queue_that_provisions():
    assert "metadata" not in guarded({"spec": POD}, provisions=True, **LENT)
    assert "metadata" in guarded({"spec": POD}, provisions=False, **LENT)

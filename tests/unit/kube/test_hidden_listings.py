"""A listing that the server refuses is not an empty one."""

from types import SimpleNamespace

import pytest

from harness.core.errors import Missing
from harness.core.target import Target
from harness.kube.api.client import KubeError
from harness.kube.inspection import Inspection
from harness.kube.operator import routes_for
from harness.kube.operators.devices.operator import OPERATOR as DEVICES
from harness.kube.operators.kubernetes import holding, priority
from harness.kube.operators.kueue.blockers import has_default_queue
from harness.kube.operators.prometheus.operator import OPERATOR as PROMETHEUS

SERVED = dict.fromkeys(["", "monitoring.coreos.com", "resource.k8s.io", "scheduling.k8s.io"], "v1")


def refusing(plural, **cluster):
    """An inspection of an empty cluster that refuses whatever has this in its path."""

    def answer(path, empty):
        if plural in path:
            raise KubeError(path, 403, f"{plural} is forbidden: cannot create or read it")
        return empty

    client = SimpleNamespace(
        items=lambda path, **query: answer(path, []),
        get=lambda path: answer(path, None),
        send=lambda method, path, *body, **query: answer(path, {}),
        server_time=lambda: 0,
        guarded_by=lambda guard: client,
    )
    target = Target.model_validate({"cluster": {"context": "any"} | cluster})
    routes = routes_for(target.cluster, served=SERVED | {"kueue.x-k8s.io": "v1beta2"})
    return Inspection(client, target, routes, {}, [])


@pytest.mark.parametrize(("plural", "words"), [("nodes", "HAMi"), ("resourceflavors", "topology-aware")])
def test_what_keeps_production_out_cannot_be_ruled_out(plural, words):
    assert words in holding.refusal(refusing(plural)).evidence
    assert holding.refusal(refusing(plural, accelerator={"may_hold": True})) is None
    assert holding.refusal(refusing("secrets")) is None


def test_hami_is_known_by_its_resources_where_its_nodes_come_on_demand():
    shares = {"resources": {"nvidia.com/gpu": 1, "nvidia.com/gpumem": 1024}}
    assert "HAMi" in holding.refusal(refusing("secrets", autoscaled=True, accelerator=shares)).evidence


def test_a_default_queue_that_cannot_be_looked_for_may_be_there():
    hidden, shown = refusing("localqueues"), refusing("secrets")
    assert has_default_queue(hidden.client, hidden.routes, "team") is None
    assert has_default_queue(shown.client, shown.routes, "team") is False


def test_a_priority_class_of_which_nothing_can_be_seen_is_not_safe():
    assert priority.problem(refusing("/", priority_class="theirs")).why is Missing.UNSAFE


def test_hidden_prometheus_objects_skip_a_case_that_their_selector_could_fail():
    case = SimpleNamespace(creates=["ServiceMonitor"], needs=[])
    assert PROMETHEUS.blocker(refusing("prometheuses"), case).why is Missing.NO_PERMISSION
    assert PROMETHEUS.blocker(refusing("prometheuses", monitoring={"monitor_labels": {}}), case) is None


def test_hidden_resource_slices_are_not_taken_for_a_missing_driver():
    assert DEVICES.probes["driver_versions"](refusing("resourceslices")).why is Missing.NO_PERMISSION

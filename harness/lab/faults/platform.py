"""Faults for the platform's services."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from harness.kube.objects import Object
from harness.lab.cluster.api import kube_object, path_of
from harness.lab.components.karpenter.add_on import CONSOLIDATE_AFTER, POOL, POOL_LIMITS
from harness.lab.faults.cluster.jobs import webhooks_off
from harness.lab.faults.registry import Injection, fault, no_fault
from harness.lab.faults.tools import (
    add,
    admin,
    admission,
    deadlines,
    existing,
    payload_edited,
    remove,
    stopped,
    until,
)
from harness.lab.lab import Lab

_ROUTES = ("gateway.networking.k8s.io", "httproutes")
_BACKENDS = "/spec/rules/0/backendRefs"
_REWEIGHED = "object.spec.rules[0].backendRefs[0].weight == 20"
_HPAS = ("autoscaling", "horizontalpodautoscalers")

no_fault("C60", "Two model servers answer", why="set-up", reason="No gateway is involved yet.")


@fault("C60", "gateway-stopped", step="The route carries requests")
def gateway_stopped(lab: Lab) -> Injection:
    """The gateway's controller is stopped."""
    with stopped(lab, "traefik"):
        yield deadlines(route=30)


@fault("C60", "weights-ignored", step="Requests split 80 to 20")
def weights_ignored(lab: Lab) -> Injection:
    """Admission gives both servers the same weight."""
    with admission(lab, *_ROUTES, add(f"{_BACKENDS}/0/weight", 1), add(f"{_BACKENDS}/1/weight", 1)):
        yield {}


@fault("C60", "header-ignored", step="A header picks the server")
def header_ignored(lab: Lab) -> Injection:
    """Admission drops the rule for the header."""
    with admission(lab, *_ROUTES, remove("/spec/rules/1")):
        yield {}


@fault("C60", "weights-stuck", step="New weights take effect")
def weights_stuck(lab: Lab) -> Injection:
    """Admission puts the first weights back."""
    first = add(f"{_BACKENDS}/0/weight", 80), add(f"{_BACKENDS}/1/weight", 20)
    with admission(lab, *_ROUTES, *first, when=_REWEIGHED, on_update=True):
        yield deadlines(route=30)


@fault("C60", "change-drops-requests", step="No request was dropped meanwhile")
def change_drops_requests(lab: Lab) -> Injection:
    """With the new weights comes a backend that does not exist, and gets one request in fifty."""
    missing = add(f"{_BACKENDS}/-", {"name": "missing", "port": 8080, "weight": 2})
    with admission(
        lab,
        *_ROUTES,
        missing,
        when=f"{_REWEIGHED} && size(object.spec.rules[0].backendRefs) == 2",
        on_update=True,
    ):
        yield {}


@contextmanager
def _adapter_serving(lab: Lab, constant: int) -> Iterator[None]:
    lab.control("prometheus-adapter", "serve", arithmetic=f" * 0 + {constant}")
    try:
        yield
    finally:
        lab.control("prometheus-adapter", "serve")


@fault("C61", "constant-high", step="At rest, the HPA reads the metric and wants one replica")
def constant_high(lab: Lab) -> Injection:
    """The adapter always serves 9."""
    with _adapter_serving(lab, 9):
        yield {}


@fault("C61", "constant-low", step="Waiting requests bring a second replica")
def constant_low(lab: Lab) -> Injection:
    """The adapter always serves 1."""
    with _adapter_serving(lab, 1):
        yield deadlines(rescale=40)


@fault("C61", "never-scales-down", step="It goes when they do")
def never_scales_down(lab: Lab) -> Injection:
    """Admission turns the HPA's scaling down off."""
    with admission(lab, *_HPAS, add("/spec/behavior/scaleDown/selectPolicy", "Disabled")):
        yield deadlines(rescale=40)


no_fault("C62", "A pod finds no free accelerator in the pool", why="set-up", reason="It makes the demand.")


@contextmanager
def _pool_with(lab: Lab, changed: Object, usual: Object) -> Iterator[None]:
    client, pool = admin(lab), path_of("karpenter.sh/v1", "NodePool", name=POOL)
    client.send("PATCH", pool, {"spec": changed})
    try:
        yield
    finally:
        client.send("PATCH", pool, {"spec": usual})
        until(
            "the pool to empty", lambda: not list(client.items(path_of("karpenter.sh/v1", "NodeClaim"))), 180
        )


@fault("C62", "pool-at-its-limit", step="A new node takes it")
def pool_at_its_limit(lab: Lab) -> Injection:
    """The NodePool's limit is no accelerator."""
    with _pool_with(lab, {"limits": dict.fromkeys(POOL_LIMITS, "0")}, {"limits": POOL_LIMITS}):
        yield deadlines(provision=20)


@fault("C62", "pool-never-shrinks", step="The node goes when the pod does")
def pool_never_shrinks(lab: Lab) -> Injection:
    """The NodePool never consolidates."""
    never, usual = ({"disruption": {"consolidateAfter": after}} for after in ("Never", CONSOLIDATE_AFTER))
    with _pool_with(lab, never, usual):
        yield deadlines(node_removal=70)


def _exporter_fault(name: str, step: str, about: str) -> None:
    @fault("C63", name, step=step, about=about)
    def inject(lab: Lab) -> Injection:
        lab.control("device-exporter", "configure", fault=name)
        try:
            yield deadlines(scrape=12)
        finally:
            lab.control("device-exporter", "configure")


_exporter_fault("no-memory", "Each device's use and memory are exported", "The exporter gives only the use.")
_exporter_fault("names-no-pod", "The metrics of the pod's device name the pod", "The exporter names no pod.")
_exporter_fault("frozen", "They rise under load", "The exporter's values never change.")
_exporter_fault("peak-held", "They fall after it", "The exporter keeps the highest value that it has seen.")

no_fault("C64", "A workload exposes a counter", why="set-up", reason="No monitoring system is involved yet.")


@fault("C64", "selector-matches-nothing", step="The monitoring system finds it")
def selector_matches_nothing(lab: Lab) -> Injection:
    """Admission takes away the annotation that the scrape selects."""
    scraped = "has(object.metadata.name) && object.metadata.name.endsWith('-workload')"
    with admission(lab, "", "pods", remove("/metadata/annotations/prometheus.io~1scrape"), when=scraped):
        yield deadlines(scrape=25)


@fault("C64", "stale-page", step="It reports the value that the counter was driven to")
def stale_page(lab: Lab) -> Injection:
    """Every scrape gets the first one's page, as from a cache."""
    for changes in payload_edited(
        "model_server", "def exposition", "@__import__('functools').cache\ndef exposition"
    ):
        yield {**changes, **deadlines(scrape=25)}


def as_if_with_devices(call: str, answer: str) -> Injection:
    """The lab has no device. The target says that it has, and the payload's `call` is replaced by an answer."""
    for changes in payload_edited("surroundings", call, answer):
        yield {**changes, "cluster": {"accelerator": {"counted_only": False}}}


@contextmanager
def drivers_labelled(lab: Lab, key: str, versions: Mapping[str, str]) -> Iterator[None]:
    """Each node advertises the version given for it."""
    client = admin(lab)

    def label(node: str, version: str | None) -> None:
        client.send("PATCH", path_of("v1", "Node", name=node), {"metadata": {"labels": {key: version}}})

    try:
        for node, version in versions.items():
            label(node, version)
        yield
    finally:
        for node in versions:
            label(node, None)


def drivers_advertised(lab: Lab, versions: Mapping[str, str]) -> Injection:
    """Whatever a node advertises, its pods find 580.65.06."""
    with drivers_labelled(lab, "nvidia.com/cuda.driver-version.full", versions):
        yield from as_if_with_devices("**versions()", 'driver="580.65.06", cuda=None, why=None')


def devices_seen(ids: str) -> Injection:
    return as_if_with_devices("ids=device_ids()", f"ids={ids}")


no_fault("C65", "A pod holds one of the node's accelerators", why="set-up", reason="C1 judges that.")
no_fault("C68", "Two pods on one node each hold an accelerator", why="set-up", reason="C1 judges that.")


@fault("C65", "one-node-differs", step="It finds the advertised versions", variants=["node-2"])
def one_node_differs(lab: Lab) -> Injection:
    """One node advertises another version than its pod reports. The pods' answers are made up."""
    return drivers_advertised(lab, {"node-1": "580.65.06", "node-2": "570.172.08"})


@fault("C68", "both-see-every-device", step="Each sees one device")
def both_see_every_device(lab: Lab) -> Injection:
    """Both pods report two devices. Their answers are made up."""
    return devices_seen('["5fd4", "a1b2"]')


@fault("C68", "one-device-for-both", step="They are not the same one")
def one_device_for_both(lab: Lab) -> Injection:
    """Both pods report the same device. Their answers are made up."""
    return devices_seen('["5fd4"]')


def _class_with_handler(lab: Lab, handler: str) -> Injection:
    with existing(lab, kube_object("node.k8s.io/v1", "RuntimeClass", "sandboxed", handler=handler)):
        yield {"cluster": {"sandbox_class": "sandboxed"}}


@fault("C66", "no-such-runtime", step="A pod runs in the sandboxed RuntimeClass")
def no_such_runtime(lab: Lab) -> Injection:
    """The class names a runtime that the nodes lack."""
    for changes in _class_with_handler(lab, "kata"):
        yield {**changes, **deadlines(start=25)}


@fault("C66", "plain-runc", step="Its kernel is not that of a plain pod on the same node")
def plain_runc(lab: Lab) -> Injection:
    """The class maps to plain runc."""
    yield from _class_with_handler(lab, "runc")


fault("C67", "webhook-off", step="Its webhook refuses a job with no runtime")(webhooks_off)


@fault("C67", "jobs-never-start", step="A good job runs")
def jobs_never_start(lab: Lab) -> Injection:
    """Admission keeps every JobSet suspended."""
    with admission(lab, "jobset.x-k8s.io", "jobsets", add("/spec/suspend", True), on_update=True):
        yield deadlines(pod_created=10)


@fault("C67", "controller-stopped", step="When its JobSet is deleted, the job is mended or Failed")
def controller_stopped(lab: Lab) -> Injection:
    """Trainer's controller stops once it has made the JobSet, and is back only for the clean-up."""
    client, over = admin(lab), threading.Event()

    def any_of_the_runs(api_version: str, kind: str) -> bool:
        return any(client.items(path_of(api_version, kind), labelSelector="mlconform.dev/run"))

    def stop_meanwhile() -> None:
        until("a JobSet", lambda: over.is_set() or any_of_the_runs("jobset.x-k8s.io/v1alpha2", "JobSet"), 600)
        with stopped(lab, "trainer"):
            until(
                "the job to go",
                lambda: over.is_set() or not any_of_the_runs("trainer.kubeflow.org/v1alpha1", "TrainJob"),
                600,
            )

    thread = threading.Thread(target=stop_meanwhile)
    thread.start()
    try:
        yield deadlines(admit=10)
    finally:
        over.set()
        thread.join()

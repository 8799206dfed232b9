"""Finds the accelerator exporter, the advertised driver versions, and nodes with two whole devices."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from harness.core.capabilities import Capability, Need, State, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.case.render import quoted
from harness.kube.inspection import Inspection
from harness.kube.objects import Object, label, name_of, namespaced_name
from harness.kube.operator import Grant, Operator
from harness.kube.operators.devices import versions
from harness.kube.operators.devices.facts import DeviceFacts, Exporter, NodeVersions
from harness.kube.operators.devices.keys import DeviceKeys
from harness.kube.operators.devices.readings import EVERY_METRIC
from harness.kube.operators.kubernetes import nodes
from harness.kube.operators.prometheus.keys import MonitoringKeys
from harness.kube.operators.prometheus.operator import api_of

_EXPORTERS = {
    9400: re.compile("dcgm.exporter"),
    5000: re.compile("device-metrics-exporter|amd.*metrics-exporter"),
}
_INSTALL = "Install NVIDIA's dcgm-exporter or AMD's device-metrics-exporter, or set cluster.device_metrics."
_SHARING_LABELS = ("nvidia.com/gpu.sharing-strategy", "cloud.google.com/gke-gpu-sharing-strategy")


def _usual_port(daemon_set: Object) -> int | None:
    containers = dig(daemon_set, "spec", "template", "spec", "containers", default=[])
    words = " ".join([name_of(daemon_set), *(container.get("image", "") for container in containers)])
    return next((port for port, sign in _EXPORTERS.items() if sign.search(words)), None)


def _exporters(inspection: Inspection) -> list[Object]:
    """Those that are wanted on the most nodes come first."""
    if named := inspection.settings.of(DeviceKeys).device_metrics.daemon_set:
        found = inspection.get("DaemonSet", *named.split("/"))
        return [found] if found else []
    known = filter(_usual_port, inspection.listed("DaemonSet"))
    return sorted(known, key=lambda each: -dig(each, "status", "desiredNumberScheduled", default=0))


def _device_metrics(inspection: Inspection) -> Capability:
    """An accelerator exporter runs, or the monitoring system has the series of one."""
    need, settings = Need.DEVICE_METRICS, inspection.settings.of(DeviceKeys).device_metrics
    if not settings.from_monitoring and (exporters := inspection.once(_exporters)):
        return _exporter(inspection, exporters[0])
    if settings.daemon_set and not settings.from_monitoring:
        evidence = f"The server has no DaemonSet {settings.daemon_set}"
        return absent(need, evidence, "Correct cluster.device_metrics.daemon_set.")
    monitoring = inspection.capability(Need.MONITORING)
    if monitoring.state is State.PRESENT and api_of(inspection).query(f"count({{{EVERY_METRIC}}})"):
        return present(need, "The monitoring system has accelerator metrics")
    if settings.from_monitoring and monitoring.state is not State.PRESENT:
        return replace(monitoring, name=str(need))
    if "DaemonSet" in inspection.hidden:
        evidence = "This user may not list DaemonSets to find the accelerator exporter"
        return absent(need, evidence, "Set cluster.device_metrics.", Missing.NO_PERMISSION)
    return absent(need, "No accelerator exporter was found, nor the metrics of one", _INSTALL)


def _exporter(inspection: Inspection, found: Object) -> Capability:
    need, name = Need.DEVICE_METRICS, namespaced_name(found)
    if dig(found, "status", "desiredNumberScheduled") and not dig(found, "status", "numberReady"):
        return Capability(str(need), State.DEAD, f"DaemonSet {name} has no ready pod")
    template = found["spec"]["template"]
    declared = [port for each in template["spec"]["containers"] for port in each.get("ports", [])]
    named = [port["containerPort"] for port in declared if "metrics" in port.get("name", "")]
    port = inspection.settings.of(DeviceKeys).device_metrics.port or next(iter(named), _usual_port(found))
    if not port:
        evidence = f"DaemonSet {name} declares no port named metrics"
        return absent(need, evidence, "Set cluster.device_metrics.port.", Missing.NOT_CONFIGURED)
    labels = found["spec"]["selector"].get("matchLabels") or template["metadata"]["labels"]
    selector = ",".join(f"{key}={value}" for key, value in labels.items())
    namespace = found["metadata"]["namespace"]
    inspection.facts.of(DeviceFacts).exporter = Exporter(name, namespace, selector, port)
    return present(need, f"DaemonSet {name}, on port {port}")


def _driver_versions(inspection: Inspection) -> Capability:
    """Labels or DRA attributes say which driver the accelerator nodes have."""
    slices: dict[str, list[Object]] = {}
    for each in inspection.listed("ResourceSlice"):
        slices.setdefault(each["spec"].get("nodeName", ""), []).append(each)
    facts = inspection.facts.of(DeviceFacts)
    for node in nodes.for_device_pods(inspection):
        said = versions.advertised(node, slices.get(name_of(node), []))
        runtime = dig(node, "status", "nodeInfo", "containerRuntimeVersion")
        facts.versions[name_of(node)] = NodeVersions(said, runtime)
    advertised = [each for node in facts.versions.values() for each in node.advertised]
    drivers = sorted({version for software, _, version in advertised if software == "driver"})
    facts.slices_hidden = "ResourceSlice" in inspection.hidden
    if facts.slices_hidden and not drivers:
        evidence = "No node's labels give its driver's version, and this user may not list ResourceSlices"
        return absent(Need.DRIVER_VERSIONS, evidence, "Grant that.", Missing.NO_PERMISSION)
    if not drivers:
        remedy = "Install NVIDIA's GPU feature discovery or DRA driver, or AMD's node labeller."
        return absent(Need.DRIVER_VERSIONS, "No accelerator node advertises its driver's version", remedy)
    return present(Need.DRIVER_VERSIONS, f"The nodes advertise the driver {', '.join(drivers)}")


def shares_devices(node: Object) -> bool:
    """There two pods may rightly be given the same device."""
    by_label = any(label(node, key) not in ("", "none") for key in _SHARING_LABELS)
    replicated = label(node, "nvidia.com/gpu.replicas") not in ("", "0", "1")
    return by_label or replicated or nodes.runs_hami(node)


def _two_devices(inspection: Inspection) -> Capability:
    """A node has two accelerators, and does not share them between pods."""
    resources = inspection.settings.accelerator.resources
    large = [node for node in nodes.for_device_pods(inspection) if nodes.count([node], resources) >= 2]
    hosts = [label(node, nodes.HOSTNAME) for node in large if not shares_devices(node)]
    inspection.facts.of(DeviceFacts).hosts_with_two = hosts
    if not hosts:
        evidence = "Every node with two accelerators shares them" if large else "No node has two accelerators"
        remedy = "Add a node with two that are neither time-sliced nor shared."
        return absent(Need.TWO_DEVICES, evidence, remedy)
    return present(Need.TWO_DEVICES, f"{len(hosts)} nodes have two or more accelerators")


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if Need.DRIVER_VERSIONS in case.needs:
        yield Grant("ResourceSlice", "list", optional=True)
    device_metrics = settings.of(DeviceKeys).device_metrics
    if Need.DEVICE_METRICS in case.needs:
        yield Grant("Pod", "get create", "exec")
        if not device_metrics.from_monitoring:
            namespace = (device_metrics.daemon_set or "").partition("/")[0] or None
            grant = partial(Grant, namespace=namespace, everywhere=not namespace, optional=True)
            yield from (grant("DaemonSet", "get list"), grant("Pod", "list"), grant("Pod", "get", "proxy"))
        elif not settings.of(MonitoringKeys).monitoring.url:
            yield Grant("Service", "list", everywhere=True, optional=True)
            yield Grant("Service", "get", "proxy", everywhere=True, optional=True)


def _first_target(inspection: Inspection) -> Iterator[str]:
    if exporters := list(map(namespaced_name, _exporters(inspection))):
        yield f"# The accelerator exporter that C63 reads. There are: {', '.join(exporters)}."
        yield f"device_metrics: {{daemon_set: {quoted(exporters[0])}}}"
    yield "# platform_services: true  # adds C61 and C63 to C68 to a run that names no case"


OPERATOR = Operator(
    keys=DeviceKeys,
    kinds=[
        Kind("DaemonSet", "apps", "daemonsets"),
        Kind("ResourceSlice", "resource.k8s.io", "resourceslices", namespaced=False),
    ],
    probes={
        Need.DEVICE_METRICS: _device_metrics,
        Need.DRIVER_VERSIONS: _driver_versions,
        Need.TWO_DEVICES: _two_devices,
    },
    lists={"accelerator_nodes": lambda inspection: sorted(map(name_of, nodes.for_device_pods(inspection)))},
    grants=_grants,
    cluster_wide=[Need.DRIVER_VERSIONS, Need.TWO_DEVICES],
    first_target=_first_target,
)

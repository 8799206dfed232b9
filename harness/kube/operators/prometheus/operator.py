"""Finds the monitoring system, and how a workload makes itself known to it."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, Need, State, absent, present, unknown
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Inconclusive, Missing
from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.api.client import KubeError
from harness.kube.api.discovery import Kind
from harness.kube.case.render import quoted
from harness.kube.inspection import Inspection
from harness.kube.objects import Object, labels_for, name_of, namespaced_name, selects
from harness.kube.operator import Grant, Operator
from harness.kube.operators.autoscaling.operator import AutoscalingFacts
from harness.kube.operators.prometheus.facts import MonitoringFacts
from harness.kube.operators.prometheus.keys import MonitoringKeys
from harness.kube.operators.prometheus.queries import PrometheusApi

GROUP = "monitoring.coreos.com"
_SERVICE_LABELS = (
    "operated-prometheus=true",
    "app.kubernetes.io/name in (prometheus,vmsingle)",
    "app=prometheus",
)
_PORTS = (9090, 8428, 8429)
_INSTALL = "Install Prometheus, or name a system with its query API under cluster.monitoring."


def _services(inspection: Inspection) -> list[str]:
    monitoring = inspection.settings.of(MonitoringKeys).monitoring
    if monitoring.service:
        return [monitoring.service]
    found = (
        f"{namespaced_name(service)}:{port['port']}"
        for selector in _SERVICE_LABELS
        for service in inspection.listed("Service", labelSelector=selector)
        for port in service["spec"].get("ports", [])
        if port["port"] in _PORTS or port.get("targetPort") in _PORTS
    )
    return list(dict.fromkeys(found))


def api_of(inspection: Inspection) -> PrometheusApi:
    return PrometheusApi(inspection.client, inspection.target, inspection.facts.of(MonitoringFacts).service)


def _monitoring(inspection: Inspection) -> Capability:
    """A Prometheus query API answers."""
    settings, need = inspection.settings.of(MonitoringKeys).monitoring, Need.MONITORING
    if settings.token_env and not inspection.target.secret(settings.token_env):
        return absent(need, f"{settings.token_env} is not set", "Export the token.", Missing.NO_CREDENTIALS)
    services = [] if settings.url else inspection.once(_services)
    if not settings.url and not services:
        if "Service" in inspection.hidden:
            evidence = "This user may not list Services to find Prometheus"
            return absent(need, evidence, "Set cluster.monitoring.service or .url.", Missing.NO_PERMISSION)
        return absent(need, "No Service of Prometheus was found", _INSTALL)
    if len(places := {service.partition("/")[0] for service in services}) > 1:
        evidence = f"Prometheus runs in {len(places)} namespaces, and not each need scrape workloads"
        remedy = f"Set cluster.monitoring.service to one of {', '.join(services)}."
        return absent(need, evidence, remedy, Missing.NOT_CONFIGURED)
    inspection.facts.of(MonitoringFacts).service = next(iter(services), None)
    where = settings.url or f"Service {services[0]}"
    try:
        api_of(inspection).query("vector(1)")
    except Inconclusive as error:
        if "no endpoints available" in str(error):
            return Capability(str(need), State.DEAD, f"{where} has no ready pod")
        if isinstance(error, KubeError) and error.status == 403:
            raise
        return unknown(need, f"{error}. If it needs a token, set cluster.monitoring.url and .token_env")
    return present(need, f"{where} answers queries")


def _servers(inspection: Inspection) -> list[Object]:
    """The Prometheus objects that take ServiceMonitors, in the namespace that is queried if that is known."""
    home = (inspection.facts.of(MonitoringFacts).service or "").partition("/")[0]
    servers = [each for each in inspection.listed("Prometheus") if "serviceMonitorSelector" in each["spec"]]
    return [each for each in servers if each["metadata"]["namespace"] == home] or servers


def _namespace_labels(inspection: Inspection) -> dict[str, str]:
    name = inspection.settings.namespace
    if not name:
        return inspection.settings.namespace_labels
    found = inspection.listed("Namespace", fieldSelector=f"metadata.name={name}")
    return dict(dig(found, 0, "metadata", "labels", default=inspection.settings.namespace_labels))


def _watches_our_namespace(inspection: Inspection, server: Object) -> bool:
    selector = server["spec"].get("serviceMonitorNamespaceSelector")
    if selector is None:
        return bool(server["metadata"]["namespace"] == inspection.settings.namespace)
    return selects(selector, inspection.once(_namespace_labels))


def _blocker(inspection: Inspection, case: CaseSpec) -> Capability | None:
    """Learns the labels for a ServiceMonitor. A Prometheus that was told to look elsewhere is not broken."""
    by_keda = inspection.facts.of(AutoscalingFacts).metric_api == "keda" and Need.MONITORING not in case.needs
    if "ServiceMonitor" not in case.creates or by_keda:
        return None
    labels = inspection.settings.of(MonitoringKeys).monitoring.monitor_labels
    servers = inspection.once(_servers)
    if labels is None and "Prometheus" in inspection.hidden:
        evidence = "This user may not list Prometheus objects to learn which ServiceMonitors they take"
        remedy = "Grant that, or set cluster.monitoring.monitor_labels."
        return absent("scraping", evidence, remedy, Missing.NO_PERMISSION)
    watching = [server for server in servers if _watches_our_namespace(inspection, server)]
    if labels is None and servers and not watching:
        selector = servers[0]["spec"].get("serviceMonitorNamespaceSelector", "its own namespace")
        evidence = f"Prometheus {name_of(servers[0])} takes ServiceMonitors only from {selector}"
        remedy = "Match that with cluster.namespace or .namespace_labels, or set cluster.monitoring.monitor_labels."
        return absent("scraping", evidence, remedy, Missing.NOT_CONFIGURED)
    found = labels_for(watching[0]["spec"]["serviceMonitorSelector"]) if watching else {}
    inspection.facts.of(MonitoringFacts).monitor_labels = found if labels is None else labels
    return None


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    monitoring = settings.of(MonitoringKeys).monitoring
    if Need.MONITORING in case.needs and not monitoring.url:
        namespace = (monitoring.service or "").partition("/")[0] or None
        yield Grant("Service", "get", "proxy", namespace=namespace, everywhere=not namespace, optional=True)
        yield from [Grant("Service", "list", everywhere=True, optional=True)] * (not namespace)
    if "ServiceMonitor" in case.creates:
        yield Grant("Pod", "get create", "exec")
        yield Grant("Prometheus", "list", everywhere=True, optional=True)


def _first_target(inspection: Inspection) -> Iterator[str]:
    if services := _services(inspection):
        yield f"# The monitoring system that C64 queries. There are: {', '.join(services)}."
        yield f"monitoring: {{service: {quoted(services[0])}}}"


OPERATOR = Operator(
    keys=MonitoringKeys,
    kinds=[
        Kind("ServiceMonitor", GROUP, "servicemonitors", wave=0),
        Kind("Prometheus", GROUP, "prometheuses"),
    ],
    speaks=lambda settings: {GROUP: ("v1",)},
    probes={Need.MONITORING: _monitoring},
    blocker=_blocker,
    grants=_grants,
    first_target=_first_target,
)

"""Finds what scales pods and nodes, and checks that the target allows a new node."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.capabilities import Capability, Need, State, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.target import Target
from harness.core.target.cluster import ClusterSection
from harness.kube.api.client import KubeError
from harness.kube.api.discovery import Kind
from harness.kube.case.render import quoted
from harness.kube.case.run_scope import MANIFEST_GUARD
from harness.kube.inspection import Inspection
from harness.kube.objects import name_of
from harness.kube.operator import Grant, Operator
from harness.kube.operators.autoscaling.existing_nodes import KARPENTER, on_existing_nodes
from harness.kube.operators.autoscaling.keys import AutoscalingKeys, ScaleTest
from harness.kube.operators.gateway.keys import GatewayKeys
from harness.kube.operators.gateway.operator import GatewayFacts

KEDA = "keda.sh"
_EXTERNAL = "external.metrics.k8s.io"
# KEDA comes first: it needs no rule of the site's for the case's metric.
_METRIC_APIS = {"keda": _EXTERNAL, "custom": "custom.metrics.k8s.io", "external": _EXTERNAL}
_STATUS = "cluster-autoscaler-status"


@dataclass(slots=True)
class AutoscalingFacts:
    metric_api: str = "custom"  # what gives an HPA its metric: keda, custom or external


def _metric_apis(inspection: Inspection) -> list[str]:
    """KEDA takes the external API for itself."""
    served = inspection.facts.served
    taken = "external" if KEDA in served else "keda"
    return [api for api, group in _METRIC_APIS.items() if group in served and api != taken]


def _pod_autoscaler(inspection: Inspection) -> Capability:
    """KEDA, or an adapter with the custom or the external metrics API, can give an HPA a workload's metric."""
    need, wanted = Need.POD_AUTOSCALER, inspection.settings.of(AutoscalingKeys).pod_autoscaler.api
    api = next((each for each in _metric_apis(inspection) if wanted in (None, each)), None)
    if api is None:
        named = f"what cluster.pod_autoscaler.api names, {wanted}"
        lacks = named if wanted else "a custom or external metrics API"
        return absent(need, f"The server lacks {lacks}", "Install prometheus-adapter or KEDA.")
    inspection.facts.of(AutoscalingFacts).metric_api = api
    version = f"{_METRIC_APIS[api]}/{inspection.facts.served[_METRIC_APIS[api]]}"
    try:
        inspection.client.impatient().send("GET", f"/apis/{version}")
    except KubeError as error:
        if error.status != 503:
            raise
        return Capability(str(need), State.DEAD, f"{version} is registered, and answers: {error.words}")
    return present(need, f"{'KEDA serves' if api == 'keda' else 'An adapter serves'} {version}")


def _pools(inspection: Inspection) -> list[str]:
    return [name_of(pool) for pool in inspection.listed("NodePool")]


def _scaler_found(inspection: Inspection) -> str | None:
    if KARPENTER in inspection.facts.served:
        return f"Karpenter, with the NodePools {', '.join(_pools(inspection)) or '(none seen)'}"
    if inspection.listed("ConfigMap", "kube-system", fieldSelector=f"metadata.name={_STATUS}"):
        return f"Cluster Autoscaler, by its ConfigMap {_STATUS}"
    declared = Need.NODE_AUTOSCALER in inspection.target.capabilities
    return "An autoscaler, by the target's word" if declared else None


def _blocker(inspection: Inspection, case: CaseSpec) -> Capability | None:
    """A controller builds a new Gateway's pods by itself, so nothing keeps them to the nodes that are there."""
    gateway_pods = "Gateway" in case.creates and inspection.facts.of(GatewayFacts).runs_pods
    if not gateway_pods or inspection.settings.autoscaled:
        return None
    found = _scaler_found(inspection)
    if not found and "ConfigMap" not in inspection.hidden:
        return None
    scaler = found or f"this user may not look for the ConfigMap {_STATUS}"
    evidence = (
        f"A new Gateway may get pods from its controller, and an autoscaler could buy them a node ({scaler})"
    )
    remedy = "Set cluster.gateway.name to an existing Gateway, or cluster.autoscaled: true to accept that."
    return absent("nodes", evidence, remedy, Missing.UNSAFE)


def over_budget(target: Target, test: ScaleTest) -> str | None:
    """The harness cannot take a node away, so all that the case could cost must fit before it starts."""
    cap = target.spending
    seconds = sum(target.deadline(f"cluster.{key}").seconds for key in ("provision", "node_removal"))
    hours = test.max_nodes * seconds / 3600
    rates = {"max_usd": test.usd_per_node_hour, "max_gpu_hours": test.accelerators_per_node}
    limits = {key: limit for key, rate in rates.items() if rate and (limit := getattr(cap, key, None))}
    if not limits:
        return "Set spending.max_gpu_hours, or spending.max_usd with cluster.scale_test.usd_per_node_hour."
    for key, limit in limits.items():
        if (most := hours * (rates[key] or 0)) > limit:
            return f"Raise spending.{key} to {most:.2f}, or shorten timeouts.cluster.provision and .node_removal."
    return None


def _node_autoscaler(inspection: Inspection) -> Capability:
    """Karpenter or Cluster Autoscaler runs, and the target names a pool and allows its cost."""
    need = Need.NODE_AUTOSCALER
    found = _scaler_found(inspection)
    test = inspection.settings.of(AutoscalingKeys).scale_test
    if not found:
        remedy = f"Install one and set cluster.scale_test. If yours cannot be seen, declare {need} under capabilities."
        return absent(need, "Neither Karpenter nor Cluster Autoscaler was found", remedy)
    if not test:
        evidence = f"The target sets no cluster.scale_test ({found})"
        remedy = "Set it to a pool that may grow by a node, and set spending."
        return absent(need, evidence, remedy, Missing.NOT_CONFIGURED)
    if advice := over_budget(inspection.target, test):
        evidence = "A node bills, and the target's spending does not cover it"
        return absent(need, evidence, advice, Missing.NOT_CONFIGURED)
    if inspection.settings.accelerator.max == 0:
        remedy = "Raise cluster.accelerator.max, or unset SKIP_GPU."
        return absent(need, "The run may hold no accelerator", remedy)
    return present(need, found)


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if Need.NODE_AUTOSCALER in case.needs:
        yield from (Grant("Node", "list"), Grant("NodePool", "list", optional=True))
        yield Grant("Pod", "list", everywhere=True, optional=True)
    gateway = settings.of(GatewayKeys).gateway
    new_gateway = "Gateway" in case.creates and gateway and gateway.class_name
    if Need.NODE_AUTOSCALER in case.needs or new_gateway:
        yield Grant("ConfigMap", "list", name=_STATUS, namespace="kube-system", optional=True)


def _first_target(inspection: Inspection) -> Iterator[str]:
    if apis := _metric_apis(inspection):
        yield f"# What gives C61's HPA its metric. There are: {', '.join(apis)}."
        yield f"pod_autoscaler: {{api: {apis[0]}}}"
    if found := _scaler_found(inspection):
        pools = _pools(inspection)
        pool = {f"{KARPENTER}/nodepool": pools[0]} if pools else {"a-label-of": "your-pool"}
        yield f"# For C62, with `spending`: it adds a node that bills. Found: {found}."
        yield f"# scale_test: {{node_selector: {quoted(pool)}, max_nodes: 1}}"


OPERATOR = Operator(
    keys=AutoscalingKeys,
    kinds=[
        Kind("HorizontalPodAutoscaler", "autoscaling", "horizontalpodautoscalers", wave=0),
        Kind("ScaledObject", KEDA, "scaledobjects", wave=0),
        Kind("NodePool", KARPENTER, "nodepools", namespaced=False),
    ],
    speaks=lambda settings: {"autoscaling": ("v2",), KEDA: ("v1alpha1",)},
    probes={Need.POD_AUTOSCALER: _pod_autoscaler, Need.NODE_AUTOSCALER: _node_autoscaler},
    blocker=_blocker,
    grants=_grants,
    lent=lambda case, settings: (
        ["ScaledObject"] if settings.of(AutoscalingKeys).pod_autoscaler.api in ("custom", "external") else []
    ),
    cluster_wide=[Need.NODE_AUTOSCALER],
    first_target=_first_target,
    offers=[MANIFEST_GUARD.of(on_existing_nodes)],
)

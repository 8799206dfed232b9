"""Kueue's kinds, probes, permissions and blockers."""

from collections.abc import Iterator

from harness.core.capabilities import Need
from harness.core.cases.catalog import CaseSpec
from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.api.rights import FOLLOW, MAKE
from harness.kube.case.queueing import CAN_QUEUE, LENT_QUEUE_LABELS
from harness.kube.case.render import quoted
from harness.kube.inspection import Inspection
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import name_of
from harness.kube.operator import Grant, Operator
from harness.kube.operators.kubernetes.holding import WHY_NOT_DISPLACED, holds_accelerators
from harness.kube.operators.kueue import blockers, domains, probes, routing
from harness.kube.operators.kueue.keys import KueueKeys
from harness.kube.operators.kueue.names import GROUP, JOB_UID_LABEL, QUEUE_KINDS
from harness.kube.pods.cluster import QUEUEING


def _speaks(settings: ClusterSection) -> dict[str, list[str]]:
    named = settings.of(KueueKeys).kueue.api_version
    return {GROUP: [named] if named else ["v1beta2", "v1beta1"]}


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if case.creates:
        yield Grant("Workload", FOLLOW)
        yield Grant("LocalQueue", "get", optional=True)
    if case.changes:  # a queued job is suspended through its Workload
        yield Grant("Workload", "patch", optional=not settings.queues)
    if domains.TOPOLOGY in case.needs:
        yield from (
            Grant("Topology", "get"),
            Grant("Node", "get list"),
            Grant("Pod", "list", everywhere=True),
        )
    yield from _guard_grants(case, settings)
    if case.creates and not settings.queues:  # the site may demand a queue of work that names none
        for kind in ("ResourceFlavor", "ClusterQueue", "LocalQueue"):
            yield Grant(kind, MAKE, optional=True)
        if case.accelerators:  # Kueue may count them under the name that it maps their DeviceClass to
            yield Grant("DeviceClass", "list", optional=True)
        if settings.namespace:
            yield Grant("Namespace", "get", name=settings.namespace, optional=True)


def _guard_grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    """Without one of these a case skips, unless the target has the key that stands in for it."""
    queues = settings.queues
    if not (queues and settings.of(KueueKeys).kueue.may_block_admission):
        yield Grant("ConfigMap", "get", name=probes.USUAL_CONFIG_MAP, everywhere=True, optional=True)
    if case.creates and queues and not (queues.preempts_nothing and queues.admission_checks):
        yield from (Grant(kind, "get", optional=True) for kind in ("ClusterQueue", "AdmissionCheck"))
    if holds_accelerators(case) and not settings.accelerator.may_hold:
        yield Grant("ResourceFlavor", "list", optional=True)


def _first_target(inspection: Inspection) -> Iterator[str]:
    if GROUP not in inspection.facts.served:
        return
    config = inspection.once(probes.configuration_if_readable)
    labels = blockers.labels_to_match(dig(config, "managedJobsNamespaceSelector", default={}))
    if "kueue.openshift.io" in inspection.facts.served:
        labels |= {"kueue.openshift.io/managed": "true"}
    if labels:
        yield "# Kueue manages only the namespaces that have these labels."
        yield f"namespace_labels: {quoted(labels)}"
    if stall := blockers.blocking(inspection):
        yield f"# {stall[0]}. To accept that:"
        yield "# kueue: {may_block_admission: true}"


def _can_queue(inspection: Inspection, kind: Kind) -> bool:
    return blockers.is_managed(kind, inspection.routes, inspection.once(probes.configuration_if_readable))


def _cluster_queues(inspection: Inspection) -> list[str]:
    if GROUP not in inspection.facts.served:
        return []
    queues = inspection.client.items(inspection.routes.path("ClusterQueue"), labelSelector=f"!{RUN_LABEL}")
    return list(map(name_of, queues))


OPERATOR = Operator(
    keys=KueueKeys,
    kinds=[
        Kind("Workload", GROUP, "workloads", wave=0, uid_label=JOB_UID_LABEL),
        Kind("LocalQueue", GROUP, "localqueues", wave=2),
        Kind("ClusterQueue", GROUP, "clusterqueues", namespaced=False, wave=2),
        Kind("WorkloadPriorityClass", GROUP, "workloadpriorityclasses", namespaced=False, wave=2),
        Kind("AdmissionCheck", GROUP, "admissionchecks", namespaced=False),
        Kind("Topology", GROUP, "topologies", namespaced=False),
        Kind("Cohort", GROUP, "cohorts", namespaced=False, wave=3),
        Kind("ResourceFlavor", GROUP, "resourceflavors", namespaced=False, wave=3),
    ],
    speaks=_speaks,
    controllers=[probes.CONTROLLER],
    probes={
        Need.KUEUE: probes.kueue,
        Need.OWN_QUEUES: probes.own_queues,
        Need.KUEUE_CONFIG: probes.kueue_config,
        Need.PODS_READY_TIMEOUT: probes.pods_ready_timeout,
        domains.TOPOLOGY: domains.topology,
        **probes.integration_probes(),
    },
    lists={"queues": _cluster_queues},
    inspect=blockers.inspect,
    blocker=blockers.blocker,
    grants=_grants,
    lent=lambda case, settings: QUEUE_KINDS if settings.queues and Need.OWN_QUEUES not in case.needs else (),
    cluster_wide=[Need.OWN_QUEUES, Need.KUEUE_CONFIG],
    first_target=_first_target,
    offers=[
        WHY_NOT_DISPLACED.of(blockers.why_not_displaced),
        CAN_QUEUE.of(_can_queue),
        QUEUEING.of(routing.routing_for),
        LENT_QUEUE_LABELS.of(routing.lent_queue_labels),
    ],
)

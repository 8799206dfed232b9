"""Kueue's kinds, probes, permissions and blockers."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, Need, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.api.rights import FOLLOW, MAKE
from harness.kube.case.render import quoted
from harness.kube.inspection import Inspection
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import name_of
from harness.kube.operator import Grant, Operator
from harness.kube.operators.kubernetes.holding import holds_accelerators
from harness.kube.operators.kueue import blockers, probes
from harness.kube.operators.kueue.config import blocks_admission
from harness.kube.operators.kueue.names import GROUP, JOB_UID_LABEL, QUEUE_KINDS

PODLESS = "podless_workloads"


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if case.creates:
        yield Grant("Workload", FOLLOW)
        yield Grant("LocalQueue", "get", optional=True)
    if case.changes:  # a queued job is suspended through its Workload
        yield Grant("Workload", "patch", optional=not settings.queues)
    yield from _guard_grants(case, settings)
    if case.creates and not settings.queues:  # the site may demand a queue of work that names none
        yield from (
            Grant(kind, MAKE, optional=True) for kind in ("ResourceFlavor", "ClusterQueue", "LocalQueue")
        )
        yield from [Grant("Namespace", "get", name=settings.namespace, optional=True)] * bool(
            settings.namespace
        )
    if Need.KUEUE_CONFIG in case.needs:
        yield from _audit_grants()
        yield from (
            Grant(kind, "list", everywhere=True)
            for kind in ("ClusterQueue", "LocalQueue", "ResourceFlavor", "Node")
        )


def _guard_grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    """Without one of these a case skips, unless the target has the key that stands in for it."""
    queues = settings.queues
    if not (queues and settings.kueue.may_block_admission):
        yield Grant("ConfigMap", "get", name=probes.USUAL_CONFIG_MAP, everywhere=True, optional=True)
    if case.creates and queues and not (queues.preempts_nothing and queues.admission_checks):
        yield from (Grant(kind, "get", optional=True) for kind in ("ClusterQueue", "AdmissionCheck"))
    if holds_accelerators(case) and not settings.accelerator.may_hold:
        yield Grant("ResourceFlavor", "list", optional=True)


def _audit_grants() -> Iterator[Grant]:
    """Without one of these, the rules on its kind are not checked."""
    from harness.kube.operators.kueue.setup.model import kinds_listed

    yield from (Grant(kind.name, "list", everywhere=True, optional=True) for kind in kinds_listed())


def _podless_workloads(look: Inspection) -> Capability:
    """A Workload that never becomes ready holds up nobody."""
    if (config := look.once(probes.configuration)) is None:
        return probes.kueue_config(look, PODLESS)
    if blocks_admission(config, look.facts.versions.get("kueue")):
        evidence = "With waitForPodsReady.blockAdmission, a Workload with no pods would stall every queue"
        return absent(PODLESS, evidence, "Run `mlconform check` on your manifests instead.", Missing.UNSAFE)
    return present(PODLESS, "Kueue does not hold up admission for a Workload that is not ready")


def _first_target(look: Inspection) -> Iterator[str]:
    if GROUP not in look.facts.served:
        return
    config = look.once(probes.configuration_if_readable)
    labels = blockers.labels_to_match(dig(config, "managedJobsNamespaceSelector", default={}))
    if "kueue.openshift.io" in look.facts.served:
        labels |= {"kueue.openshift.io/managed": "true"}
    if labels:
        yield "# Kueue manages only the namespaces that have these labels."
        yield f"namespace_labels: {quoted(labels)}"
    if stall := blockers.blocking(look):
        yield f"# {stall[0]}. To accept that:"
        yield "# kueue: {may_block_admission: true}"


def _cluster_queues(look: Inspection) -> list[str]:
    if GROUP not in look.facts.served:
        return []
    return [
        name_of(queue)
        for queue in look.client.items(look.routes.path("ClusterQueue"), labelSelector=f"!{RUN_LABEL}")
    ]


OPERATOR = Operator(
    kinds=[
        Kind("Workload", GROUP, "workloads", wave=0, uid_label=JOB_UID_LABEL, any_order=True),
        Kind("LocalQueue", GROUP, "localqueues", wave=2, any_order=True),
        Kind("ClusterQueue", GROUP, "clusterqueues", namespaced=False, wave=2, any_order=True),
        Kind(
            "WorkloadPriorityClass",
            GROUP,
            "workloadpriorityclasses",
            namespaced=False,
            wave=2,
            any_order=True,
        ),
        Kind("AdmissionCheck", GROUP, "admissionchecks", namespaced=False),
        Kind("Cohort", GROUP, "cohorts", namespaced=False, wave=3, any_order=True),
        Kind("ResourceFlavor", GROUP, "resourceflavors", namespaced=False, wave=3, any_order=True),
    ],
    speaks=lambda settings: {
        GROUP: [settings.kueue.api_version] if settings.kueue.api_version else ["v1beta2", "v1beta1"]
    },
    controllers=[probes.CONTROLLER],
    probes={
        Need.KUEUE: probes.kueue,
        Need.OWN_QUEUES: probes.own_queues,
        Need.KUEUE_CONFIG: probes.kueue_config,
        Need.PODS_READY_TIMEOUT: probes.pods_ready_timeout,
        PODLESS: _podless_workloads,
        **probes.integration_probes(),
    },
    lists={"queues": _cluster_queues},
    inspect=blockers.inspect,
    blocker=blockers.blocker,
    grants=_grants,
    lent=lambda case, settings: QUEUE_KINDS if settings.queues and Need.OWN_QUEUES not in case.needs else (),
    cluster_wide=[Need.OWN_QUEUES, Need.KUEUE_CONFIG],
    first_target=_first_target,
    offers={
        "shape_sources": f"{__package__}.shapes:SOURCES",
        "why_not_displaced": f"{__package__}.blockers:why_not_displaced",
        "queueing": f"{__package__}.routing:routing_for",
        "lent_queue_labels": f"{__package__}.routing:lent_queue_labels",
    },
)

"""Kubernetes itself, declared as any operator is."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, Need, State, absent
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.api.rights import FOLLOW, MAKE, READ
from harness.kube.inspection import Inspection
from harness.kube.objects import name_of
from harness.kube.operator import Grant, Operator
from harness.kube.operators.kubernetes import holding, nodes, priority, probes
from harness.kube.operators.kubernetes.first_target import first_target

JOB = Kind("Job", "batch", "jobs", wave=0, dependants=("Pod",), integration="batch/job")
DEPLOYMENT = Kind("Deployment", "apps", "deployments", integration="deployment")


def _inspect(inspection: Inspection) -> None:
    settings, problem = inspection.settings, inspection.once(priority.problem)
    if problem and problem.why is Missing.UNSAFE:
        inspection.facts.unsafe = [problem.evidence, problem.remedy or ""]
    inspection.facts.nodes_hidden = inspection.once(nodes.if_visible) is None
    if holding.refusal(inspection):
        inspection.facts.accelerators = 0  # so a case that would only prefer one does without
    if settings.pull_secret and not (settings.namespace or settings.pull_secret_namespace):
        inspection.warnings.append(
            "The run's new namespace will lack cluster.pull_secret. Set cluster.pull_secret_namespace."
        )


def _blocker(inspection: Inspection, case: CaseSpec) -> Capability | None:
    if holding.holds_accelerators(case) and (refusal := holding.refusal(inspection)):
        return refusal
    if case.accelerators > (most := inspection.facts.accelerators):
        evidence = f"It holds {case.accelerators} accelerators, and the run may have {most}"
        remedy = "Raise cluster.accelerator.max, unset SKIP_GPU, or add accelerators."
        return absent("accelerators", evidence, remedy)
    if Need.TWO_NODES in case.needs and (counts := inspection.facts.node_counts):
        found = probes.enough_nodes(counts["device" if case.accelerators else "plain"])
        if found.state is State.ABSENT:
            return found
    return inspection.once(priority.problem) if case.creates else None


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if case.creates:
        yield from (Grant("Lease", f"{MAKE} patch"), Grant("Event", FOLLOW))
        yield from (Grant("Pod", READ), Grant("Pod", "get", "log"))
        yield from [Grant("Namespace", MAKE)] * (not settings.namespace)
        if not settings.priority_class:
            yield Grant("PriorityClass", MAKE)
        elif settings.queues:
            yield Grant("Pod", "create", optional=True)  # for a dry run, which shows the class's value
        else:
            yield Grant("PriorityClass", "get", name=settings.priority_class, optional=True)
        if settings.pull_secret_namespace:
            yield Grant("Secret", MAKE)
            yield Grant("Secret", "get", name=settings.pull_secret, namespace=settings.pull_secret_namespace)
    if Need.RWX_STORAGE in case.needs:
        yield Grant("Pod", "get create", "exec")
        if settings.claim:
            yield Grant("PersistentVolumeClaim", "get", optional=True)
        elif not settings.queues:
            yield Grant("StorageClass", "get", optional=True)
            yield Grant("PersistentVolume", READ, optional=True)
    if not settings.queues or (holding.holds_accelerators(case) and not settings.accelerator.may_hold):
        yield Grant("Node", "list", optional=True)
    if not settings.queues:
        # For each controller's release, and whether it lives.
        yield Grant("Deployment", "list", everywhere=True, optional=True)
        yield Grant("CustomResourceDefinition", "get", optional=True)


def _node_names(inspection: Inspection) -> list[str]:
    usable = [*nodes.for_plain_pods(inspection), *nodes.for_device_pods(inspection)]
    return sorted(set(map(name_of, usable)))


OPERATOR = Operator(
    kinds=[
        JOB,
        Kind("Pod", "", "pods", wave=0, dependants=(), integration="pod"),
        Kind("ConfigMap", "", "configmaps", wave=1),
        Kind("PersistentVolumeClaim", "", "persistentvolumeclaims", wave=1),
        Kind("Secret", "", "secrets", wave=3),
        Kind("PriorityClass", "scheduling.k8s.io", "priorityclasses", namespaced=False, wave=3),
        Kind("Lease", "coordination.k8s.io", "leases", wave=4),
        Kind("Namespace", "", "namespaces", namespaced=False, wave=5),
        DEPLOYMENT,
        Kind("StatefulSet", "apps", "statefulsets", integration="statefulset"),
        Kind("CronJob", "batch", "cronjobs"),
        Kind("LimitRange", "", "limitranges"),
        Kind("RuntimeClass", "node.k8s.io", "runtimeclasses", namespaced=False),
        Kind("Service", "", "services"),
        Kind("Event", "", "events"),
        Kind("Node", "", "nodes", namespaced=False),
        Kind("PersistentVolume", "", "persistentvolumes", namespaced=False),
        Kind("StorageClass", "storage.k8s.io", "storageclasses", namespaced=False),
        Kind(
            "CustomResourceDefinition", "apiextensions.k8s.io", "customresourcedefinitions", namespaced=False
        ),
    ],
    probes={
        Need.CLUSTER: probes.cluster,
        Need.PODS: probes.pods,
        Need.TWO_NODES: probes.two_nodes,
        Need.TWO_POOLS: probes.two_pools,
        Need.ACCELERATOR: probes.accelerator,
        Need.DEVICE: probes.device,
        Need.HAMI: probes.hami,
        Need.RWX_STORAGE: probes.rwx_storage,
        Need.TORCH: probes.torch,
    },
    lists={"nodes": _node_names},
    inspect=_inspect,
    blocker=_blocker,
    grants=_grants,
    lent=lambda case, settings: ["PersistentVolumeClaim"] if settings.claim else [],
    first_target=first_target,
)

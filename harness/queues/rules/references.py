"""Rules on whether the queues are switched on, and whether what names them finds them."""

from collections.abc import Iterator
from dataclasses import replace

from harness.core.support.documents import closest, nearest
from harness.kube.inventory.objects import PRIORITY_CLASS, FieldRef, GroupKind, KubeObject
from harness.queues.findings import Finding, Level, failure, failure_if, listed, unchecked, warning
from harness.queues.model import kinds
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import QueueSetup, Workload

_NEEDS_A_JOB = "Only a running job shows that."


def _in_use(setup: QueueSetup, queue: QuotaNode) -> bool:
    return bool(setup.local_queues[queue.name] or setup.users[queue] or queue in setup.inference_queues)


def missing(
    setup: QueueSetup,
    kind: GroupKind,
    ref: FieldRef,
    words: str,
    *stops: object,
    namespace: str = "",
    name: str = "",
) -> Finding:
    inventory, name = setup.inventory, name or ref.value
    if kind in inventory.unread:
        return unchecked(f"Whether each {kind.name} that is named exists", inventory.unread[kind])
    there = [one.name for one in inventory.of(kind) if one.namespace == namespace]
    homes = [one.namespace for one in inventory.of(kind) if one.name == name]
    fix = nearest(name, there, "Create it, or correct the name.")
    if homes:
        fix = f"There is one in {listed(homes)}: check the namespaces."
    problem = inventory.lacks(f"{kind.name} {namespace}{'/' if namespace else ''}{name}")
    return failure(ref, f"{problem}.", fix, words, stops=stops)


def inactive_queues(setup: QueueSetup) -> Iterator[Finding]:
    for queue in setup.queues.values():
        found, obj = list(_why_inactive(setup, queue)), queue.spec.obj
        told = None if setup.inventory.from_files else obj.condition("Active", "False")
        if told and not any(one.level != Level.NOT_CHECKED for one in found):
            checks = admission_checks(obj) if "AdmissionCheck" in told["reason"] else []
            problem = f"It is not active ({told['reason']})."
            fix = "Mend or remove what Kueue names."
            found.append(failure(checks[0] if checks else queue.spec, problem, fix))
        for one in found:
            yield replace(one, words=told["message"], said=True) if told else one
    for local in setup.inventory.of(kinds.LOCAL_QUEUE):
        if setup.is_stopped(local):
            users = [workload for workload in setup.workloads if workload.local is local]
            problem = f"It is stopped, so it admits nothing{f', not even {users[0].title}' if users else ''}."
            level, ref = failure_if(users), local.at("spec", "stopPolicy")
            yield Finding(level, ref, problem, "Remove stopPolicy.", "is inactive", stops=tuple(users))


def admission_checks(obj: KubeObject) -> list[FieldRef]:
    named = [one.at("name") for one in obj.at("spec", "admissionChecksStrategy", "admissionChecks").each()]
    return named + (obj.at("spec", "admissionChecks").each() if obj.version == "v1beta1" else [])


def _why_inactive(setup: QueueSetup, queue: QuotaNode) -> Iterator[Finding]:
    obj, inventory, stops = queue.spec.obj, setup.inventory, (queue, *setup.users[queue])
    if setup.is_stopped(obj):
        level, ref = failure_if(_in_use(setup, queue)), queue.spec.at("stopPolicy")
        problem = "It is stopped, so it admits nothing."
        yield Finding(level, ref, problem, "Remove stopPolicy.", "is stopped", stops=stops)
    if queue.in_cycle:
        ref = setup.cohorts[queue.parent_field.value].parent_field
        problem = f"The cohorts above {queue.name} form a cycle, so it admits nothing."
        yield failure(ref, problem, "Leave the top cohort without a parent.", "is inactive", stops=stops)
    for ref in (flavor.at("name") for flavor in queue.flavor_fields):
        flavor = inventory.find(kinds.FLAVOR, ref.value)
        if flavor is None:
            yield missing(setup, kinds.FLAVOR, ref, "references missing ResourceFlavor(s)", *stops)
        elif (topology := flavor.at("spec", "topologyName")).value:
            if inventory.from_files and not inventory.find(kinds.TOPOLOGY, topology.value):
                yield missing(setup, kinds.TOPOLOGY, topology, "TopologyNotFound", *stops)
            yield unchecked("Whether a topology domain has room", _NEEDS_A_JOB, topology)
    for ref in admission_checks(obj):
        yield unchecked(f"Whether the admission check {ref.value} passes", _NEEDS_A_JOB, ref)


def missing_names(setup: QueueSetup) -> Iterator[Finding]:
    for local in setup.inventory.of(kinds.LOCAL_QUEUE):
        if (ref := local.at("spec", "clusterQueue")).value not in setup.queues:
            users = (workload for workload in setup.workloads if workload.local is local)
            yield missing(setup, kinds.CLUSTER_QUEUE, ref, "doesn't exist", *users)
    for workload in setup.workloads:
        yield from _named_by(setup, workload)
    for name, cohort in setup.cohorts.items():
        others = (other for other in setup.cohorts if other != name)
        if len(cohort.children) == 1 and not cohort.obj and (meant := closest(name, others, 0.9)):
            differs_in_a_number = name.rstrip("0123456789") == meant.rstrip("0123456789")
            if not differs_in_a_number:
                problem = f"Nothing else is in cohort {name}, so it shares with nobody."
                yield warning(cohort.children[0].parent_field, problem, f"Did you mean {meant}?")


def _named_by(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    label = workload.queue_label
    if label and not workload.local and not workload.job.serves:
        yield missing(
            setup, kinds.LOCAL_QUEUE, label, "doesn't exist", workload, namespace=workload.namespace
        )
    # A Workload has its priority as a number already.
    if workload.job.obj.kind == kinds.WORKLOAD or not (label or workload.queue or workload.job.serves):
        return
    if workload.priority is None and workload.priority_class and workload.priority_class[0] != PRIORITY_CLASS:
        kind, ref = workload.priority_class
        yield missing(setup, kind, ref, "not found", workload)
    # A pod's own class must exist too, even where a label gives Kueue the priority.
    classes = [
        (one.ref.at("priorityClassName"), one.spec.get("priorityClassName")) for one in workload.pod_sets
    ]
    for ref, name in (*classes, *((ref, ref.value) for ref in workload.job.pod_classes)):
        if name and setup.value_of(PRIORITY_CLASS, name) is None:
            yield missing(setup, PRIORITY_CLASS, ref, "not found", workload, name=name)


def unselected_namespaces(setup: QueueSetup) -> Iterator[Finding]:
    words = "Workload namespace doesn't match ClusterQueue selector"
    for queue in setup.queues.values():
        ref, users = queue.spec.at("namespaceSelector"), setup.users[queue]
        if ref.value is None:
            fix = "Write namespaceSelector: {} for all namespaces, or select some."
            used = _in_use(setup, queue)
            problem = f"It selects no namespace, so it admits nothing{'' if used else ' and can only lend'}."
            yield Finding(failure_if(used), ref, problem, fix, words if used else "", stops=tuple(users))
            continue
        homes = (local.namespace for local in setup.local_queues[queue.name])
        selected = {namespace: setup.selects(ref.value, namespace) for namespace in homes}
        for namespace, verdict in selected.items():
            stopped = tuple(workload for workload in users if workload.namespace == namespace)
            if verdict is None:
                why = "Namespaces could not be listed."
                if setup.inventory.from_files:
                    why = "Its Namespace is not among the files."
                yield unchecked(f"Whether namespace {namespace} has the labels that this selects", why, ref)
            elif not verdict:
                level = failure_if(stopped or set(selected.values()) == {False})
                problem = f"It does not select namespace {namespace}, whose LocalQueue leads here."
                fix = "Change the selector, or label the namespace."
                yield Finding(level, ref, problem, fix, words, stops=stopped)

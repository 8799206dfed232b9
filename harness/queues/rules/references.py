"""Rules on whether the queues are switched on, and whether what names them finds them."""

from collections.abc import Iterator
from dataclasses import replace

from harness.core.support.documents import closest, nearest
from harness.kube.inventory.items import PRIORITY_CLASS, Item, ObjectKind, Spot
from harness.queues.findings import (
    Finding,
    Weight,
    failure_if,
    listed,
    unchecked,
)
from harness.queues.setup import kinds
from harness.queues.setup.model import Demand, QueueSetup
from harness.queues.setup.quota import Holder


def _in_use(setup: QueueSetup, queue: Holder) -> bool:
    return bool(setup.local_queues[queue.name] or setup.users[queue] or queue in setup.inference_queues)


def missing(
    setup: QueueSetup,
    kind: ObjectKind,
    spot: Spot,
    name: str,
    words: str,
    *stops: object,
    namespace: str = "",
) -> Finding:
    inventory = setup.inventory
    if kind in inventory.unread:
        return unchecked(f"Whether each {kind.name} that is named exists", inventory.unread[kind])
    there = [one.name for one in inventory.of(kind) if one.namespace == namespace]
    homes = [one.namespace for one in inventory.of(kind) if one.name == name]
    fix = (
        f"There is one in {listed(homes)}: check the namespaces."
        if homes
        else nearest(name, there, "Create it, or correct the name.")
    )
    problem = inventory.lacks(f"{kind.name} {namespace}{'/' if namespace else ''}{name}")
    return Finding(Weight.FAILURE, spot, f"{problem}.", fix, words, stops=stops)


def inactive_queues(setup: QueueSetup) -> Iterator[Finding]:
    for queue in setup.queues.values():
        found, item = list(_why_inactive(setup, queue)), queue.spec.item
        told = None if setup.inventory.from_files else item.condition("Active", "False")
        if told and not any(one.weight != Weight.NOT_CHECKED for one in found):
            spot = (
                next(iter(admission_checks(item)), queue.spec)
                if "AdmissionCheck" in told["reason"]
                else queue.spec
            )
            found.append(
                Finding(
                    Weight.FAILURE,
                    spot,
                    f"It is not active ({told['reason']}).",
                    "Mend or remove what Kueue names.",
                )
            )
        for one in found:
            yield replace(one, words=told["message"], said=True) if told else one
    for local in setup.inventory.of(kinds.LOCAL_QUEUE):
        if setup.is_stopped(local):
            users = [demand for demand in setup.demands if demand.local is local]
            problem = f"It is stopped, so it admits nothing{f', not even {users[0].title}' if users else ''}."
            yield Finding(
                failure_if(users),
                local.at("spec", "stopPolicy"),
                problem,
                "Remove stopPolicy.",
                "is inactive",
                stops=tuple(users),
            )


def admission_checks(item: Item) -> list[Spot]:
    named = [one.at("name") for one in item.at("spec", "admissionChecksStrategy", "admissionChecks").each()]
    return named + (item.at("spec", "admissionChecks").each() if item.version == "v1beta1" else [])


def _why_inactive(setup: QueueSetup, queue: Holder) -> Iterator[Finding]:
    item, inventory, stops = queue.spec.item, setup.inventory, (queue, *setup.users[queue])
    if setup.is_stopped(item):
        weight = failure_if(_in_use(setup, queue))
        yield Finding(
            weight,
            queue.spec.at("stopPolicy"),
            "It is stopped, so it admits nothing.",
            "Remove stopPolicy.",
            "is stopped",
            stops=stops,
        )
    if queue.in_cycle:
        cohort = setup.cohorts[queue.parent_spot.value]
        problem = f"The cohorts above {queue.name} form a cycle, so it admits nothing."
        yield Finding(
            Weight.FAILURE,
            cohort.parent_spot,
            problem,
            "Leave the top cohort without a parent.",
            "is inactive",
            stops=stops,
        )
    for spot in (
        flavor.at("name")
        for group in queue.spec.at("resourceGroups").each()
        for flavor in group.at("flavors").each()
    ):
        flavor = inventory.find(kinds.FLAVOR, spot.value)
        if flavor is None:
            yield missing(
                setup, kinds.FLAVOR, spot, spot.value, "references missing ResourceFlavor(s)", *stops
            )
        elif name := flavor.get("spec", "topologyName"):
            if inventory.from_files and not inventory.find(kinds.TOPOLOGY, name):
                yield missing(
                    setup, kinds.TOPOLOGY, flavor.at("spec", "topologyName"), name, "TopologyNotFound", *stops
                )
            yield unchecked(
                "Whether a topology domain has room",
                "Only a running job shows that.",
                flavor.at("spec", "topologyName"),
            )
    for spot in admission_checks(item):
        yield unchecked(
            f"Whether the admission check {spot.value} passes", "Only a running job shows that.", spot
        )


def missing_names(setup: QueueSetup) -> Iterator[Finding]:
    for local in setup.inventory.of(kinds.LOCAL_QUEUE):
        if (name := local.get("spec", "clusterQueue")) not in setup.queues:
            users = (demand for demand in setup.demands if demand.local is local)
            yield missing(
                setup, kinds.CLUSTER_QUEUE, local.at("spec", "clusterQueue"), name, "doesn't exist", *users
            )
    for demand in setup.demands:
        yield from _named_by(setup, demand)
    for name, cohort in setup.cohorts.items():
        others = (other for other in setup.cohorts if other != name)
        if len(cohort.children) == 1 and not cohort.item and (meant := closest(name, others, 0.9)):
            differs_in_a_number = name.rstrip("0123456789") == meant.rstrip("0123456789")
            if not differs_in_a_number:
                problem = f"Nothing else is in cohort {name}, so it shares with nobody."
                yield Finding(
                    Weight.WARNING, cohort.children[0].parent_spot, problem, f"Did you mean {meant}?"
                )


def _named_by(setup: QueueSetup, demand: Demand) -> Iterator[Finding]:
    label = demand.queue_label
    if label and not demand.local and not demand.shape.serves:
        yield missing(
            setup, kinds.LOCAL_QUEUE, label, label.value, "doesn't exist", demand, namespace=demand.namespace
        )
    # A Workload has its priority as a number already.
    if demand.shape.item.kind == kinds.WORKLOAD or not (label or demand.queue or demand.shape.serves):
        return
    if demand.priority is None and demand.priority_class and demand.priority_class[0] != PRIORITY_CLASS:
        kind, spot = demand.priority_class
        yield missing(setup, kind, spot, spot.value, "not found", demand)
    # A pod's own class must exist too, even where a label gives Kueue the priority.
    classes = [
        (pods.spot.at("priorityClassName"), pods.spec.get("priorityClassName"))
        for pods in demand.shape.pod_sets
    ]
    for spot, name in (*classes, *((spot, spot.value) for spot in demand.shape.pod_classes)):
        if name and setup.value_of(PRIORITY_CLASS, name) is None:
            yield missing(setup, PRIORITY_CLASS, spot, name, "not found", demand)


def unselected_namespaces(setup: QueueSetup) -> Iterator[Finding]:
    words = "Workload namespace doesn't match ClusterQueue selector"
    for queue in setup.queues.values():
        spot, users = queue.spec.at("namespaceSelector"), setup.users[queue]
        if spot.value is None:
            fix = "Write namespaceSelector: {} for all namespaces, or select some."
            used = _in_use(setup, queue)
            problem = "It selects no namespace, so it admits nothing" + (
                "." if used else " and can only lend."
            )
            yield Finding(failure_if(used), spot, problem, fix, words if used else "", stops=tuple(users))
            continue
        selected = {
            local.namespace: setup.selects(spot.value, local.namespace)
            for local in setup.local_queues[queue.name]
        }
        for namespace, verdict in selected.items():
            stopped = tuple(demand for demand in users if demand.namespace == namespace)
            if verdict is None:
                why = (
                    "Its Namespace is not among the files."
                    if setup.inventory.from_files
                    else "Namespaces could not be listed."
                )
                yield unchecked(f"Whether namespace {namespace} has the labels that this selects", why, spot)
            elif not verdict:
                weight = failure_if(stopped or set(selected.values()) == {False})
                problem = f"It does not select namespace {namespace}, whose LocalQueue leads here."
                yield Finding(
                    weight,
                    spot,
                    problem,
                    "Change the selector, or label the namespace.",
                    words,
                    stops=stopped,
                )

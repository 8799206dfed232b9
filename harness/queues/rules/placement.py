"""Rules on whether the pods of an admitted job find a node."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from harness.core.support.documents import closest
from harness.core.support.nested import leaves
from harness.kube.inventory.amounts import ZERO, is_device, spelled
from harness.kube.inventory.nodes import Node
from harness.kube.inventory.objects import FieldRef
from harness.kube.inventory.placement import REQUIRED_AFFINITY, selects_node, untolerated
from harness.kube.inventory.requests import as_created
from harness.queues.findings import Finding, Level, listed, unchecked, warning
from harness.queues.model import topology
from harness.queues.model.assignment import Given, buys_nodes
from harness.queues.model.charges import PodSetResources
from harness.queues.model.flavors import labels_of, spelled_labels, tolerations_of
from harness.queues.model.packing import Gang, asked_of_a_node, first_that_cannot_fit, room_for, surely_fits
from harness.queues.model.setup import QueueSetup, Workload
from harness.queues.rule_ids import RuleId
from harness.queues.rules.admission import admitted, level_of, subject_of

# The field, what is wrong, and the fix; or else why it cannot be told.
Refusal = tuple[FieldRef, str, str] | str


def _conflict(setup: QueueSetup, flavors: Sequence[str]) -> tuple[str, str, str] | None:
    """Two of them, and a node label on which they differ."""
    for one, other in combinations(flavors, 2):
        theirs = labels_of(setup, other)
        for key, value in labels_of(setup, one).items():
            if theirs.get(key, value) != value:
                return one, other, key
    return None


def conflicting_flavors(setup: QueueSetup) -> Iterator[Finding]:
    for workload, assignment in admitted(setup):
        assert workload.queue
        for one, other, key in filter(None, (_conflict(setup, flavors) for _, flavors in assignment.given)):
            problem = (
                f"A pod of {workload.title} gets both {one} and {other}, which set the node label {key} "
                "differently, so it is sent to the nodes of either by chance."
            )
            fix = f"Cover all that it asks for in one resource group, or remove {key} from the nodeLabels of {one}."
            ref, rule = workload.queue.spec.at("resourceGroups"), RuleId.FLAVORS_CONFLICT
            yield Finding(
                Level.FAILURE, ref, problem, fix, rule=rule, about=workload.job.obj, cause=(ref, one, other)
            )


def unplaced(setup: QueueSetup) -> Iterator[Finding]:
    for workload, assignment in admitted(setup):
        yield from _unequal_devices(setup, workload)
        queue = workload.queue
        assert queue
        given = [
            (as_created(pods, setup.inventory), flavors) for pods, flavors in assignment.given if pods.count
        ]
        by_kueue = [one for one in given if topology.applies(setup, queue, one[0])]
        by_scheduler = [one for one in given if not topology.applies(setup, queue, one[0])]
        is_bought = any(buys_nodes(setup, queue, name) for _, flavors in given for name in flavors)
        if setup.nodes.all and by_scheduler and not is_bought:
            yield from _on_nodes(setup, workload, by_scheduler, by_kueue)


def _unequal_devices(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    """Kueue takes such a job of a custom kind, and the server then refuses each of its pods."""
    for pods in workload.pod_sets if workload.job.obj.kind.group not in ("", "apps", "batch") else ():
        for requests, limits in workload.requests_of(pods, setup.inventory).each():
            for name in (name for name in requests if is_device(name) and requests[name] != limits.get(name)):
                why = f"requests {spelled(requests[name])} {name} with no limit of the same, which the server refuses"
                yield _failure(
                    setup, workload, pods, (pods.field_of(name), why, "Set its request and its limit alike.")
                )


def _failure(
    setup: QueueSetup, workload: Workload, pods: PodSetResources, refusal: tuple[FieldRef, str, str]
) -> Finding:
    ref, why, fix = refusal
    problem = (
        f"{workload.title} is admitted, and then holds its quota and never runs. "
        f"{subject_of(workload, pods)} {why}."
    )
    stops, about = (("unplaced", workload),), workload.job.obj
    return Finding(
        level_of(setup, workload), ref, problem, fix, rule=RuleId.UNSCHEDULABLE, stops=stops, about=about
    )


def _on_nodes(
    setup: QueueSetup, workload: Workload, given: Sequence[Given], by_kueue: Sequence[Given]
) -> Iterator[Finding]:
    """`by_kueue` are the job's other pods, for which a topology has room."""

    def open_(why: str) -> Finding:
        what, stops = f"Whether the pods of {workload.title} find a node", (("unplaced", workload),)
        return replace(unchecked(what, why, workload.job.obj.at(), stops=stops), cause=why)

    nodes, gangs = setup.nodes, {}
    for pods, flavors in sorted(given, key=lambda one: _size(one[0]), reverse=True):
        if why := _not_modelled(setup, pods, flavors):
            yield open_(why)
            return
        asked = asked_of_a_node(pods.on_node, set(setup.unlisted) - nodes.resources)
        tolerations = [*tolerations_of(setup, pods, *flavors), *nodes.granted_tolerations(asked)]
        gang = Gang(asked, pods.count, nodes.suiting(labels_of(setup, *flavors), pods.spec, tolerations))
        if not room_for(gang, [nodes.all], 1):
            refusal = _why_no_node(setup, pods, flavors, gang)
            yield open_(refusal) if isinstance(refusal, str) else _failure(setup, workload, pods, refusal)
            return
        gangs[gang] = pods
    every = list(gangs)
    if setup.autoscaled:
        return
    if crowded := first_that_cannot_fit(every, nodes.all):
        yield _failure(setup, workload, gangs[crowded], _too_many(setup, gangs[crowded], crowded))
        return
    taken = {node for _, flavors in by_kueue for node in nodes.with_labels(labels_of(setup, *flavors))}
    is_sure = all(surely_fits(gang, [nodes.all], every[:index]) for index, gang in enumerate(every))
    if not is_sure or any(gang.rooms & taken for gang in every):
        yield open_("That hangs on where the scheduler puts each pod.")
    elif why := next(
        filter(None, (_kept_apart(pods, sum(one.count for one in every)) for pods in gangs.values())), ""
    ):
        yield open_(why)
    in_service = (replace(gang, rooms=gang.rooms & nodes.usable) for gang in every)
    if len(nodes.usable) < len(nodes.all) and first_that_cannot_fit(list(in_service), nodes.all):
        problem = f"{workload.title} is admitted, and needs nodes that are now cordoned or not ready."
        yield warning(workload.job.obj.at(), problem, "Bring those nodes back.", rule=RuleId.UNSCHEDULABLE)


def _size(pods: PodSetResources) -> tuple[object, ...]:
    devices = sum(amount for name, amount in pods.on_node.items() if is_device(name))
    return devices, pods.on_node.get("cpu", 0), pods.on_node.get("memory", 0)


def _not_modelled(setup: QueueSetup, pods: PodSetResources, flavors: Sequence[str]) -> str:
    empty = [name for name in flavors if not setup.nodes.with_labels(labels_of(setup, name))]
    reasons = [
        (empty, f"No Node has the labels of flavor {listed(empty)}."),
        (_conflict(setup, flavors), "Its flavors disagree on their nodes."),
        (pods.spec.get("resourceClaims"), "Its device claims are matched to no node."),
        (
            pods.ref.at("schedulerName").value not in (None, "", "default-scheduler"),
            "It has a scheduler of its own.",
        ),
        (pods.ref.at("nodeName").value, "It names its node."),
    ]
    return next((why for holds, why in reasons if holds), "")


def _kept_apart(pods: PodSetResources, together: int) -> str:
    spread = (one.at("whenUnsatisfiable").value for one in pods.ref.at("topologySpreadConstraints").each())
    ports = (one.at("ports").value for one in pods.ref.at("containers").each())
    on_host = pods.ref.at("hostNetwork").value and "containerPort"
    if "DoNotSchedule" in spread:
        return "The rules do not spread pods."
    if together == 1:
        return ""
    if pods.ref.at("affinity", "podAntiAffinity", REQUIRED_AFFINITY[-1]).value:
        return "The rules do not keep pods apart."
    takes_a_port = any(
        value and key[-1:] in (("hostPort",), (on_host,)) for key, value in leaves(list(ports))
    )
    return "The rules do not count a node's ports." * takes_a_port


def _why_no_node(setup: QueueSetup, pods: PodSetResources, flavors: Sequence[str], gang: Gang) -> Refusal:
    """With pools that grow, a node that is not there may come. One that is there shows what its pool has."""
    labels, scales = labels_of(setup, *flavors), "None of the sample Nodes is of a pool that it could use."
    home = setup.nodes.with_labels(labels)
    among = f" of flavor {listed(flavors)}" if labels else ""
    if not home:
        problem = (
            f"gets the flavors {listed(flavors)}, and no node has all their labels ({spelled_labels(labels)})"
        )
        return (
            scales
            if setup.autoscaled
            else (pods.ref, problem, "Cover all that it asks for in one resource group.")
        )
    if not (selected := [node for node in home if selects_node(pods.spec, node.labels, node.name)]):
        return scales if setup.autoscaled else _selects_none(pods, home, among)
    devices = list(filter(is_device, gang.requests))
    if setup.autoscaled and not any(all(map(node.allocatable.get, devices)) for node in selected):
        return scales
    for node in (node for node in selected if room_for(replace(gang, rooms=frozenset([node])), [[node]], 1)):
        taint = untolerated(
            node.taints,
            [*tolerations_of(setup, pods, *flavors), *setup.nodes.granted_tolerations(gang.requests)],
        )
        key = taint["key"] if taint else ""
        problem = f"does not tolerate the taint {key} of the nodes that could hold it"
        if not (flavors or pods.on_node):
            why = f"requests nothing, so it gets no flavor's tolerations, and {problem}"
            return pods.ref.at("containers", 0, "resources"), why, "Give its containers requests."
        return (
            pods.ref.at("tolerations"),
            problem,
            f"Add a toleration of {key} to its pods, or to the flavor's tolerations.",
        )

    def shares(node: Node) -> list[tuple[object, str]]:
        return sorted(
            (node.allocatable.get(name, ZERO) / amount, name) for name, amount in gang.requests.items()
        )

    best = max(selected, key=shares)
    name = shares(best)[0][1]
    asked, most = spelled(gang.requests[name], name), best.allocatable.get(name, ZERO)
    if not most:
        fix = "Remove it, or pass --autoscaled if such nodes come from a pool that is now empty."
        return pods.field_of(name), f"asks for {asked} {name}, which no node{among} that it selects has", fix
    problem = (
        f"asks for {asked} {name} in one pod, and the largest node{among} that it could use has "
        f"{spelled(most, name)}"
    )
    return (
        pods.field_of(name),
        problem,
        f"Lower it to {spelled(most, name)} or less, and run more pods if need be.",
    )


def _selects_none(pods: PodSetResources, home: Sequence[Node], among: str) -> Refusal:
    for key, value in (pods.spec.get("nodeSelector") or {}).items():
        if value not in (values := {node.labels[key] for node in home if key in node.labels}):
            if pods.ref.at("nodeSelector", key).value is None and "runtimeClassName" in pods.spec:
                problem = (
                    f"gets the selector {key}={value} from its RuntimeClass, and no node{among} has that"
                )
                return (
                    pods.ref.at("runtimeClassName"),
                    problem,
                    "Remove it, or label the nodes that have that runtime.",
                )
            meant = (
                closest(value or "", values, 0)
                if values
                else closest(key, {key for node in home for key in node.labels}, 0.85)
            )
            fix = "Remove it." if not meant else f"Did you mean {meant}?" if values else f"Write {meant}."
            return pods.ref.at("nodeSelector", key), f"selects {key}={value}, which no node{among} has", fix
    ref = pods.ref.at("affinity" if "affinity" in pods.spec else "nodeSelector")
    return ref, f"selects no node{among}", "Remove it, or hold it against the nodes' labels."


def _too_many(setup: QueueSetup, pods: PodSetResources, gang: Gang) -> tuple[FieldRef, str, str]:
    most = room_for(gang, [setup.nodes.all], gang.count)
    if most == gang.count:
        return (
            pods.ref,
            "does not fit the nodes beside the job's other pods",
            "Run fewer pods, or smaller ones.",
        )
    problem = f"has {gang.count} pods, and the nodes that it can use have room for {most} of that size"
    return pods.ref, problem, f"Run at most {most} pods, or make them smaller."

"""Whether the domains of a flavor's topology have room for a Workload's pods, on idle nodes that are all in service."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.support.documents import closest
from harness.kube.inventory.amounts import ZERO, spelled, summed
from harness.kube.inventory.nodes import HOSTNAME, Room
from harness.kube.inventory.objects import FieldRef
from harness.kube.operators.kueue.names import GROUP
from harness.queues.model import kinds, topology
from harness.queues.model.charges import PodSetResources
from harness.queues.model.flavors import Misfit, labels_of, tolerations_of
from harness.queues.model.packing import (
    Blocks,
    Gang,
    asked_of_a_node,
    first_that_cannot_fit,
    holds,
    room_for,
    surely_fits,
)
from harness.queues.model.setup import QueueSetup
from harness.queues.rule_ids import RuleId


@dataclass(frozen=True)
class Doubt:
    """Why it is not settled. With `real_programs_know`, the files hold all that is needed."""

    why: str
    real_programs_know: bool = False


_HANGS = Doubt(
    "Whether a topology domain has room hangs on where Kueue puts each pod.", real_programs_know=True
)


def _leaves(setup: QueueSetup, flavor: str) -> dict[Room, tuple[str, ...]]:
    """The domains of the lowest level, each with its value at every level."""
    levels = topology.levels_of(setup, flavor) or []
    nodes = setup.nodes.with_labels(labels_of(setup, flavor))
    placed = (node for node in nodes if all(level in node.labels for level in levels))
    paths: dict[Room, tuple[str, ...]] = {
        node: tuple(node.labels[level] for level in levels) for node in placed
    }
    if levels[-1] == HOSTNAME:
        return paths
    merged = defaultdict(list)
    for node, path in paths.items():
        merged[path].append(node.allocatable)
    return {Room(summed(parts)): path for path, parts in merged.items()}


def _domains(setup: QueueSetup, flavor: str, depth: int, block_depth: int) -> list[Blocks]:
    found: dict[object, dict[object, list[Room]]] = defaultdict(lambda: defaultdict(list))
    for leaf, path in setup.once(_leaves, flavor).items():
        found[path[:depth]][path[: max(depth, block_depth)]].append(leaf)
    return [list(blocks.values()) for blocks in found.values()]


def _all_leaves(setup: QueueSetup, flavor: str) -> frozenset[Room]:
    return frozenset(setup.once(_leaves, flavor))


def _gang(setup: QueueSetup, flavor: str, pods: PodSetResources, placed_as: PodSetResources) -> Gang:
    """Kueue looks at taints and selectors only where the lowest level is the node."""
    rooms, request = setup.once(_all_leaves, flavor), topology.request_of(setup, pods)
    if (topology.levels_of(setup, flavor) or [])[-1] == HOSTNAME:
        tolerations = tolerations_of(setup, placed_as, flavor)
        rooms &= setup.nodes.suiting(labels_of(setup, flavor), placed_as.spec, tolerations)
    asked = asked_of_a_node(pods.charge if setup.release.kueue < (0, 15) else pods.on_node)
    return Gang(asked, pods.count, rooms, request.slice_size if request else 1)


def room_in(
    setup: QueueSetup, flavor: str, groups: Sequence[Sequence[PodSetResources]]
) -> Misfit | Doubt | None:
    """The sets of one group must share a domain. Nothing is returned if all surely fit."""
    levels, home = topology.levels_of(setup, flavor), setup.nodes.with_labels(labels_of(setup, flavor))
    if not levels or not home or setup.autoscaled:
        why = f"No Node of flavor {flavor} is known" if not home else "Its Nodes are only samples"
        return Doubt(f"{why if levels else 'Its Topology is not known'}, so no topology domain is looked at.")
    earlier: list[tuple[Gang, int]] = []
    sets: dict[Gang, PodSetResources] = {}
    doubt = None
    for group in groups:
        *leaders, workers = sorted(group, key=lambda pods: pods.count)
        request = topology.request_of(setup, workers)
        depth, block_depth = (
            levels.index(ref.value) + 1 if ref else 0
            for ref in (request and request.required, request and request.slice_level)
        )
        if (
            request
            and (wanted := request.required or request.preferred)
            and 0 < block_depth <= levels.index(wanted.value)
        ):
            problem, fix = "asks for slices that are wider than its own level", f"Set it to {wanted.value}."
            return Misfit(
                RuleId.TOPOLOGY_MISMATCH,
                request.slice_level or wanted,
                problem,
                fix,
                "is above the podset",
                workers,
            )
        gangs = [_gang(setup, flavor, pods, workers) for pods in (*leaders, workers)]
        sets |= dict(zip(gangs, (*leaders, workers), strict=True))
        if (request and request.has_layers) or workers.count % gangs[-1].slice_size:
            return Doubt("The rules do not place slices of this form.", real_programs_know=True)
        domains = setup.once(_domains, flavor, depth, block_depth)
        if not any(_may_hold(blocks, gangs) for blocks in domains):
            return _no_room(setup, flavor, workers, gangs[-1], domains, len(leaders))
        doubt = doubt or (None if _surely_held(domains, depth, gangs, earlier) else _HANGS)
        earlier += [(gang, depth) for gang in gangs]
    if doubt and (crowded := first_that_cannot_fit(list(sets), list(setup.once(_leaves, flavor)))):
        problem = f"does not fit the nodes of flavor {flavor} beside the job's other pods"
        return Misfit(
            RuleId.TOPOLOGY_NO_ROOM,
            sets[crowded].ref,
            problem,
            "Run fewer pods.",
            "allows to fit only",
            sets[crowded],
        )
    return doubt


def _may_hold(blocks: Blocks, gangs: Sequence[Gang]) -> bool:
    if len(gangs) > 1:
        return not first_that_cannot_fit(gangs, [room for block in blocks for room in block])
    return room_for(gangs[0], blocks, gangs[0].count) == gangs[0].count


def _surely_held(
    domains: Sequence[Blocks], depth: int, gangs: Sequence[Gang], earlier: Sequence[tuple[Gang, int]]
) -> bool:
    def holds_all(blocks: Blocks, before: Sequence[Gang]) -> bool:
        return all(surely_fits(gang, blocks, [*before, *gangs[:index]]) for index, gang in enumerate(gangs))

    if any(holds_all(blocks, [gang for gang, _ in earlier]) for blocks in domains):
        return True
    # The earlier ones cannot have touched every domain that would do.
    touched = sum(1 if level >= depth else gang.count for gang, level in earlier)
    return bool(earlier) and sum(holds_all(blocks, []) for blocks in domains) > touched


def _no_room(
    setup: QueueSetup, flavor: str, pods: PodSetResources, gang: Gang, domains: Sequence[Blocks], leaders: int
) -> Misfit:
    name, request = topology.topology_of(setup, flavor), topology.request_of(setup, pods)

    def misfit(ref: FieldRef, problem: str, fix: str, words: str = "doesn't allow to fit any") -> Misfit:
        return Misfit(RuleId.TOPOLOGY_NO_ROOM, ref, problem, fix, f'topology "{name}" {words}', pods)

    home = setup.nodes.with_labels(labels_of(setup, flavor))
    keys = {key for node in home for key in node.labels}
    obj = setup.inventory.find(kinds.TOPOLOGY, name)
    for level in (one.at("nodeLabel") for one in (obj.at("spec", "levels").each() if obj else ())):
        if level.value not in keys:
            fix = (
                f"Did you mean {meant}?"
                if (meant := closest(level.value, keys, 0.8))
                else "Label the nodes with it."
            )
            return misfit(
                level, f"is placed by the label {level.value}, which no node of flavor {flavor} has", fix
            )
    if not gang.rooms:
        problem = f"selects and tolerates no node of flavor {flavor}"
        return misfit(pods.ref, problem, "Hold its nodeSelector and its tolerations against those nodes.")
    if not any(holds(room.allocatable, gang.requests) for room in gang.rooms):
        largest = {key: max(room.allocatable.get(key, ZERO) for room in gang.rooms) for key in gang.requests}
        key = min(gang.requests, key=lambda key: largest[key] / gang.requests[key])
        size = spelled(largest[key], key)
        problem = (
            f"asks for {spelled(gang.requests[key], key)} {key} in one pod, and no node of flavor "
            f"{flavor} has over {size}"
        )
        return misfit(pods.field_of(key), problem, f"Lower it to {size} or less.")
    most = max(room_for(gang, blocks, gang.count) for blocks in domains)
    has, words = (
        f"has {gang.count} pods{' and a leader' * bool(leaders)}",
        f"allows to fit only {most} out of {gang.count}",
    )
    if request and request.required:
        fix = f"Write {GROUP}/{topology.PREFERRED} in its place, or run fewer pods."
        problem = f"{has} that must share one {request.required.value}, and none has room for over {most}"
        return misfit(request.required, problem, fix, words)
    problem = f"{has}, and the nodes of flavor {flavor} have room for {most}"
    return misfit(request.ref if request else pods.ref, problem, "Run fewer pods, or smaller slices.", words)

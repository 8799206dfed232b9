"""Topology-aware scheduling: what some pods ask of a topology, and which flavors can give it."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.core.support.documents import nearest
from harness.kube.inventory.objects import FieldRef
from harness.kube.inventory.schema import whole_number
from harness.kube.operators.kueue.names import GROUP
from harness.queues.findings import listed
from harness.queues.model import kinds
from harness.queues.model.charges import PodSetResources
from harness.queues.model.flavors import Misfit
from harness.queues.model.quota import QuotaNode, ResourceGroup
from harness.queues.model.setup import QueueSetup
from harness.queues.rule_ids import RuleId

REQUIRED, PREFERRED = "podset-required-topology", "podset-preferred-topology"
UNCONSTRAINED, GROUP_NAME = "podset-unconstrained-topology", "podset-group-name"
SLICE_LEVEL, SLICE_SIZE = "podset-slice-required-topology", "podset-slice-size"
LAYERS = "podset-slice-required-topology-constraints"
ANNOTATIONS = (REQUIRED, PREFERRED, UNCONSTRAINED, SLICE_LEVEL, SLICE_SIZE, LAYERS, GROUP_NAME)
TRUE, FALSE = ("true", "True", "TRUE", "t", "T", "1"), ("false", "False", "FALSE", "f", "F", "0")


@dataclass(frozen=True)
class TopologyRequest:
    ref: FieldRef
    required: FieldRef | None
    preferred: FieldRef | None
    slice_level: FieldRef | None
    slice_size: int
    group: str
    has_layers: bool


def is_on(setup: QueueSetup) -> bool:
    return setup.inventory.platform.gate("TopologyAwareScheduling", since=(0, 14))


def request_of(setup: QueueSetup, pods: PodSetResources) -> TopologyRequest | None:
    written = pods.annotations
    if not (asked := [written[name] for name in ANNOTATIONS[:-1] if name in written]) or not is_on(setup):
        return None
    required, preferred, level, size, group = map(
        written.get, (REQUIRED, PREFERRED, SLICE_LEVEL, SLICE_SIZE, GROUP_NAME)
    )
    slice_size = max(whole_number(str(size.value)), 1) if size and level else 1
    name = str(group.value) if group and (required or preferred) else ""
    return TopologyRequest(asked[0], required, preferred, level, slice_size, name, LAYERS in written)


def topology_of(setup: QueueSetup, flavor: str) -> str:
    return (is_on(setup) and (setup.flavor(flavor) or {}).get("topologyName")) or ""


def levels_of(setup: QueueSetup, flavor: str) -> list[str] | None:
    """None if its Topology is not known."""
    obj = setup.inventory.find(kinds.TOPOLOGY, topology_of(setup, flavor))
    return ([one["nodeLabel"] for one in obj.get("spec", "levels", default=[])] or None) if obj else None


def applies(setup: QueueSetup, queue: QuotaNode, pods: PodSetResources) -> bool:
    """In a queue whose every flavor has a topology, it does so unasked."""
    return bool(
        request_of(setup, pods) or (queue.flavors and all(topology_of(setup, one) for one in queue.flavors))
    )


def mismatch(
    setup: QueueSetup, queue: QuotaNode, group: ResourceGroup, pods: PodSetResources, flavor: str
) -> Misfit | None:
    request, topology = request_of(setup, pods), topology_of(setup, flavor)

    def misfit(ref: FieldRef, problem: str, fix: str, words: str) -> Misfit:
        return Misfit(RuleId.TOPOLOGY_MISMATCH, ref, problem, fix, f'Flavor "{flavor}" {words}', pods)

    if request is None:
        if not topology or applies(setup, queue, pods):
            return None
        problem = f"asks for no topology, and flavor {flavor} takes only pods that do"
        ref = pods.template.at("metadata", "annotations") if pods.template else pods.ref
        fix = f'Add {GROUP}/{UNCONSTRAINED}: "true" to its pods\' annotations.'
        return misfit(ref, problem, fix, "supports only TopologyAwareScheduling")
    if not topology:
        if setup.release.kueue >= (0, 17) and pods.on_node.keys().isdisjoint(group.resources):
            return None
        fix = "Remove it, or give the queue a flavor that has a topologyName."
        problem = f"asks for a topology, and flavor {flavor} has none"
        return misfit(request.ref, problem, fix, "does not support TopologyAwareScheduling")
    levels, words = levels_of(setup, flavor), "does not contain the requested level"
    named = list(filter(None, (request.required or request.preferred, request.slice_level)))
    for ref in (one for one in named if levels and one.value not in levels):
        problem = f"asks for the level {ref.value}, which Topology {topology} does not have"
        return misfit(ref, problem, nearest(ref.value, levels or ()), words)
    if not named and not request.has_layers and request.ref.value in (False, *FALSE):
        return misfit(request.ref, "asks for a topology, and names no level", 'Set it to "true".', words)
    return None


def flavor_of(setup: QueueSetup, pods: PodSetResources, given: Sequence[str]) -> str | Misfit:
    """The one among the flavors that some pods were given by whose topology they are placed."""
    aware = [name for name in given if topology_of(setup, name)]
    if not given:
        problem, fix = "requests nothing, and so gets no flavor to be placed by", "Give it a request for cpu."
        return Misfit(
            RuleId.TOPOLOGY_MISMATCH, pods.ref.at("containers"), problem, fix, "no TAS flavor assigned", pods
        )
    if len(aware) == 1 and (len(given) == 1 or setup.release.kueue >= (0, 17)):
        return aware[0]
    problem = f"is placed by a topology, which takes one flavor, and is given {listed(given)}"
    fix = "Cover all that it asks for in one of the queue's resourceGroups."
    return Misfit(RuleId.TOPOLOGY_MISMATCH, pods.ref, problem, fix, "more than one TAS flavor assigned", pods)

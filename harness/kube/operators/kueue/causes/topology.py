"""A pod set that fits no domain. Kueue says the same whether the domains are busy or too small."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from harness.core.support.nested import dig
from harness.kube.diagnosis.cause import Cause, Outlook
from harness.kube.diagnosis.scheduling import allocatable, barrier, suits
from harness.kube.diagnosis.work import Work, requests_of
from harness.kube.inventory.amounts import ZERO, is_device
from harness.kube.inventory.objects import NODE, KubeObject
from harness.kube.operators.kueue.causes.quota import Quota
from harness.kube.state import kinds
from harness.kube.state.state import Unread


def of_topology(
    work: Work, workload: KubeObject, queue: KubeObject | None, name: str, ruled_out: Collection[str]
) -> Cause:
    """`name` is the pod set's."""
    sets = workload.get("spec", "podSets", default=[])
    pods: Mapping[str, Any] = next((one for one in sets if one.get("name") == name), {})
    count, level = pods.get("minCount") or pods.get("count", 1), dig(pods, "topologyRequest", "required")
    need = f"{count} pod{'s' * (count != 1)} " + (f"within one {level}" if level else "in its topology")
    groups = queue.get("spec", "resourceGroups", default=[]) if queue else []
    flavors = [one.get("name", "") for group in groups for one in group.get("flavors", [])]
    spec = dig(pods, "template", "spec", default={})
    try:
        room = {
            flavor: _room(work, workload, spec, flavor, level)
            for flavor in flavors
            if flavor not in ruled_out
        }
    except Unread:
        room = {}
    if not room:
        says = (
            f"is not admitted: there is no room for its {need}, and whether there ever will be is not known"
        )
        return Cause("topology", Outlook.UNKNOWN, says)
    flavor = max(room, key=room.__getitem__)
    if room[flavor] < count:
        says = (
            f"will not be admitted: it needs {need}, and even if empty the largest could take {room[flavor]}"
        )
        remedy = "Require a higher level or only prefer this one, ask for fewer pods, or add or label nodes."
        return Cause("topology", Outlook.NEVER, says, remedy)
    scarce = min(requests_of(workload, spec), key=lambda resource: not is_device(resource), default="cpu")
    holders = Quota(work, queue, "", flavor, scarce).holders()
    remedy = "It can start when enough of one domain is free at once."
    return Cause("topology", Outlook.WAITING, f"waits for room for its {need}", remedy, holders=holders)


def _room(work: Work, workload: KubeObject, pod: Mapping[str, Any], name: str, level: str | None) -> int:
    """The most such pods that one domain of a flavor could take, were its nodes empty."""
    state = work.state
    flavor = state.get(kinds.FLAVOR, name)
    topology = flavor and state.get(kinds.TOPOLOGY, flavor.get("spec", "topologyName", default="-"))
    if not (flavor and topology):
        return 0
    levels = [one.get("nodeLabel") for one in topology.get("spec", "levels", default=[])]
    above = levels[: levels.index(level) + 1] if level in levels else []
    placed = {
        **pod,
        "nodeSelector": pod.get("nodeSelector", {}) | flavor.get("spec", "nodeLabels", default={}),
        "tolerations": pod.get("tolerations", []) + flavor.get("spec", "tolerations", default=[]),
    }
    asked = {resource: amount for resource, amount in requests_of(workload, pod).items() if amount} | {
        "pods": 1
    }

    def count() -> int:
        state.load(NODE)
        domains: Counter[object] = Counter()
        for node in state.find(NODE):
            labels, has = node.get("metadata", "labels", default={}), allocatable(node)
            if labels.keys() >= set(levels) and suits(placed, node) and not barrier(placed, node):
                fit = min(has.get(resource, ZERO) / amount for resource, amount in asked.items())
                domains[tuple(labels[key] for key in above)] += int(fit)
        return max(domains.values(), default=0)

    placement = [placed.get(key) for key in ("nodeSelector", "tolerations", "affinity")]
    return state.once(("room", name, level, repr([asked, placement])), count)

"""Which nodes of a topology a case can use, and in which domain each lies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from statistics import median_low

from harness.core.capabilities import Capability, absent, present
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.kube.api.client import KubeClient
from harness.kube.inspection import Inspection, not_set
from harness.kube.inventory.amounts import amount_of
from harness.kube.inventory.versions import release_numbers
from harness.kube.objects import Object, label, name_of
from harness.kube.operators.kubernetes import nodes
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.keys import KueueKeys

TOPOLOGY = "topology"
# Each pod asks for over half of a node's, so that it takes a node and keeps nobody from an accelerator.
FILLER = "ephemeral-storage"
_SHARE = Decimal("0.55")


def _has(node: Object, resource: str) -> Decimal:
    return amount_of(dig(node, "status", "allocatable", resource, default=0))


def topology(inspection: Inspection) -> Capability:
    """`cluster.topology` names a Topology whose last level is the node, and one of its wider levels."""
    if not (chosen := inspection.settings.of(KueueKeys).topology):
        return not_set(TOPOLOGY, "topology", "the name of a Topology and one of its levels")
    found = inspection.routes.serves("Topology") and inspection.get("Topology", None, chosen.name)
    if not found:
        return absent(TOPOLOGY, f"The server has no Topology {chosen.name}", "Correct cluster.topology.name.")
    levels = [one["nodeLabel"] for one in found["spec"]["levels"]]
    if chosen.level not in levels[:-1] or levels[-1] != nodes.HOSTNAME:
        evidence = (
            f"Topology {chosen.name} has the levels {', '.join(levels)}; the target names {chosen.level}"
        )
        remedy = (
            f"Name one that ends with {nodes.HOSTNAME}, and a wider level of it in cluster.topology.level."
        )
        return absent(TOPOLOGY, evidence, remedy, Missing.NOT_CONFIGURED)
    if () < release_numbers(inspection.facts.versions.get("kueue")) < (0, 17):
        evidence = "The cases keep to a few nodes by affinity, on which they rely only from Kueue 0.17"
        return absent(TOPOLOGY, evidence, "Upgrade Kueue.", Missing.UNSUPPORTED)
    usable = [one for one in nodes.for_device_pods(inspection) if all(label(one, key) for key in levels)]
    size = int(median_low([_has(one, FILLER) for one in usable] or [Decimal()]) * _SHARE)
    facts, wider = inspection.facts.of(KueueFacts), levels[: levels.index(chosen.level) + 1]
    facts.filler = size
    facts.domains = {
        name_of(one): "/".join(label(one, key) for key in wider)
        for one in usable
        if size <= _has(one, FILLER) < 2 * size
    }
    return present(TOPOLOGY, f"{len(facts.domains)} nodes in {len(set(facts.domains.values()))} domains")


def has_room(client: KubeClient, name: str, asked: Mapping[str, str], ours: tuple[str, str]) -> bool:
    """For one more pod, beside those that lack the label `ours`."""
    node = client.get(f"/api/v1/nodes/{name}") or {}
    live = f"spec.nodeName={name},status.phase!=Succeeded,status.phase!=Failed"
    pods = [one for one in client.items("/api/v1/pods", fieldSelector=live) if label(one, ours[0]) != ours[1]]
    requests = [
        dig(one, "resources", "requests", default={}) for pod in pods for one in pod["spec"]["containers"]
    ]
    return not dig(node, "spec", "unschedulable") and all(
        amount_of(amount) + sum(amount_of(one.get(key, 0)) for one in requests) <= _has(node, key)
        for key, amount in asked.items()
    )


def grouped(domains: Mapping[str, str], names: Sequence[str]) -> list[list[str]]:
    """These nodes by domain, the largest first."""
    groups = defaultdict(list)
    for name in sorted(domains.keys() & set(names)):
        groups[domains[name]].append(name)
    return sorted(groups.values(), key=len, reverse=True)

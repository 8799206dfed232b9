"""What keeps some pods from one flavor, whatever its quota."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from harness.kube.inventory.amounts import ZERO, Amounts
from harness.kube.inventory.objects import FieldRef
from harness.kube.inventory.placement import may_run_on, untolerated
from harness.queues.findings import listed
from harness.queues.model.charges import PodSetResources
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import QueueSetup
from harness.queues.rule_ids import RuleId


@dataclass(frozen=True)
class Misfit:
    """`problem` goes on from the name of whatever asks, which is one set of `pods` if that is given."""

    rule: RuleId
    ref: FieldRef
    problem: str
    fix: str
    words: str
    pods: PodSetResources | None = None
    uncovered: str = ""
    size: Decimal = ZERO  # how much it needs of what `ref` limits


def needs_of(setup: QueueSetup, queue: QuotaNode, pods: PodSetResources, count: int) -> Amounts:
    needs = {name: amount * count for name, amount in pods.charge.items()}
    needs |= {"pods": Decimal(count)} if "pods" in queue.resources else {}
    # Before 0.16, even a request for none of a resource had to be covered.
    refuses_none, ignored = setup.release.kueue < (0, 16), setup.settings.ignores_uncovered
    return {
        name: amount
        for name, amount in needs.items()
        if name in queue.resources or ((amount or refuses_none) and not ignored)
    }


def labels_of(setup: QueueSetup, *flavors: str) -> dict[str, str]:
    every = ((setup.flavor(name) or {}).get("nodeLabels") or {} for name in flavors)
    return {key: value for labels in every for key, value in labels.items()}


def tolerations_of(setup: QueueSetup, pods: PodSetResources, *flavors: str) -> list[Mapping[str, Any]]:
    """Its own, and those that Kueue adds from its flavors."""
    specs = (pods.spec, *(setup.flavor(name) or {} for name in flavors))
    return [one for spec in specs for one in spec.get("tolerations") or []]


def spelled_labels(labels: Mapping[str, str]) -> str:
    return listed(f"{key}={value}" for key, value in labels.items()) or "no labels"


def _label_keys(setup: QueueSetup, group: Sequence[str]) -> set[str]:
    """Older releases hold a pod's selector against the label keys of every flavor in the group."""
    kueue = setup.release.kueue
    return set(labels_of(setup, *group)) if kueue < (0, 17, 6) or (0, 18) <= kueue < (0, 18, 2) else set()


def clash(setup: QueueSetup, queue: QuotaNode, pods: PodSetResources, name: str) -> Misfit | None:
    if taint := untolerated(
        (setup.flavor(name) or {}).get("nodeTaints") or [], tolerations_of(setup, pods, name)
    ):
        problem = f"does not tolerate the taint {taint['key']} of flavor {name}"
        fix = f"Add a toleration of {taint['key']} to its pods, or to the flavor's tolerations."
        words = f"untolerated taint ... in flavor {name}"
        return Misfit(RuleId.FLAVOR_MISMATCH, pods.ref.at("tolerations"), problem, fix, words, pods)
    labels = labels_of(setup, name)
    keys = _label_keys(setup, next((one.flavors for one in queue.groups if name in one.flavors), ()))
    if may_run_on(pods.spec, labels, keys):
        return None
    selector = pods.spec.get("nodeSelector") or {}
    ref, fix = pods.ref.at("affinity"), "Remove it, or give the queue a flavor for those nodes."
    for key in (
        key for key in selector if not may_run_on({"nodeSelector": {key: selector[key]}}, labels, keys)
    ):
        change = f"Set {key} to {labels[key]}" if key in labels else f"Remove {key}"
        ref, fix = pods.ref.at("nodeSelector"), f"{change}, or give the queue a flavor for those nodes."
    problem = f"asks for other nodes than those of flavor {name} ({spelled_labels(labels)})"
    return Misfit(
        RuleId.FLAVOR_MISMATCH, ref, problem, fix, f"flavor {name} doesn't match node affinity", pods
    )

"""Finds the Workloads that wait only for quota that their queue owns, and so need no trial in an idle cohort."""

import re
from decimal import Decimal

from harness.core.support.nested import dig
from harness.kube.inventory.amounts import amount_of, amounts_of
from harness.kube.objects import Object, condition
from harness.queues.plane.queues import LiveQueues

# Kueue looks at a flavor's quota only once the flavor suits the pods.
_IN_USE = re.compile(r"insufficient unused quota for \S+ in flavor ([^\s,]+)")


def merely_waits(workload: Object, before: LiveQueues, after: LiveQueues) -> bool:
    """Kueue has said that a flavor suits it and is in use, and the queue owns all that Kueue counts for it.

    Those words may be older than the change, so that must have altered nothing but queues and cohorts.
    """
    queue, sets = after.queue_for(workload), workload["spec"]["podSets"]
    counted = dig(workload, "status", "resourceRequests", default=[])
    spec = after.queues.get(queue, {})
    if len(sets) != 1 or len(counted) != 1 or after.has_topology(queue):
        return False
    if _but_quota(spec) != _but_quota(before.queues.get(queue, {})):
        return False
    words = dig(condition(workload, "QuotaReserved", "False"), "message", default="")
    asked = amounts_of(counted[0].get("resources"))
    for flavor in _IN_USE.findall(words):
        owned = _owned(spec, flavor)
        pods = {"pods": Decimal(sets[0].get("count", 1))} if "pods" in owned else {}
        if owned and all(name in owned and amount <= owned[name] for name, amount in (asked | pods).items()):
            return True
    return False


def _but_quota(spec: Object) -> Object:
    return spec | {"resourceGroups": None}


def _owned(spec: Object, flavor: str) -> dict[str, Decimal]:
    groups = spec.get("resourceGroups") or []
    # Another group's flavor may not suit it.
    flavors = groups[0]["flavors"] if len(groups) == 1 else ()
    rows = (row for one in flavors if one["name"] == flavor for row in one["resources"])
    return {row["name"]: amount_of(row["nominalQuota"]) for row in rows}

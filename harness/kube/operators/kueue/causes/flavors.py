"""Reads Kueue's reasons for giving a pod set no flavor. It never starts only if no flavor could ever take it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.kube.diagnosis.cause import Cause, Outlook, worst
from harness.kube.diagnosis.work import Work
from harness.kube.inventory.amounts import ZERO, amount_of
from harness.kube.inventory.objects import KubeObject
from harness.kube.operators.kueue.causes.quota import Quota
from harness.kube.operators.kueue.causes.topology import of_topology

NO_FLAVOR = "couldn't assign flavors to pod set "
_NAME, _AMOUNT = r"([\w./-]*\w)", r"(\d{1,20}(?:\.\d{1,9})?(?:[KMGTPE]i|[numkMGTPE]|e\d{1,2})?)"
_UNCOVERED = re.compile(f"resource {_NAME} unavailable in ClusterQueue")
_TOO_LARGE = re.compile(
    rf"insufficient quota for {_NAME} in flavor {_NAME}, previously considered podsets requests \({_AMOUNT}\) "
    rf"\+ current podset request \({_AMOUNT}\) > maximum capacity \({_AMOUNT}\)"
)
# As older releases put it.
_WAS_TOO_LARGE = re.compile(
    rf"insufficient quota for {_NAME} in flavor {_NAME}, request > maximum capacity \({_AMOUNT} > {_AMOUNT}\)"
)
_TAKEN = re.compile(f"insufficient unused quota for {_NAME} in flavor {_NAME}, {_AMOUNT} more needed")
_NO_DOMAIN = re.compile("allow to fit|allows to fit only|no topology domains|no requested topology level")
_MISMATCHES = [
    (rf"untolerated taint .*? in flavor {_NAME}", "taint", "its pods do not tolerate the taint of the flavor {}",
     "Add a toleration to its pods or to that ResourceFlavor."),
    (rf"flavor {_NAME} doesn't match node affinity", "selector", "its pods select other nodes than the flavor {} has",
     "Correct its node selector or affinity, or use a queue with such a flavor."),
    (rf"flavor {_NAME} not found", "missing-object", "the ResourceFlavor {} does not exist", "Create it."),
    (r'Flavor "([^"]+)" does not support Topology', "topology", "it asks for a topology, and the flavor {} has none",
     "Set topologyName on that ResourceFlavor, or drop the pods' topology annotation."),
    (r'Flavor "([^"]+)" does not contain the requested level', "topology",
     "the Topology of the flavor {} lacks the level that it asks for", "Correct the pods' topology annotation."),
    (r'Flavor "([^"]+)" supports only Topology', "topology", "the flavor {} takes only jobs that ask for a topology",
     "Give its pods a topology annotation."),
]  # fmt: skip


def of_flavors(work: Work, workload: KubeObject, queue: KubeObject | None, title: str, message: str) -> Cause:
    """`queue` is its ClusterQueue, if that can be read, and `title` what to call it."""
    causes = (_of_pod_set(work, workload, queue, title, part) for part in message.split(NO_FLAVOR)[1:])
    unknown = Cause("unknown", Outlook.UNKNOWN, "gets no flavor, for a reason that only Kueue's words give")
    return worst(cause or unknown for cause in causes) or unknown


def _of_pod_set(
    work: Work, workload: KubeObject, queue: KubeObject | None, title: str, reasons: str
) -> Cause | None:
    if uncovered := _UNCOVERED.search(reasons):
        says = f"will not be admitted: it asks for {uncovered[1]}, and {title} has no quota of that"
        remedy = "Add it to the queue's coveredResources and flavors, or stop asking for it."
        return Cause("uncovered-resource", Outlook.NEVER, says, remedy)
    ruled_out: dict[str, Cause] = {}
    for flavor, cause in _lasting(work, queue, title, reasons):
        ruled_out.setdefault(flavor, cause)
    taken = [found for found in _TAKEN.findall(reasons) if found[1] not in ruled_out]
    waits = None
    if taken:  # of several resources, the accelerator tells most
        resource, flavor, more = min(taken, key=lambda found: "/" not in found[0])
        waits = Quota(work, queue, title, flavor, resource).taken(workload, amount_of(more))
    if _NO_DOMAIN.search(reasons):
        placed = of_topology(work, workload, queue, reasons.partition(":")[0], ruled_out.keys())
        return placed if placed.outlook is Outlook.NEVER else waits or placed
    if waits or not ruled_out:
        return waits
    first = next(iter(ruled_out.values()))
    return replace(
        first, says=f"will not be admitted: {'; and '.join(one.says for one in ruled_out.values())}"
    )


def _lasting(work: Work, queue: KubeObject | None, title: str, reasons: str) -> Iterator[tuple[str, Cause]]:
    """Each flavor that could never take the pod set. `says` is only a clause."""
    for resource, flavor, *asked, most in (*_TOO_LARGE.findall(reasons), *_WAS_TOO_LARGE.findall(reasons)):
        quota = Quota(work, queue, title, flavor, resource)
        yield flavor, quota.too_small(sum(map(amount_of, asked), ZERO), amount_of(most))
    for sign, name, why, remedy in _MISMATCHES:
        for flavor in re.findall(sign, reasons):
            yield flavor, Cause(name, Outlook.NEVER, why.format(flavor), remedy)

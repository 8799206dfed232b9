"""Claims that keep a pod from being scheduled."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from harness.core.support.nested import dig
from harness.kube.diagnosis.cause import Cause, Outlook, worst
from harness.kube.diagnosis.work import Work, say_event
from harness.kube.inventory.objects import KubeObject
from harness.kube.state import kinds
from harness.kube.state.state import Unread

_MISSING = re.compile(r'persistentvolumeclaim "([^"]+)" not found')


def unusable_claim(work: Work, pod: Mapping[str, Any], reasons: str = "") -> Cause | None:
    """By the claims themselves, or where those cannot be read, by the scheduler's `reasons`."""
    try:
        return worst(_of_claims(work, pod))
    except Unread:
        if missing := _MISSING.search(reasons):
            return _missing(work, missing[1])
        says = "cannot be scheduled: one of its PersistentVolumeClaims has no volume"
        return Cause("volume", Outlook.UNKNOWN, says) if "unbound" in reasons else None


def _of_claims(work: Work, pod: Mapping[str, Any]) -> Iterator[Cause]:
    for name in filter(
        None, (dig(one, "persistentVolumeClaim", "claimName") for one in pod.get("volumes", []))
    ):
        if not (claim := work.state.get(kinds.CLAIM, name, work.namespace)):
            yield _missing(work, name)
        elif claim.get("status", "phase") != "Bound":
            yield from _unbound(work, claim)


def _missing(work: Work, name: str) -> Cause:
    says = f"cannot be scheduled: the PersistentVolumeClaim {name} does not exist"
    return Cause(
        "volume", Outlook.NEVER, says, f"Create that claim in {work.namespace}, or correct claimName."
    )


def _unbound(work: Work, claim: KubeObject) -> Iterator[Cause]:
    start, named = f"cannot be scheduled: its claim {claim.name}", claim.get("spec", "storageClassName")
    words = list(map(say_event, work.events(claim)[:1]))
    with suppress(Unread):
        storage = work.state.get(kinds.STORAGE_CLASS, named) if named else None
        if named and not storage:
            says = f"{start} names the StorageClass {named}, which does not exist"
            yield Cause("volume", Outlook.NEVER, says, "Create that class, or make the claim anew.", words)
        if storage and storage.get("volumeBindingMode") == "WaitForFirstConsumer" and not words:
            return
    if work.is_fresh(claim):
        yield Cause("starting", Outlook.STARTING, f"is starting: its claim {claim.name} is new")
    elif named:
        says = f"{start} has got no volume from the StorageClass {named}"
        yield Cause("volume", Outlook.UNKNOWN, says, "See whether that class's provisioner runs.", words)
    else:
        says = f"{start} has no StorageClass, and no volume matches it"
        yield Cause("volume", Outlook.NEVER, says, "Make a default StorageClass, or a volume for it.", words)

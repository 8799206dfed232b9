"""What Kueue's CRDs and webhooks refuse, and the fields that are too new to be judged."""

import re
from collections.abc import Iterator

from harness.core.support.documents import closest, nearest
from harness.kube.inventory.fields import unknown_fields
from harness.kube.inventory.items import Item, Spot
from harness.queues.findings import Finding, Weight, unchecked
from harness.queues.setup import kinds
from harness.queues.setup.model import QueueSetup
from harness.queues.setup.quota import Holder

_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_RENAMED = {
    "cohort": "cohortName",
    "cohortName": "cohort",
    "parent": "parentName",
    "admissionChecks": "admissionChecksStrategy",
}
_CHOICES = {
    ("stopPolicy",): "None Hold HoldAndDrain",
    ("queueingStrategy",): "StrictFIFO BestEffortFIFO",
    ("preemption", "reclaimWithinCohort"): "Never LowerPriority Any",
    ("preemption", "withinClusterQueue"): "Never LowerPriority LowerOrNewerEqualPriority",
    ("preemption", "borrowWithinCohort", "policy"): "Never LowerPriority",
    ("flavorFungibility", "whenCanBorrow"): "MayStopSearch TryNextFlavor",
    ("flavorFungibility", "whenCanPreempt"): "MayStopSearch TryNextFlavor",
}
_OLD_CHOICES = {"whenCanBorrow": "Borrow", "whenCanPreempt": "Preempt"}


def refused(setup: QueueSetup) -> Iterator[Finding]:
    for item in (item for kind in kinds.QUEUE_KINDS for item in setup.inventory.of(kind)):
        yield from _fields(item)
    for holder in (*setup.queues.values(), *setup.cohorts.values()):
        yield from _quotas(holder) if holder.item else ()


def _refusal(spot: Spot, problem: str, fix: str, words: str = "") -> Finding:
    return Finding(Weight.FAILURE, spot, problem, fix, words, stops=(spot.item,))


def _fields(item: Item) -> Iterator[Finding]:
    if item.version not in kinds.VERSIONS and (item.kind, item.version) != (kinds.COHORT, "v1alpha1"):
        yield unchecked(
            f"The version {item.version}", f"It is read as {kinds.VERSIONS[-1]}.", item.at("apiVersion")
        )
    if not _NAME.fullmatch(item.name) or len(item.name) > 253:
        yield _refusal(
            item.at("metadata", "name"), "This cannot be a name.", "Use small letters, digits, - and dots."
        )
    specs = list(kinds.form_of(item).get("spec", {}))
    for spot, known in unknown_fields(item.at(), kinds.form_of(item)):
        name = str(spot.key[-1])
        meant = _RENAMED[name] if _RENAMED.get(name) in known else closest(name, known, 0.85)
        misplaced = name in (*specs, *(key[-1] for key in _CHOICES), "borrowingLimit", "lendingLimit")
        if meant or misplaced:
            fix = f"Write {meant}." if meant else "It belongs at another level: check its indentation."
            yield _refusal(
                spot,
                f"In {item.version} there is no field {name} here, so it is refused or dropped.",
                fix,
                "unknown field",
            )
        else:
            yield unchecked(
                f"The field {name}", "It is newer than the Kueue that these rules follow, or unknown.", spot
            )
    for key, written in _CHOICES.items():
        spot, choices = item.at("spec", *key), written.split()
        old = _OLD_CHOICES.get(key[-1]) if item.version == "v1beta1" else None
        if spot.value not in (None, old, *choices):
            fix = nearest(str(spot.value), choices, f"Choose from {', '.join(choices)}.")
            yield _refusal(spot, f"In {item.version} this cannot be {spot.value}.", fix, "Unsupported value")


def _quotas(holder: Holder) -> Iterator[Finding]:
    seen: set[tuple[str, str]] = set()
    for group in holder.spec.at("resourceGroups").each():
        covered = group.value["coveredResources"]
        names = [("resource", spot) for spot in group.at("coveredResources").each()]
        for flavor in group.at("flavors").each():
            names.append(("flavor", flavor.at("name")))
            if [row["name"] for row in flavor.value["resources"]] != covered:
                fix = f"List {', '.join(covered)}, in that order."
                yield _refusal(flavor.at("resources"), "These are not the group's coveredResources.", fix)
        for what, spot in names:
            if (what, spot.value) in seen:
                yield _refusal(
                    spot, f"The {what} {spot.value} is listed twice.", "Keep one.", "Duplicate value"
                )
            seen.add((what, spot.value))
    for row in holder.rows.values():
        for key in ("borrowingLimit", "lendingLimit") if not holder.parent_spot.value else ():
            if row.spot.at(key).value is not None:
                fix = f"Remove it, or set {holder.parent_spot.key[-1]}."
                yield _refusal(
                    row.spot.at(key), "This limit needs a cohort above it.", fix, "must be nil when"
                )
        if holder.is_queue and (row.lending_limit or 0) > row.nominal:
            yield _refusal(
                row.spot.at("lendingLimit"),
                "It lends more than it owns.",
                "Lower it to nominalQuota, or remove it.",
            )
    if (
        holder.policy("reclaimWithinCohort") == "Never"
        and holder.policy("borrowWithinCohort", "policy") != "Never"
    ):
        spot = holder.spec.at("preemption", "borrowWithinCohort", "policy")
        yield _refusal(spot, "This needs a queue that reclaims.", "Set reclaimWithinCohort, or remove this.")

"""What Kueue's CRDs and webhooks refuse, and the fields that are too new to be judged."""

import re
from collections.abc import Iterator

from harness.core.support.documents import closest, nearest
from harness.kube.inventory.objects import FieldRef, KubeObject
from harness.kube.inventory.schema import unknown_fields
from harness.queues.findings import Finding, failure, unchecked
from harness.queues.model import kinds
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import QueueSetup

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
    for obj in setup.inventory.of(*kinds.QUEUE_KINDS):
        yield from _fields(obj)
    for node in (*setup.queues.values(), *setup.cohorts.values()):
        yield from _quotas(node) if node.obj else ()


def _refusal(ref: FieldRef, problem: str, fix: str, words: str = "") -> Finding:
    return failure(ref, problem, fix, words, stops=(ref.obj,))


def _fields(obj: KubeObject) -> Iterator[Finding]:
    if obj.version not in kinds.VERSIONS and (obj.kind, obj.version) != (kinds.COHORT, "v1alpha1"):
        yield unchecked(
            f"The version {obj.version}", f"It is read as {kinds.VERSIONS[-1]}.", obj.at("apiVersion")
        )
    if not _NAME.fullmatch(obj.name) or len(obj.name) > 253:
        yield _refusal(
            obj.at("metadata", "name"), "This cannot be a name.", "Use small letters, digits, - and dots."
        )
    specs = list(kinds.schema_of(obj).get("spec", {}))
    for ref, known in unknown_fields(obj.at(), kinds.schema_of(obj)):
        name = str(ref.key[-1])
        meant = _RENAMED[name] if _RENAMED.get(name) in known else closest(name, known, 0.85)
        misplaced = name in (*specs, *(key[-1] for key in _CHOICES), "borrowingLimit", "lendingLimit")
        if meant or misplaced:
            fix = f"Write {meant}." if meant else "It belongs at another level: check its indentation."
            problem = f"In {obj.version} there is no field {name} here, so it is refused or dropped."
            yield _refusal(ref, problem, fix, "unknown field")
        else:
            yield unchecked(
                f"The field {name}", "It is newer than the Kueue that these rules follow, or unknown.", ref
            )
    for key, written in _CHOICES.items():
        ref, choices = obj.at("spec", *key), written.split()
        old = _OLD_CHOICES.get(key[-1]) if obj.version == "v1beta1" else None
        if ref.value not in (None, old, *choices):
            fix = nearest(str(ref.value), choices, f"Choose from {', '.join(choices)}.")
            yield _refusal(ref, f"In {obj.version} this cannot be {ref.value}.", fix, "Unsupported value")


def _quotas(node: QuotaNode) -> Iterator[Finding]:
    seen: set[tuple[str, str]] = set()
    for group in node.spec.at("resourceGroups").each():
        covered = group.value["coveredResources"]
        names = [("resource", ref) for ref in group.at("coveredResources").each()]
        for flavor in group.at("flavors").each():
            names.append(("flavor", flavor.at("name")))
            if [row["name"] for row in flavor.value["resources"]] != covered:
                fix = f"List {', '.join(covered)}, in that order."
                yield _refusal(flavor.at("resources"), "These are not the group's coveredResources.", fix)
        for what, ref in names:
            if (what, ref.value) in seen:
                yield _refusal(
                    ref, f"The {what} {ref.value} is listed twice.", "Keep one.", "Duplicate value"
                )
            seen.add((what, ref.value))
    for row in node.rows.values():
        for key in ("borrowingLimit", "lendingLimit") if not node.parent_field.value else ():
            if row.ref.at(key).value is not None:
                fix = f"Remove it, or set {node.parent_field.key[-1]}."
                yield _refusal(
                    row.ref.at(key), "This limit needs a cohort above it.", fix, "must be nil when"
                )
        if node.is_queue and (row.lending_limit or 0) > row.nominal:
            yield _refusal(
                row.ref.at("lendingLimit"),
                "It lends more than it owns.",
                "Lower it to nominalQuota, or remove it.",
            )
    preempts_to_borrow = node.policy("borrowWithinCohort", "policy") != "Never"
    if preempts_to_borrow and node.policy("reclaimWithinCohort") == "Never":
        ref = node.spec.at("preemption", "borrowWithinCohort", "policy")
        yield _refusal(ref, "This needs a queue that reclaims.", "Set reclaimWithinCohort, or remove this.")

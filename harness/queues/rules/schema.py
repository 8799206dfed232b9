"""What Kueue's CRDs and webhooks refuse of its own kinds."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from harness.core.support.documents import closest, nearest
from harness.core.support.nested import leaves
from harness.kube.inventory.nodes import HOSTNAME
from harness.kube.inventory.objects import FieldRef, GroupKind, KubeObject
from harness.kube.inventory.schema import other_choices, unknown_fields
from harness.queues.findings import Finding, failure, listed, unchecked
from harness.queues.model import kinds
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import QueueSetup
from harness.queues.rule_ids import RuleId

UNKNOWN_FIELD = "unknown field"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)
_RENAMED = {
    "cohort": "cohortName",
    "cohortName": "cohort",
    "parent": "parentName",
    "admissionChecks": "admissionChecksStrategy",
    "replicas": "count",
    "Borrow": "MayStopSearch",
    "Preempt": "MayStopSearch",
}
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_MOST_OF_A_FLAVOR = 8


def refused(setup: QueueSetup) -> Iterator[Finding]:
    for obj in setup.inventory.of(*kinds.SETUP_KINDS, kinds.WORKLOAD):
        found = list(_fields(setup, obj))
        yield from found
        # What an unknown field was meant to say may be all that the rest lacks.
        if obj.kind in _BY_KIND and not any(one.rule == RuleId.REFUSED for one in found):
            yield from _BY_KIND[obj.kind](setup, obj)


def refusal(ref: FieldRef, problem: str, fix: str, words: str = "", cause: object = None) -> Finding:
    return failure(
        ref, problem, fix, words, rule=RuleId.REFUSED, stops=(ref.obj,), cause=cause and str(cause)
    )


def names_in(schema: Any) -> set[str]:
    """Those of its fields, at every level."""
    return {part.rstrip("!") for key, _ in leaves(schema) for part in key if isinstance(part, str)}


def how_to_mend(name: str, known: Collection[str], anywhere: Collection[str]) -> str:
    """For an unknown field. Empty if it is like none that is known."""
    if meant := _RENAMED[name] if _RENAMED.get(name) in known else closest(name, known, 0.8):
        return f"Write {meant}."
    return "It belongs at another level: check its indentation." * (name in anywhere)


def _fields(setup: QueueSetup, obj: KubeObject) -> Iterator[Finding]:
    kueue, version = setup.release.kueue, obj.at("apiVersion")
    if obj.version == "v1beta2" and kueue < (0, 15):
        problem, fix = (
            f"Kueue {setup.release.minor} does not serve v1beta2.",
            f"Set it to {obj.kind.group}/v1beta1.",
        )
        yield refusal(version, problem, fix, "no matches for kind", cause=problem)
        return
    if obj.version not in kinds.VERSIONS and (obj.kind, obj.version) != (kinds.COHORT, "v1alpha1"):
        yield unchecked(f"The version {obj.version}", f"It is read as {kinds.VERSIONS[-1]}.", version)
    if obj.get("metadata", "name") and not _is_a_name(obj.name):
        yield refusal(
            obj.at("metadata", "name"), "This cannot be a name.", "Use small letters, digits, - and dots."
        )
    schema = kinds.schema_of(obj, kueue)
    for ref, known in unknown_fields(obj.at(), schema):
        name = str(ref.key[-1])
        fix = how_to_mend(name, known, names_in(schema))
        if not obj.is_stored and (fix or setup.release_is_exact):
            problem = (
                f"In {obj.version} of Kueue {setup.release.minor} there is no field {name} here, so it is "
                "refused or dropped."
            )
            yield refusal(ref, problem, fix or "Remove it.", UNKNOWN_FIELD)
        elif fix and obj.file:
            yield refusal(ref, f"In {obj.version} there is no field {name} here.", fix, UNKNOWN_FIELD)
        else:
            yield unchecked(
                f"The field {name}", "It is newer than the Kueue that these rules follow, or unknown.", ref
            )
    if (ref := obj.at("spec", "concurrentAdmissionPolicy")).value is not None and kueue >= (0, 18):
        yield unchecked(f"The field {ref.key[-1]}", "The rules do not follow what it changes.", ref)
    for ref, choices in other_choices(obj.at(), schema):
        fix = f"Set it to {_RENAMED[ref.value]}." if _RENAMED.get(ref.value) in choices else ""
        fix = fix or nearest(ref.value, choices, f"Choose from {', '.join(choices)}.")
        yield refusal(ref, f"In {obj.version} this cannot be {ref.value}.", fix, "Unsupported value")


def _is_a_name(name: str) -> bool:
    return len(name) <= 253 and bool(_NAME.fullmatch(name))


def _cluster_queue(setup: QueueSetup, obj: KubeObject) -> Iterator[Finding]:
    queue = setup.queues[obj.name]
    spec = queue.spec
    yield from _quotas(queue)
    if (
        queue.policy("borrowWithinCohort", "policy") != "Never"
        and queue.policy("reclaimWithinCohort") == "Never"
    ):
        ref = spec.at("preemption", "borrowWithinCohort", "policy")
        yield refusal(
            ref, "This needs a queue that reclaims.", "Set it to Never, or set reclaimWithinCohort."
        )
    fungibility = spec.at("flavorFungibility")
    tries = (fungibility.at("whenCanBorrow").value, fungibility.at("whenCanPreempt").value or "TryNextFlavor")
    if fungibility.at("preference").value and set(tries) != {"TryNextFlavor"}:
        problem = "This needs TryNextFlavor for both whenCanBorrow and whenCanPreempt."
        yield refusal(fungibility.at("preference"), problem, "Remove it.")
    for requirement in spec.at("namespaceSelector", "matchExpressions").each():
        operator = requirement.at("operator")
        if operator.value not in _OPERATORS:
            yield refusal(operator, "A selector has no such operator.", nearest(operator.value, _OPERATORS))
        elif bool(requirement.at("values").value) != operator.value.endswith("In"):
            yield refusal(
                requirement.at("values"),
                "In and NotIn need values, and the others take none.",
                "Change one of the two.",
            )
    strategy = spec.at("admissionChecksStrategy")
    if strategy.value and spec.at("admissionChecks").value and setup.release.kueue < (0, 15):
        yield refusal(
            spec.at("admissionChecks"), "This cannot stand beside admissionChecksStrategy.", "Remove it."
        )
    for check in strategy.at("admissionChecks").each() if setup.release.kueue >= (0, 17) else ():
        for ref in (one for one in check.at("onFlavors").each() if one.value not in queue.flavors):
            yield refusal(
                ref,
                f"The queue has no flavor {ref.value}.",
                nearest(ref.value, queue.flavors),
                "Unsupported value",
            )


def _quotas(node: QuotaNode) -> Iterator[Finding]:
    if (parent := node.parent_field).value and not _is_a_name(parent.value):
        yield refusal(parent, "This cannot be a name.", "Use small letters, digits, - and dots.")
    seen: set[tuple[str, str]] = set()
    for group in node.spec.at("resourceGroups").each():
        covered = group.value["coveredResources"]
        names = [("resource", ref) for ref in group.at("coveredResources").each()]
        for key in (key for key in ("coveredResources", "flavors") if not group.value[key]):
            yield refusal(group.at(key), "This cannot be empty.", "Add an entry, or remove the group.")
        for flavor in group.at("flavors").each():
            names.append(("flavor", flavor.at("name")))
            if [row["name"] for row in flavor.value["resources"]] != covered:
                fix = f"List {', '.join(covered)}, in that order."
                yield refusal(flavor.at("resources"), "These are not the group's coveredResources.", fix)
        for what, ref in names:
            if (what, ref.value) in seen:
                yield refusal(ref, f"The {what} {ref.value} is listed twice.", "Keep one.", "Duplicate value")
            seen.add((what, ref.value))
    rows = node.rows.values()
    limits = [
        ref
        for row in rows
        for key in ("borrowingLimit", "lendingLimit")
        if (ref := row.ref.at(key)).value is not None
    ]
    if limits and not parent.value:
        fix = f"Set {parent.key[-1]}, or remove every {listed(str(ref.key[-1]) for ref in limits)}."
        yield refusal(limits[0], "A limit needs a cohort above it.", fix, "must be nil when")
    for row in (row for row in rows if node.is_queue and (row.lending_limit or 0) > row.nominal):
        fix = f"Lower it to {row.ref.value['nominalQuota']}, or remove it."
        yield refusal(row.ref.at("lendingLimit"), "It lends more than it owns.", fix)


def _flavor(_: QueueSetup, obj: KubeObject) -> Iterator[Finding]:
    spec = obj.at("spec")
    if spec.at("topologyName").value and not spec.at("nodeLabels").value:
        yield refusal(
            spec.at("nodeLabels"),
            "A flavor with a topology must have a node label.",
            "Add one that its nodes have.",
        )
    for ref in map(spec.at, ("nodeLabels", "nodeTaints", "tolerations")):
        if len(ref.value or ()) > _MOST_OF_A_FLAVOR:
            yield refusal(
                ref,
                f"A flavor may have {_MOST_OF_A_FLAVOR} of these.",
                "Keep those that tell its nodes apart.",
            )
    for key, value in (spec.at("nodeLabels").value or {}).items():
        if not _LABEL_VALUE.fullmatch(value or ""):
            yield refusal(
                spec.at("nodeLabels", key),
                "This cannot be a label's value.",
                "Use letters, digits, -, _ and dots.",
            )
    for ref in (one.at("effect") for key in ("nodeTaints", "tolerations") for one in spec.at(key).each()):
        if ref.value not in (None, *_EFFECTS):
            yield refusal(ref, "A taint has no such effect.", nearest(ref.value, _EFFECTS))
    yield from (refusal(*flaw) for one in spec.at("tolerations").each() for flaw in toleration_flaws(one))


def toleration_flaws(toleration: FieldRef) -> Iterator[tuple[FieldRef, str, str]]:
    written, operator = toleration.value, toleration.at("operator")
    if operator.value == "Exists" and written.get("value"):
        yield toleration.at("value"), "A toleration whose operator is Exists takes no value.", "Remove it."
    elif operator.value not in (None, "", "Equal", "Exists", "Lt", "Gt"):
        yield operator, "A toleration has no such operator.", nearest(operator.value, ("Equal", "Exists"))
    elif operator.value != "Exists" and not written.get("key"):
        yield operator, "A toleration with no key must have the operator Exists.", "Set it to Exists."


def _topology(_: QueueSetup, obj: KubeObject) -> Iterator[Finding]:
    levels = obj.at("spec", "levels")
    names = [one["nodeLabel"] for one in levels.value or ()]
    if HOSTNAME in names[:-1]:
        yield refusal(
            levels.at(names.index(HOSTNAME)),
            f"{HOSTNAME} can only be the lowest level.",
            "Move it to the end.",
        )
    elif not names or len(set(names)) < len(names):
        yield refusal(
            levels, "It must have levels, and each only once.", "List each label once, the widest first."
        )


_BY_KIND: Mapping[GroupKind, Callable[[QueueSetup, KubeObject], Iterator[Finding]]] = {
    kinds.CLUSTER_QUEUE: _cluster_queue,
    kinds.COHORT: lambda setup, obj: _quotas(setup.cohorts[obj.name]),
    kinds.FLAVOR: _flavor,
    kinds.TOPOLOGY: _topology,
}

"""Rules on whether the queues are switched on, and whether what names them finds them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.core.support.documents import nearest
from harness.kube.inventory.objects import (
    NAMESPACE,
    PRIORITY_CLASS,
    RUNTIME_CLASS,
    FieldRef,
    GroupKind,
    KubeObject,
)
from harness.kube.inventory.scaling import AUTOSCALER, SCALED_OBJECT, target_of
from harness.kube.operators.kueue.names import MULTIKUEUE, PROVISIONING
from harness.queues.findings import Finding, Level, failure, failure_if, listed, unchecked, warning
from harness.queues.model import kinds, topology
from harness.queues.model.flavors import spelled_labels
from harness.queues.model.names import Spellings
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import NAME_LABEL, QueueSetup, Workload
from harness.queues.model.shortfall import cohort_spellings, is_misspelt
from harness.queues.rule_ids import RuleId

_RULES = {
    kinds.FLAVOR: RuleId.MISSING_FLAVOR,
    kinds.TOPOLOGY: RuleId.MISSING_TOPOLOGY,
    kinds.ADMISSION_CHECK: RuleId.MISSING_ADMISSION_CHECK,
    **dict.fromkeys((kinds.CLUSTER_QUEUE, kinds.LOCAL_QUEUE), RuleId.MISSING_QUEUE),
    **dict.fromkeys((kinds.WORKLOAD_PRIORITY, PRIORITY_CLASS), RuleId.MISSING_PRIORITY_CLASS),
}
# Comparing a name with more than this many is left to `Spellings`.
_MOST_COMPARED = 100


def _in_use(setup: QueueSetup, queue: QuotaNode) -> bool:
    return bool(setup.local_queues[queue.name] or setup.users[queue] or queue in setup.inference_queues)


def _spellings(setup: QueueSetup, kind: GroupKind, namespace: str) -> Spellings:
    return Spellings(one.name for one in setup.inventory.within(namespace, kind))


def _name_of(obj: KubeObject) -> str:
    return obj.name


def missing(
    setup: QueueSetup,
    kind: GroupKind,
    ref: FieldRef,
    words: str,
    *stops: object,
    namespace: str = "",
    name: str = "",
) -> Finding:
    inventory, name = setup.inventory, name or ref.value
    if kind in inventory.unread:
        return unchecked(
            f"Whether each {kind.name} that is named exists", inventory.unread[kind], stops=stops
        )
    there = [one.name for one in inventory.within(namespace, kind)[:_MOST_COMPARED]]
    fix = nearest(
        name, setup.once(_spellings, kind, namespace).near(name) or there, "Create it, or correct the name."
    )
    if homes := [one.namespace for one in inventory.by(_name_of, kind).get(name, ())]:
        fix = f"Create it there, or move the job to {listed(homes)}, where there is one."
    problem = inventory.lacks(f"{kind.name} {namespace}{'/' if namespace else ''}{name}")
    return failure(
        ref, f"{problem}.", fix, words, rule=_RULES[kind], stops=stops, cause=(kind, namespace, name)
    )


def inactive_queues(setup: QueueSetup) -> Iterator[Finding]:
    for queue in setup.queues.values():
        found, obj = list(_why_inactive(setup, queue)), queue.spec.obj
        told = None if setup.inventory.from_files else obj.condition("Active", "False")
        if told and not any(one.level != Level.NOT_CHECKED for one in found):
            checks = kinds.admission_checks(obj) if "AdmissionCheck" in told["reason"] else []
            problem, fix = f"It is not active ({told['reason']}).", "Mend or remove what Kueue names."
            found.append(
                failure(checks[0] if checks else queue.spec, problem, fix, rule=RuleId.QUEUE_INACTIVE)
            )
        for one in found:
            yield replace(one, words=told["message"], said=True) if told else one
    for local in filter(setup.is_stopped, setup.inventory.of(kinds.LOCAL_QUEUE)):
        users = [
            one
            for one in setup.users[setup.queues.get(local.get("spec", "clusterQueue"))]
            if one.local is local
        ]
        problem = f"It is stopped, so it admits nothing{f', not even {users[0].title}' if users else ''}."
        level, ref = failure_if(users), local.at("spec", "stopPolicy")
        yield Finding(
            level, ref, problem, "Remove it.", "is inactive", rule=RuleId.QUEUE_STOPPED, stops=tuple(users)
        )


def _why_inactive(setup: QueueSetup, queue: QuotaNode) -> Iterator[Finding]:
    obj, inventory, stops = queue.spec.obj, setup.inventory, (queue, *setup.users[queue])
    if setup.is_stopped(obj):
        level, ref = failure_if(_in_use(setup, queue)), queue.spec.at("stopPolicy")
        problem = "It is stopped, so it admits nothing."
        yield Finding(level, ref, problem, "Remove it.", "is stopped", rule=RuleId.QUEUE_STOPPED, stops=stops)
    if queue.in_cycle:
        ref, problem = (
            _closing_the_cycle(setup, queue),
            f"The cohorts above {queue.name} form a cycle, so it admits nothing.",
        )
        fix = "Remove it, so that one cohort is the top."
        yield failure(
            ref, problem, fix, "is inactive", rule=RuleId.COHORT_CYCLE, stops=stops, about=obj, cause=ref
        )
    for ref in (flavor.at("name") for flavor in queue.flavor_fields):
        flavor, name = inventory.find(kinds.FLAVOR, ref.value), topology.topology_of(setup, ref.value)
        if flavor is None:
            yield missing(setup, kinds.FLAVOR, ref, "references missing ResourceFlavor(s)", *stops)
        elif name and not inventory.find(kinds.TOPOLOGY, name):
            yield missing(
                setup, kinds.TOPOLOGY, flavor.at("spec", "topologyName"), "there is no Topology", *stops
            )
    yield from _of_admission_checks(setup, queue, stops)


def _closing_the_cycle(setup: QueueSetup, queue: QuotaNode) -> FieldRef:
    """The same field for every queue under the cycle."""
    seen, name = list[str](), queue.parent_field.value
    while name and name not in seen and setup.cohorts[name].obj:
        seen.append(name)
        name = setup.cohorts[name].parent_field.value
    return setup.cohorts[min(seen[seen.index(name) :] if name in seen else seen)].parent_field


def _of_admission_checks(setup: QueueSetup, queue: QuotaNode, stops: tuple[object, ...]) -> Iterator[Finding]:
    inventory, controllers = setup.inventory, []
    for ref in kinds.admission_checks(queue.spec.obj):
        what = f"Whether the admission check {ref.value} passes"
        if check := inventory.find(kinds.ADMISSION_CHECK, ref.value):
            controllers.append((check.get("spec", "controllerName"), ref))
            yield from _without_parameters(setup, check)
            yield replace(unchecked(what, "Only a running job shows that.", ref), cause=what)
        elif inventory.from_files and not inventory.of(kinds.ADMISSION_CHECK):
            why = "No AdmissionCheck is among the files, and without this one the queue admits nothing."
            yield unchecked(what, why, ref, stops=stops[1:])
        else:
            yield missing(setup, kinds.ADMISSION_CHECK, ref, "references missing AdmissionCheck(s)", *stops)
    others = (MULTIKUEUE, PROVISIONING) if setup.release.kueue >= (0, 17) else (MULTIKUEUE,)
    finders = [ref for name, ref in controllers if name in others]
    if len(finders) > 1 and MULTIKUEUE in dict(controllers):
        problem = "A queue with a MultiKueue check may have no second one, and no provisioning check."
        yield failure(finders[-1], problem, "Remove this check.", rule=RuleId.QUEUE_INACTIVE, stops=stops)


def _without_parameters(setup: QueueSetup, check: KubeObject) -> Iterator[Finding]:
    """Kueue keeps such a provisioning check inactive. Files with no config at all may have left it out."""
    if not setup.inventory.from_files or check.get("spec", "controllerName") != PROVISIONING:
        return
    kind, ref = kinds.PROVISIONING_CONFIG, check.at("spec", "parameters")
    names, rule = [one.name for one in setup.inventory.of(kind)], RuleId.MISSING_REFERENCE
    if not (name := ref.at("name").value):
        problem = f"It names no {kind.name}, so each queue that needs this check admits nothing."
        parameters = f"{{apiGroup: {kind.group}, kind: {kind.name}, name: {(*names, 'NAME')[0]}}}"
        yield failure(ref, problem, f"Set it to {parameters}.", rule=rule)
    elif names and name not in names:
        problem = f"{setup.inventory.lacks(f'{kind.name} {name}')}, so each queue that needs this check admits nothing."
        yield failure(ref.at("name"), problem, nearest(name, names), rule=rule)


def missing_names(setup: QueueSetup) -> Iterator[Finding]:
    lost: dict[object, list[Workload]] = {}
    for workload in setup.users[None]:
        lost.setdefault(workload.local, []).append(workload)
    for local in setup.inventory.of(kinds.LOCAL_QUEUE):
        if (ref := local.at("spec", "clusterQueue")).value not in setup.queues:
            yield missing(setup, kinds.CLUSTER_QUEUE, ref, "doesn't exist", *lost.get(local, ()))
    for workload in setup.workloads:
        yield from _named_by(setup, workload)
    yield from _slips_elsewhere(setup)
    for cohort in (one for one in setup.cohorts.values() if one.children):
        others = (setup.cohorts[name] for name in setup.once(cohort_spellings).near(cohort.name))
        if meant := next(
            (one for one in others if is_misspelt(cohort, one) and one.root is not cohort.root), None
        ):
            problem = f"Cohort {cohort.name} is not cohort {meant.name}, so the two share nothing."
            ref, fix = cohort.children[0].parent_field, f"Did you mean {meant.name}?"
            pair = frozenset((cohort, meant))
            yield warning(ref, problem, fix, rule=RuleId.COHORT_NEAR_MISS, cause=pair, general=True)


def _slip(setup: QueueSetup, among: Sequence[GroupKind], ref: FieldRef, level: Level) -> Iterator[Finding]:
    """The files need not hold what these name, so only a name that is nearly another's is wrong."""
    namespace, name = ref.obj.namespace, ref.value
    if isinstance(name, str) and not any(setup.inventory.find(kind, name, namespace) for kind in among):
        for meant in [one for kind in among for one in setup.once(_spellings, kind, namespace).near(name)][
            :1
        ]:
            problem = f"{setup.inventory.lacks(f'{among[0].name} {name}')}."
            yield Finding(
                level,
                ref,
                problem,
                f"Did you mean {meant}?",
                rule=RuleId.MISSING_REFERENCE,
                cause=(name, meant),
            )


def _slips_elsewhere(setup: QueueSetup) -> Iterator[Finding]:
    inventory = setup.inventory
    for cohort in (one for one in setup.cohorts.values() if one.obj):
        for ref in (flavor.at("name") for flavor in cohort.flavor_fields):
            if not inventory.find(kinds.FLAVOR, ref.value):
                # Kueue says nothing, and no queue can use that quota.
                found = missing(setup, kinds.FLAVOR, ref, "")
                yield replace(found, level=Level.WARNING) if found.level == Level.FAILURE else found
    scalable = {one.job.obj.kind.name: one.job.obj.kind for one in setup.workloads if one.job.replicas_field}
    for autoscaler in inventory.of(AUTOSCALER, SCALED_OBJECT) if inventory.from_files else ():
        if kind := scalable.get(target_of(autoscaler)[1]):
            yield from _slip(setup, [kind], autoscaler.at("spec", "scaleTargetRef", "name"), Level.WARNING)


def _named_by(setup: QueueSetup, workload: Workload) -> Iterator[Finding]:
    job, label = workload.job, workload.queue_label
    if label and not workload.local and not job.serves and not job.left_alone:
        yield missing(
            setup, kinds.LOCAL_QUEUE, label, "doesn't exist", workload, namespace=workload.namespace
        )
    # A Workload has its priority as a number already.
    if job.obj.kind == kinds.WORKLOAD or not (label or workload.queue or job.serves):
        return
    runtimes = (([RUNTIME_CLASS], pods.ref.at("runtimeClassName")) for pods in workload.pod_sets)
    for among, ref in (*job.references, *runtimes):
        yield from _slip(setup, among, ref, failure_if(setup.inventory.from_files or job.serves))
    ranking = workload.priority_class[1] if workload.priority_class else None
    if workload.priority is None and workload.priority_class and workload.priority_class[0] != PRIORITY_CLASS:
        yield missing(setup, *workload.priority_class, "not found", workload)
    # A pod's own class must exist too, even where a label gives Kueue the priority.
    classes = [
        (one.ref.at("priorityClassName"), one.spec.get("priorityClassName")) for one in workload.pod_sets
    ]
    for ref, name in (*classes, *((ref, ref.value) for ref in (*job.pod_classes, job.own_class) if ref)):
        if name and setup.value_of(PRIORITY_CLASS, name) is None:
            stop = workload if ref == ranking or job.queues_pods or job.opaque else ("unplaced", workload)
            yield missing(setup, PRIORITY_CLASS, ref, "not found", stop, name=name)


def how_to_select(selector: Mapping[str, Any], namespace: str) -> str:
    labels = selector.get("matchLabels") or {}
    if labels and NAME_LABEL not in labels and not selector.get("matchExpressions"):
        return f"Label namespace {namespace} with {spelled_labels(labels)}, or change the selector."
    return f"Change the selector to take in {namespace}, or use another namespace."


def unselected_namespaces(setup: QueueSetup) -> Iterator[Finding]:
    words, rule = "Workload namespace doesn't match ClusterQueue selector", RuleId.NAMESPACE_NOT_SELECTED
    for queue in setup.queues.values():
        ref, users = queue.spec.at("namespaceSelector"), setup.users[queue]
        if ref.value is None:
            used = _in_use(setup, queue)
            problem = f"It selects no namespace, so it admits nothing{'' if used else ' and can only lend'}."
            fix = "Set it to {} for all namespaces, or select some."
            yield Finding(
                failure_if(used), ref, problem, fix, words if used else "", rule=rule, stops=tuple(users)
            )
            continue
        stopped: dict[str, list[Workload]] = {local.namespace: [] for local in setup.local_queues[queue.name]}
        for workload in (one for one in users if one.namespace in stopped):
            stopped[workload.namespace].append(workload)
        selected = {namespace: setup.selects(ref.value, namespace) for namespace in stopped}
        selects_none = set(selected.values()) == {False}
        for namespace, stops in ((name, tuple(some)) for name, some in stopped.items() if not selected[name]):
            if selected[namespace] is None:
                why = setup.inventory.lacks("Its Namespace", NAMESPACE) + "."
                yield unchecked(
                    f"Whether namespace {namespace} has the labels that this selects", why, ref, stops=stops
                )
            else:
                problem = f"It does not select namespace {namespace}, whose LocalQueue leads here."
                fix = how_to_select(ref.value, namespace)
                yield Finding(
                    failure_if(stops or selects_none), ref, problem, fix, words, rule=rule, stops=stops
                )

"""A job that is held for Kueue, and has no Workload. Kueue only logs why."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from harness.core.support.nested import dig
from harness.kube.diagnosis.cause import Cause, Outlook
from harness.kube.diagnosis.work import Work, is_suspended, say_event
from harness.kube.inventory.objects import NAMESPACE, PRIORITY_CLASS, KubeObject
from harness.kube.objects import pod_specs, selects
from harness.kube.operators.kueue.causes.queues import kueue_is_down
from harness.kube.operators.kueue.causes.workloads import is_gated, marked, workload_named_by
from harness.kube.operators.kueue.config import frameworks
from harness.kube.operators.kueue.names import GROUP, PRIORITY_LABEL, QUEUE_LABEL
from harness.kube.state import kinds
from harness.kube.state.state import Unread, uid

_START = "gets no Workload"


def without_workload(work: Work, workloads: Sequence[KubeObject]) -> Iterator[Cause]:
    owners = {
        one.get("uid") for each in workloads for one in each.get("metadata", "ownerReferences", default=[])
    }
    names = {one.name for one in workloads}
    if not workloads:
        held = [one for one in (*reversed(work.ancestors), *work.current) if is_suspended(one)]
        yield from (_cause(work, one) for one in held[:1] if marked(one, QUEUE_LABEL))
    if not any(uid(one) in owners for one in (*work.ancestors, *work.members) if one.kind != kinds.POD):
        gated = (pod for pod in work.pods if is_gated(pod) and workload_named_by(pod) not in names)
        yield from (_cause(work, pod) for pod in [pod for pod in gated if uid(pod) not in owners][:1])


def _cause(work: Work, obj: KubeObject) -> Cause:
    down = kueue_is_down(work, queue=marked(obj, QUEUE_LABEL))
    if cause := down or _missing_class(work, obj) or _unmanaged(work, obj):
        return cause
    if work.is_fresh(obj):
        return Cause("starting", Outlook.STARTING, "has just been submitted")
    words = list(map(say_event, work.events(obj)[:2]))
    if any("fewer runnable pods" in one for one in words):
        says = (
            f"{_START}: its pod group has fewer than its {marked(obj, f'{GROUP}/pod-group-total-count')} pods"
        )
        return Cause("pod-group", Outlook.NEVER, says, "Create the other pods, or lower that count.", words)
    if obj.kind != kinds.POD and (name := workload_named_by(obj)):
        says = f"will not be admitted: its prebuilt Workload {name} does not exist"
        return Cause("missing-object", Outlook.NEVER, says, "Create it, or drop that label.", words)
    remedy = (
        "See whether Kueue runs, and what its log says. A policy or a ResourceQuota may refuse Workloads."
    )
    return Cause(
        "unknown", Outlook.UNKNOWN, "is held for Kueue, which has made no Workload for it", remedy, words
    )


def _missing_class(work: Work, obj: KubeObject) -> Cause | None:
    named = [(kinds.WORKLOAD_PRIORITY, marked(obj, PRIORITY_LABEL))]
    if not named[0][1]:
        named = [(PRIORITY_CLASS, pod.get("priorityClassName", "")) for pod in pod_specs(obj.body)]
    for kind, name in named:
        with suppress(Unread):
            if name and not work.state.get(kind, name):
                says = f"{_START}: its {kind.name} {name} does not exist"
                return Cause("missing-object", Outlook.NEVER, says, "Create that class, or correct its name.")
    return None


def _unmanaged(work: Work, obj: KubeObject) -> Cause | None:
    if (config := work.state.configuration) is None:
        return None
    selector = config.get("managedJobsNamespaceSelector", {})
    with suppress(Unread):
        namespace = work.state.get(NAMESPACE, work.namespace) if selector else None
        if namespace and not selects(selector, namespace.get("metadata", "labels", default={})):
            says = f"{_START}: Kueue's managedJobsNamespaceSelector leaves out the namespace {work.namespace}"
            return Cause("unmanaged", Outlook.NEVER, says, "Label the namespace to match.")
    group, kind = obj.kind.group, obj.kind.name
    integration = kind.lower() if group in ("", "apps") else f"{group}/{kind.lower()}"
    external = any(
        one.startswith(f"{kind}.") for one in dig(config, "integrations", "externalFrameworks") or []
    )
    if integration in frameworks(config) or external:
        return None
    says = f"{_START}: Kueue's integrations.frameworks lacks {integration}"
    return Cause(
        "unmanaged", Outlook.NEVER, says, "Add it to Kueue's configuration, or resume the job by hand."
    )

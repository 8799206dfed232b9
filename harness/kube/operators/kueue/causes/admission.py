"""One Workload's way through Kueue: its queues, its quota, its admission checks, and the start of its job."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from harness.core.support.nested import dig
from harness.kube.diagnosis.cause import Cause, Outlook, say_seconds, say_some
from harness.kube.diagnosis.earlier import earlier_cause
from harness.kube.diagnosis.work import Work, has_started, is_leaving, is_suspended, say_condition, say_event
from harness.kube.inventory.objects import KubeObject
from harness.kube.operators.kueue.causes.pending import Pending
from harness.kube.operators.kueue.causes.queues import kueue_is_down
from harness.kube.operators.kueue.causes.workloads import has_unread_job, is_gated, pods_of
from harness.kube.operators.kueue.names import MULTIKUEUE, PROVISIONING
from harness.kube.state import kinds
from harness.kube.state.state import Unread
from harness.kube.state.times import seconds_of

_ACTIVE = """'{"spec":{"active":true}}'"""
_TIMEOUT = "PodsReadyTimeout"
_CHECKS = {PROVISIONING: ", which is getting it nodes", MULTIKUEUE: ", which looks for a cluster to run it"}


def of_workload(work: Work, workload: KubeObject) -> Iterator[Cause]:
    if finished := workload.condition("Finished"):
        if finished.get("reason") == "FailedToStart":
            says, words = "was admitted, but Kueue failed to start it", [say_condition(workload, finished)]
            yield Cause("not-started", Outlook.NEVER, says, "Correct the job, and submit it again.", words)
        return
    if workload.get("spec", "active") is False:
        yield _deactivated(work, workload)
        return
    yield from _timed_out(work, workload)
    if workload.condition("QuotaReserved"):
        yield from _with_quota(work, workload)
    elif not is_leaving(workload):
        yield _held_back(work, workload) or Pending(work, workload).cause()


def _eviction_words(workload: KubeObject) -> list[str]:
    return [say_condition(workload, evicted)] if (evicted := workload.condition("Evicted")) else []


def _earlier_cause(work: Work, workload: KubeObject) -> Cause | None:
    """Kueue takes back the pods that do not get ready, and with them the evidence of why."""
    evictions = workload.get("status", "schedulingStats", "evictions", default=[])
    reasons = [one.get("reason") for one in (*evictions, workload.condition("Evicted") or {})]
    if _TIMEOUT not in reasons or any(map(has_started, pods_of(work, workload))):
        return None
    if dig(workload.condition("Evicted"), "reason") == "Preempted":  # it may well have run since
        return None
    sets = workload.get("spec", "podSets", default=[])
    return earlier_cause(work, [dig(one, "template", "spec", default={}) for one in sets])


def _timed_out(work: Work, workload: KubeObject) -> Iterator[Cause]:
    # Pods that are there speak for themselves, once the scheduler and their node have had their say.
    if (not work.pods or work.is_fresh(*work.pods)) and (cause := _earlier_cause(work, workload)):
        remedy = f"{cause.remedy} Until then Kueue will go on admitting and evicting it."
        yield replace(cause, remedy=remedy, words=[*cause.words, *_eviction_words(workload)])


def _deactivated(work: Work, workload: KubeObject) -> Cause:
    words, name = _eviction_words(workload), "deactivated"
    checks = workload.get("status", "admissionChecks", default=[])
    said = " ".join([*words, *(str(one.get("state")) for one in checks)])
    why = "its Workload is deactivated"
    if "Rejected" in said or "AdmissionCheck" in said:
        name, why = "admission-check", "an admission check rejected it, and Kueue deactivated its Workload"
        words += [_say_check(workload, one) for one in checks if one.get("message")]
    elif "RequeuingLimitExceeded" in said or "re-queuing retries" in said:
        why = "its pods were not ready in time too often, and Kueue deactivated its Workload"
        if cause := _earlier_cause(work, workload):
            words += cause.words
    elif "maximum execution time" in said:
        why = "it used up its maximum execution time, and Kueue deactivated its Workload"
    patch = f"kubectl patch workload -n {work.namespace} {workload.name} --type merge -p {_ACTIVE}"
    return Cause(name, Outlook.NEVER, f"will not be admitted: {why}", f"Reactivate it: {patch}", words)


def _held_back(work: Work, workload: KubeObject) -> Cause | None:
    again = seconds_of(workload.get("status", "requeueState", "requeueAt"))
    if again is None or again <= work.state.now:
        return None
    reason = dig(workload.condition("Evicted"), "reason")
    why = {
        _TIMEOUT: "its pods were not ready in time",
        "AdmissionCheck": "an admission check asked for a retry",
    }
    says = f"was evicted because {why.get(reason, reason)}, and may be admitted again in "
    remedy = "If its pods are only slow, raise waitForPodsReady.timeout." if reason == _TIMEOUT else ""
    says += say_seconds(again - work.state.now)
    return Cause("backoff", Outlook.WAITING, says, remedy, _eviction_words(workload))


def _with_quota(work: Work, workload: KubeObject) -> Iterator[Cause]:
    pods = pods_of(work, workload)
    if workload.condition("Evicted"):
        says = "is being evicted, and queues again once its pods have stopped"
        yield kueue_is_down(work, workload) or Cause(
            "evicted", Outlook.WAITING, says, "", _eviction_words(workload)
        )
    elif not workload.condition("Admitted"):
        yield kueue_is_down(work, workload) or _checked(work, workload)
    elif cluster := workload.get("status", "clusterName"):
        yield Cause(
            "running", Outlook.RUNNING, f"was sent to the cluster {cluster}, which this does not read"
        )
    elif work.obj.kind == kinds.WORKLOAD:
        yield _without_a_job(work, workload)
    elif any(map(is_gated, pods)) or any(map(is_suspended, (work.obj, *work.ancestors))):
        if work.is_fresh(workload, *pods):
            yield Cause("starting", Outlook.STARTING, "has just been admitted")
        else:
            words = [
                say_event(event) for one in (work.obj, *work.ancestors) for event in work.events(one)[:1]
            ]
            says, remedy = "is admitted, but Kueue has not started it", "Kueue's log says what stops it."
            yield kueue_is_down(work, workload) or Cause("not-started", Outlook.UNKNOWN, says, remedy, words)
    elif not pods and work.is_fresh(workload):
        yield Cause("starting", Outlook.STARTING, "has just been admitted")


def _without_a_job(work: Work, workload: KubeObject) -> Cause:
    if workload.condition("PodsReady") and has_unread_job(work):
        return Cause("running", Outlook.RUNNING, "is admitted, and Kueue has seen its pods ready")
    if has_unread_job(work):
        return Cause("unknown", Outlook.UNKNOWN, "is admitted, and cannot be followed to its pods")
    return Cause("idle", Outlook.IDLE, "is admitted, but there is no job behind its Workload")


def _say_check(workload: KubeObject, check: dict[str, str]) -> str:
    said = f"admission check {check.get('name')} is {check.get('state')}: {check.get('message', '')}"
    return f"Workload {workload.name}: {said.removesuffix(': ')}"


def _checked(work: Work, workload: KubeObject) -> Cause:
    checks = workload.get("status", "admissionChecks", default=[])
    if not (unready := [one for one in checks if one.get("state") != "Ready"]):
        if work.is_fresh(workload):
            return Cause("starting", Outlook.STARTING, "has its quota, and is about to be admitted")
        words = [say_event(event) for event in work.events(workload)[:1]]
        return Cause("unknown", Outlook.UNKNOWN, "has its quota, but Kueue has not admitted it", words=words)
    controller = ""
    with suppress(Unread):
        check = work.state.get(kinds.ADMISSION_CHECK, unready[0].get("name", ""))
        controller = check.get("spec", "controllerName", default="") if check else ""
    span = say_seconds(work.seconds_since(unready[0].get("lastTransitionTime")) or 0)
    names = say_some(str(one.get("name")) for one in unready)
    says = (
        f"has its quota, and has waited {span} for the admission check {names}{_CHECKS.get(controller, '')}"
    )
    remedy = f"It starts when {controller or 'the controller of that check'} passes it."
    return Cause(
        "admission-check", Outlook.WAITING, says, remedy, [_say_check(workload, one) for one in unready]
    )

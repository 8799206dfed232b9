"""Where a job stands if no queue, refusal or pod explains anything. Only what is seen to run is called running."""

from harness.kube.diagnosis.cause import Cause, Outlook, say_seconds
from harness.kube.diagnosis.refusals import lacks_pods, pods_wanted
from harness.kube.diagnosis.work import (
    Work,
    has_ended,
    has_started,
    is_leaving,
    is_suspended,
    say_condition,
    say_event,
)
from harness.kube.inventory.objects import KubeObject
from harness.kube.state import kinds


def ending(obj: KubeObject) -> Cause | None:
    if not has_ended(obj):
        return Cause("ended", Outlook.ENDED, "is being deleted") if is_leaving(obj) else None
    failure = obj.condition("Failed") or obj.condition("FailureTarget")
    if failure or "Failed" in (obj.get("status", "phase"), obj.get("status", "jobDeploymentStatus")):
        words = [say_condition(obj, failure)] if failure else status_words(obj)
        return Cause("ended", Outlook.ENDED, "has ended: it failed", words=words)
    return Cause("ended", Outlook.ENDED, "has finished")


def status_words(obj: KubeObject) -> list[str]:
    keys = ("phase", "state", "jobDeploymentStatus", "reason", "message")
    said = ", ".join(f"{key} {value}" for key in keys if (value := obj.get("status", key)))
    conditions = [say_condition(obj, one) for one in obj.get("status", "conditions", default=[])]
    return [f"{obj.kind.name} {obj.name}: {said}"] * bool(said) + conditions


def standing(work: Work) -> Cause:
    obj = work.obj
    if not work.is_whole:
        return _unseen(work)
    lacking = [one for one in work.current if lacks_pods(work, one)]
    unready = obj.condition("Ready", "False") or obj.condition("Available", "False")
    if work.pods and all(map(has_started, work.pods)) and not (lacking or unready):
        count = len(work.pods)
        return Cause("running", Outlook.RUNNING, f"is running, with {count} pod{'s' * (count > 1)}")
    if not work.pods and (cause := _without_pods(work, lacking)):
        return cause
    if failed := sum(one.get("status", "failed", default=0) for one in lacking if one.kind == kinds.JOB):
        says = f"is between tries, after {failed} of its pods failed"
        return Cause(
            "retrying", Outlook.WAITING, says, "Its controller waits up to six minutes between them."
        )
    if work.is_fresh(*work.members, *work.ancestors):
        return Cause("starting", Outlook.STARTING, "is starting")
    return next(filter(None, (_unattended(work, one) for one in lacking)), None) or _unknown(work, lacking)


def _by_own_account(obj: KubeObject) -> Cause:
    return Cause("running", Outlook.RUNNING, "is running, by its own account", words=status_words(obj))


def _unseen(work: Work) -> Cause:
    obj = work.obj
    ready = obj.get("status", "ready") or obj.get("status", "readyReplicas")
    wanted = pods_wanted(obj) or obj.get("spec", "replicas")
    if obj.condition("Ready") or (ready and wanted and ready >= wanted):
        return _by_own_account(obj)
    return Cause("unknown", Outlook.UNKNOWN, "cannot be followed to its pods", words=_all_words(work, [obj]))


def _without_pods(work: Work, lacking: list[KubeObject]) -> Cause | None:
    obj = work.obj
    if obj.kind == kinds.CRON_JOB and len(work.current) == 1:
        return Cause("idle", Outlook.IDLE, "has no Job at the moment")
    for one in (*reversed(work.ancestors), *work.current):
        # An operator passes a resume on within moments.
        if is_suspended(one) and (one in (obj, *work.ancestors) or not work.is_fresh(*work.members)):
            says = "is suspended" if one is obj else f"is held up: {one.kind.name} {one.name} is suspended"
            remedy = "Set its `suspend` to false, or name a queue that will."
            return Cause("suspended", Outlook.NEVER, f"{says}, and no queue will resume it", remedy)
    counts = [count for one in work.current if (count := pods_wanted(one)) is not None]
    if pods_wanted(obj) == 0 or (counts and not any(counts) and not lacking):
        return Cause("idle", Outlook.IDLE, "asks for no pod at the moment")
    if obj.condition("Ready") or obj.get("status", "jobStatus") == "RUNNING":  # its pods are another's
        return _by_own_account(obj)
    if obj.kind not in kinds.WORK and work.members[1:] and len(work.current) == 1:
        return Cause(
            "ended", Outlook.ENDED, "runs nothing: all that it made has ended", words=status_words(obj)
        )
    return None


def _unattended(work: Work, obj: KubeObject) -> Cause | None:
    """A controller that has seen an object writes its status."""
    seen, generation = obj.get("status", "observedGeneration"), obj.get("metadata", "generation", default=0)
    is_unseen = not any(obj.get("status", default={}).values()) or (seen is not None and seen < generation)
    down = [words for name, words in work.state.down.items() if name in obj.kind.group]
    if not down and (not is_unseen or obj.kind not in kinds.WORK or work.events(obj) or work.children(obj)):
        return None
    controller = obj.get("spec", "managedBy") or f"the controller of {obj.kind.name}s"
    what = "it" if obj is work.obj else f"{obj.kind.name} {obj.name}"
    says = f"gets no pods: {controller} has not acted on {what} in {say_seconds(min(work.age(obj), 1e9))}"
    return Cause(
        "dead-controller", Outlook.NEVER, says, "See that this controller is installed and runs.", down
    )


def _unknown(work: Work, lacking: list[KubeObject]) -> Cause:
    words = _all_words(work, [work.obj, *lacking[:3]])
    state = "is not fully running" if any(map(has_started, work.pods)) else "is not running"
    why = "for a reason that mlconform does not know" if words else "and the platform does not say why"
    return Cause("unknown", Outlook.UNKNOWN, f"{state}, {why}", words=words)


def _all_words(work: Work, objects: list[KubeObject]) -> list[str]:
    said = (words for one in objects for words in (*status_words(one), *map(say_event, work.events(one)[:3])))
    return list(dict.fromkeys(said))

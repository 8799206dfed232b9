"""Why a pod that exists is not running."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from harness.core.support.nested import dig
from harness.kube.diagnosis.cause import Cause, Outlook, say_seconds, say_some, worst
from harness.kube.diagnosis.scheduling import unschedulable
from harness.kube.diagnosis.work import Work, say_condition, say_event
from harness.kube.inventory.objects import NODE, KubeObject
from harness.kube.state.state import NODE_IS_COMING, Unread, controller_of

_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_CANNOT_CREATE = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_THROTTLED = re.compile("pull QPS exceeded|toomanyrequests|Too Many Requests")
_LACKS = re.compile(r'(secret|configmap)s? "([^"]+)" not found')
# A large image or model takes minutes. Past this, nobody can say that the pod is merely starting.
_LONGEST_START = 1800


def of_pods(
    work: Work, known_gates: Collection[str], held: Collection[Callable[[KubeObject], bool]]
) -> Iterator[Cause]:
    """A job's pods are mostly alike, so one of each state is looked into."""
    for pod in {_state_of(pod): pod for pod in reversed(work.pods)}.values():
        gates = [gate.get("name", "") for gate in pod.get("spec", "schedulingGates", default=[])]
        if foreign := [gate for gate in gates if gate not in known_gates]:
            yield _gated(work, pod, foreign)
        elif not pod.get("spec", "nodeName"):
            yield from [] if gates or any(holds(pod) for holds in held) else [_unscheduled(work, pod)]
        elif not _is_sound(pod):
            yield worst(_on_its_node(work, pod)) or _starting(work, pod, f"pod {pod.name} is being set up")


def _statuses(pod: KubeObject) -> list[dict[str, Any]]:
    keys = ("initContainerStatuses", "containerStatuses")
    return [one for key in keys for one in pod.get("status", key, default=[])]


def _is_sound(pod: KubeObject) -> bool:
    """A pod is not Ready once one of its containers has done its part."""
    statuses = pod.get("status", "containerStatuses", default=[])
    done = [one for one in statuses if dig(one, "state", "terminated", "exitCode") == 0]
    goes_on = done and all(one.get("ready") or one in done for one in statuses)
    return pod.get("status", "phase") == "Running" and bool(pod.condition("Ready") or goes_on)


def _state_of(pod: KubeObject) -> str:
    conditions = pod.get("status", "conditions", default=[])
    said = [[one.get(key) for key in ("type", "status", "message")] for one in conditions]
    waits = [(list(one.get("state", ())), dig(one, "state", "waiting", "reason")) for one in _statuses(pod)]
    return repr([dig(controller_of(pod), "uid"), pod.get("spec", "schedulingGates"), said, waits])


def _gated(work: Work, pod: KubeObject, gates: list[str]) -> Cause:
    held = f"the scheduling gate {say_some(gates)} holds pod {pod.name}"
    if work.is_fresh(pod):
        return Cause("starting", Outlook.STARTING, f"is starting: {held}")
    gated = pod.condition("PodScheduled", "False")
    remedy = "Have whatever set that gate lift it, or remove it from the pod's spec.schedulingGates."
    words = [say_condition(pod, gated)] if gated else []
    return Cause("gate", Outlook.NEVER, f"cannot be scheduled: {held}", remedy, words)


def _unscheduled(work: Work, pod: KubeObject) -> Cause:
    refusal = pod.condition("PodScheduled", "False")
    if not refusal or refusal.get("reason") == "SchedulingGated":
        if work.is_fresh(pod, *work.members[:1]):
            return Cause("starting", Outlook.STARTING, f"is starting: pod {pod.name} waits for the scheduler")
        scheduler = pod.get("spec", "schedulerName", default="default-scheduler")
        says = f"cannot be scheduled: the scheduler {scheduler} has not looked at pod {pod.name}"
        remedy = f"Start {scheduler}, or correct the pod's schedulerName."
        words = list(map(say_event, work.events(pod)[:1]))
        return Cause("dead-controller", Outlook.UNKNOWN if words else Outlook.NEVER, says, remedy, words)
    words = [say_condition(pod, refusal)]
    if node := pod.get("status", "nominatedNodeName"):
        return Cause("preempting", Outlook.WAITING, f"waits for room that is being made on {node}", "", words)
    for event in work.events(pod):
        if event.get("reason") in NODE_IS_COMING:
            says = "waits for a node that an autoscaler is adding"
            return Cause("node-coming", Outlook.WAITING, says, "", [*words, say_event(event)])
    cause = unschedulable(work, pod, pod.get("spec", default={}), refusal.get("message", ""))
    return replace(cause, words=[*words, *cause.words])


def cannot_pull(image: str, words: str) -> Cause:
    if _THROTTLED.search(words):
        return Cause(
            "image", Outlook.WAITING, f"waits for its image {image}: pulls are throttled", "", [words]
        )
    remedy = "Correct the image's name, or give the pod a pull secret for its registry."
    return Cause("image", Outlook.NEVER, f"cannot start: its image {image} cannot be pulled", remedy, [words])


def lacks_object(work: Work, words: str) -> Cause | None:
    if not (found := _LACKS.search(words)):
        return None
    what = f"{'Secret' if found[1] == 'secret' else 'ConfigMap'} {found[2]}"
    remedy = f"Create it in {work.namespace}, or correct the name."
    return Cause("missing-object", Outlook.NEVER, f"cannot start: the {what} does not exist", remedy, [words])


def _on_its_node(work: Work, pod: KubeObject) -> Iterator[Cause]:
    spec = [*pod.get("spec", "initContainers", default=[]), *pod.get("spec", "containers", default=[])]
    images = {one.get("name"): one.get("image", "") for one in spec}
    for status in _statuses(pod):
        yield from _of_container(work, pod, status, images.get(status.get("name"), ""))
    with suppress(Unread):
        node = work.state.get(NODE, name := pod.get("spec", "nodeName"))
        if not (node and node.condition("Ready")):
            says = f"is held up by the node {name}, which {'is not ready' if node else 'does not exist'}"
            yield Cause(
                "nodes-unavailable", Outlook.UNKNOWN, says, f"Bring it back, or delete pod {pod.name}."
            )
    if any(dig(one, "state", "running") for one in _statuses(pod)):
        return
    for event in work.events(pod):
        words = say_event(event)
        if cause := lacks_object(work, words):
            yield _starting(work, pod, f"pod {pod.name} is being set up") if work.is_fresh(pod) else cause
        elif str(event.get("reason")).startswith("Failed") and event.get("reason") != "FailedScheduling":
            what = "a volume" if re.search("Mount|Volume", event.get("reason")) else "the pod"
            says = f"cannot start yet: its node fails to set up {what}"
            name, outlook = "volume" if what == "a volume" else "unknown", Outlook.UNKNOWN
            yield from [] if work.is_fresh(pod) else [Cause(name, outlook, says, words=[words])]


def _of_container(work: Work, pod: KubeObject, status: dict[str, Any], image: str) -> Iterator[Cause]:
    name, waiting = status.get("name"), dig(status, "state", "waiting", default={})
    reason, message = waiting.get("reason"), waiting.get("message", "")
    words = f"Pod {pod.name}: {reason}: {message}".removesuffix(": ")
    ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated", default={})
    restarts = status.get("restartCount", 0)
    if reason in _CANNOT_PULL:
        yield cannot_pull(image, words)
    elif _keeps_crashing(work, status, ended):
        how = f"exit code {ended['exitCode']} ({ended.get('reason')})"
        remedy = f"Read why: kubectl logs -n {pod.namespace} {pod.name} -c {name} --previous"
        said = [words if reason else f"Pod {pod.name}: {name} has restarted {restarts} times"]
        yield Cause(
            "crash", Outlook.NEVER, f"keeps crashing: its container {name} ends with {how}", remedy, said
        )
    elif reason in _CANNOT_CREATE and "failed to sync" not in message:  # which the kubelet tries again
        says = f"cannot start: its container {name} cannot be created"
        yield lacks_object(work, words) or Cause(
            "container", Outlook.NEVER, says, "Correct the pod.", [words]
        )
    elif (running := dig(status, "state", "running")) and not status.get("ready"):
        is_init = status in pod.get("status", "initContainerStatuses", default=[])
        span = say_seconds(work.seconds_since(running.get("startedAt")) or 0)
        what = f"the {'init ' * is_init}container {name} of pod {pod.name} has run for {span}"
        yield _starting(work, pod, f"{what} and {'has not ended' if is_init else 'is not ready'}")


def _keeps_crashing(work: Work, status: dict[str, Any], ended: dict[str, Any]) -> bool:
    """A server that has restarted twice in a month, and is now loading its model, does not."""
    began, end = (work.seconds_since(ended.get(key)) or 0 for key in ("startedAt", "finishedAt"))
    is_brief = "running" not in status.get("state", {}) or began - end < _LONGEST_START
    repeats = status.get("restartCount", 0) > 1 and is_brief
    backs_off = dig(status, "state", "waiting", "reason") == "CrashLoopBackOff"
    return bool(ended.get("exitCode") and not status.get("ready") and (backs_off or repeats))


def _starting(work: Work, pod: KubeObject, what: str) -> Cause:
    words = [say_event(one) for one in work.events(pod) if one.get("reason") != "FailedScheduling"][:1]
    if work.age(pod) > _LONGEST_START:
        return Cause(
            "unknown", Outlook.UNKNOWN, f"is not ready after {say_seconds(work.age(pod))}: {what}", "", words
        )
    return Cause("starting", Outlook.STARTING, f"is starting: {what}", words=words)

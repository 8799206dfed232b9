"""Why Volcano places no pod of a job. It names no cause where a queue is full, so its queues are read."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from harness.kube.diagnosis.cause import MOST_HOLDERS, Cause, Causes, Holder, Outlook, say_amounts
from harness.kube.diagnosis.scheduling import unschedulable
from harness.kube.diagnosis.work import Work, has_ended, job_of, requests_of, say_condition
from harness.kube.inventory.amounts import ZERO, Amounts, amounts_of, summed
from harness.kube.inventory.objects import KubeObject
from harness.kube.operators.volcano.names import GROUP_ANNOTATION
from harness.kube.state.kinds import POD, POD_GROUP, VOLCANO_QUEUE
from harness.kube.state.state import State, Unread, controller_of, uid


def _group_name(pod: KubeObject) -> str:
    return str(pod.get("metadata", "annotations", GROUP_ANNOTATION, default=""))


def _refusal(pod: KubeObject) -> str:
    return str((pod.condition("PodScheduled", "False") or {}).get("message", ""))


def _holds(pod: KubeObject) -> bool:
    """Volcano's own words on a pod of a gang. What it says of nodes alone is read like any scheduler's."""
    return bool(_group_name(pod)) and "minAvailable" in _refusal(pod)


def _not_let_in(state: State, namespace: str) -> Iterator[KubeObject]:
    """Some operators make no pod until its PodGroup has left this phase."""
    with suppress(Unread):
        groups = state.find(POD_GROUP, namespace) if state.covers(POD_GROUP, namespace) else ()
        yield from (one for one in groups if one.get("status", "phase") == "Pending" and controller_of(one))


def _find(work: Work) -> Iterator[Cause]:
    waiting = [
        pod for pod in work.pods if not (pod.get("spec", "nodeName") or pod.get("spec", "schedulingGates"))
    ]
    for name in dict.fromkeys(filter(None, map(_group_name, waiting))):
        pods = [pod for pod in waiting if _group_name(pod) == name]
        if group := work.state.get(POD_GROUP, name, work.namespace):
            yield from _of_group(work, group, pods)
        elif not work.is_fresh(*pods):
            says = f"cannot be scheduled: its pods name the PodGroup {name}, which does not exist"
            yield Cause("missing-object", Outlook.NEVER, says, "Create it, or correct the pods' annotation.")
    if not work.pods and (
        work.obj.kind == POD_GROUP or work.obj.kind.group.endswith(("volcano.sh", "kubeflow.org"))
    ):
        work.state.load(POD_GROUP, namespace=work.namespace)
        for group in _not_let_in(work.state, work.namespace):
            if uid(work.obj) in (uid(group), (controller_of(group) or {}).get("uid")):
                yield from _of_group(work, group, [])


def _of_group(work: Work, group: KubeObject, pods: list[KubeObject]) -> Iterator[Cause]:
    if cause := _in_its_queue(work, group, pods) or _on_the_nodes(work, group, pods):
        said = group.condition("Unschedulable")
        yield replace(cause, words=[say_condition(group, said)] if said else [])


def _in_its_queue(work: Work, group: KubeObject, pods: list[KubeObject]) -> Cause | None:
    name, least = group.get("spec", "queue", default="default"), group.get("spec", "minMember", default=1)
    if not (queue := work.state.get(VOLCANO_QUEUE, name)):
        says = f"is in Volcano's Queue {name}, which does not exist"
        return Cause("missing-queue", Outlook.NEVER, says, "Create it, or name another queue.")
    if (state := queue.get("status", "state", default="Open")) != "Open":
        says = f"is in Volcano's Queue {name}, which is {state}"
        return Cause("queue-stopped", Outlook.NEVER, says, f"Open it: vcctl queue operate -a open -n {name}")
    there = _members(work, group)
    if pods and there is not None and there < least and not work.is_fresh(*pods):
        says = f"cannot be scheduled: its PodGroup {group.name} needs {least} pods, and has {there}"
        return Cause("pod-group", Outlook.NEVER, says, "Give it more pods, or lower minMember.")
    lacking = max(1, least - ((there or len(pods)) - len(pods)))
    asked = summed(requests_of(pod, pod.get("spec", default={})) for pod in pods[:lacking])
    asked = asked or amounts_of(group.get("spec", "minResources"))
    line = _with_parents(work, queue)
    for one in line:
        if over := _beyond(asked, amounts_of(one.get("spec", "capability"))):
            most = {key: amounts_of(one.get("spec", "capability"))[key] for key in over}
            says = (
                f"asks for {say_amounts(over)}, and Volcano's Queue {one.name} can have {say_amounts(most)}"
            )
            return Cause(
                "exceeds-quota", Outlook.NEVER, says, "Raise that queue's capability, or ask for less."
            )
    for one in line:
        whole = summed([asked, amounts_of(one.get("status", "allocated"))])
        if over := _beyond({key: whole[key] for key in asked}, amounts_of(one.get("spec", "capability"))):
            return _full(work, group, queue, one, {key: asked[key] for key in over})
    return None


def _full(work: Work, group: KubeObject, own: KubeObject, full: KubeObject, short: Amounts) -> Cause:
    start, holders = f"waits for {say_amounts(short)}", _holders(work, full, short)
    remedy = "It can start when other jobs there end."
    if full is own:
        says = f"{start}: Volcano's Queue {own.name} has reached its capability"
        return Cause("quota-in-use", Outlook.WAITING, says, remedy, holders=holders)
    deserved, used = amounts_of(own.get("spec", "deserved")), amounts_of(own.get("status", "allocated"))
    if any(amount + used.get(key, ZERO) > deserved.get(key, ZERO) for key, amount in short.items()):
        says = f"{start}: Volcano's Queue {own.name} would have to borrow, and its parent {full.name} is full"
        return Cause("cohort-full", Outlook.WAITING, says, remedy, holders=holders)
    says = f"{start}, which Volcano's Queue {own.name} deserves and has not taken back"
    how = (
        "The action enqueue keeps it Pending, and reclaim passes over such a job."
        if group.get("status", "phase") == "Pending"
        else "Volcano takes it back only with the action reclaim, and not for a pod with preemptionPolicy: Never."
    )
    return Cause("quota-lent", Outlook.WAITING, says, f"{remedy} {how}", holders=holders)


def _on_the_nodes(work: Work, group: KubeObject, pods: list[KubeObject]) -> Cause | None:
    if any(pod.get("status", "nominatedNodeName") for pod in pods):
        return Cause("preempting", Outlook.WAITING, "waits for room that Volcano is making")
    for pod in pods:
        if "nodes are unavailable" in (words := _refusal(pod)):
            return unschedulable(work, pod, pod.get("spec", default={}), words)
    if pods and not any(map(_holds, pods)):
        return None
    if work.is_fresh(*pods or [work.obj]):
        return Cause("starting", Outlook.STARTING, "is starting: it waits for Volcano")
    how = (
        "its action enqueue has not let it in"
        if group.get("status", "phase") == "Pending"
        else "it gives no cause"
    )
    says = f"is held by Volcano, and {how}. Its queue may have used its share, or the cluster may be full"
    return Cause("unknown", Outlook.UNKNOWN, says)


def _beyond(asked: Amounts, limits: Amounts) -> Amounts:
    """To Volcano, a limit of no CPU or no memory is none."""
    stated = {key: most for key, most in limits.items() if most or key not in ("cpu", "memory")}
    return {key: amount for key, amount in asked.items() if key in stated and amount > stated[key]}


def _with_parents(work: Work, queue: KubeObject) -> list[KubeObject]:
    line = [queue]
    while (name := line[-1].get("spec", "parent", default="root")) not in (
        "root",
        "",
        *(q.name for q in line),
    ):
        if not (parent := work.state.get(VOLCANO_QUEUE, name)):
            break
        line.append(parent)
    return line


def _by_group(work: Work, namespace: str) -> dict[tuple[str, str], list[KubeObject]]:
    def index() -> dict[tuple[str, str], list[KubeObject]]:
        found: dict[tuple[str, str], list[KubeObject]] = {}
        for pod in work.state.find(POD, namespace):
            if _group_name(pod) and not has_ended(pod):
                found.setdefault((pod.namespace, _group_name(pod)), []).append(pod)
        return found

    return work.state.once(("pods by PodGroup", namespace), index)


def _members(work: Work, group: KubeObject) -> int | None:
    """A group's pods may belong to several jobs."""
    with suppress(Unread):
        return len(_by_group(work, group.namespace).get((group.namespace, group.name), []))
    return None


def _holders(work: Work, full: KubeObject, short: Amounts) -> list[Holder]:
    def find() -> list[Holder]:
        held, state = [], work.state
        with suppress(Unread):
            for group in state.find(POD_GROUP):
                queue = state.get(VOLCANO_QUEUE, group.get("spec", "queue", default="default"))
                if not queue or full.name not in (one.name for one in _with_parents(work, queue)):
                    continue
                pods = _by_group(work, group.namespace).get((group.namespace, group.name), [])
                placed = [pod for pod in pods if pod.get("spec", "nodeName")]
                used = summed(requests_of(pod, pod.get("spec", default={})) for pod in placed)
                if amounts := {key: used[key] for key in short if used.get(key)}:
                    since = work.seconds_since(placed[0].get("status", "startTime"))
                    held.append(Holder(job_of(state, placed[0]), f"Queue {queue.name}", amounts, since))
        return sorted(held, key=lambda one: -sum(one.amounts.values()))[:MOST_HOLDERS]

    return work.state.once(("held in", full.name, *short), find)


CAUSES = Causes(_find, reads=(POD_GROUP, VOLCANO_QUEUE), holds=_holds, podless=_not_let_in)

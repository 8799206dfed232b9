"""A Workload that has no quota. Kueue gives a reason only to those that it has tried."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from harness.core.support.nested import dig
from harness.kube.diagnosis.cause import MOST_HOLDERS, Cause, Outlook
from harness.kube.diagnosis.work import Work, is_leaving, job_of, say_condition
from harness.kube.inventory.objects import KubeObject
from harness.kube.operators.kueue.causes import queues
from harness.kube.operators.kueue.causes.flavors import NO_FLAVOR, of_flavors
from harness.kube.operators.kueue.causes.workloads import as_holder, holds_quota, marked, usage_of
from harness.kube.operators.kueue.config import blocks_admission
from harness.kube.operators.kueue.names import GROUP, JOB_UID_LABEL
from harness.kube.state import kinds
from harness.kube.state.state import Match, Unread, uid
from harness.kube.state.times import seconds_of

_REFUSALS = [
    ("doesn't match ClusterQueue selector", "namespace", "the namespaceSelector of {queue} leaves out {namespace}",
     "Label the namespace to match, or widen the selector. One that is unset matches nothing."),
    ("LimitRange constraints", "limit-range", "its pods break a LimitRange of {namespace}",
     "Bring their requests within it."),
    ("resources validation failed", "refused", "its pods' requests are not valid", "Correct them."),
]  # fmt: skip
_MOMENTARY = re.compile("no longer fits after|overlapping preemption|Pending the (preemption|migration)")
_BLOCKED = "waiting for all admitted workloads"
_PREEMPTOR = re.compile(r"JobUID: ([0-9a-f-]{36})")
_NO_REASON = re.compile("pending evaluation|Bypassed scheduling")


def _message(workload: KubeObject) -> str:
    return str(dig(workload.condition("QuotaReserved", "False"), "message", default=""))


def _shape(workload: KubeObject) -> str:
    """Equal for the Workloads that Kueue takes to be alike."""

    def of_pods(pods: dict[str, object]) -> object:
        spec = dig(pods, "template", "spec", default={})
        asked = [
            one.get("resources") for key in ("initContainers", "containers") for one in spec.get(key, [])
        ]
        placed = [spec.get(key) for key in ("nodeSelector", "affinity", "tolerations", "resourceClaims")]
        return [asked, placed, *map(pods.get, ("name", "count", "minCount", "topologyRequest"))]

    sets = workload.get("spec", "podSets", default=[])
    return json.dumps([workload.get("spec", "priority", default=0), *map(of_pods, sets)], sort_keys=True)


def _is_waiting(workload: KubeObject) -> bool:
    out = workload.condition("QuotaReserved") or workload.condition("Finished") or is_leaving(workload)
    return not (out or workload.get("spec", "active") is False or workload.condition("Requeued", "False"))


def _place(workload: KubeObject) -> tuple[int, float, bool]:
    """Kueue's order. Its times are whole seconds, and of equals the one that it has tried is ahead."""
    evicted = workload.condition("Evicted") or {}
    requeued = evicted.get("reason") in ("PodsReadyTimeout", "AdmissionCheck") and evicted.get(
        "lastTransitionTime"
    )
    since = seconds_of(requeued or workload.get("metadata", "creationTimestamp")) or 0
    return -workload.get("spec", "priority", default=0), since, NO_FLAVOR not in _message(workload)


class Pending:
    def __init__(self, work: Work, workload: KubeObject) -> None:
        self._work, self._state, self._workload = work, work.state, workload
        self._queue_name = ""  # of its ClusterQueue
        self._queue: KubeObject | None = None

    def cause(self) -> Cause:
        workload = self._workload
        cause = queues.kueue_is_down(self._work, workload) or self._of_queues() or self._in_queue()
        said = (workload.condition("QuotaReserved", "False"), workload.condition("Evicted"))
        # Until Kueue tries it again, both have the eviction's message.
        words = {one.get("message"): say_condition(workload, one) for one in said if one}
        return replace(cause, words=list(dict.fromkeys([*words.values(), *cause.words])))

    def _of_queues(self) -> Cause | None:
        work, name = self._work, self._workload.get("spec", "queueName")
        if not name:
            remedy = f"Give the job the label {GROUP}/queue-name."
            return Cause("missing-queue", Outlook.NEVER, "will not be admitted: it names no queue", remedy)
        try:
            if not (local := self._state.get(kinds.LOCAL_QUEUE, name, work.namespace)):
                return queues.missing_local_queue(work, name)
            if queues.is_stopped(local):
                return queues.stopped(local)
            self._queue_name = local.get("spec", "clusterQueue", default="")
            if not (queue := self._state.get(kinds.CLUSTER_QUEUE, self._queue_name)):
                says = (
                    f"will not be admitted: LocalQueue {name} points to the ClusterQueue {self._queue_name}"
                )
                return Cause("missing-queue", Outlook.NEVER, f"{says}, which does not exist", "Create it.")
        except Unread:
            return self._of_unread_queue(name)
        self._queue = queue
        return self._state.once(("queue", queue.name), lambda: queues.of_cluster_queue(self._state, queue))

    def _of_unread_queue(self, name: str) -> Cause | None:
        cause = queues.in_words(_message(self._workload))
        with suppress(Unread):
            local = self._state.get(kinds.LOCAL_QUEUE, name, self._work.namespace)
            if local and (inactive := local.condition("Active", "False")):
                cause = cause or queues.in_words(f"ClusterQueue {self._queue_name} is inactive")
                return cause and replace(cause, words=[say_condition(local, inactive)])
        return cause

    def _in_queue(self) -> Cause:
        if gates := marked(self._workload, f"{GROUP}/admission-gated-by"):
            remedy = f"Have it take itself out of the job's annotation {GROUP}/admission-gated-by."
            return Cause("gate", Outlook.NEVER, f"will not be admitted while {gates} gates it", remedy)
        if dig(self._workload.condition("QuotaReserved", "False"), "reason") == "OnHold":
            return Cause("idle", Outlook.IDLE, "is on hold, and asks for no quota")
        own = self._by_words(self._workload)
        if own and own.outlook is Outlook.NEVER:
            return own
        return self._behind_head() or own or self._like_another() or self._blocked() or self._untried()

    def _by_words(self, workload: KubeObject) -> Cause | None:
        """None if Kueue has said nothing since it last queued."""
        message = _message(workload)
        if _MOMENTARY.search(message):
            return Cause(
                "preempting", Outlook.WAITING, "waits for quota that Kueue is freeing or handing out"
            )
        if NO_FLAVOR in message:
            return of_flavors(self._work, workload, self._queue, self._title, message)
        if _BLOCKED in message:
            return self._waits_for_pods()
        for sign, name, why, remedy in _REFUSALS:
            if sign in message:
                why = why.format(queue=self._title, namespace=f"the namespace {workload.namespace}")
                return Cause(name, Outlook.NEVER, f"will not be admitted: {why}", remedy)
        is_old = message == dig(workload.condition("Evicted"), "message") or queues.in_words(message)
        if not message or is_old or _NO_REASON.search(message):
            return None
        if dig(workload.condition("QuotaReserved", "False"), "reason") in ("Inadmissible", "Misconfigured"):
            return Cause("refused", Outlook.NEVER, "will not be admitted: Kueue finds it inadmissible")
        return Cause("unknown", Outlook.UNKNOWN, "is not admitted, for a reason that only Kueue's words give")

    @property
    def _title(self) -> str:
        return f"ClusterQueue {self._queue_name}" if self._queue_name else "its ClusterQueue"

    def _others(self) -> list[KubeObject]:
        """All that waits in its ClusterQueue, as far as this user sees. It reads their namespaces whole."""
        state, home = self._state, self._work.namespace
        own = (home, self._workload.get("spec", "queueName"))

        def find() -> Iterator[KubeObject]:
            places = {own}
            with suppress(Unread):
                for local in state.find(kinds.LOCAL_QUEUE):
                    if local.get("spec", "clusterQueue") == self._queue_name and not queues.is_stopped(local):
                        places.add((local.namespace, local.name))
            for namespace in {namespace for namespace, _ in places}:
                with suppress(Unread):
                    for one in filter(_is_waiting, state.find(kinds.WORKLOAD, namespace)):
                        yield from [one] * ((namespace, one.get("spec", "queueName")) in places)

        return state.once(("waiting", self._queue_name or own), lambda: sorted(find(), key=_place))

    def _behind_head(self) -> Cause | None:
        if not self._queue or self._queue.get("spec", "queueingStrategy") != "StrictFIFO":
            return None
        order = self._others()
        if not order or uid(head := order[0]) == uid(self._workload):
            return None
        if not (ahead := self._by_words(head)):
            return None
        job, words = job_of(self._state, head), head.condition("QuotaReserved", "False") or {}
        start = f"waits behind {job}, because {self._title} is StrictFIFO"
        # A head of another namespace that the selector leaves out is set aside, and blocks nobody.
        if ahead.outlook is Outlook.NEVER and ahead.id != "namespace":
            remedy = f"Delete or shrink {job}, or set queueingStrategy to BestEffortFIFO."
            says = f"{start}, and that job can never be admitted"
            return Cause("queue-order", Outlook.NEVER, says, remedy, [say_condition(head, words)])
        if ahead.outlook is not Outlook.WAITING:
            return None
        remedy = "Kueue tries it once the jobs ahead are admitted. A higher priority would put it first."
        return Cause(
            "queue-order", Outlook.WAITING, start, remedy, [say_condition(head, words)], ahead.holders
        )

    def _like_another(self) -> Cause | None:
        """Since 0.18, Kueue passes over a Workload in silence if one just like it did not fit."""
        shape, workload = _shape(self._workload), self._workload

        def tried() -> dict[str, KubeObject]:
            return {_shape(one): one for one in self._others() if NO_FLAVOR in _message(one)}

        def is_twin(one: KubeObject) -> bool:
            same_queue = one.get("spec", "queueName") == workload.get("spec", "queueName")
            return same_queue and _is_waiting(one) and NO_FLAVOR in _message(one) and _shape(one) == shape

        twin = next(filter(is_twin, self._state.warned_of(kinds.WORKLOAD, workload.namespace)), None)
        key = ("tried", self._queue_name or (workload.namespace, workload.get("spec", "queueName")))
        if not (twin := twin or self._state.once(key, tried).get(shape)) or not (
            cause := self._by_words(twin)
        ):
            return None
        said = say_condition(twin, twin.condition("QuotaReserved", "False") or {})
        return replace(cause, words=[f"Of one just like it, {said}"])

    def _blocked(self) -> Cause | None:
        """While it waits for pods, Kueue's scheduler tries nobody."""
        state = self._state
        if blocks_admission(state.configuration, state.versions.get("kueue")):
            return cause if (cause := self._waits_for_pods()).holders else None
        return None

    def _waits_for_pods(self) -> Cause:
        def unready() -> list[KubeObject]:
            with suppress(Unread):
                holding = filter(holds_quota, self._state.find(kinds.WORKLOAD))
                return [one for one in holding if not one.condition("PodsReady")][:MOST_HOLDERS]
            return []

        holders = [as_holder(self._work, one, usage_of(one)) for one in self._state.once("unready", unready)]
        who = str(holders[0].job) if holders else "every admitted job"
        says = f"waits until the pods of {who} are ready, because waitForPodsReady.blockAdmission is on"
        remedy = (
            "It is tried when those are ready or time out. Turning blockAdmission off would end such waits."
        )
        return Cause("admission-blocked", Outlook.WAITING, says, remedy, holders=holders)

    def _untried(self) -> Cause:
        workload = self._workload
        if (evicted := workload.condition("Evicted")) and evicted.get("reason") == "Preempted":
            return Cause(
                "preempted", Outlook.WAITING, f"was preempted{self._preemptor(evicted)}, and queues again"
            )
        if self._work.is_fresh(workload) or workload.condition("Requeued", "False"):
            return Cause("starting", Outlook.STARTING, "has just been queued")
        remedy = "In a StrictFIFO queue it tries only the first. Otherwise, see whether Kueue runs."
        return Cause("unknown", Outlook.UNKNOWN, "is not admitted, and Kueue has not said why", remedy)

    def _preemptor(self, evicted: dict[str, str]) -> str:
        with suppress(Unread):
            match = Match(JOB_UID_LABEL, _PREEMPTOR.findall(evicted.get("message", "")))
            for one in self._state.find(kinds.WORKLOAD, "", match):
                return f" for {job_of(self._state, one)}"
        return ""

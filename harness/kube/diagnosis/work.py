"""One job with all that it is made of, found through owner references alone."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from harness.kube.inventory.jobs import PodSet
from harness.kube.inventory.objects import Inventory, KubeObject
from harness.kube.inventory.requests import PodRequests
from harness.kube.state import kinds
from harness.kube.state.state import Match, State, Unread, controller_of, uid
from harness.kube.state.times import seconds_of

# For so long after a change, a controller's silence means nothing.
PATIENCE_SECONDS = 20.0
_ENDING = ("FailureTarget", "SuccessCriteriaMet", "Finished")


class JobName(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


def name_of(obj: KubeObject) -> JobName:
    return JobName(obj.kind.name, obj.namespace, obj.name)


def has_ended(obj: KubeObject) -> bool:
    return obj.has_ended or any(map(obj.condition, _ENDING))


def is_leaving(obj: KubeObject) -> bool:
    return bool(obj.get("metadata", "deletionTimestamp"))


def is_suspended(obj: KubeObject) -> bool:
    return bool(obj.get("spec", "suspend") or obj.get("spec", "runPolicy", "suspend"))


def has_started(pod: KubeObject) -> bool:
    statuses = pod.get("status", "containerStatuses", default=[])
    return pod.get("status", "phase") == "Running" and any(
        "running" in one.get("state", {}) for one in statuses
    )


def requests_of(obj: KubeObject, pod: Mapping[str, Any]) -> dict[str, Decimal]:
    """`pod` is a pod spec in `obj`."""
    pods = PodSet("main", 1, pod, obj.at("spec"))
    return PodRequests(pods, obj.namespace, Inventory(from_files=False), is_pod=True).total()


def _references(obj: KubeObject) -> list[dict[str, Any]]:
    if controller := controller_of(obj):
        return [controller]
    return list(obj.get("metadata", "ownerReferences", default=[])) if obj.kind == kinds.WORKLOAD else []


def ancestors_of(state: State, obj: KubeObject) -> list[KubeObject]:
    """The nearest first, as far as they can be read. Each Job of a CronJob is a job of its own."""
    chain = [obj]
    with suppress(Unread):
        while True:
            owners = (state.owner(one, obj.namespace) for one in _references(chain[-1]))
            owner = next(filter(None, owners), None)
            if not owner or owner.kind == kinds.CRON_JOB or uid(owner) in map(uid, chain):
                break
            chain.append(owner)
    return chain[1:]


def top_of(state: State, obj: KubeObject) -> KubeObject:
    return [obj, *ancestors_of(state, obj)][-1]


def job_of(state: State, obj: KubeObject) -> JobName:
    """The job that a Workload or a pod belongs to, also where that job itself cannot be read."""
    top = top_of(state, obj)
    for owner in _references(top) if top.kind in (kinds.WORKLOAD, kinds.POD) else ():
        if owner.get("kind") != "Node":
            return JobName(owner.get("kind", ""), top.namespace, owner.get("name", ""))
    return name_of(top)


def say_condition(obj: KubeObject, condition: Mapping[str, Any]) -> str:
    reason = f" ({condition['reason']})" if condition.get("reason") else ""
    message = f": {condition['message']}" if condition.get("message") else ""
    return f"{obj.kind.name} {obj.name}: {condition.get('type')}={condition.get('status')}{reason}{message}"


def say_event(event: KubeObject) -> str:
    about = f"{event.get('involvedObject', 'kind')} {event.get('involvedObject', 'name')}"
    return f"{about}: {event.get('reason')}: {event.get('message', default='')}"


def time_of(event: KubeObject) -> float:
    stamps = (event.get("series", "lastObservedTime"), event.get("lastTimestamp"), event.get("eventTime"))
    return max(seconds_of(stamp) or 0 for stamp in (*stamps, event.get("metadata", "creationTimestamp")))


class Work:
    """`obj` is what was asked about. `state` looks up anything else."""

    def __init__(self, state: State, obj: KubeObject, patience: float | None = None) -> None:
        self.state, self.obj, self.namespace = state, obj, obj.namespace
        self._patience = patience or PATIENCE_SECONDS
        self._children: dict[str, list[KubeObject]] = {}
        self.is_whole = True  # whether all that it has made could be read
        self.members = self.below(obj)

    def below(self, obj: KubeObject) -> list[KubeObject]:
        """It and all that it has made, and what those have made."""
        found, pending = {uid(obj): obj}, [obj]
        while pending:
            for child in self.children(pending.pop()):
                if uid(child) not in found:
                    found[uid(child)] = child
                    pending.append(child)
        return list(found.values())

    def children(self, obj: KubeObject) -> list[KubeObject]:
        if uid(obj) not in self._children:
            self._children[uid(obj)] = []
            try:
                self._children[uid(obj)] = self.state.children(obj)
            except Unread:
                self.is_whole = False
        return self._children[uid(obj)]

    @cached_property
    def ancestors(self) -> list[KubeObject]:
        return ancestors_of(self.state, self.obj)

    @cached_property
    def current(self) -> list[KubeObject]:
        """The members that have neither ended nor are being deleted."""
        return [one for one in self.members if not (has_ended(one) or is_leaving(one))]

    @cached_property
    def pods(self) -> list[KubeObject]:
        return [one for one in self.current if one.kind == kinds.POD]

    def events(self, obj: KubeObject) -> list[KubeObject]:
        """Its warnings, and any word that a node is coming for it. The newest comes first."""
        return self._events(Match("involvedObject.uid", [uid(obj)], True))

    def events_of_gone_pods(self) -> Iterator[tuple[KubeObject, KubeObject]]:
        """Each with the Job that had made the pod."""
        state = self.state

        def by_job() -> dict[str, list[KubeObject]]:
            found: dict[str, list[KubeObject]] = {}
            for event in self._events(Match("involvedObject.kind", ["Pod"], True)):
                if job := state.job_of_gone_pod(event):
                    found.setdefault(uid(job), []).append(event)
            return found

        for job in (one for one in self.members if one.kind == kinds.JOB):
            # A live state keeps only the Events of the Jobs that it has read by then.
            known = state.once(("gone pods", self.namespace), by_job).get(uid(job), [])
            made = seconds_of(job.get("metadata", "creationTimestamp")) or 0
            yield from ((job, event) for event in known if time_of(event) >= made)

    def _events(self, match: Match) -> list[KubeObject]:
        with suppress(Unread):
            return sorted(self.state.find(kinds.EVENT, self.namespace, match), key=time_of, reverse=True)
        return []

    def seconds_since(self, stamp: object) -> float | None:
        return None if (then := seconds_of(stamp)) is None else max(self.state.now - then, 0)

    def age(self, obj: KubeObject) -> float:
        """Seconds since it was made, or since one of its conditions last changed."""
        stamps = [one.get("lastTransitionTime") for one in obj.get("status", "conditions", default=[])]
        ages = map(self.seconds_since, (*stamps, obj.get("metadata", "creationTimestamp")))
        return min((age for age in ages if age is not None), default=float("inf"))

    def is_fresh(self, *objects: KubeObject) -> bool:
        """Whether one of them changed so lately that a controller may not have acted yet."""
        return any(self.age(obj) < self._patience for obj in objects)

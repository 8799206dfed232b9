"""Follows all of a case's pods and the warnings about them, and stops the case when one cannot run."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from harness.core.errors import Failure, Inconclusive
from harness.core.nested import dig
from harness.core.waiting import Overdue
from harness.kube.logs import PodLog
from harness.kube.objects import Object, uid_of
from harness.kube.pod import Pod
from harness.kube.watch import Watch

if TYPE_CHECKING:
    from harness.kube.cluster import Cluster

_MOST_CHECKPOINTS_DRAWN = 40


class PodTracker:
    def __init__(self, cluster: "Cluster") -> None:
        self.pods: dict[str, Pod] = {}
        self._cluster = cluster
        self._noted: set[str] = set()
        self._warnings: Watch | None = None

    def start(self) -> None:
        def ours(event: Object) -> bool:
            return self._cluster.prefix in dig(event, "involvedObject", "name", default="")

        self._warnings = self._cluster.observer.watch(
            "Event", self._cluster.path("Event"), {"fieldSelector": "type=Warning"}, keep=ours
        )
        self._cluster.watch("Pod", self._cluster.selector, on_change=self._pod_changed)
        self._cluster.observer.guards.append(self._check_pods)
        self._cluster.case.doubts.append(self._displaced)

    def pods_of(self, owner: str) -> list[Pod]:
        return [pod for pod in self.pods.values() if pod.owner == owner]

    def wait_started(self, owner: str, candidates: Callable[[], list[Pod]], count: int = 1) -> list[Pod]:
        """Wait until `count` of an owner's pods have started, sitting out a cluster that is full."""
        wait, what = self._cluster.observer.wait, f"{self._cluster.part_of(owner)} to start"

        def started() -> list[Pod] | None:
            running = [pod for pod in candidates() if pod.started]
            return running if len(running) >= count else None

        def last_seen() -> str:
            return ("; ".join(pod.describe() for pod in candidates()) or "no pod") + self.warnings_about(
                self._cluster.prefix
            )

        def starved() -> bool:
            return any(pod.starved for pod in candidates())

        def scheduled() -> bool:
            return sum(bool(pod.node) for pod in candidates()) >= count

        autoscaled, start = self._cluster.settings.autoscaled, self._cluster.deadline("start")
        if autoscaled or wait(what, lambda: started() or starved(), start, last_seen) is True:
            room, patience = (
                ("a new node", "provision") if autoscaled else ("a free accelerator", "free_accelerator")
            )
            try:
                wait(room, scheduled, self._cluster.deadline(patience), last_seen)
            except Overdue as overdue:
                raise Inconclusive(f"The cluster had no room. {overdue}", code="no_capacity") from None
        return wait(what, started, start, last_seen)

    def note_running(self, pod: Pod) -> None:
        """Begin the pod's stretch on the timeline, at the first sign of it."""
        with self._cluster.observer.changed:
            if pod.uid not in self._noted:
                self._noted.add(pod.uid)
                lane = self._cluster.part_of(pod.owner)
                self._cluster.case.timeline.note(f"pod {pod.name} runs on {pod.node}", lane, "begin")

    def warnings_about(self, name: str) -> str:
        """The newest warnings on objects whose names hold this one."""
        events = [e for e in self._warning_events() if name in dig(e, "involvedObject", "name", default="")]
        said = dict.fromkeys(
            f"{event.get('reason')}: {event.get('message', '')[:600]}" for event in events[-3:]
        )
        return "".join(f"; warning {words}" for words in said)

    def _warning_events(self) -> list[Object]:
        return list(self._warnings.seen.values()) if self._warnings else []

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        obj = new or old
        assert obj
        pod = self.pods.setdefault(uid_of(obj), Pod(obj, self._cluster.observer, self._cluster.case.target))
        pod.obj, pod.gone = obj, new is None
        lane, note = self._cluster.part_of(pod.owner), self._cluster.case.timeline.note
        if pod.started and not pod.log and not pod.gone:
            self.note_running(pod)
            drawn = iter(range(_MOST_CHECKPOINTS_DRAWN))

            def saved(event: Object) -> None:
                if event.get("event") == "saved" and next(drawn, None) is not None:
                    note(f"step {event.get('step')}", "checkpoints", "checkpoint")

            pod.log = PodLog(
                self._cluster.client,
                self._cluster.observer.changed,
                self._cluster.path("Pod", pod.name),
                pod.container,
                saved,
            )
            self._cluster.case.stack.callback(pod.log.close)
        if pod.log and not pod.log.container_ended and (pod.ending or pod.gone):
            pod.log.container_ended = True
            note(f"pod {pod.name} ended", lane, "end")

    def _check_pods(self) -> None:
        if displaced := self._displaced():
            raise displaced
        for pod in self.pods.values():
            pod.check()
        for event in self._warning_events():
            words = event.get("message", "")
            refused = any(sign in words for sign in ("forbidden", "denied", "is invalid"))
            passing = any(sign in words for sign in ("exceeded quota", '"default" not found'))
            if event.get("reason") == "FailedCreate" and refused and not passing:
                raise Failure(
                    f"The server rejected a pod: {words}", expected="it is accepted", observed=words
                )

    def _displaced(self) -> Inconclusive | None:
        for event in self._warning_events():
            # A lost node's pods are marked only minutes later, after the case's own deadlines.
            if event.get("reason") == "NodeNotReady":
                return Inconclusive(f"Pod {event['involvedObject']['name']} lost its node.", code="displaced")
        return next(filter(None, (pod.displacement() for pod in list(self.pods.values()))), None)

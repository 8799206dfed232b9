"""Follows all of a case's pods, and stops the case when one cannot run."""

from collections.abc import Callable

from harness.core.errors import Inconclusive
from harness.core.support.nested import dig
from harness.core.user_values import conceal_values
from harness.kube.api.logs import PodLog
from harness.kube.case.case_objects import CaseObjects
from harness.kube.case.moments import Moment
from harness.kube.objects import Object, uid_of
from harness.kube.pods.pod import Pod

_MOST_CHECKPOINTS_DRAWN = 40
_LAST_LINES_SECONDS = 5


class PodTracker:
    def __init__(self, cluster: CaseObjects) -> None:
        self.withheld_logs: dict[str, str] = {}  # by the pods' owner, why no output may show their logs
        self.listeners: list[Callable[[Pod], None]] = []  # each sees every state of every pod
        self._by_uid: dict[str, Pod] = {}
        self._began: dict[str, float] = {}
        self._cluster = cluster

    @property
    def pods(self) -> list[Pod]:
        return list(self._by_uid.values())

    def start(self) -> None:
        cluster = self._cluster
        cluster.watch_coming("Pod", cluster.selector, on_change=self._pod_changed)
        cluster.observer.guards.append(self._check_pods)
        cluster.observer.settlers.append(self._read_last_lines)
        cluster.case.doubts.append(self._displaced)

    def follow_starts(self) -> None:
        """The kubelet's Event tells of a start at once, and the pod's status up to a second later.

        A preemptor that is released so late misses Kueue's round of requeues, which costs another second.
        """

        def pod_of(event: Object) -> Pod | None:
            subject = event["involvedObject"]
            pod = self._by_uid.get(subject.get("uid"))
            return pod if pod and subject.get("fieldPath") == f"spec.containers{{{pod.container}}}" else None

        def note(_: Object | None, event: Object | None) -> None:
            if event and (pod := pod_of(event)) and (stamp := event.get("firstTimestamp")):
                pod.started_at = pod.started_at or Moment(stamp)
                self.note_running(pod)

        path, starts = self._cluster.path("Event"), {"fieldSelector": "reason=Started"}
        self._cluster.observer.watch(
            "Event", path, starts, keep=lambda one: bool(pod_of(one)), on_change=note
        )

    def unusable(self) -> Inconclusive | None:
        """A payload that the image or the target keeps from its device says nothing of the platform."""
        for pod in self.pods:
            for event in pod.events("unusable"):
                return Inconclusive(f"Pod {pod.name} could not use its device: {event.why}", code="unusable")
        return None

    def note_running(self, pod: Pod) -> None:
        """Begin the pod's stretch on the timeline, at the first sign of it."""
        timeline = self._cluster.case.timeline
        with self._cluster.observer.changed:
            if pod.uid not in self._began:
                timeline.note(f"pod {pod.name} runs on {pod.node}", self._cluster.part_of(pod.owner), "begin")
                self._began[pod.uid] = timeline.now()

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        obj, cluster, timeline = new or old, self._cluster, self._cluster.case.timeline
        assert obj
        conceal_values(obj)  # what admission added, before its log can show it
        pod = self._by_uid.setdefault(uid_of(obj), Pod(obj, cluster.observer, cluster.case.target))
        pod.withheld = self.withheld_logs.get(pod.owner)
        pod.update(obj, gone=new is None)
        for listener in self.listeners:
            listener(pod)
        if pod.started and not pod.log and not pod.gone:
            self.note_running(pod)
            path, draw = cluster.path("Pod", pod.name), self._checkpoint_drawer(self._began[pod.uid])
            pod.log = PodLog(cluster.client, cluster.observer.changed, path, pod.container, draw)
            cluster.case.stack.callback(pod.log.close)
        if pod.log:
            pod.log.pod_gone = pod.gone
        if pod.log and not pod.log.container_ended and (pod.ending or pod.gone):
            pod.log.container_ended = True
            timeline.note(f"pod {pod.name} ended", cluster.part_of(pod.owner), "end")

    def _checkpoint_drawer(self, began: float) -> Callable[[Object], None]:
        timeline, drawn = self._cluster.case.timeline, iter(range(_MOST_CHECKPOINTS_DRAWN))

        def draw(event: Object) -> None:
            if event.get("event") == "saved" and next(drawn, None) is not None:
                # The log arrives a second or more late, so the payload's own time places the mark.
                now = self._cluster.client.server_time()
                at = max(began, timeline.now() - max(0, now - event.get("at", now)))
                timeline.note(f"step {event.get('step')}", "checkpoints", "checkpoint", at=at)

        return draw

    def _read_last_lines(self) -> None:
        def all_read() -> bool:
            return all(pod.log.ended for pod in self.pods if pod.log and pod.ending)

        with self._cluster.observer.changed:
            self._cluster.observer.changed.wait_for(all_read, _LAST_LINES_SECONDS)

    def _check_pods(self) -> None:
        if displaced := self._displaced():
            raise displaced
        for pod in self.pods:
            pod.failed_pulls = self._cluster.warning_events.failed_pulls(pod.name)
            pod.check()

    def _displaced(self) -> Inconclusive | None:
        for event in self._cluster.warning_events.on():
            # A lost node's pods are marked only minutes later, after the case's own deadlines.
            if event.get("reason") == "NodeNotReady":
                name = dig(event, "involvedObject", "name")
                return Inconclusive(f"Pod {name} lost its node.", code="displaced")
        return next(filter(None, (pod.displacement() for pod in self.pods)), None)

"""Follows all of a case's pods, and stops the case when one cannot run."""

from collections.abc import Callable

from harness.core.errors import Inconclusive
from harness.core.support.nested import dig
from harness.core.user_values import conceal_values
from harness.core.waiting import Overdue
from harness.kube.api.logs import PodLog
from harness.kube.case.case_objects import CaseObjects
from harness.kube.objects import Object, condition, uid_of
from harness.kube.pods.pod import Pod

_MOST_CHECKPOINTS_DRAWN = 40
_LAST_LINES_SECONDS = 5


def withheld_logs(cluster: CaseObjects) -> dict[str, str]:
    """By the pods' owner, why no output may show their logs."""
    return cluster.once("withheld logs", dict)


class PodTracker:
    def __init__(self, cluster: CaseObjects) -> None:
        self.pods: dict[str, Pod] = {}
        self._cluster = cluster
        self._began: dict[str, float] = {}  # when each pod's stretch begins on the timeline

    def start(self) -> None:
        cluster = self._cluster
        cluster.watch_coming("Pod", cluster.selector, on_change=self._pod_changed)
        cluster.observer.guards.append(self._check_pods)
        cluster.observer.settlers.append(self._read_last_lines)
        cluster.case.doubts.append(self._displaced)

    def pods_of(self, owner: str) -> list[Pod]:
        return [pod for pod in list(self.pods.values()) if pod.owner == owner]

    def wait_started(self, owner: str, candidates: Callable[[], list[Pod]], count: int = 1) -> list[Pod]:
        """Wait until `count` of an owner's pods have started, sitting out a cluster that is full."""
        cluster = self._cluster
        wait, what, start = (
            cluster.observer.wait,
            f"{cluster.part_of(owner)} to start",
            cluster.deadline("start"),
        )

        def started() -> list[Pod] | None:
            running = [pod for pod in candidates() if pod.started]
            return running if len(running) >= count else None

        def last_seen() -> str:
            pods = "; ".join(pod.describe() for pod in candidates())
            return (pods or "no pod") + cluster.warnings_about(cluster.run_name)

        def starved() -> bool:
            # Where the probes could not see the nodes, one that fits may come only on demand.
            hidden = cluster.facts.nodes_hidden
            return any(
                pod.starved or (hidden and condition(pod.obj, "PodScheduled", "False"))
                for pod in candidates()
            )

        def scheduled() -> bool:
            return sum(bool(pod.node) for pod in candidates()) >= count

        self.wait_ungated(owner, candidates, count)
        autoscaled = cluster.settings.autoscaled
        if autoscaled or wait(what, lambda: started() or starved(), start, last_seen) is True:
            room, patience = (
                ("a new node", "provision") if autoscaled else ("a free accelerator", "free_accelerator")
            )
            try:
                wait(room, scheduled, cluster.deadline(patience), last_seen)
            except Overdue as overdue:
                remedy = (
                    "" if autoscaled else " Set cluster.autoscaled if an autoscaler may buy a node for it."
                )
                raise Inconclusive(
                    f"The cluster had no room. {overdue}{remedy}", code="no_capacity"
                ) from None
        return wait(what, started, start, last_seen)

    def wait_ungated(self, owner: str, candidates: Callable[[], list[Pod]], count: int = 1) -> None:
        """Wait until the pods are there, and the scheduler may look at them."""
        cluster = self._cluster

        def last_seen() -> str:
            return "no pod" + cluster.warnings_about(cluster.prefix)

        what = f"{cluster.part_of(owner)} to get its pods"
        cluster.observer.wait(what, lambda: len(candidates()) >= count, cluster.deadline("start"), last_seen)
        for pod in candidates():
            self._wait_gates_lifted(pod)

    def note_running(self, pod: Pod) -> None:
        """Begin the pod's stretch on the timeline, at the first sign of it."""
        timeline = self._cluster.case.timeline
        with self._cluster.observer.changed:
            if pod.uid not in self._began:
                timeline.note(f"pod {pod.name} runs on {pod.node}", self._cluster.part_of(pod.owner), "begin")
                self._began[pod.uid] = timeline.now()

    def _wait_gates_lifted(self, pod: Pod) -> None:
        cluster = self._cluster
        if pod.gates and (admission := cluster.queueing.admission_of({"kind": "Pod"} | pod.obj)):
            admission.wait_admitted()
        try:
            what = f"the scheduling gate {', '.join(pod.gates)} to be lifted"
            cluster.observer.wait(what, lambda: not pod.gates or pod.leaving, cluster.deadline("admit"), str)
        except Overdue:
            raise Inconclusive(
                f"The scheduling gate {', '.join(pod.gates)} still holds pod {pod.name} after "
                f"{cluster.deadline('admit')}. Have its controller lift it, or exempt the run's namespace.",
                code="scheduling_gate",
            ) from None

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        obj, cluster = new or old, self._cluster
        assert obj
        conceal_values(obj)  # what admission added, before its log can show it
        pod = self.pods.setdefault(uid_of(obj), Pod(obj, cluster.observer, cluster.case.target))
        pod.withheld = withheld_logs(cluster).get(pod.owner)
        pod.update(obj, gone=new is None)
        if pod.started and not pod.log and not pod.gone:
            self.note_running(pod)
            path, draw = cluster.path("Pod", pod.name), self._checkpoint_drawer(pod)
            pod.log = PodLog(cluster.client, cluster.observer.changed, path, pod.container, draw)
            cluster.case.stack.callback(pod.log.close)
        if pod.log and not pod.log.container_ended and (pod.ending or pod.gone):
            pod.log.container_ended = True
            cluster.case.timeline.note(f"pod {pod.name} ended", cluster.part_of(pod.owner), "end")

    def _checkpoint_drawer(self, pod: Pod) -> Callable[[Object], None]:
        timeline, drawn = self._cluster.case.timeline, iter(range(_MOST_CHECKPOINTS_DRAWN))

        def draw(event: Object) -> None:
            if event.get("event") == "saved" and next(drawn, None) is not None:
                # The log arrives a second or more late, so the payload's own time places the mark.
                now = self._cluster.client.server_time()
                at = max(self._began[pod.uid], timeline.now() - max(0, now - event.get("at", now)))
                timeline.note(f"step {event.get('step')}", "checkpoints", "checkpoint", at=at)

        return draw

    def _read_last_lines(self) -> None:
        def all_read() -> bool:
            return all(pod.log.ended for pod in self.pods.values() if pod.log and pod.ending)

        with self._cluster.observer.changed:
            self._cluster.observer.changed.wait_for(all_read, _LAST_LINES_SECONDS)

    def _check_pods(self) -> None:
        if displaced := self._displaced():
            raise displaced
        for pod in self.pods.values():
            events = [
                e
                for e in self._cluster.warning_events.on(pod.name)
                if e["involvedObject"]["name"] == pod.name
            ]
            pod.failed_pulls = sum(
                e.get("count", 1) for e in events if "Failed to pull" in e.get("message", "")
            )
            pod.check()

    def _displaced(self) -> Inconclusive | None:
        for event in self._cluster.warning_events.on():
            # A lost node's pods are marked only minutes later, after the case's own deadlines.
            if event.get("reason") == "NodeNotReady":
                return Inconclusive(
                    f"Pod {dig(event, 'involvedObject', 'name')} lost its node.", code="displaced"
                )
        return next(filter(None, (pod.displacement() for pod in list(self.pods.values()))), None)

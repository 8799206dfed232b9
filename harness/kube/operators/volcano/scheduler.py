"""Volcano's queues for a case, and how a job joins one. A cohort is a parent queue that caps its children."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from harness.core.cases.footprint import declares
from harness.core.errors import Inconclusive, Missing, Skip
from harness.core.ownership.token_pool import holding
from harness.core.support.nested import dig, merged
from harness.kube.case.placeholder import observation
from harness.kube.case.queueing import Admission
from harness.kube.inventory.amounts import amount_of, spelled
from harness.kube.labels import OWNER_LABEL
from harness.kube.objects import Object, label, name_of
from harness.kube.operators.volcano import strangers
from harness.kube.operators.volcano.keys import VolcanoKeys
from harness.kube.operators.volcano.names import (
    COHORT,
    GROUP_ANNOTATION,
    NODES,
    PREEMPTS,
    RECLAIMS,
    SCHEDULER_NAME,
    VOLCANO,
)
from harness.kube.operators.volcano.pod_group import PodGroup, wait_preempted
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.scheduling.scheduler import Queue, Scheduler, Share

_BELOW_PRODUCTION = 10**6  # a case's priorities are lowered by this, so that each is negative


def _times(unit: Mapping[str, str], count: int) -> dict[str, str]:
    return {name: spelled(amount_of(each) * count) for name, each in unit.items()}


class VolcanoQueue(Queue):
    evicts_pods = True

    def __init__(
        self, scheduler: "VolcanoScheduler", cluster: Cluster, name: str, share: Share, owns: int
    ) -> None:
        super().__init__(cluster, name, share.unit)
        self.share, self.owns, self._scheduler = share, owns, scheduler
        self.preempts = (share.reclaim, share.within) != ("Never", "Never")

    def enter(
        self, name: str, priority: int | None = None, gang: int = 1, among: Mapping[str, str] = {}
    ) -> dict[str, str]:
        self._scheduler.add_group(self, name, priority, gang, among)
        return {}

    def wait_using(self, accelerators: int, *, borrowed: int | None = None) -> dict[str, str]:
        wanted = _times(self.unit, accelerators)
        owned = None if borrowed is None else _times(self.unit, accelerators - borrowed)

        def counted(queue: Object) -> bool:
            deserved = self._in_unit(queue, "spec", "deserved")
            within = {name: min(wanted[name], deserved[name], key=amount_of) for name in wanted}
            return self._in_unit(queue, "status", "allocated") == wanted and owned in (None, within)

        self._wait(f"to count {wanted}", counted, "admit")
        return wanted

    def wait_empty(self) -> None:
        self._wait(
            "to empty", lambda queue: self._in_unit(queue, "status", "allocated") == _times(self.unit, 0)
        )

    def _in_unit(self, queue: Object, *key: str) -> dict[str, str]:
        return {name: spelled(amount_of(dig(queue, *key, name, default=0))) for name in self.unit}

    def _wait(self, what: str, check: Callable[[Object], bool], deadline: str = "evict") -> None:
        cluster = self._cluster

        def now() -> Object:
            return cluster.current("Queue", self.name) or {}

        def last_seen() -> str:
            return f"it has {self._in_unit(now(), 'status', 'allocated')}"

        cluster.wait(f"queue {cluster.part_of(self.name)} {what}", lambda: check(now()), deadline, last_seen)


@dataclass(frozen=True)
class _Job:
    queue: VolcanoQueue
    group: PodGroup


@declares(when=["make", "owner_and_borrower"], needs=[VOLCANO], creates=["Queue", "PodGroup"])
@declares(when=["within"], needs=[PREEMPTS, NODES], creates=["PriorityClass"])
@declares(when=["reclaim", "owner_and_borrower"], needs=[RECLAIMS, NODES], creates=["PriorityClass"])
class VolcanoScheduler(Scheduler):
    title = "Volcano"

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._jobs: dict[str, _Job] = {}
        self._cohort: list[VolcanoQueue] = []
        # All the pods of a case that preempts keep to these nodes, since its victims must be there too.
        allowed = cluster.settings.of(VolcanoKeys).volcano.nodes or {}
        self._nodes = allowed if NODES in cluster.case.spec.needs else {}

    def make(self, part: str, share: Share) -> Queue:
        cluster, owns = self._cluster, share.accelerators
        if not isinstance(owns, int):
            raise self.lacks("quota by pool of nodes")
        if share.reclaim == "LowerPriority" or share.within == "LowerOrNewerEqualPriority":
            raise self.lacks("such policy of preemption")
        turn = holding(cluster.run.ledger.folder, "Volcano's pool", 1, 1)
        cluster.once("turn", lambda: cluster.case.stack.enter_context(turn))
        queue = VolcanoQueue(self, cluster, cluster.name(part), share, owns)
        if queue.preempts:
            cluster.once("strangers", self._watch_for_strangers)
        values: Object = {"parent": None, "deserved": None, "capability": _times(share.unit, owns)}
        if share.cohort:
            values = {"parent": self._grow_cohort(queue), "deserved": _times(share.unit, owns)}
            values["capability"] = self._limit_of(queue)
        made = cluster.create(cluster.render("volcano-queue", queue.name, **values))
        what = f"Volcano to open queue {part}"
        cluster.wait_for(made, what, lambda seen: dig(seen, "status", "state") == "Open")
        return queue

    def add_group(
        self, queue: VolcanoQueue, name: str, priority: int | None, size: int, among: Mapping[str, str]
    ) -> None:
        cluster = self._cluster
        cluster.set_up_run()
        # Volcano preempts by priority in every queue, so where that must not happen all jobs are equal.
        value = -1 if queue.share.within == "Never" else min(-1, (priority or 0) - _BELOW_PRODUCTION)
        ranked = self._priority_class(value) if queue.preempts else None
        # Its operators give a job's whole request too. A group's leader may ask for no accelerator.
        least = _times(queue.unit, size if among else 1)
        cluster.create(
            cluster.render("pod-group", name, queue=queue.name, size=size, least=least, priority_class=ranked)
        )
        self._jobs[name] = _Job(
            queue, PodGroup(cluster, name, size, among, partial(self._preemptors_of, name))
        )

    def for_pod(self, name: str, pod: Object) -> Object:
        job = self._jobs.get(name)
        if not job or any(label(pod, key) != value for key, value in job.group.among.items()):
            return pod
        spec: Object = {"schedulerName": SCHEDULER_NAME} | (
            {"nodeSelector": self._nodes} if self._nodes else {}
        )
        if job.queue.preempts:  # Volcano evicts nothing for a pod of the run's usual class
            spec["priorityClassName"] = self._priority_class(-1)
        return dict(merged(pod, {"metadata": {"annotations": {GROUP_ANNOTATION: name}}, "spec": spec}))

    def routed(self, manifest: Object, *, patient: bool = True) -> Object:
        """A pod's own deadline begins only on a node, and one that waits could reclaim long after a killed run."""
        if manifest["kind"] != "Job" or name_of(manifest) not in self._jobs:
            return manifest
        ends = {"suspend": None, "activeDeadlineSeconds": max(1, int(self._cluster.lifetime))}
        return dict(merged(manifest, {"spec": ends}))

    def admission_of(self, obj: Object) -> Admission | None:
        job = self._jobs.get(label(obj, OWNER_LABEL) if obj["kind"] == "Pod" else name_of(obj))
        return job.group if job else None

    def first_to_go(self, jobs: Sequence[QueuedJob]) -> QueuedJob:
        """It takes from a queue that is over its share whichever pod it comes to first."""
        taken = wait_preempted([self._jobs[job.name].group for job in jobs], "reclaim")
        return next((job for job in jobs if job.name == taken.name), jobs[0])

    def _preemptors_of(self, name: str) -> list[PodGroup]:
        others = (job for other, job in self._jobs.items() if other != name)
        return [job.group for job in others if job.queue.preempts and not job.group.withdrawn]

    def _priority_class(self, value: int) -> str:
        cluster = self._cluster
        make = partial(cluster.apply, "preempting-class", "priority", value=value)
        return name_of(cluster.once(f"priority {value}", make))

    def _grow_cohort(self, newcomer: VolcanoQueue) -> str:
        """The parent's name, once its limit is what all of its children own."""
        cluster, name = self._cluster, self._cluster.prefix + COHORT
        before = {queue: self._limit_of(queue) for queue in self._cohort}
        self._cohort.append(newcomer)
        total = _times(newcomer.unit, sum(queue.owns for queue in self._cohort))
        if not before:
            cluster.create(
                cluster.render("volcano-queue", name, parent=None, deserved=total, capability=total)
            )
        elif newcomer.owns:
            cluster.change("PATCH", "Queue", name, {"spec": {"deserved": total, "capability": total}})
        for queue, limit in before.items():
            if limit != self._limit_of(queue):
                cluster.change("PATCH", "Queue", queue.name, {"spec": {"capability": self._limit_of(queue)}})
        return name

    def _limit_of(self, queue: VolcanoQueue) -> dict[str, str] | None:
        """Volcano refuses a child whose limit is above its parent's."""
        if queue.share.borrow is None:
            return None
        return _times(queue.unit, min(queue.owns + queue.share.borrow, sum(one.owns for one in self._cohort)))

    @observation
    def _watch_for_strangers(self) -> None:
        """The case skips if one is there, and ends at once if one comes."""
        cluster = self._cluster
        if not self._nodes:
            raise Skip(Missing.UNSAFE, "The case preempts, and did not declare that", strangers.REMEDY)
        nodes = map(name_of, strangers.selected_nodes(cluster.client, self._nodes))
        watches = [
            cluster.observer.watch("Stranger", strangers.PODS, strangers.on_node(one)) for one in nodes
        ]

        def risk() -> str | None:
            pods = (pod for watch in watches for pod in watch.live.values())
            return next(filter(None, (strangers.at_risk(pod, cluster.run.id) for pod in pods)), None)

        def guard() -> None:
            if found := risk():
                raise Inconclusive(f"{found}, so the case was ended. {strangers.REMEDY}", code="unsafe")

        with cluster.observer.changed:
            if found := risk():
                raise Skip(Missing.UNSAFE, found, strangers.REMEDY)
        cluster.observer.guards.append(guard)

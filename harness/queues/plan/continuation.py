"""Follows the restored Workloads, plays their jobs' part, and tells when Kueue has nothing more to do."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from harness.core.errors import Inconclusive
from harness.core.support.nested import dig
from harness.kube.api.watch import Watch
from harness.kube.diagnosis.work import JobName
from harness.kube.objects import Object, condition, uid_of
from harness.kube.state.times import as_time
from harness.queues.plan.present import holds_quota
from harness.queues.plane.probes import Probes
from harness.queues.plane.queues import LiveQueues
from harness.queues.plane.server import STAND_IN, Refused, Server

_MOST_EVICTIONS = 8
_PREEMPTOR = re.compile(r"\(UID: ([^,)\s]+)")


@dataclass(frozen=True)
class Eviction:
    held: Object  # the Workload, while it still had its quota
    reason: str
    by: str  # the uid of the Workload that preempted it, if one did


def in_queue_order(workload: Object) -> tuple[int, str]:
    return -dig(workload, "spec", "priority", default=0), workload["metadata"]["creationTimestamp"]


class Continuation:
    """`jobs` names the job of each Workload, by its uid."""

    def __init__(self, server: Server, jobs: Mapping[str, JobName]) -> None:
        self.evictions: dict[str, list[Eviction]] = defaultdict(list)
        self._server, self._jobs = server, jobs
        self._workloads: dict[str, Object] = {}
        self._leaving: dict[str, Object] = {}
        self._has_moved = False
        self._watch = self._follow()
        self._probes = Probes(server, self._wait)

    def _follow(self) -> Watch:
        selector = f"{STAND_IN}=restored"
        return self._server.watch(self._server.collection("Workload"), selector, on_change=self._note)

    def workloads(self) -> dict[str, Object]:
        with self._server.changed:
            return dict(self._workloads)

    def add(self, waiting: Sequence[Object]) -> None:
        """Each queue's head first, so that nothing gets ahead of a job that has yet to arrive."""
        self._server.restore(sorted(waiting, key=in_queue_order))
        self._wait(
            "the Workloads to appear", lambda: [one for one in waiting if uid_of(one) not in self._workloads]
        )

    def remove(self, workloads: Collection[Object]) -> None:
        """Those that wait go first, since they would take the others' place."""
        self._server.programs.drop(sorted(workloads, key=holds_quota))
        self._wait(
            "the Workloads to go", lambda: [one for one in workloads if uid_of(one) in self._workloads]
        )

    def empty(self, kept: Callable[[Object], bool]) -> None:
        server = self._server
        self.remove([one for one in self.workloads().values() if not kept(one)])
        self._probes.pass_cycles()  # Kueue sees this after it has seen them go
        pods = server.client.send(
            "GET", server.collection("Pod", None, "v1"), fieldSelector="spec.nodeName!="
        )
        for namespace in {one["metadata"]["namespace"] for one in pods["items"]}:
            server.send("DELETE", server.collection("Pod", namespace, "v1"), gracePeriodSeconds="0")

    @contextmanager
    def without_waiting_work(self) -> Iterator[None]:
        """A Kueue that is starting knows only some of a cohort's queues, and would admit what does not fit."""
        waiting = [one for one in self.workloads().values() if not holds_quota(one)]
        self.remove(waiting)
        yield
        self.settle()
        self._watch.close()  # it would not believe that a uid has come back
        self._watch = self._follow()
        self.add(waiting)

    def settle(self, *, after_a_change: bool = True) -> None:
        """Returns once Kueue has looked at all that waits, and has admitted and evicted nothing meanwhile."""
        if not after_a_change:
            self._pass_every_queue()
        self._has_moved |= after_a_change
        while self._has_moved:
            self._has_moved = False
            self._probes.pass_the_requeue_delay()
            self._pass_every_queue()

    def _pass_every_queue(self) -> None:
        """A probe costs Kueue as much as a job, so only the queues that it is still going through get one."""
        self._probes.pass_cycles(2)
        if busy := self._server.programs.queues_in_progress():
            queues = LiveQueues(self._server)
            waiting = (one for one in self.workloads().values() if not holds_quota(one))
            self._probes.pass_through(
                {
                    (one["metadata"]["namespace"], one["spec"]["queueName"])
                    for one in waiting
                    # Under StrictFIFO, Kueue only ever looks at the head.
                    if queues.queue_for(one) in busy and not queues.is_strict(one)
                }
            )
        self._probes.pass_cycles()

    def _wait(self, what: str, open_: Callable[[], Collection[object]]) -> None:
        while True:
            self._server.wait(what, lambda: () if self._leaving else open_())
            with self._server.changed:
                leaving, self._leaving = list(self._leaving.values()), {}
            if not leaving:
                return
            self._server.each(self._stop, leaving, "Stopping evicted jobs")

    def _stop(self, workload: Object) -> None:
        """As Kueue's integration does once an evicted job's pods are gone."""
        server, job = self._server, self._jobs[uid_of(workload)]
        if len(self.evictions[uid_of(workload)]) > _MOST_EVICTIONS:
            raise Inconclusive(f"The queues do not settle: Kueue admits and evicts {job} again and again.")
        evicted = condition(workload, "Evicted") or {}
        told = {"message": evicted.get("message", ""), "lastTransitionTime": as_time(time.time())}
        requeued = str(evicted["reason"] in ("Preempted", "NodeFailures"))
        new = {
            "QuotaReserved": told | {"status": "False", "reason": "Pending"},
            "Admitted": told | {"status": "False", "reason": "NoReservation"},
            "Requeued": told | {"status": requeued, "reason": evicted["reason"]},
        }
        kept = [one for one in workload["status"]["conditions"] if one["type"] not in new]
        status = {
            "admission": None,
            "conditions": [*kept, *({"type": kind} | one for kind, one in new.items())],
        }
        with suppress(Refused):  # it has been removed
            if job.kind == "Pod":  # nothing makes it again
                server.send("DELETE", server.path_to(workload))
            else:
                server.send("PATCH", f"{server.path_to(workload)}/status", {"status": status})

    def _note(self, old: Object | None, new: Object | None) -> None:
        uid = uid_of(new or old or {})
        if not new:
            self._has_moved |= holds_quota(self._workloads.pop(uid, None))
            return
        before, self._workloads[uid] = self._workloads.get(uid), new
        self._has_moved |= before is not None and holds_quota(before) != holds_quota(new)
        if _is_being_evicted(new) and not _is_being_evicted(before):
            told = condition(new, "Preempted") or condition(new, "Evicted") or {}
            by = _PREEMPTOR.search(told.get("message", ""))
            self.evictions[uid].append(Eviction(new, told["reason"], by[1] if by else ""))
            self._leaving[uid] = new
            self._has_moved = True


def _is_being_evicted(workload: Object | None) -> bool:
    return holds_quota(workload) and bool(condition(workload, "Evicted"))

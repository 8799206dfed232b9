"""Follows the restored Workloads, plays their jobs' part, and tells when Kueue has nothing more to do."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count

from harness.core.errors import Inconclusive
from harness.core.support.nested import dig
from harness.kube.api.watch import Watch
from harness.kube.diagnosis.work import JobName
from harness.kube.objects import Object, condition, label, name_of, uid_of
from harness.queues.plan.present import holds_quota
from harness.queues.plane.applying import as_text
from harness.queues.plane.queues import LiveQueues
from harness.queues.plane.server import STAND_IN, Refused, Server
from harness.queues.replay.decisions import LiveWorkload

PROBES = "mlconform-probes"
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
        self._probes: dict[str, LiveWorkload] = defaultdict(LiveWorkload)
        self._leaving: dict[str, Object] = {}
        self._has_moved, self._numbers = False, count(1)
        self._watch = self._follow()
        server.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": PROBES}})
        server.create(self._own("ResourceFlavor", PROBES, {}))

    def _follow(self) -> Watch:
        selector = f"{STAND_IN} in (restored,probe)"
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
        server = self._server
        for running in (False, True):
            some = [one for one in workloads if holds_quota(one) == running]
            server.each(lambda one: server.send("DELETE", server.path_to(one)), some, "Clearing")
        self._wait(
            "the Workloads to go", lambda: [one for one in workloads if uid_of(one) in self._workloads]
        )

    def empty(self) -> None:
        server = self._server
        self.remove(self.workloads().values())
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
            self._pass_a_cycle(requeued=False)
        self._has_moved |= after_a_change
        while self._has_moved:
            self._has_moved = False
            self._pass_a_cycle(requeued=True)
            self._pass_every_queue()

    def _pass_a_cycle(self, *, requeued: bool) -> None:
        """Kueue looks at refused Workloads again a while after a change. A later change of our own comes after."""
        server, name = self._server, f"{PROBES}-{next(self._numbers)}"

        def with_quota(pods: int) -> Object:
            flavor = {"name": PROBES, "resources": [{"name": "pods", "nominalQuota": pods}]}
            return {
                "namespaceSelector": {},
                "resourceGroups": [{"coveredResources": ["pods"], "flavors": [flavor]}],
            }

        server.create(self._own("LocalQueue", name, {"clusterQueue": name}, PROBES))
        queue = server.create(self._own("ClusterQueue", name, with_quota(0 if requeued else 1)))
        probe = self._probe(PROBES, name, {})
        if requeued:
            self._wait("Kueue to refuse a probe", lambda: [probe] * ("insufficient" not in probe.refusal))
            server.send("PATCH", server.path_to(queue), {"spec": with_quota(1)})
        self._wait("Kueue to admit a probe", lambda: [probe] * (not probe.admitted))

    def _pass_every_queue(self) -> None:
        """Kueue comes to a Workload of the lowest priority last. Under StrictFIFO it only looks at the head."""
        queues = LiveQueues(self._server)
        waiting = (one for one in self.workloads().values() if not holds_quota(one))
        locals_ = [
            local
            for local in {(one["metadata"]["namespace"], dig(one, "spec", "queueName")) for one in waiting}
            if (queue := queues.queues.get(queues.queue_of(*local)))
            and queue.get("queueingStrategy") != "StrictFIFO"
        ]
        # No queue covers it, and it differs each time, since Kueue passes over a shape that it has just refused.
        probes = self._server.each(
            lambda local: self._probe(*local, {f"mlconform.dev/probe-{next(self._numbers)}": 1}), locals_
        )
        self._wait("Kueue to go through each queue", lambda: [one for one in probes if not one.decided])

    def _probe(self, namespace: str, local: str, requests: Object) -> LiveWorkload:
        container = {"name": "probe", "resources": {"requests": requests}}
        pods = {"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}}
        spec = {"queueName": local, "priority": -(2**31), "podSets": [pods]}
        made = self._server.create(self._own("Workload", f"{PROBES}-{next(self._numbers)}", spec, namespace))
        with self._server.changed:
            return self._probes[name_of(made)]

    def _own(self, kind: str, name: str, spec: Object, namespace: str | None = None) -> Object:
        metadata = {"name": name, "namespace": namespace, "labels": {STAND_IN: "probe"}}
        return {"apiVersion": self._server.kueue_api, "kind": kind, "metadata": metadata, "spec": spec}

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
        told = {"message": evicted["message"], "lastTransitionTime": as_text(time.time())}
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
        known = new or old or {}
        if label(known, STAND_IN) == "probe":
            self._probes[name_of(known)].update(known)
            return
        uid = uid_of(known)
        if not new:
            self._has_moved |= holds_quota(self._workloads.pop(uid, None))
            return
        before, self._workloads[uid] = self._workloads.get(uid), new
        self._has_moved |= before is not None and holds_quota(before) != holds_quota(new)
        if _is_being_evicted(new) and not _is_being_evicted(before):
            told = condition(new, "Preempted") or condition(new, "Evicted") or {}
            by = _PREEMPTOR.search(told["message"])
            self.evictions[uid].append(Eviction(new, told["reason"], by[1] if by else ""))
            self._leaving[uid] = new
            self._has_moved = True


def _is_being_evicted(workload: Object | None) -> bool:
    return holds_quota(workload) and bool(condition(workload, "Evicted"))

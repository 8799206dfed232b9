"""What the change did, job by job and queue by queue."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from harness.core.support.nested import dig
from harness.kube.diagnosis.work import JobName
from harness.kube.inventory.amounts import ZERO, Amounts, amount_of, amounts_of, is_device, spelled, summed
from harness.kube.objects import Object, condition, uid_of
from harness.kube.state.times import as_time, seconds_of
from harness.queues.findings import listed
from harness.queues.plan.continuation import Eviction
from harness.queues.plan.present import Gap, holds_quota
from harness.queues.plane.placement import requests_of
from harness.queues.plane.probes import PROBES
from harness.queues.plane.queues import LiveQueues

Entry = dict[str, Any]
# A ClusterQueue, a flavor and a resource.
Place = tuple[str, str, str]


@dataclass(frozen=True)
class Moment:
    workloads: Mapping[str, Object]  # by uid
    queues: LiveQueues

    def runs(self, uid: str) -> bool:
        return holds_quota(self.workloads.get(uid))

    @cached_property
    def usage(self) -> dict[Place, Decimal]:
        total: dict[Place, Decimal] = defaultdict(Decimal)
        for workload in filter(holds_quota, self.workloads.values()):
            for place, amount in _held_by(workload):
                total[place] += amount
        return total

    @cached_property
    def quota(self) -> dict[Place, Decimal]:
        return {
            (name, flavor["name"], row["name"]): amount_of(row["nominalQuota"])
            for name, spec in self.queues.queues.items()
            if not name.startswith(PROBES)
            for group in spec.get("resourceGroups") or ()
            for flavor in group["flavors"]
            for row in flavor["resources"]
        }


def _held_by(workload: Object) -> Iterator[tuple[Place, Decimal]]:
    admission = dig(workload, "status", "admission", default={})
    done = {one["name"]: one["count"] for one in dig(workload, "status", "reclaimablePods", default=[])}
    for pods in admission.get("podSetAssignments") or ():
        count = pods.get("count") or 1
        for resource, amount in amounts_of(pods.get("resourceUsage")).items():
            place = admission["clusterQueue"], dig(pods, "flavors", resource, default=""), resource
            yield place, amount * max(count - done.get(pods["name"], 0), 0) / count


def _size(workload: Object) -> Amounts:
    if holds_quota(workload):
        return summed({place[2]: amount} for place, amount in _held_by(workload))
    sets = ((requests_of(one["template"]), one.get("count", 1)) for one in workload["spec"]["podSets"])
    return summed({name: amount * count for name, amount in each.items()} for each, count in sets)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    kueue: str
    now: float
    changed: Sequence[str]
    jobs: Mapping[str, JobName]  # by the uid of a Workload, as is all below
    before: Moment
    after: Moment
    evictions: Mapping[str, Sequence[Eviction]]
    moved_by_setup: set[str]
    never: Mapping[str, str]
    already: set[str]  # those that could never start before either
    refused: Mapping[JobName, str]
    gaps: Sequence[Gap]

    def as_json(self) -> dict[str, Any]:
        before, after = self.before, self.after
        evicted = [before.workloads[uid] for uid in self.evictions if before.runs(uid)]
        started = [one for uid, one in after.workloads.items() if after.runs(uid) and not before.runs(uid)]
        waiting = [one for uid, one in after.workloads.items() if not after.runs(uid)]
        never = [one for one in waiting if uid_of(one) in self.never.keys() - self.already]
        lost = set(map(uid_of, never))
        refused: Entry = {"queue": None, "workloads": 0, "size": {}, "new": True}
        return {
            "format_version": 1,
            "kueue": self.kueue,
            "state_time": as_time(self.now),
            "changed": list(self.changed),
            "evicted": [entry | self._of_eviction(each) for entry, each in self._by_job(evicted)],
            "admitted": [entry for entry, _ in self._by_job(started)],
            "waiting": [
                entry | {"reason": self._reason(each[0]), "never_could": uid_of(each[0]) in self.already}
                for entry, each in self._by_job(one for one in waiting if uid_of(one) not in lost)
            ],
            "never": [
                *(entry | {"reason": self._reason(each[0])} for entry, each in self._by_job(never)),
                *(job._asdict() | refused | {"reason": words} for job, words in self.refused.items()),
            ],
            "usage": list(self._usage()),
            "may_differ": list(self._choices()),
            "not_carried_over": [gap._asdict() for gap in self.gaps],
        }

    def _by_job(self, workloads: Iterable[Object]) -> Iterator[tuple[Entry, list[Object]]]:
        """A Deployment has a Workload for each pod, and a LeaderWorkerSet one for each group."""
        grouped: dict[JobName, list[Object]] = defaultdict(list)
        for one in workloads:
            grouped[self.jobs[uid_of(one)]].append(one)
        for job, each in sorted(
            grouped.items(), key=lambda pair: (pair[0].namespace, pair[0].name, pair[0].kind)
        ):
            size = summed(map(_size, each))
            shown = {name: amount for name, amount in size.items() if is_device(name)} or size
            entry = {
                "queue": self._queue(each[0]) or None,
                "workloads": len(each),
                "size": {name: spelled(amount, name) for name, amount in sorted(shown.items())},
                "new": uid_of(each[0]) not in self.before.workloads,
            }
            yield job._asdict() | entry, each

    def _queue(self, workload: Object) -> str:
        return str(
            dig(workload, "status", "admission", "clusterQueue") or self.after.queues.queue_for(workload)
        )

    def _reason(self, workload: Object) -> str:
        said = dig(condition(workload, "QuotaReserved", "False"), "message", default="")
        return self.never.get(uid_of(workload)) or ("" if said.startswith("Preempted to") else str(said))

    def _of_eviction(self, workloads: Sequence[Object]) -> Entry:
        firsts = [self.evictions[uid_of(one)][0] for one in workloads]
        began = (seconds_of(dig(condition(one, "QuotaReserved"), "lastTransitionTime")) for one in workloads)
        preemptors = dict.fromkeys(self.jobs[one.by] for one in firsts if one.by in self.jobs)
        return {
            "running_seconds": max(0, round(self.now - min(one or self.now for one in began))),
            "reason": firsts[0].reason,
            "for": [job._asdict() for job in preemptors],
            "starts_again": all(self.after.runs(uid_of(one)) for one in workloads),
        }

    def _usage(self) -> Iterator[Entry]:
        before, after = self.before, self.after
        places = {*before.quota, *after.quota, *before.usage, *after.usage}
        counted = [one for one in places if is_device(one[2])] or [one for one in places if one[2] == "cpu"]
        figures = {
            "before": before.usage, "after": after.usage, "quota_before": before.quota, "quota_after": after.quota,
        }  # fmt: skip
        for place in sorted(counted, key=lambda one: (one[2], one[1], one[0])):
            amounts = {key: amounts.get(place, ZERO) for key, amounts in figures.items()}
            numbers = {key: int(one) if one == int(one) else float(one) for key, one in amounts.items()}
            yield dict(zip(("queue", "flavor", "resource"), place, strict=True)) | numbers

    @cached_property
    def _with_quota_moved(self) -> set[str]:
        """The cohorts in which one quota rises and another falls."""
        before, after = self.before.quota, self.after.quota
        changes = {place: after.get(place, ZERO) - before.get(place, ZERO) for place in {*before, *after}}
        rising, falling = (
            {self.after.queues.tree_of(place[0]) for place, change in changes.items() if change * sign > 0}
            for sign in (1, -1)
        )
        return rising & falling

    def _choices(self) -> Iterator[Entry]:
        """Where the outcome hangs on which of several things happens first on the cluster."""
        before, after = self.before, self.after
        trees: dict[str, list[str]] = defaultdict(list)
        for uid, one in {**after.workloads, **before.workloads}.items():
            trees[after.queues.tree_of(self._queue(one))].append(uid)
        for tree, uids in sorted(trees.items()):
            evicted = [uid for uid in uids if uid in self.evictions]
            preemptors = {one.by for uid in evicted for one in self.evictions[uid] if one.by}
            started = [uid for uid in uids if after.runs(uid) and (not before.runs(uid) or uid in evicted)]
            new = [uid for uid in uids if uid not in before.workloads and uid not in self.never]
            if len(preemptors) > 1:
                involved, why = preemptors, "preempt at the same time, so their victims"
            elif preemptors and set(started) - preemptors:
                involved, why = (
                    {*started, *preemptors},
                    "share what evicted jobs free one by one, so which of them start",
                )
            elif len({self.jobs[uid] for uid in new}) > 1 and (evicted or set(new) - set(started)):
                involved, why = set(new), "arrive together, so which of them start"
            elif new and self.moved_by_setup.intersection(uids) and (evicted or set(new) - set(started)):
                involved, why = (
                    {*new, *started},
                    "race for the quota that the change frees, so which of them start",
                )
            elif tree in self._with_quota_moved and (
                heads := {
                    uid
                    for uid in uids
                    if uid in before.workloads
                    and not before.runs(uid)
                    and before.queues.is_strict(before.workloads[uid])
                }
            ):
                involved, why = (
                    heads,
                    "can start under StrictFIFO between one queue's change and the next, so what starts",
                )
            else:
                continue
            names = listed(sorted(str(self.jobs[uid]) for uid in involved if uid in self.jobs))
            yield {
                "queues": sorted(name for name in after.queues.queues if after.queues.tree_of(name) == tree),
                "why": f"{names} {why} may differ on the cluster.",
            }

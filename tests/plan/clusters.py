"""Queues and jobs for the tests of `plan`, and a lab on which a change is really applied."""

import json
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.kube.objects import condition
from harness.lab.cluster.api import LabApi, path_of
from tests.check.setups import GPU, KUEUE, PRIORITY, job, kube_object, local, queue

PRIORITIES = {"low": 10, "usual": 100, "high": 1000}
# Longer than Kueue waits before it looks at refused Workloads again.
_QUIET_SECONDS = 3


def priority_classes():
    return [
        kube_object(KUEUE, "WorkloadPriorityClass", name, value=value) for name, value in PRIORITIES.items()
    ]


def team(name, namespace, accelerators, reclaim="Any", **spec):
    """A ClusterQueue in the cohort that has its namespace's name, and its LocalQueue."""
    return [queue(name, {"gpu": {GPU: accelerators}}, namespace, reclaim, **spec), local(name, namespace)]


def work(name, namespace, queue_name, accelerators, priority="usual"):
    made = job(name, queue_name, {GPU: accelerators}, 1, namespace)
    made["metadata"]["labels"][PRIORITY] = priority
    return made


class Cluster:
    """It has no nodes, so admitted jobs hold their quota with pods that never start."""

    def __init__(self, lab):
        self.lab, self.api = lab, LabApi.of(lab.started("cluster"))

    def apply(self, objects):
        for body in objects:
            self.api.apply(body)

    def create(self, objects):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.api.create, objects))

    def jobs(self):
        """Whether each runs, and how often it was evicted."""
        found = {}
        for one in self.api.get(path_of(KUEUE, "Workload"))["items"]:
            stats = one.get("status", {}).get("schedulingStats", {}).get("evictions", [])
            runs = condition(one, "QuotaReserved") and ("leaving" if condition(one, "Evicted") else True)
            key = one["metadata"]["namespace"], one["metadata"]["ownerReferences"][0]["name"]
            found[key] = runs or False, sum(each["count"] for each in stats)
        return found

    def settled(self, expected):
        """Its jobs, once this many have a Workload and none has moved for a while."""
        last, since = None, 0.0

        def is_still():
            nonlocal last, since
            now = self.jobs()
            if now != last or len(now) < expected or any(runs == "leaving" for runs, _ in now.values()):
                last, since = now, time.monotonic()
            return time.monotonic() - since > _QUIET_SECONDS

        poll("the cluster's jobs to settle", is_still, bool, Deadline("the lab", 240), longest_pause=1)
        return last


def moves(before, after):
    """The evicted and the admitted jobs of each namespace."""
    found = defaultdict(lambda: (set(), set()))
    for (namespace, name), (runs, evictions) in after.items():
        ran, earlier = before.get((namespace, name), (False, 0))
        if ran and evictions > earlier:
            found[namespace][0].add(name)
        elif runs and not ran:
            found[namespace][1].add(name)
    return found


def planned_moves(ran):
    assert ran.code in (0, 1), ran.output
    plan, found = json.loads(ran.stdout), defaultdict(lambda: (set(), set()))
    for side, key in enumerate(("evicted", "admitted")):
        for one in plan[key]:
            found[one["namespace"]][side].add(one["name"])
    return found

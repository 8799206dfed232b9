"""A made-up site: teams in cohorts, three pools of nodes, and more work than fits."""

import random
from collections import Counter
from collections.abc import Iterator

from harness.lab.cluster.api import Object, kube_object, true_condition
from harness.lab.components.kueue.residents import KUEUE

GPU = "nvidia.com/gpu"
POOLS = ("a100", "h100", "l40s")
_POOL = "example.com/pool"
# It keeps the harness's own pods off these nodes, which have no kubelet.
_TAINT = {"key": _POOL, "effect": "NoSchedule"}
_NODE = {"cpu": 96, "memory": 1024 * 2**30, GPU: 8}
_NODES_OWNED = 2


class Site:
    """Each team has a queue with two nodes' worth of quota, and ten jobs on average."""

    def __init__(self, teams: int, seed: int) -> None:
        self._dice = random.Random(seed)
        self._pools = {f"team-{number}": POOLS[number % len(POOLS)] for number in range(teams)}
        self.size = f"{teams} queues, {10 * teams:,} jobs, {10 * teams:,} nodes"

    def nodes(self) -> Iterator[Object]:
        room = {name: str(amount) for name, amount in (_NODE | {"pods": 110}).items()}
        status = {
            "capacity": room,
            "allocatable": room,
            "conditions": [true_condition("Ready", "KubeletReady")],
        }
        for number, pool in enumerate(10 * list(self._pools.values())):
            node = kube_object("v1", "Node", f"{pool}-{number}", spec={"taints": [_TAINT]}, status=status)
            node["metadata"]["labels"] = {_POOL: pool, "kubernetes.io/hostname": f"{pool}-{number}"}
            yield node

    def queues(self) -> Iterator[Object]:
        for pool in POOLS:
            spec = {"nodeLabels": {_POOL: pool}, "tolerations": [_TAINT | {"operator": "Exists"}]}
            yield kube_object(KUEUE, "ResourceFlavor", pool, spec=spec)
        for number, team in enumerate(self._pools):
            yield kube_object("v1", "Namespace", team)
            yield self._queue(number, _NODES_OWNED)
            yield kube_object(KUEUE, "LocalQueue", "jobs", team, spec={"clusterQueue": team})

    def change(self) -> list[Object]:
        """The first team gives all its quota to another of its cohort and pool."""
        return [self._queue(0, 0), self._queue(len(POOLS), 2 * _NODES_OWNED)]

    def jobs(self) -> list[Object]:
        """Those that fit their queue's own quota come first, so that few are preempted as the rest arrive."""
        dice, teams, used = self._dice, list(self._pools), Counter[str]()
        fitting, others = list[Object](), list[Object]()
        for number in range(10 * len(teams)):
            devices, pods = dice.choice((1, 1, 2, 4, 8)), dice.choice((1, 1, 1, 2))
            limits = {"cpu": devices * dice.randint(2, 10), "memory": f"{devices * dice.randint(8, 96)}Gi"}
            main = {"name": "main", "image": "example", "resources": {"limits": limits | {GPU: devices}}}
            spec = {
                "parallelism": pods,
                "template": {"spec": {"restartPolicy": "Never", "containers": [main]}},
            }
            job = kube_object("batch/v1", "Job", f"job-{number}", team := dice.choice(teams), spec=spec)
            job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "jobs"}
            fits = used[team] + devices * pods <= _NODES_OWNED * _NODE[GPU]
            used[team] += fits * devices * pods
            (fitting if fits else others).append(job)
        return fitting + others

    def _queue(self, number: int, nodes: int) -> Object:
        team = f"team-{number}"
        rows = [{"name": name, "nominalQuota": str(nodes * amount)} for name, amount in _NODE.items()]
        group = {"coveredResources": list(_NODE), "flavors": [{"name": self._pools[team], "resources": rows}]}
        spec = {
            "namespaceSelector": {},
            "cohortName": f"division-{number // 10}",
            "preemption": {"reclaimWithinCohort": "Any"},
            "resourceGroups": [group],
        }
        return kube_object(KUEUE, "ClusterQueue", team, spec=spec)

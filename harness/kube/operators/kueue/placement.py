"""Gangs that ask Kueue for a level of a topology."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.errors import Failure, Inconclusive, Missing, Skip
from harness.core.support.nested import dig, merged
from harness.core.waiting import Overdue
from harness.kube.case.placeholder import observation
from harness.kube.labels import CASE_LABEL
from harness.kube.objects import Object, condition, name_of
from harness.kube.operators.kueue.domains import FILLER, TOPOLOGY, grouped, has_room
from harness.kube.operators.kueue.facts import KueueFacts
from harness.kube.operators.kueue.keys import KueueKeys
from harness.kube.operators.kueue.names import GROUP
from harness.kube.operators.kueue.scheduler import KueueScheduler
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.pods.spec import Program, as_template
from harness.kube.scheduling.scheduler import Queue, Share

_FITS = re.compile(r"allows to fit only (\d+) out of")
_REPLACEMENT = "Kueue replaces a lost node only with its gate TASFailedNodeReplacement."


class PlacedGang(QueuedJob):
    """A Job whose pods each take a node. It has the attributes of a `QueuedJob`."""

    def __init__(self, cluster: Cluster, obj: Object, queue: Queue, all_free: Callable[[], bool]) -> None:
        super().__init__(cluster, obj)
        self._size: int = obj["spec"]["parallelism"]
        self._queue, self._all_free = queue, all_free

    @observation
    def wait_placed(self) -> dict[str, str]:
        """Wait until all of its pods run. Returns the domain of each one's node."""
        try:
            pods = self.wait_all_running(self._size)
        except Overdue as overdue:
            if self._all_free():
                raise
            raise Inconclusive(f"Other work took its nodes. {overdue}", code="no_capacity") from None
        domains = self.cluster.facts.of(KueueFacts).domains
        return {pod.node: domains.get(pod.node, "none of the case's") for pod in pods}

    @observation
    def expect_one_domain(self) -> str:
        """Likewise. The case fails unless they are in one domain, which is returned."""
        placed = self.wait_placed()
        if len(domains := set(placed.values())) > 1:
            where = ", ".join(f"{node} in {domain}" for node, domain in sorted(placed.items()))
            raise Failure(f"Its pods run in {len(domains)} domains: {where}.", expected="one", observed=where)
        return domains.pop()

    @observation
    def wait_no_domain_fits(self, most: int) -> str:
        """See that Kueue finds room for only `most` of its pods in a domain, and that it gets none for a while.
        Returns Kueue's words.
        """

        def refused() -> str | None:
            words = dig(condition(self.workload, "QuotaReserved", "False"), "message", default="")
            fits = _FITS.search(words)
            return words if fits and int(fits[1]) == most else None

        def ran() -> str | None:
            went = self.happened("Admitted") or self.cluster.pods_of(self.name)
            return (
                f"{self.title} was admitted, though no domain has {self._size} of its nodes" if went else None
            )

        what = f"Kueue to find no domain for {self.title}"
        words = self.cluster.wait(what, refused, "admit", self.describe, ran)
        self.cluster.holds(f"{self.title} gets no pod", ran)
        return words

    @observation
    def last_pod(self) -> Pod:
        """The last of its pods that run."""
        return self.pods()[-1]

    @observation
    def wait_whole_without(self, lost: Pod) -> str:
        """Wait until all of its pods run on other nodes than that of `lost`. Returns how that came about."""

        def whole() -> bool:
            return sum(pod.started and pod.node != lost.node for pod in self.pods()) >= self._size

        try:
            self.cluster.wait(f"{self.title} to run without {lost.node}", whole, "recover", self.describe)
        except Overdue as overdue:
            if not self._all_free():
                raise Inconclusive(f"Other work took its nodes. {overdue}", code="no_capacity") from None
            fate = (
                "evicted, and not placed again" if self.happened("Evicted") else f"left on it. {_REPLACEMENT}"
            )
            message = f"{lost.node} stopped, and the gang was {fate}".rstrip(".")
            raise Failure(
                f"{message}.\n{overdue}", expected=overdue.expected, observed=overdue.observed
            ) from None
        eviction = self.happened("Evicted")
        return f"evicted ({eviction['reason']}), and placed again" if eviction else "the node was replaced"

    def remove(self) -> None:
        """Delete it, and wait until its nodes and its quota are free."""
        self.release()
        for pod in self.cluster.pods_of(self.name):
            pod.wait_gone()
        self._queue.wait_empty()


@declares(needs=[Need.PODS, Need.KUEUE, Need.OWN_QUEUES, Need.ACCELERATOR, TOPOLOGY])
@declares(creates=["ResourceFlavor", "ClusterQueue", "LocalQueue", "ConfigMap", "Job"])
class Placement:
    """Submits gangs on a few nodes of the Topology that `cluster.topology` names, in a queue of the case's own."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._facts = cluster, cluster.facts.of(KueueFacts)
        self._asked = {**cluster.accelerator, FILLER: str(self._facts.filler)}
        self._nodes: list[str] = []

    @observation
    def use_uneven_domains(self) -> None:
        """Take two nodes of one domain, and one each of up to two others. The case skips if there are none."""
        groups = [self._free(group, 2) for group in grouped(self._facts.domains, list(self._facts.domains))]
        pair, *others = sorted(filter(None, groups), key=len, reverse=True) or [[]]
        self._use(
            pair + [group[0] for group in others[:2]], len(pair) == 2 and bool(others), "and one in another"
        )

    @observation
    def use_domains_with_a_spare(self, among: Sequence[str]) -> None:
        """Of these nodes, take three of one domain, or else two each of two. The case skips if there are none."""
        groups = [self._free(group, 3) for group in grouped(self._facts.domains, among)]
        first, second, *_ = sorted([*groups, [], []], key=len, reverse=True)
        chosen = first if len(first) == 3 else first + second
        self._use(
            chosen, len(first) == 3 or len(second) == 2, "and a third there or two in another, all idle"
        )

    def submit(self, part: str, *, pods: int, prefers: bool = False, retries: int = 0) -> PlacedGang:
        """Create a Job that requires the target's level, or only `prefers` it, without waiting. Each of its
        pods holds an accelerator and takes a node.
        """
        cluster, name = self._cluster, self._cluster.name(part)
        chosen = cluster.settings.of(KueueKeys).topology
        if not chosen:
            raise Skip(Missing.NOT_CONFIGURED, "The target sets no cluster.topology", "Set it.")
        queue = cluster.once("topology's queue", lambda: self._queue(chosen.name))
        term = {
            "matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": self._hosts()}]
        }
        affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        # By default a pod stays five minutes on a node that is marked as lost.
        leaves = [
            {
                "key": f"node.kubernetes.io/{taint}",
                "operator": "Exists",
                "effect": "NoExecute",
                "tolerationSeconds": 5,
            }
            for taint in ("unreachable", "not-ready")
        ]
        program = Program(
            accelerator=cluster.accelerator,
            container={"resources": {"requests": {FILLER: self._asked[FILLER]}}},
            pod_spec={
                "affinity": {"nodeAffinity": affinity},
                "tolerations": [*cluster.settings.tolerations_for(cluster.accelerator), *leaves],
            },
        )
        level = {f"{GROUP}/podset-{'preferred' if prefers else 'required'}-topology": chosen.level}
        pod = merged(as_template(cluster.pod_manifest(name, program)), {"metadata": {"annotations": level}})
        spec = {
            "parallelism": pods,
            "completions": pods,
            "completionMode": "Indexed",
            "backoffLimit": retries,
        }
        spec["activeDeadlineSeconds"] = max(1, int(cluster.lifetime))
        job = cluster.create(merged(cluster.render("job", name, queue.labels(), pod=pod), {"spec": spec}))
        return PlacedGang(cluster, job, queue, self._all_free)

    def _queue(self, topology: str) -> Queue:
        cluster = self._cluster
        labels = cluster.settings.selector_for(True) or {"kubernetes.io/os": "linux"}  # Kueue wants some
        flavor = cluster.render("resource-flavor", cluster.name("flavor"), node_labels=labels)
        made = cluster.create(merged(flavor, {"spec": {"topologyName": topology}}))
        share = Share({name_of(made): cluster.most_accelerators}, cluster.accelerator)
        return KueueScheduler(cluster).make("topology", share)

    def _hosts(self) -> list[str]:
        """A node's name need not be its host name."""
        client = self._cluster.client
        nodes = (client.send("GET", f"/api/v1/nodes/{name}") for name in self._nodes)
        return [node["metadata"]["labels"]["kubernetes.io/hostname"] for node in nodes] or [
            "chosen-at-run-time"
        ]

    def _has_room(self, node: str) -> bool:
        return has_room(self._cluster.client, node, self._asked, (CASE_LABEL, self._cluster.case_tag))

    def _free(self, nodes: list[str], most: int) -> list[str]:
        return list(islice(filter(self._has_room, nodes), most))

    def _all_free(self) -> bool:
        lost = {pod.node for pod in self._cluster.tracker.pods if pod.interrupted}
        return all(self._has_room(node) for node in self._nodes if node not in lost)

    def _use(self, nodes: list[str], enough: bool, what: str) -> None:
        if not enough:
            evidence = f"It needs nodes of one size with a free accelerator: two in one domain, {what}"
            raise Skip(
                Missing.ABSENT, evidence, "Run it when there are, or choose another cluster.topology.level."
            )
        self._nodes = nodes

"""Takes gangs of nodes in turn, as many at once as the target allows. One node's trouble stops no other."""

import math
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from harness.core.ownership.names import random_tag
from harness.core.support.nested import dig
from harness.core.target.policy import Deadline
from harness.kube.case.observer import Observer
from harness.kube.inventory.amounts import amount_of
from harness.kube.objects import Object, name_of
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.nodes.jobs.gang import Gang, Member, Outcome
from harness.nodes.jobs.pods import NodeJob, node_pod, payload_sources
from harness.nodes.keys import NodeKeys, WholeNodes
from harness.nodes.node_state import (
    selector_of,
    slices_of,
    why_closed,
    why_lost,
    why_not_whole,
)

_MOST_LOG_BYTES = 8 * 2**20


class Launcher:
    """It has an observer of its own, since the case's would end the case when any one pod is displaced."""

    def __init__(self, cluster: Cluster) -> None:
        cluster.set_up_run()
        self.cluster = cluster
        self.case, self.settings = cluster.case, cluster.settings
        self._selector = selector_of(self.settings)
        self.nodes: dict[str, Object] = {}
        self._members: dict[str, Member] = {}
        self._observer = Observer(cluster.client, cluster.case.timeline)
        cluster.case.stack.callback(self._observer.close)
        self._payload = name_of(cluster.apply("config-map", "payload", data=payload_sources(cluster)))
        self._follow()
        cluster.most_accelerators = sum(map(self.accelerators, self.nodes))

    def _follow(self) -> None:
        cluster, watch = self.cluster, self._observer.watch
        watch("Node", cluster.path("Node"), {"labelSelector": self._selector}, on_change=self._node_changed)
        watch("Pod", cluster.path("Pod"), {"labelSelector": cluster.selector}, on_change=self._pod_changed)

    @property
    def keys(self) -> NodeKeys:
        return self.settings.of(NodeKeys)

    @property
    def whole_nodes(self) -> WholeNodes:
        assert self.keys.nodes, "The `hardware` fixture needs it for every job but the volume's"
        return self.keys.nodes

    @property
    def _resource(self) -> str:
        return next(iter(self.settings.accelerator.resources))

    def accelerators(self, node: str, field: str = "allocatable") -> int:
        return int(amount_of(dig(self.nodes.get(node), "status", field, self._resource, default=0)))

    def devices(self, node: str, field: str = "allocatable") -> int:
        """Fewer than its accelerators, if those are time slices."""
        return math.ceil(self.accelerators(node, field) / slices_of(self.nodes.get(node, {})))

    def why_not_whole(self, node: str) -> str | None:
        return why_not_whole(self.nodes.get(node, {}), self._resource)

    def is_open(self, node: str) -> bool:
        return not why_closed(self.nodes.get(node), self.settings) and not self._busy_mark(node).exists()

    def fits(self, nodes: Sequence[str]) -> bool:
        """Whether the target lets these be held at the same time."""
        cap, held = self.settings.accelerator.max, sum(map(self.accelerators, nodes))
        return len(nodes) <= self.whole_nodes.at_once and (cap is None or held <= cap)

    def each(self, nodes: Sequence[str], job: NodeJob) -> dict[str, Outcome]:
        gangs = self.run([[node] for node in nodes], job)
        return {node: gang[node] for node, gang in zip(nodes, gangs, strict=True)}

    def run(self, groups: Sequence[Sequence[str]], job: NodeJob) -> list[dict[str, Outcome]]:
        gangs = [Gang([self._member(node, job) for node in group], random_tag(4)) for group in groups]
        waiting, active = deque(gangs), list[Gang]()
        while waiting or active:
            while waiting and (not active or self._has_room([*active, waiting[0]], job)):
                active.append(waiting.popleft())
            due = self._observer.wait(
                f"{job.settings['task']} on {len(active)} of {len(gangs)} nodes or groups, {len(waiting)} to come",
                lambda: [gang for gang in active if self._is_due(gang, job)],
                Deadline("expiry", self.cluster.lifetime),
                lambda: "pods that neither end nor fail",
            )
            if any(not gang.outcomes and gang.is_overdue(job.seconds) for gang in due):
                self._observer.settle()  # a watch can go silent without ending
            for gang in due:
                if gang.outcomes:
                    active.remove(gang)
                else:
                    self._advance(gang, job)
        return [gang.outcomes for gang in gangs]

    def _member(self, node: str, job: NodeJob) -> Member:
        # A node that has used up its deadline once is not waited for so long by every later case.
        room = self.cluster.deadline("free_accelerator")
        if self._busy_mark(node).exists():
            room = min(room, self.cluster.deadline("admit"), key=lambda deadline: deadline.seconds)
        return Member(node, 0 if job.claim else self.accelerators(node), room)

    def _busy_mark(self, node: str) -> Path:
        return self.cluster.run.ledger.folder / f"busy.{node}"[:250]

    def _has_room(self, gangs: Sequence[Gang], job: NodeJob) -> bool:
        # A job on the volume shares it with no other, and takes no node whole.
        return not job.claim and self.fits([member.node for gang in gangs for member in gang.members])

    def _untested(self, gang: Gang, job: NodeJob) -> dict[str, str]:
        def why(member: Member) -> str | None:
            node = self.nodes.get(member.node)
            if not member.scheduled and (closed := why_closed(node, self.settings)):
                return closed
            if node and not (job.claim or member.pod_name) and (split := self.why_not_whole(member.node)):
                return split
            if not (job.claim or member.accelerators):
                return f"it offers no {self._resource}"
            if not member.ended and (lost := why_lost(node)):
                return f"it was lost midway, and {lost}"
            return member.why_untested(self.cluster.deadline("start"))

        return {member.node: words for member in gang.members if (words := why(member))}

    def _to_launch(self, gang: Gang, job: NodeJob) -> list[Member]:
        """The others of an all-reduce need the leader's address."""
        ready = gang.members if job.claim or gang.leader_address else gang.members[:1]
        return [member for member in ready if not member.pod_name]

    def _is_due(self, gang: Gang, job: NodeJob) -> bool:
        if gang.let_go_at is None:
            return bool(self._untested(gang, job) or self._to_launch(gang, job) or gang.is_over(job.seconds))
        # Its nodes count as held until their pods have stopped.
        return time.monotonic() - gang.let_go_at > self.cluster.deadline("delete").seconds or all(
            not one.pod or one.ended or one.pod.gone or why_lost(self.nodes.get(one.node))
            for one in gang.members
        )

    def _advance(self, gang: Gang, job: NodeJob) -> None:
        untested = self._untested(gang, job)
        if not (untested or gang.is_over(job.seconds)):
            for member in self._to_launch(gang, job):
                self._launch(gang, member, job)
            return
        for member in gang.members:
            if member.node in untested and member.pod_name:
                untested[member.node] += self.cluster.warnings_about(member.pod_name)
            if member.is_busy:
                self._busy_mark(member.node).touch()
        gang.conclude(untested, job.seconds, self._log_of)
        gang.let_go_at = time.monotonic()
        for member in gang.members:
            if member.pod_name:
                self.cluster.delete("Pod", member.pod_name)

    def _launch(self, gang: Gang, member: Member, job: NodeJob) -> None:
        cluster, place = self.cluster, gang.members.index(member)
        counted, most = self.settings.accelerator.counted_only, 2 if len(gang.members) == 1 else 1
        on_cpu = most if job.settings["task"] == "reduce" else 1
        devices = [self.devices(one.node) for one in gang.members]
        ranks = [min(count, on_cpu) for count in devices] if counted else devices
        told = {
            "gang": gang.tag,
            "member": place,
            "members": len(ranks),
            "on_cpu": counted,
            "devices": ranks[place],
            "first_rank": sum(ranks[:place]),
            "world": sum(ranks),
            "leader": gang.leader_address if place else "127.0.0.1",
        }
        name = cluster.name(f"{gang.tag}-{place}")
        pod = node_pod(cluster, name, member.node, job, member.accelerators, self._payload, **told)
        # A rank waits for its peers without end, so it must not hold its node for long if the run is killed.
        waits = sum(cluster.deadline(key).seconds for key in ("free_accelerator", "start", "start"))
        pod["spec"]["activeDeadlineSeconds"] = int(min(waits + job.seconds, cluster.lifetime)) + 1
        member.pod_name, member.since, self._members[name] = name, time.monotonic(), member
        cluster.create(cluster.opened_to(pod, job.claim))

    def _log_of(self, pod: Pod) -> str:
        path = f"{self.cluster.path('Pod', pod.name)}/log"
        return self.cluster.client.text(path, container=pod.container, limitBytes=_MOST_LOG_BYTES)

    def _node_changed(self, old: Object | None, new: Object | None) -> None:
        if new:
            self.nodes[name_of(new)] = new
        elif old:
            self.nodes.pop(name_of(old), None)

    def _pod_changed(self, old: Object | None, new: Object | None) -> None:
        if (obj := new or old) and (member := self._members.get(name_of(obj))):
            pod = member.pod or Pod(obj, self._observer, self.cluster.case.target)
            pod.update(obj, gone=new is None)
            member.sees(pod)

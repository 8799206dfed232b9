"""Takes parties of nodes in turn, as many at once as the target allows. One node's trouble stops no other."""

import math
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from harness.core.ownership.names import random_tag
from harness.core.target.policy import Deadline
from harness.kube.case.observer import Observer
from harness.kube.objects import Object, name_of
from harness.kube.pods.cluster import Cluster
from harness.kube.pods.pod import Pod
from harness.nodes.fleet import accelerators_on, selector_of, slices_of, why_closed, why_lost, why_not_whole
from harness.nodes.keys import NodeKeys
from harness.nodes.visits.party import Member, Outcome, Party
from harness.nodes.visits.pods import NodeJob, node_pod, payload_sources

_MOST_LOG_BYTES = 8 * 2**20


class NodeTour:
    """It has an observer of its own, since the case's would end the case when any one pod is displaced."""

    def __init__(self, cluster: Cluster) -> None:
        cluster.prepare()
        self.cluster = cluster
        self.case, self.settings = cluster.case, cluster.settings
        self.nodes: dict[str, Object] = {}
        self._members: dict[str, Member] = {}
        self._observer = Observer(cluster.client, cluster.case.timeline)
        cluster.case.stack.callback(self._observer.close)
        self._payload = name_of(cluster.apply("config-map", "payload", data=payload_sources(cluster)))
        self._follow()
        cluster.most_accelerators = sum(map(self.accelerators, self.nodes))

    def _follow(self) -> None:
        cluster, watch = self.cluster, self._observer.watch
        watch(
            "Node",
            cluster.path("Node"),
            {"labelSelector": selector_of(self.settings)},
            on_change=self._node_changed,
        )
        watch("Pod", cluster.path("Pod"), {"labelSelector": cluster.selector}, on_change=self._pod_changed)

    def accelerators(self, node: str, field: str = "allocatable") -> int:
        return accelerators_on(self.nodes.get(node, {}), self.settings.accelerator.resources, field)

    def devices(self, node: str, field: str = "allocatable") -> int:
        """Fewer than its accelerators, if those are time slices."""
        return math.ceil(self.accelerators(node, field) / slices_of(self.nodes.get(node, {})))

    def why_not_whole(self, node: str) -> str | None:
        return why_not_whole(self.nodes.get(node, {}), self.settings.accelerator.resources)

    def is_open(self, node: str) -> bool:
        return not why_closed(self.nodes.get(node), self.settings) and not self._busy_mark(node).exists()

    def fits(self, nodes: Sequence[str]) -> bool:
        """Whether the target lets these be held at the same time."""
        keys = self.settings.of(NodeKeys)
        assert keys.nodes
        cap = self.settings.accelerator.max
        return len(nodes) <= keys.nodes.at_once and (cap is None or sum(map(self.accelerators, nodes)) <= cap)

    def each(self, nodes: Sequence[str], job: NodeJob) -> dict[str, Outcome]:
        return {
            node: one for party in self.run([[node] for node in nodes], job) for node, one in party.items()
        }

    def run(self, groups: Sequence[Sequence[str]], job: NodeJob) -> list[dict[str, Outcome]]:
        parties = [Party([self._member(node, job) for node in group], random_tag(4)) for group in groups]
        waiting, active = deque(parties), list[Party]()
        while waiting or active:
            while waiting and (not active or self._has_room([*active, waiting[0]], job)):
                active.append(waiting.popleft())
            due = self._observer.wait(
                f"{job.settings['task']} on {len(active)} of {len(parties)} nodes or groups, {len(waiting)} to come",
                lambda: [party for party in active if self._is_due(party, job)],
                Deadline("expiry", self.cluster.lifetime),
                lambda: "pods that neither end nor fail",
            )
            if any(not party.outcomes and party.is_overdue(job.seconds) for party in due):
                self._observer.settle()  # a watch can go silent without ending
            for party in due:
                if party.outcomes:
                    active.remove(party)
                else:
                    self._advance(party, job)
        return [party.outcomes for party in parties]

    def _member(self, node: str, job: NodeJob) -> Member:
        # A node that has used up its deadline once is not waited for so long by every later case.
        room = self.cluster.deadline("free_accelerator")
        if self._busy_mark(node).exists():
            room = min(room, self.cluster.deadline("admit"), key=lambda deadline: deadline.seconds)
        return Member(node, 0 if job.claim else self.accelerators(node), room)

    def _busy_mark(self, node: str) -> Path:
        return self.cluster.run.ledger.folder / f"busy.{node}"[:250]

    def _has_room(self, parties: Sequence[Party], job: NodeJob) -> bool:
        # A job on the volume shares it with no other, and takes no node whole.
        return not job.claim and self.fits([member.node for party in parties for member in party.members])

    def _untested(self, party: Party, job: NodeJob) -> dict[str, str]:
        def why(member: Member) -> str | None:
            node = self.nodes.get(member.node)
            if not member.scheduled and (closed := why_closed(node, self.settings)):
                return closed
            if node and not (job.claim or member.pod_name) and (split := self.why_not_whole(member.node)):
                return split
            if not (job.claim or member.accelerators):
                return f"it offers no {next(iter(self.settings.accelerator.resources))}"
            if not member.ended and (lost := why_lost(node)):
                return f"it was lost midway, and {lost}"
            return member.why_untested(self.cluster.deadline("start"))

        return {member.node: words for member in party.members if (words := why(member))}

    def _to_launch(self, party: Party, job: NodeJob) -> list[Member]:
        """The others of an all-reduce need the leader's address."""
        ready = party.members if job.claim or party.leader_address else party.members[:1]
        return [member for member in ready if not member.pod_name]

    def _is_over(self, party: Party, job: NodeJob) -> bool:
        members = party.members
        return (
            all(one.ended for one in members)
            or any(one.crashed for one in members)
            or party.is_overdue(job.seconds)
        )

    def _is_due(self, party: Party, job: NodeJob) -> bool:
        if party.let_go_at is None:
            return bool(
                self._untested(party, job) or self._to_launch(party, job) or self._is_over(party, job)
            )
        # Its nodes count as held until their pods have stopped.
        return time.monotonic() - party.let_go_at > self.cluster.deadline("delete").seconds or all(
            not one.pod or one.ended or one.pod.gone or why_lost(self.nodes.get(one.node))
            for one in party.members
        )

    def _advance(self, party: Party, job: NodeJob) -> None:
        untested = self._untested(party, job)
        if not (untested or self._is_over(party, job)):
            for member in self._to_launch(party, job):
                self._launch(party, member, job)
            return
        for member in party.members:
            if member.node in untested:
                untested[member.node] += (
                    self.cluster.warnings_about(member.pod_name) if member.pod_name else ""
                )
            if member.is_busy:
                self._busy_mark(member.node).touch()
        party.conclude(untested, job.seconds, self._log_of)
        party.let_go_at = time.monotonic()
        for member in party.members:
            if member.pod_name:
                self.cluster.delete("Pod", member.pod_name)

    def _launch(self, party: Party, member: Member, job: NodeJob) -> None:
        cluster, place = self.cluster, party.members.index(member)
        counted, most = self.settings.accelerator.counted_only, 2 if len(party.members) == 1 else 1
        on_cpu = most if job.settings["task"] == "reduce" else 1
        devices = [self.devices(one.node) for one in party.members]
        ranks = [min(count, on_cpu) for count in devices] if counted else devices
        told = {
            "party": party.tag,
            "member": place,
            "members": len(ranks),
            "on_cpu": counted,
            "devices": ranks[place],
            "first_rank": sum(ranks[:place]),
            "world": sum(ranks),
            "leader": party.leader_address if place else "127.0.0.1",
        }
        name = cluster.name(f"{party.tag}-{place}")
        pod = node_pod(cluster, name, member.node, job, member.accelerators, self._payload, **told)
        # A rank waits for its peers without end, so it must not hold its node for long if the run is killed.
        longest = (
            sum(cluster.deadline(key).seconds for key in ("free_accelerator", "start", "start")) + job.seconds
        )
        pod["spec"]["activeDeadlineSeconds"] = int(min(longest, cluster.lifetime)) + 1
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

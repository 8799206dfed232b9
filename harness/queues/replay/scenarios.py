"""Sets one queue against the others of its cohort, and sees who gives way."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal

from harness.kube.inventory.amounts import Amounts
from harness.kube.objects import Object, condition
from harness.queues.model.fit import peak_of
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import QueueSetup
from harness.queues.model.shares import borrowing_all, priority_of
from harness.queues.replay.decisions import LiveWorkload, admitted_after_all, wait_decided
from harness.queues.replay.stage import ReplayStage
from harness.queues.replay.workloads import BareWorkloads, placement_of, pod_set
from harness.queues.rules.inference import rivals_of

# A queue, one pod set and a priority.
WorkloadSpec = tuple[QuotaNode, Object, int]


class NotStaged(Exception):
    """Kueue would not admit what was to set the scene. The argument has its words."""


class PreemptionScenarios:
    def __init__(self, setup: QueueSetup, stage: ReplayStage, bare: BareWorkloads) -> None:
        self._setup, self._stage, self._bare = setup, stage, bare
        self._holding: dict[LiveWorkload, QuotaNode] = {}
        self.preemptors: dict[QuotaNode, set[str]] = defaultdict(set)  # as seen, by victim

    def asking_for(
        self, queue: QuotaNode, amounts: Mapping[FlavorResource, Decimal], priority: int | None = None
    ) -> list[WorkloadSpec]:
        """One pod for each flavor, which asks for these amounts of it. By default at the queue's highest priority."""
        requests: dict[str, Amounts] = defaultdict(dict)
        for fr, amount in amounts.items():
            if amount > 0 and self._setup.settings.passes_through(fr.resource):
                requests[fr.flavor][fr.resource] = amount
        priority = priority_of(self._setup, queue) if priority is None else priority
        return [
            (queue, pod_set(asked, 1, self._bare.on_flavors(queue, [flavor])), priority)
            for flavor, asked in requests.items()
        ]

    def peak(self, queue: QuotaNode) -> list[WorkloadSpec]:
        """Its inference at the peak, or all that it owns if no service is known."""
        specs = []
        for batch in peak_of(self._setup, queue):
            pods, priority = batch.pods, batch.workload.priority or 0
            placement = self._bare.on_flavors(queue, batch.flavors) if batch.flavors else placement_of(pods)
            specs.append((queue, pod_set(pods.requests, batch.count, placement), priority))
        return specs or self.asking_for(queue, queue.nominal)

    def borrowers(self, owner: QuotaNode) -> list[WorkloadSpec]:
        taken: dict[QuotaNode, dict[FlavorResource, Decimal]] = defaultdict(dict)
        for (node, fr), amount in borrowing_all(self._setup, owner).items():
            if node.is_queue:
                taken[node][fr] = amount
        return [spec for queue, amounts in taken.items() for spec in self.asking_for(queue, amounts)]

    def own_training(self, queue: QuotaNode) -> list[WorkloadSpec]:
        """The jobs that share inference's queue, filling it."""
        rivals = rivals_of(self._setup, queue)
        return (
            self.asking_for(queue, queue.nominal, max(one.priority or 0 for one in rivals)) if rivals else []
        )

    def occupy(self, specs: Sequence[WorkloadSpec]) -> list[LiveWorkload]:
        self._bare.reserve(len(specs))
        submitted = [self._submit(spec) for spec in specs]
        for live in submitted:
            wait_decided(self._stage, [live], "the Workloads that fill the cohort")
            if not (live.admitted or admitted_after_all(self._stage, live)):
                raise NotStaged(live.refusal)
        return submitted

    def claim(self, spec: WorkloadSpec, *, doomed: bool) -> str:
        """Submit it, and let go whatever Kueue preempts for it. Returns Kueue's refusal, if that is the end."""
        stage, live = self._stage, self._submit(spec)

        def victims() -> list[LiveWorkload]:
            held = filter(self._bare.holds, self._holding)
            preempting = live.is_preempting
            return [one for one in held if one.preempted or (preempting and condition(one.latest, "Evicted"))]

        def moved() -> bool:
            return bool(victims()) or (live.decided and not live.is_preempting)

        while True:
            stage.answer(f"decide on the claim of {spec[0].name}", moved, lambda: live.state)
            if leaving := victims():
                self._bare.withdraw(*leaving)
            elif live.admitted or doomed or admitted_after_all(stage, live) or not live.is_preempting:
                refusal = live.refusal
                self._bare.withdraw(*[live] * bool(refusal))
                return refusal

    def attack(
        self, specs: Sequence[WorkloadSpec], held: Sequence[LiveWorkload]
    ) -> tuple[QuotaNode, str] | None:
        """Submit them all. Returns the queue that preempted one of `held`, and Kueue's words."""
        self._bare.reserve(len(specs))
        submitted = [self._submit(spec) for spec in specs]
        waiting = list(submitted)
        while waiting:
            for live in wait_decided(self._stage, waiting, "the Workloads that press on inference"):
                waiting.remove(live)
                # Under StrictFIFO the next one would get no answer behind it.
                self._bare.withdraw(*[live] * (not live.admitted))
        self._bare.withdraw(*submitted)
        hits = (
            (self._holding[by], one.preempted) for one in held for by in submitted if one.preempted_by(by)
        )
        return next(hits, None)

    def clear(self) -> None:
        for victim, queue in self._holding.items():
            if victim.preempted:
                preemptors = filter(victim.preempted_by, self._holding)
                self.preemptors[queue] |= {self._holding[one].name for one in preemptors}
        self._holding.clear()
        self._bare.withdraw_all()

    def _submit(self, spec: WorkloadSpec) -> LiveWorkload:
        live = self._bare.submit(spec[0], [spec[1]], spec[2])
        self._holding[live] = spec[0]
        return live

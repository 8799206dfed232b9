"""Sets one queue against the others of its cohort, and sees who gives way."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal

from harness.kube.objects import Object, condition
from harness.queues.replay.decisions import Ticket, admitted_after_all, wait_decided
from harness.queues.replay.stage import ReplayStage
from harness.queues.replay.workloads import BareWorkloads, pod_set, pod_set_of
from harness.queues.rules.inference import rivals_of
from harness.queues.setup.fit import peak_of
from harness.queues.setup.model import QueueSetup
from harness.queues.setup.quota import Holder, Pool
from harness.queues.setup.shares import borrowing_all, priority_of

# A queue, one pod set and a priority.
Bid = tuple[Holder, Object, int]


class NotStaged(Exception):
    """Kueue would not admit what was to set the scene. The argument has its words."""


class Contests:
    def __init__(self, setup: QueueSetup, stage: ReplayStage, workloads: BareWorkloads) -> None:
        self._setup, self._stage, self._workloads = setup, stage, workloads
        self._holding: dict[Ticket, Holder] = {}
        self.preemptors: dict[Holder, set[str]] = defaultdict(set)  # as seen, by victim

    def bids(self, queue: Holder, amounts: Iterable[tuple[Pool, Decimal]], priority: int) -> list[Bid]:
        plain = (
            (pool, amount) for pool, amount in amounts if self._setup.settings.passes_through(pool.resource)
        )
        return [(queue, pods, priority) for pods in self._workloads.by_flavor(queue, plain).values()]

    def nominal(self, queue: Holder, priority: int) -> list[Bid]:
        return self.bids(queue, ((pool, row.nominal) for pool, row in queue.rows.items()), priority)

    def peak(self, queue: Holder) -> list[Bid]:
        """Its inference at the peak, or all that it owns if no service is known."""
        bids = []
        for batch in peak_of(self._setup, queue):
            ask = batch.demand.asks[0]
            pods = (
                pod_set(ask.requests, batch.count, self._workloads.on_flavors(queue, batch.flavors))
                if batch.flavors
                else pod_set_of(ask)
            )
            bids.append((queue, pods | {"count": batch.count}, batch.demand.priority or 0))
        return bids or self.nominal(queue, priority_of(self._setup, queue))

    def borrowers(self, owner: Holder) -> list[Bid]:
        taken: dict[Holder, list[tuple[Pool, Decimal]]] = defaultdict(list)
        for (holder, pool), amount in borrowing_all(self._setup, owner).items():
            if holder.is_queue:
                taken[holder].append((pool, amount))
        return [
            bid
            for queue, amounts in taken.items()
            for bid in self.bids(queue, amounts, priority_of(self._setup, queue))
        ]

    def own_training(self, queue: Holder) -> list[Bid]:
        """The jobs that share inference's queue, filling it."""
        rivals = rivals_of(self._setup, queue)
        return self.nominal(queue, max(one.priority or 0 for one in rivals)) if rivals else []

    def occupy(self, bids: Sequence[Bid]) -> list[Ticket]:
        self._workloads.reserve(len(bids))
        tickets = [self._submit(bid) for bid in bids]
        for ticket in tickets:
            wait_decided(self._stage, [ticket], "the Workloads that fill the cohort")
            if not (ticket.admitted or admitted_after_all(self._stage, ticket)):
                raise NotStaged(ticket.refusal)
        return tickets

    def claim(self, bid: Bid, *, doomed: bool) -> str:
        """Submit it, and let go whatever Kueue preempts for it. Returns Kueue's refusal, if that is the end."""
        stage, ticket = self._stage, self._submit(bid)

        def victims() -> list[Ticket]:
            evicted = (
                one
                for one in self._holding
                if one.preempted or (ticket.is_preempting and condition(one.workload, "Evicted"))
            )
            return [one for one in evicted if self._workloads.holds(one)]

        def moved() -> bool:
            return bool(victims()) or (ticket.decided and not ticket.is_preempting)

        while True:
            stage.answer(f"decide on the claim of {bid[0].name}", moved, lambda: ticket.state)
            if leaving := victims():
                self._workloads.withdraw(*leaving)
            elif ticket.admitted or doomed or admitted_after_all(stage, ticket) or not ticket.is_preempting:
                refusal = ticket.refusal
                self._workloads.withdraw(*[ticket] * bool(refusal))
                return refusal

    def attack(self, bids: Sequence[Bid], held: Sequence[Ticket]) -> tuple[Holder, str] | None:
        """Submit them all. Returns the queue that preempted one of `held`, and Kueue's words."""
        self._workloads.reserve(len(bids))
        tickets = [self._submit(bid) for bid in bids]
        waiting = list(tickets)
        while waiting:
            for ticket in wait_decided(self._stage, waiting, "the Workloads that press on inference"):
                waiting.remove(ticket)
                # Under StrictFIFO the next one would get no answer behind it.
                self._workloads.withdraw(*[ticket] * (not ticket.admitted))
        self._workloads.withdraw(*tickets)
        hits = (
            (self._holding[one], victim.preempted)
            for victim in held
            for one in tickets
            if victim.preempted_by(one)
        )
        return next(hits, None)

    def clear(self) -> None:
        for victim, queue in self._holding.items():
            self.preemptors[queue] |= {
                other.name
                for one, other in self._holding.items()
                if victim.preempted and victim.preempted_by(one)
            }
        self._holding.clear()
        self._workloads.withdraw_all()

    def _submit(self, bid: Bid) -> Ticket:
        ticket = self._workloads.submit(bid[0], [bid[1]], bid[2])
        self._holding[ticket] = bid[0]
        return ticket

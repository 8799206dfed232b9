"""The questions that a replay puts to Kueue. The rules only explain what it answers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from harness.kube.inventory.amounts import amount_of
from harness.kube.objects import Object
from harness.queues.findings import Finding, Weight, listed, unchecked
from harness.queues.replay.contests import Contests, NotStaged
from harness.queues.replay.copy import QueueCopy
from harness.queues.replay.decisions import Entry, refusals_of
from harness.queues.replay.stage import ReplayStage
from harness.queues.replay.workloads import BareWorkloads, OutOfWorkloads, pod_set, pod_set_of
from harness.queues.rules import admission, inference, references
from harness.queues.setup.fit import misfits
from harness.queues.setup.model import Demand, QueueSetup
from harness.queues.setup.quota import Holder, Pool
from harness.queues.setup.shares import Share, borrowing_all, priority_of, share_of

# Releases differ in what stands between the brackets, but the capacity comes last.
_CAPACITY = re.compile(
    r"insufficient quota for (\S+) in flavor ([^\s,]+),.*?maximum capacity \((?:[^)]* )?([^ )]+)\)"
)


def with_words(findings: Iterable[Finding], answers: Mapping[object, str]) -> Iterator[Finding]:
    """Each finding, with what Kueue said of the thing that it stops."""
    for one in findings:
        words = next(filter(None, map(answers.get, one.stops)), "")
        yield replace(one, words=words, said=True) if words else one


class Replay:
    def __init__(self, setup: QueueSetup, stage: ReplayStage, most_workloads: int) -> None:
        self._setup, self._stage, self._most = setup, stage, most_workloads
        self.copy = QueueCopy(setup, stage)
        # Kueue's refusal, or nothing if there was none, by the keys that findings have in `stops`.
        self.answers: dict[object, str] = {}
        self.gaps: list[Finding] = []

    @cached_property
    def workloads(self) -> BareWorkloads:
        return BareWorkloads(self._stage, self.copy, self._most)

    @cached_property
    def _contests(self) -> Contests:
        return Contests(self._setup, self._stage, self.workloads)

    def make_copy(self) -> Iterator[Finding]:
        self.copy.make()
        self.copy.wait_ready()
        yield from self.copy.left_out()
        yield from (
            one for one in references.inactive_queues(self._setup) if one.weight == Weight.NOT_CHECKED
        )
        settings = self._setup.settings
        names = (
            name
            for queue in self._setup.queues.values()
            for name in queue.resources
            if not name.startswith(settings.excluded)
        )
        if derived := [name for name in names if not settings.passes_through(name)]:
            yield unchecked(
                f"Lending and reclaiming {listed(derived)}", "No Workload can ask for that and nothing else."
            )

    def shapes_not_admitted(self) -> Iterator[Finding]:
        setup = self._setup
        places = {demand: [demand.queue] for demand in setup.demands if demand.queue}
        for demand in admission.unpaired(setup):
            queues = admission.candidates(setup, demand)
            places[demand] = [queue for queue in queues if not misfits(setup, queue, demand.asks)][
                :1
            ] or queues
        places = {
            demand: queues for demand, queues in places.items() if queues and demand not in self.answers
        }
        for demand in [one for one in places if not 0 < len(one.asks) <= admission.MOST_POD_SETS]:
            del places[demand]
        yield from self._try_in_idle_cohort(places)

        forecast = list(admission.never_admitted(setup))
        inactive = [
            one
            for one in references.inactive_queues(setup)
            if one.weight == Weight.FAILURE and any(map(self.answers.get, one.stops))
        ]
        # Where the rules expect a refusal and Kueue admits, Kueue is right.
        standing = [one for one in forecast if not any(self.answers.get(key) == "" for key in one.stops)]
        yield from with_words([*standing, *inactive], self.answers)
        explained = {key for one in (*standing, *inactive) for key in one.stops}
        for demand in (one for one in places if self.answers.get(one) and one not in explained):
            problem, weight = "It is not admitted in an idle cohort.", admission.weight_of(setup, demand)
            yield Finding(weight, demand.shape.item.at(), problem, "", self.answers[demand], said=True)

    def _try_in_idle_cohort(self, places: Mapping[Demand, Sequence[Holder]]) -> Iterator[Finding]:
        alike: dict[tuple[Holder, str], Entry] = {}
        entries: dict[Demand, list[Entry]] = {}
        # Half of the cap is kept for what follows, and an entry may have to go twice.
        room = self.workloads.most // 4
        for demand, queues in sorted(
            places.items(), key=lambda pair: admission.weight_of(self._setup, pair[0])
        ):
            if len(alike) + len(queues) > room:
                yield unchecked(
                    "Whether Kueue admits every shape",
                    f"The cap of {self._most} Workloads is reached, so the rules alone judge the rest.",
                )
                break
            for queue in queues:
                pod_sets = self._pod_sets(demand, queue)
                doomed = bool(misfits(self._setup, queue, demand.asks)) or not self._setup.is_active(queue)
                entry = Entry(
                    partial(self.workloads.submit, queue, pod_sets, 0), self.workloads.withdraw, doomed
                )
                entries.setdefault(demand, []).append(
                    alike.setdefault((queue, json.dumps(pod_sets, sort_keys=True)), entry)
                )
        words = refusals_of(self._stage, list(alike.values()))
        for demand, tried in entries.items():
            refusals = sorted(
                (words[entry] for entry in tried), key=lambda text: (bool(text), "capacity" not in text)
            )
            self.answers[demand] = self.copy.in_original_names(refusals[0])

    def _pod_sets(self, demand: Demand, queue: Holder) -> list[Object]:
        asks = demand.asks
        if self._setup.settings.ignores_uncovered:  # the Kueue that judges may be older than that setting
            ignored = {name for ask in asks for name in ask.charge} - set(queue.resources)
            asks = [
                replace(ask, requests={k: v for k, v in ask.requests.items() if k not in ignored})
                for ask in asks
            ]
        return [pod_set_of(ask) for ask in asks]

    def inference_evicted(self) -> Iterator[Finding]:
        setup, contests = self._setup, self._contests
        for queue in filter(setup.is_active, setup.inference_queues):
            others = [
                one
                for one in queue.root.members
                if one.is_queue and one is not queue and setup.is_active(one)
            ]
            # In a large cohort only those are tried that have a policy to preempt by.
            others = [
                one for one in others if len(others) < 12 or one.policy("reclaimWithinCohort") != "Never"
            ]
            waves = [
                [bid for one in others for bid in contests.nominal(one, priority_of(setup, one))],
                [
                    bid
                    for one in others
                    for bid in contests.bids(
                        one, ((pool, one.most(pool)) for pool in one.rows), priority_of(setup, one)
                    )
                ],
                contests.own_training(queue),
            ]
            with self._contest(f"Whether training evicts inference from {queue.name}"):
                held = contests.occupy(contests.peak(queue))
                if hit := next(filter(None, (contests.attack(wave, held) for wave in waves)), None):
                    problem = f"A Workload of {hit[0].name} evicts the inference that runs here."
                    yield from self._explained(("evicted", queue), hit[1], queue, problem)

    def peaks_not_restored(self) -> Iterator[Finding]:
        setup, contests = self._setup, self._contests
        if not setup.inference_queues:
            yield from (one for one in inference.unprotected(setup) if one.weight == Weight.NOT_CHECKED)
        for queue in setup.inference_queues:
            doomed, refusal = any(("peak", queue) in one.stops for one in self._causes), ""
            if not setup.is_active(queue):
                yield from (one for one in references.inactive_queues(setup) if queue in one.stops)
                continue
            for scene in [contests.borrowers(queue), *filter(None, [contests.own_training(queue)])]:
                with self._contest(f"Whether {queue.name} gets its peak back"):
                    contests.occupy(scene)
                    refusal = refusal or next(
                        filter(None, (contests.claim(bid, doomed=doomed) for bid in contests.peak(queue))), ""
                    )
            if refusal:
                yield from self._explained(
                    ("peak", queue),
                    refusal,
                    queue,
                    "Inference does not get its peak back from the other work.",
                )

    def shares(self) -> list[Share]:
        """The figures that the cap leaves no Workloads for stay as they were worked out."""
        shares = [share_of(self._setup, queue) for queue in self._setup.queues.values()]
        active = [share for share in shares if self._setup.is_active(share.queue)]
        with self._contest("What each queue can borrow, as observed"):
            self._observe_most(active)
        for share in active:
            with self._contest("What each queue is guaranteed, as observed"):
                self._observe_guarantee(share)
        for share in shares:
            share.seen_preempted_by = self._contests.preemptors[share.queue]
        return shares

    def _observe_most(self, shares: Sequence[Share]) -> None:
        """Asked for too much of a resource, Kueue says the most that it could give of each flavor."""
        asked = {}
        for share in shares:
            queue = share.queue
            for name in filter(self._setup.settings.passes_through, queue.resources):
                too_much = 2 * sum(
                    one.rows[pool].nominal
                    for one in queue.root.members
                    for pool in one.rows
                    if pool.resource == name
                ) + amount_of(1)
                asked[
                    Entry(
                        partial(self.workloads.submit, queue, [pod_set({name: too_much})], 0),
                        self.workloads.withdraw,
                        True,
                    )
                ] = share
        self.workloads.reserve(len(asked))
        for entry, words in refusals_of(self._stage, list(asked)).items():
            share = asked[entry]
            for name, flavor, most in _CAPACITY.findall(self.copy.in_original_names(words)):
                if row := share.queue.rows.get(pool := Pool(flavor, name)):
                    share.borrows[pool] = amount_of(most) - row.nominal
                    share.observed.add(("borrows", pool))

    def _observe_guarantee(self, share: Share) -> None:
        queue, contests = share.queue, self._contests
        pools = [pool for pool in queue.rows if self._setup.settings.passes_through(pool.resource)]
        if any(queue.rows[pool].nominal for pool in pools):
            contests.occupy(contests.borrowers(queue))
        usage, priority = borrowing_all(self._setup, queue), priority_of(self._setup, queue)
        for flavor in dict.fromkeys(pool.flavor for pool in pools):
            owned = {pool: queue.rows[pool].nominal for pool in pools if pool.flavor == flavor}
            unlent = {pool: min(amount, queue.available(pool, usage)) for pool, amount in owned.items()}
            for amounts in (owned, unlent):
                doomed = any(amount > share.guaranteed[pool] for pool, amount in amounts.items())
                if not any(
                    contests.claim(bid, doomed=doomed)
                    for bid in contests.bids(queue, amounts.items(), priority)
                ):
                    share.guaranteed |= amounts
                    share.observed |= {("guaranteed", pool) for pool in amounts}
                    break

    @cached_property
    def _causes(self) -> list[Finding]:
        rules = (inference.behind_training, inference.over_quota, inference.unprotected)
        return [one for rule in rules for one in rule(self._setup)]

    def _explained(self, key: object, words: str, queue: Holder, problem: str) -> list[Finding]:
        self.answers[key] = self.copy.in_original_names(words)
        causes = [one for one in self._causes if key in one.stops]
        return list(
            with_words(causes or [Finding(Weight.FAILURE, queue.spec, problem, stops=(key,))], self.answers)
        )

    @contextmanager
    def _contest(self, what: str) -> Iterator[None]:
        try:
            yield
        except OutOfWorkloads:
            self.gaps.append(unchecked(what, f"The cap of {self._most} Workloads is reached."))
        except NotStaged as refusal:
            self.gaps.append(
                unchecked(
                    what,
                    f"Kueue would not admit what sets the scene: {self.copy.in_original_names(str(refusal))}",
                )
            )
        self._contests.clear()

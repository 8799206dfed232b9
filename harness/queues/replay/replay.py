"""The questions that a replay puts to Kueue. The rules only explain what it answers."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

from harness.kube.inventory.amounts import ZERO, amount_of
from harness.kube.objects import Object
from harness.queues.findings import Finding, Level, failure, listed, unchecked
from harness.queues.model.fit import misfits
from harness.queues.model.kinds import most_pod_sets
from harness.queues.model.quota import FlavorResource, QuotaNode
from harness.queues.model.setup import PodSetResources, QueueSetup, Workload
from harness.queues.model.shares import Share, borrowing_all, share_of
from harness.queues.replay.copy import QueueCopy
from harness.queues.replay.decisions import Trial, refusals_of
from harness.queues.replay.scenarios import NotStaged, PreemptionScenarios
from harness.queues.replay.stage import ReplayStage
from harness.queues.replay.workloads import BareWorkloads, OutOfWorkloads, placement_of, pod_set
from harness.queues.rule_ids import RuleId
from harness.queues.rules import admission, inference, references

# Releases differ in what stands between the brackets, but the capacity comes last.
_CAPACITY = re.compile(
    r"insufficient quota for (\S+) in flavor ([^\s,]+),.*?maximum capacity \((?:[^)]* )?([^ )]+)\)"
)


# The copy has no topology, no admission check and no claim, so its Kueue cannot refute a finding on those.
_SEEN_IN_A_COPY = (
    RuleId.OVER_QUOTA,
    RuleId.UNCOVERED_RESOURCE,
    RuleId.FLAVOR_MISMATCH,
    RuleId.NEVER_ADMITTED,
)
_FIXES = {
    RuleId.INFERENCE_EVICTED: "Keep its peak within its nominalQuota, and rank it above its queue's other work.",
    RuleId.INFERENCE_NOT_RESTORED: "Set preemption.reclaimWithinCohort to Any, and keep its peak within its own quota.",
}


def is_about_preemption(finding: Finding) -> bool:
    """Whether a replay tries what it foretells."""
    return any(isinstance(key, tuple) and key[0] in ("evicted", "peak") for key in finding.stops)


def with_words(findings: Iterable[Finding], answers: Mapping[object, str]) -> Iterator[Finding]:
    """Each finding, with what Kueue said of the queue or the Workload that it stops."""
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
        self._inactive = list(references.inactive_queues(setup))

    @cached_property
    def bare(self) -> BareWorkloads:
        return BareWorkloads(self._stage, self.copy, self._most)

    @cached_property
    def _scenarios(self) -> PreemptionScenarios:
        return PreemptionScenarios(self._setup, self._stage, self.bare)

    def make_copy(self) -> Iterator[Finding]:
        self.copy.make()
        self.copy.wait_ready()
        yield from self.copy.left_out()
        yield from (one for one in self._inactive if one.level == Level.NOT_CHECKED)
        settings = self._setup.settings
        covered = (name for queue in self._setup.queues.values() for name in queue.resources)
        counted = (name for name in covered if not name.startswith(settings.excluded))
        if derived := [name for name in counted if not settings.passes_through(name)]:
            yield unchecked(
                f"Lending and reclaiming {listed(derived)}", "No Workload can ask for that and nothing else."
            )

    def jobs_not_admitted(self) -> Iterator[Finding]:
        setup = self._setup
        yield from self.try_in_idle_cohort(setup.workloads)

        refused = (one for one in self._inactive if any(map(self.answers.get, one.stops)))
        inactive = [one for one in refused if one.level == Level.FAILURE]
        # Where the rules expect a refusal and Kueue admits, Kueue is right.
        standing = [
            one
            for one in admission.never_admitted(setup)
            if not (one.rule in _SEEN_IN_A_COPY and any(self.answers.get(key) == "" for key in one.stops))
        ]
        yield from with_words([*standing, *inactive], self.answers)
        explained = {key for one in (*standing, *inactive) for key in one.stops}
        for workload in (one for one in setup.workloads if self.answers.get(one) and one not in explained):
            problem, level = "It is not admitted in an idle cohort.", admission.level_of(setup, workload)
            ref, words = workload.job.obj.at(), self.answers[workload]
            yield Finding(
                level, ref, problem, admission.fix_for(words), words, rule=RuleId.NEVER_ADMITTED, said=True
            )

    def try_in_idle_cohort(self, workloads: Iterable[Workload]) -> Iterator[Finding]:
        """Puts Kueue's answer for each in `answers`, and yields what it had to leave out."""
        setup, unpaired = self._setup, set(admission.unpaired(self._setup))
        places: dict[Workload, list[QuotaNode]] = {}
        for workload in (
            one for one in workloads if 0 < len(one.pod_sets) <= most_pod_sets(setup.release.kueue)
        ):
            if workload.queue:
                places[workload] = [workload.queue]
            elif workload in unpaired and (queues := admission.candidates(setup, workload)):
                fitting = [queue for queue in queues if not misfits(setup, queue, workload.pod_sets)]
                places[workload] = fitting[:1] or queues
        alike: dict[tuple[QuotaNode, str], Trial] = {}
        trials: dict[Workload, list[Trial]] = {}
        # Half of the cap is kept for what follows, and a trial may have to go twice.
        room = self.bare.most // 4
        for workload in sorted(places, key=partial(admission.level_of, self._setup)):
            if len(alike) + len(places[workload]) > room:
                why = f"The cap of {self._most} Workloads is reached, so the rules alone judge the rest."
                yield unchecked("Whether Kueue admits every shape", why)
                break
            for queue in places[workload]:
                pod_sets = [self._pod_set(pods, queue) for pods in workload.pod_sets]
                doomed = bool(misfits(self._setup, queue, workload.pod_sets)) or not self._setup.is_active(
                    queue
                )
                key = queue, json.dumps(pod_sets, sort_keys=True)
                trial = alike.setdefault(key, self.bare.trial(queue, pod_sets, doomed=doomed))
                trials.setdefault(workload, []).append(trial)
        words = refusals_of(self._stage, list(alike.values()))
        for workload, tried in trials.items():
            best = min((words[one] for one in tried), key=lambda text: (bool(text), "capacity" not in text))
            self.answers[workload] = self.copy.in_original_names(best)

    def _pod_set(self, pods: PodSetResources, queue: QuotaNode) -> Object:
        # The Kueue that judges may be older than IgnoreUndeclared.
        ignored = pods.charge.keys() - queue.resources if self._setup.settings.ignores_uncovered else ()
        requests = {name: amount for name, amount in pods.requests.items() if name not in ignored}
        return pod_set(requests, pods.count, placement_of(pods))

    def inference_evicted(self) -> Iterator[Finding]:
        setup, scenarios = self._setup, self._scenarios
        for queue in filter(setup.is_active, setup.inference_queues):
            others = list(filter(setup.is_active, queue.peers))
            if len(others) >= 12:  # in a large cohort only those are tried that have a policy to preempt by
                others = [one for one in others if one.policy("reclaimWithinCohort") != "Never"]
            most = {one: {fr: one.most(fr) for fr in one.rows} for one in others}
            waves = [
                [spec for one in others for spec in scenarios.asking_for(one, one.nominal)],
                [spec for one in others for spec in scenarios.asking_for(one, most[one])],
                scenarios.own_training(queue),
            ]
            with self._scenario(f"Whether training evicts inference from {queue.name}"):
                held = scenarios.occupy(scenarios.peak(queue))
                if hit := next(filter(None, (scenarios.attack(wave, held) for wave in waves)), None):
                    problem = f"A Workload of {hit[0].name} evicts the inference that runs here."
                    yield from self._explained(("evicted", queue), hit[1], problem)

    def peaks_not_restored(self) -> Iterator[Finding]:
        setup, scenarios = self._setup, self._scenarios
        if not setup.inference_queues:
            yield from (one for one in inference.unprotected(setup) if one.level == Level.NOT_CHECKED)
        for queue in setup.inference_queues:
            doomed, refusal = any(("peak", queue) in one.stops for one in self._causes), ""
            if not setup.is_active(queue):
                yield from (one for one in self._inactive if queue in one.stops)
                continue
            for scene in [scenarios.borrowers(queue), *filter(None, [scenarios.own_training(queue)])]:
                with self._scenario(f"Whether {queue.name} gets its peak back"):
                    scenarios.occupy(scene)
                    answers = (scenarios.claim(spec, doomed=doomed) for spec in scenarios.peak(queue))
                    refusal = refusal or next(filter(None, answers), "")
            if refusal:
                problem = "Inference does not get its peak back from the other work."
                yield from self._explained(("peak", queue), refusal, problem)

    def shares(self) -> list[Share]:
        """The figures that the cap leaves no Workloads for stay as they were worked out."""
        shares = [share_of(self._setup, queue) for queue in self._setup.queues.values()]
        active = [share for share in shares if self._setup.is_active(share.queue)]
        with self._scenario("What each queue can borrow, as observed"):
            self._observe_most(active)
        for share in active:
            with self._scenario("What each queue is guaranteed, as observed"):
                self._observe_guarantee(share)
        for share in shares:
            share.seen_preempted_by = self._scenarios.preemptors[share.queue]
        return shares

    def _observe_most(self, shares: Sequence[Share]) -> None:
        """Asked for too much of a resource, Kueue says the most that it could give of each flavor."""
        asked = {}
        for share in shares:
            queue = share.queue
            for name in filter(self._setup.settings.passes_through, queue.resources):
                quotas = (pair for one in queue.root.members for pair in one.nominal.items())
                too_much = 2 * sum((amount for fr, amount in quotas if fr.resource == name), ZERO) + 1
                asked[self.bare.trial(queue, [pod_set({name: too_much})], doomed=True)] = share
        self.bare.reserve(len(asked))
        for trial, words in refusals_of(self._stage, list(asked)).items():
            share = asked[trial]
            for name, flavor, most in _CAPACITY.findall(self.copy.in_original_names(words)):
                if row := share.queue.rows.get(fr := FlavorResource(flavor, name)):
                    share.borrows[fr] = amount_of(most) - row.nominal
                    share.observed.add(("borrows", fr))

    def _observe_guarantee(self, share: Share) -> None:
        queue, scenarios = share.queue, self._scenarios
        frs = [fr for fr in queue.rows if self._setup.settings.passes_through(fr.resource)]
        if any(queue.nominal[fr] for fr in frs):
            scenarios.occupy(scenarios.borrowers(queue))
        usage = borrowing_all(self._setup, queue)
        for flavor in dict.fromkeys(fr.flavor for fr in frs):
            owned = {fr: queue.nominal[fr] for fr in frs if fr.flavor == flavor}
            unlent = {fr: min(amount, queue.available(fr, usage)) for fr, amount in owned.items()}
            for amounts in (owned, unlent):
                doomed = any(amount > share.guaranteed[fr] for fr, amount in amounts.items())
                if not any(
                    scenarios.claim(spec, doomed=doomed) for spec in scenarios.asking_for(queue, amounts)
                ):
                    share.guaranteed |= amounts
                    share.observed |= {("guaranteed", fr) for fr in amounts}
                    break

    @cached_property
    def _causes(self) -> list[Finding]:
        rules = (inference.behind_training, inference.over_quota, inference.unprotected)
        return [one for rule in rules for one in rule(self._setup)]

    def _explained(self, key: tuple[str, QuotaNode], words: str, problem: str) -> list[Finding]:
        queue = key[1]
        self.answers[key] = self.copy.in_original_names(words)
        causes = [one for one in self._causes if key in one.stops]
        rule = RuleId.INFERENCE_EVICTED if key[0] == "evicted" else RuleId.INFERENCE_NOT_RESTORED
        causes = causes or [failure(queue.spec, problem, _FIXES[rule], rule=rule, stops=(key,))]
        return list(with_words(causes, self.answers))

    @contextmanager
    def _scenario(self, what: str) -> Iterator[None]:
        try:
            yield
        except OutOfWorkloads:
            self.gaps.append(unchecked(what, f"The cap of {self._most} Workloads is reached."))
        except NotStaged as refusal:
            words = self.copy.in_original_names(str(refusal))
            self.gaps.append(unchecked(what, f"Kueue would not admit what sets the scene: {words}"))
        self._scenarios.clear()

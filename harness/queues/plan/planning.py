"""Runs the plan: the state as it is, then the change, and then what can never start."""

from collections.abc import Callable, Collection, Iterable
from contextlib import closing
from typing import Any

from harness.core.errors import Inconclusive, UsageError
from harness.core.support.nested import dig
from harness.kube.objects import Object, uid_of
from harness.kube.state import kinds
from harness.queues.findings import Finding
from harness.queues.model.setup import QueueSetup
from harness.queues.plan.change import Change
from harness.queues.plan.comparison import Comparison, Moment
from harness.queues.plan.continuation import Continuation, in_queue_order
from harness.queues.plan.mere_waiting import merely_waits
from harness.queues.plan.present import Gap, Present, holds_quota
from harness.queues.plane import applying
from harness.queues.plane.configuration import start_kueue
from harness.queues.plane.idle import IdleCohorts
from harness.queues.plane.programs import Programs, kinds_of
from harness.queues.plane.queues import LiveQueues
from harness.queues.plane.server import STAND_IN, Server


def planned(
    present: Present,
    files: QueueSetup,
    assumed: Iterable[Finding],
    programs: Programs,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """What `plan --json` prints, but for its exit code."""
    change = Change(present, files)
    change.gaps += [
        Gap(f"{one.problem} ({one.ref})" if one.ref else one.problem, one.fix, one.blocking)
        for one in assumed
    ]
    every = (*present.setup, *present.workloads, *files.inventory, *files.inventory.others)
    runtimes = present.setup if any(one.job.uses for one in change.new_jobs) else ()
    programs.launch(
        kinds_of(change.new_jobs, (*files.inventory, *runtimes)), {one.body["apiVersion"] for one in every}
    )
    with closing(Server(programs, say)) as server:
        return _Planning(present, change, server).run().as_json()


class _Planning:
    def __init__(self, present: Present, change: Change, server: Server) -> None:
        self._present, self._change, self._server = present, change, server
        self._jobs, self._gaps = dict(present.jobs), list(present.gaps)

    def run(self) -> Comparison:
        server, change = self._server, self._change
        self._restore()
        cluster = self._cluster
        before = Moment(cluster.workloads(), LiveQueues(server))
        cluster.evictions.clear()

        server.say("Applying the files")
        if change.configuration:
            with cluster.without_waiting_work():
                self._start_kueue(change.configuration, is_the_change=True)
        change.apply_setup(server)
        if change.changed or change.configuration:
            cluster.settle()
        moved_by_setup = {
            uid for uid, one in cluster.workloads().items() if holds_quota(one) != before.runs(uid)
        }
        made = list(change.new_workloads()) if change.new_jobs else []
        if new := {uid_of(one): (job, one) for job, one in made if not isinstance(one, str)}:
            self._jobs |= {uid: job for uid, (job, _) in new.items()}
            cluster.add([one for _, one in new.values()])
            cluster.settle(after_a_change=False)
        after = Moment(cluster.workloads(), LiveQueues(server))
        evictions = dict(cluster.evictions)

        never, already = self._never(before, after)
        return Comparison(
            kueue=server.programs.kueue_version,
            now=self._present.state.now,
            changed=[
                *["Kueue's Configuration"] * bool(change.configuration),
                *(obj.title for obj in change.changed),
            ],
            jobs=self._jobs,
            before=before,
            after=after,
            evictions=evictions,
            moved_by_setup=moved_by_setup,
            never=never,
            already=already,
            refused={job: words for job, words in made if isinstance(words, str)},
            gaps=[*self._gaps, *change.gaps],
        )

    def _restore(self) -> None:
        present, server, programs = self._present, self._server, self._server.programs
        server.restore(present.all_but_waiting_work())
        programs.wait_for_server()
        server.say("Continuing the cluster's state")
        programs.launch_operators(STAND_IN)
        self._start_kueue(present.configuration)
        inactive = (one.name for one in present.of(kinds.CLUSTER_QUEUE) if not one.condition("Active"))
        applying.wait_for_queues(server, inactive)
        self._cluster = Continuation(server, self._jobs)
        self._cluster.add(present.waiting_work())
        self._cluster.settle(after_a_change=False)

    def _start_kueue(self, configuration: Object, *, is_the_change: bool = False) -> None:
        runs, refusals = start_kueue(self._server.programs, configuration, kinds_of(self._change.new_jobs))
        if refusals and is_the_change:
            raise UsageError(f"Kueue does not start with the Configuration among the files: {refusals[-1]}")
        if not runs:
            raise Inconclusive(
                f"The private Kueue does not start with the cluster's Configuration: {refusals[-1]}"
            )
        gaps = (Gap("A feature gate", f"The private Kueue refuses it: {words}") for words in refusals)
        self._gaps += [gap for gap in gaps if gap not in self._gaps]

    def _never(self, before: Moment, after: Moment) -> tuple[dict[str, str], set[str]]:
        """Kueue's words on each Workload that can never start, and those for which that was so before."""
        waiting = [one for one in after.workloads.values() if not holds_quota(one) and _is_active(one)]
        queues_alone = all(one.kind in (kinds.CLUSTER_QUEUE, kinds.COHORT) for one in self._change.changed)
        if queues_alone and not self._change.configuration:
            # Under StrictFIFO it may still be behind one that can never start.
            sure = (one for one in waiting if not after.queues.is_strict(one))
            can_start = {uid_of(one) for one in sure if merely_waits(one, before.queues, after.queues)}
            waiting = [one for one in waiting if uid_of(one) not in can_start]
        if not waiting:
            return {}, set()
        server, cluster = self._server, self._cluster
        server.say("Trying what still waits in idle cohorts")
        others = [one for one in before.workloads.values() if not holds_quota(one) and _is_active(one)]
        strict = [one for one in others if before.queues.is_strict(one)]
        cluster.empty(kept=self._far_from([*waiting, *strict], before.queues, after.queues))
        never = self._refused_when_idle(waiting, after.queues)
        if not (
            waited := [
                before.workloads[uid] for uid in never if uid in before.workloads and not before.runs(uid)
            ]
        ):
            return never, set()
        if self._change.configuration:
            self._start_kueue(self._present.configuration)
        if self._change.changed or self._change.configuration:
            self._change.undo_setup()
            cluster.settle()
        return never, never.keys() & self._refused_when_idle([*waited, *strict], before.queues).keys()

    def _far_from(
        self, tried: Iterable[Object], before: LiveQueues, after: LiveQueues
    ) -> Callable[[Object], bool]:
        """Tells a Workload that bears on none of these, so that it may stay. Removing each takes long."""
        change = self._change
        if (
            self._present.has_topology
            or change.configuration
            or any(one.kind != kinds.CLUSTER_QUEUE for one in change.changed)
        ):
            return lambda _: False

        def trees_of(queue: str) -> set[str]:
            return {before.tree_of(queue), after.tree_of(queue)}

        def homes_of(workload: Object) -> set[str]:
            held = dig(workload, "status", "admission", "clusterQueue", default="")
            return trees_of(held or before.queue_for(workload))

        near = set[str]().union(*map(homes_of, tried), *(trees_of(one.name) for one in change.changed))
        return lambda workload: near.isdisjoint(homes_of(workload))

    def _refused_when_idle(self, waiting: Collection[Object], queues: LiveQueues) -> dict[str, str]:
        specs = {uid_of(one): (one["metadata"]["namespace"], one["spec"]) for one in waiting}
        trials = IdleCohorts(self._server, queues, exact=False, settled=0).try_all(specs)
        words = {uid: trial.refusal for uid, trial in trials.items() if trial.refusal}
        heads: dict[str, str] = {}
        for one in sorted((one for one in waiting if queues.is_strict(one)), key=in_queue_order):
            uid, queue = uid_of(one), queues.queue_for(one)
            if uid not in words and queue in heads:
                words[uid] = (
                    f"Under StrictFIFO it waits behind {self._jobs[heads[queue]]}, which can never start."
                )
            # Kueue sets aside, and so does not wait for, one whose LocalQueue or namespace is at fault.
            elif "assign flavors" in words.get(uid, ""):
                heads.setdefault(queue, uid)
        return words


def _is_active(workload: Object) -> bool:
    return dig(workload, "spec", "active") is not False

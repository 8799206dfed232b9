"""The harness's own job of two ranks, with the restart settings that the manual recommends for its kind."""

import json
import re
from dataclasses import replace

from harness.core.capabilities import Need
from harness.core.cases.footprint import declares
from harness.core.cases.kinds import JOB
from harness.core.errors import Failure, Missing, Skip
from harness.core.timeline import expect, not_checked, record
from harness.core.waiting import Overdue
from harness.kube.case.placeholder import observation
from harness.kube.case.queueing import JobQueue
from harness.kube.inventory.restarts import POD_ANNOTATIONS
from harness.kube.objects import Object, condition
from harness.kube.pods.queued_job import QueuedJob
from harness.kube.pods.volume import SharedVolume
from harness.kube.recovery.interruptions import Interruption
from harness.kube.recovery.job import RecoveringJob
from harness.kube.recovery.outage import TimeLost
from harness.kube.training.jobs import JobOptions, TrainingJobs
from harness.kube.training.recipes import Recipe, uninterrupted_digest

_SIZE, _SAVE_EVERY = 2, 10
_TRAINED = re.compile(r'"event": "trained".*"step": (\d+)')
_GRACE_SECONDS = 5  # a frozen rank sits all of it out


def _trained(line: str) -> tuple[int, str] | None:
    found = _TRAINED.search(line)
    return (int(found[1]), "") if found else None


class Gang(RecoveringJob):
    """Two ranks on two nodes that train one model. It has the attributes of a `TrainingJob`."""

    def wait_training(self) -> None:
        self._volume.open()
        pods = self.wait_all_running(_SIZE)
        expect("The number of nodes", len({pod.node for pod in pods}), _SIZE)
        self._volume.wait_checkpoint(pods[0], at_least=2 * _SAVE_EVERY, deadline="rendezvous")
        self.cluster.wait(
            "each rank to log a step", self._each_has_logged, "payload", self.describe, self._failed
        )

    def _each_has_logged(self) -> bool:
        ranks = self._ranks_seen.ranks
        return len(ranks) >= _SIZE and all(rank.running and rank.running.samples for rank in ranks)

    @observation
    def wait_recovered(self, interruption: Interruption) -> TimeLost:
        """Wait until both ranks train again. The case fails unless both resumed from the newest checkpoint.
        Records `time_to_notice`, `time_to_resume` and `steps_lost`.
        """
        outage = self._outage(interruption)
        self._wait_back(outage)
        with self.cluster.observer.changed:
            resumed = {name: step - 1 for name, step in outage.first_steps().items()}
            # A step is logged after its save, so this one's checkpoint was complete.
            saved = outage.last_step() // _SAVE_EVERY * _SAVE_EVERY
        if min(resumed.values()) < saved or len(set(resumed.values())) > 1:
            each = ", and ".join(f"{name} from step {step}" for name, step in resumed.items())
            message = (
                f"The newest checkpoint was of step {max(saved, *resumed.values())}. They resumed: {each}."
            )
            raise Failure(message, expected="every rank resumes from it", observed=each)
        return self._measured(outage, min(resumed.values()))

    @observation
    def finish_bit_exact(self) -> None:
        """Tell it to end. The case fails unless each rank's weights are those of a run that never stopped."""
        self._volume.agent.write("finish", "")

        def results() -> list[Object] | None:
            logs = [rank.attempts[-1].log for rank in self._ranks_seen.ranks]
            found = [one for log in logs if log for one in log.excerpt.events if one["event"] == "finished"]
            return found if len(found) >= _SIZE else None

        ends = self.cluster.wait("training to finish", results, "payload", self.describe, self._failed)
        uninterrupted = record("uninterrupted_digest", uninterrupted_digest(ends[0]["step"], _SIZE))
        for end in ends:
            self.expect_weights(record("digest", end["digest"]), uninterrupted)

    def wait_quota_returned(self) -> None:
        """Wait until it has ended as complete, and its Workload holds no quota."""
        expect("The job's ending", self.wait_ended(), "Complete")
        if not self.queued:
            not_checked(
                "That no quota stays held", "Its job is in no queue, since Kueue is absent or cannot take it."
            )
            return

        def returned() -> object:
            return condition(self.workload, "Finished") or not condition(self.workload, "QuotaReserved")

        self.cluster.wait(f"Kueue to release the quota of {self.title}", returned, "evict", self.describe)

    def spoil_checkpoints(self) -> None:
        """Add a newest checkpoint that no rank can load, so that each crashes whenever it starts."""
        for name, text in {"empty": "", "COMPLETE": json.dumps({"empty": 0})}.items():
            self._volume.agent.write(f"checkpoint-{10**9}/{name}", text)

    def wait_given_way(self, *others: QueuedJob) -> None:
        """Wait until its quota has gone to the jobs that waited for it, and they run."""

        def admitted() -> bool:
            return all(other.happened("Admitted") for other in others)

        def last_seen() -> str:
            return f"{self._ranks_seen.describe()}; {self.describe()}"

        try:
            self.cluster.wait(f"Kueue to release the quota of {self.title}", admitted, "recover", last_seen)
        except Overdue as overdue:
            state = "has ended" if self._ending() else "cannot train, never ends"
            message = f"The job {state}, and still holds its quota.\n{overdue}"
            raise Failure(message, expected=overdue.expected, observed=overdue.observed) from None
        for other in others:
            other.wait_running()


@declares(needs=[Need.ACCELERATOR, Need.TWO_NODES])
class Gangs(TrainingJobs):
    """Submits training of two ranks on two nodes, with its kind's restart settings."""

    _handle = Gang

    @staticmethod
    def runs_on(kind: str) -> bool:
        return bool(JOB.load(kind).restarts)

    def start(
        self,
        volume: SharedVolume,
        queue: JobQueue | None,
        *,
        name: str = "training",
        retries: int = 3,
        times_out: bool = False,
        stops_with: int | None = None,
        prefers_node: str | None = None,
    ) -> Gang:
        """A job whose ranks each hold an accelerator, once they have saved two checkpoints together.

        It is restarted `retries` times at most. As under NCCL, a rank whose peer has gone waits on: for
        `timeouts.cluster.collective` with `times_out`, and else for ever, so that only the platform can
        restart it. `stops_with` is a rank's exit code on SIGTERM. One rank runs on `prefers_node`, if it can,
        and nothing else of the case does.
        """
        cluster, restarts = self._cluster, self._kind.restarts
        if not restarts:
            raise Skip(
                Missing.UNSUPPORTED, f"A {self._kind.kind.name} cannot restart its ranks", "Use another kind."
            )
        volume.keeps_off = prefers_node
        volume.request()
        program = Recipe(volume, _SAVE_EVERY, ranks=_SIZE).program()
        timeout = (
            cluster.deadline("collective").seconds if times_out or restarts == "each" else cluster.lifetime
        )
        env = {"COLLECTIVE_TIMEOUT": f"{timeout:g}"} | (
            {} if stops_with is None else {"STOP_CODE": str(stops_with)}
        )
        grace = round(_GRACE_SECONDS * max(1, cluster.case.target.timeouts.scale))
        spec = {
            "terminationGracePeriodSeconds": grace,
            **_preferring(prefers_node),
        }
        options: JobOptions = {
            "name": name,
            "queue": queue,
            "accelerator": True,
            "nodes": _SIZE,
            "spread": True,
            "retries": retries,
        }
        request = self._request(replace(program, env=env, pod_spec=spec), options)
        manifest = self._kind.render(replace(request, annotations=POD_ANNOTATIONS))
        gang = self._draft(manifest, volume).submit()
        assert isinstance(gang, Gang)
        gang.follow(_SIZE, _trained)
        gang.wait_training()
        return gang

    def retries_for_eviction(self) -> int:
        """Zero, so that an eviction which costs one fails the job. A kind that counts every restart gets some,
        and the report says so.
        """
        if self._kind.spares_evictions:
            return 0
        kind = self._kind.kind.name
        not_checked(
            "That the eviction costs no retry", f"A {kind} has no setting for that, and counts each restart."
        )
        return 3


def _preferring(node: str | None) -> Object:
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [str(node)]}]}
    preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}
    return {"affinity": {"nodeAffinity": preferred}} if node else {}

"""A job whose every rank is followed through its interruptions."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from harness.core.errors import Failure, Inconclusive
from harness.core.timeline import current, record
from harness.core.waiting import Overdue
from harness.kube.case.placeholder import observation
from harness.kube.pods.pod import Pod
from harness.kube.recovery import goodput
from harness.kube.recovery.attempts import StateReader
from harness.kube.recovery.interruptions import Interruption
from harness.kube.recovery.outage import Outage, TimeLost
from harness.kube.recovery.ranks import Ranks
from harness.kube.training.job import TrainingJob
from harness.kube.training.keys import ResumeKeys

_DONE_TO = {
    "kill": "{} was killed",
    "hang": "{} hung",
    "eviction": "{} was evicted",
    "node loss": "{} lost its node",
    "preemption": "it was preempted",
}
_TIME_OUT = (
    "Give the collectives a timeout, as in init_process_group(timeout=...), or give the container a "
    "livenessProbe that fails while no step is made."
)
_FREE_THE_POD = (
    "Turn on Kueue's gate FailureRecoveryPolicy, or have something give a dead node the taint "
    "node.kubernetes.io/out-of-service."
)
_STILL_TRAINING_SECONDS = 3


class RecoveringJob(TrainingJob):
    """A `TrainingJob` whose ranks are followed through all of their pods and containers."""

    size = 0  # how many ranks it has
    gap = ""  # what its restart settings lack, if they are the user's

    def follow(self, size: int, read_state: StateReader) -> None:
        self.size, self._ranks_seen = size, Ranks(self.cluster, self.name, read_state)
        self._outages: dict[Interruption, Outage] = {}

    @observation
    def rank(self, number: int = -1, *, on: str | None = None) -> Pod:
        """The pod in which that rank runs now: by default the last, or with `on` the one on that node."""
        pods = self._wait_ranks()
        if on and not (pods := [pod for pod in pods if pod.node == on]):
            raise Inconclusive(f"The scheduler put no rank on {on}, which they prefer.", code="no_capacity")
        return pods[number]

    @observation
    def wait_noticed(self, interruption: Interruption) -> None:
        """Wait until another rank has been stopped, or has given up waiting for the interrupted one."""
        outage = self._outage(interruption)
        with self._explained(outage, self._why_unnoticed):
            self._wait_in("the other ranks to notice", outage, outage.noticed_at, "notice")

    def _wait_ranks(self) -> list[Pod]:
        def running() -> list[Pod] | None:
            pods = self._ranks_seen.running_pods()
            return pods if len(pods) >= self.size else None

        return self.cluster.wait(
            f"each rank of {self.title} to run", running, "start", self.describe, self._dead
        )

    def _dead(self) -> str | None:
        """Why it will not train any more."""
        return self._failed()

    def _outage(self, interruption: Interruption) -> Outage:
        with self.cluster.observer.changed:
            if interruption not in self._outages:
                self._outages[interruption] = Outage(self._ranks_seen, interruption)
            return self._outages[interruption]

    def _wait_in(self, what: str, outage: Outage, check: Callable[[], object], deadline: str) -> None:
        done_to = _DONE_TO[outage.interruption.how].format(outage.victim.name)

        def ended() -> str | None:
            if not (ending := self._ending()):
                return None
            spent = "It may have used up its retries." * (len(self._outages) > 1)
            verb = "failed" if ending == "Failed" else "ended as if complete"
            return (
                f"The job {verb} after {done_to}, and was not restarted. {self.gap or spent}".strip()
                + f"\n{self.describe()}"
            )

        def last_seen() -> str:
            return f"{self._ranks_seen.describe()}; {self.describe()}"

        self.cluster.wait(f"{what} after {done_to}", check, deadline, last_seen, ended)

    def _wait_back(self, outage: Outage) -> None:
        with self._explained(outage, self._why_not_back):
            self._wait_in("every rank to train again", outage, lambda: not outage.behind(), "recover")

    @contextmanager
    def _explained(self, outage: Outage, cause: Callable[[Outage], str]) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self._draw(outage, None)
            if not isinstance(failure, Overdue):
                raise
            if starved := next((pod for pod in self.pods() if pod.lacks_room), None):
                raise Inconclusive(
                    f"The cluster had no room: {starved.describe()}", code="no_capacity"
                ) from None
            with self.cluster.observer.changed:
                message = f"{cause(outage).strip()}\n{failure}"
            raise Failure(message, expected=failure.expected, observed=self._ranks_seen.describe()) from None

    def _why_unnoticed(self, outage: Outage) -> str:
        victim, how = outage.victim, outage.interruption.how
        last = outage.old(victim).samples[-1:]
        if how == "node loss" and last and not outage.old(victim).over_at and self._is_recent(last[0].at):
            message = f"cluster.recovery.nodes.stop_command succeeded, but {victim.name} still trains."
            raise Inconclusive(message, code="bad_input")
        others = " and ".join(rank.name for rank in outage.others[:3])
        if how in ("hang", "node loss"):
            waiting = f", and {others} did not give up on it" if others else ""
            return f"Nothing timed out: {_DONE_TO[how].format(victim.name)}{waiting}. {_TIME_OUT} {self.gap}"
        fate = f"Only {victim.name} was restarted" if outage.restarted(victim) else "Nothing was restarted"
        return f"{fate}, and {others or victim.name} was left running. {self.gap}"

    def _is_recent(self, moment: float) -> bool:
        return time.monotonic() - moment < _STILL_TRAINING_SECONDS

    def _why_not_back(self, outage: Outage) -> str:
        victim, how = outage.victim, outage.interruption.how
        old, behind = outage.old(victim), outage.behind()
        if how == "node loss" and not old.pod.gone:
            return f"Pod {old.pod.name} cannot end on the dead node {old.pod.node}, and holds the gang. {_FREE_THE_POD}"
        if not old.over_at:
            return (
                f"The other ranks gave up, but nothing stopped {victim.name}, which still hangs. {self.gap}"
            )
        if outage.logging and all(
            member in outage.silent and not outage.old(member).over_at for member in behind
        ):
            message = f"Training goes on, but {behind[0].name} was not restarted and logs no steps. Have it log them."
            raise Inconclusive(message, code="bad_input")
        if outage.restarted(victim):
            return f"Its ranks did not restart together: {self._ranks_seen.describe()}. {self.gap}"
        return f"{victim.name.capitalize()} was not started again. {self.gap}"

    def _draw(self, outage: Outage, saved: int | None) -> None:
        with self.cluster.observer.changed:
            outage.draw(saved, first=outage is next(iter(self._outages.values())))

    def _measured(self, outage: Outage, saved: int, suffix: str = "") -> TimeLost:
        """Puts the figures in the report, with what they would cost a job of the user's size."""
        self._draw(outage, saved)
        with self.cluster.observer.changed:
            lost = outage.time_lost(saved)
        figures = {"time_to_notice": lost.noticed, "time_to_resume": lost.resumed, "steps_lost": lost.steps}
        entry: dict[str, object] = {"how": outage.interruption.how, **figures}
        recovery = self.cluster.settings.of(ResumeKeys).recovery
        if (job := recovery and recovery.goodput) and lost.resumed is not None:
            projection = goodput.projected(job, lost.resumed)
            figures["projected_goodput"] = round(100 * projection.goodput, 2)
            given = job.model_dump() | {"hours_between_failures": goodput.hours_between_failures(job)}
            entry |= {"job": given, "stated": sorted(job.model_fields_set), "projection": asdict(projection)}
        for name, value in figures.items():
            if value is not None:
                record(name + suffix, value)
        current().data.setdefault("time_lost", []).append(entry)
        return lost

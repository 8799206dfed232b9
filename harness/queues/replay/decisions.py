"""Follows Workloads, and tells "never" from "not while the others are there"."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from harness.core.support.nested import dig
from harness.core.waiting import Overdue
from harness.kube.objects import Object, condition, say_conditions, uid_of
from harness.queues.replay.stage import ReplayStage

FOR_NOW = re.compile(r"insufficient unused quota|no longer fits|overlapping preemption|preemption of")


@dataclass(eq=False)
class LiveWorkload:
    """One Workload, with what has ever been true of it."""

    latest: Object | None = None
    admitted: bool = False
    preempted: str = ""  # Kueue's words, which hold the preemptor's uid

    @property
    def refusal(self) -> str:
        told = None if self.admitted else condition(self.latest, "QuotaReserved", "False")
        # From 0.19 Kueue may write the condition before its scheduler has looked at the Workload.
        return "" if dig(told, "reason") == "PendingEvaluation" else str(dig(told, "message", default=""))

    @property
    def decided(self) -> bool:
        return self.admitted or bool(self.refusal)

    @property
    def is_preempting(self) -> bool:
        return "Pending the preemption" in self.refusal

    @property
    def state(self) -> str:
        return say_conditions(self.latest) if self.latest else "it has no Workload"

    def preempted_by(self, other: "LiveWorkload") -> bool:
        return other.latest is not None and uid_of(other.latest) in self.preempted

    def update(self, workload: Object) -> None:
        self.latest = workload
        self.admitted |= bool(condition(workload, "QuotaReserved"))
        # A Workload with no pods never becomes ready, so an eviction for that is no preemption.
        self.preempted = self.preempted or dig(condition(workload, "Preempted"), "message", default="")


@dataclass(eq=False)
class Trial:
    """Something to be tried in an idle cohort. `doomed` is whether the rules expect a refusal."""

    submit: Callable[[], LiveWorkload]
    withdraw: Callable[[LiveWorkload], None]
    doomed: bool


def wait_decided(stage: ReplayStage, submitted: Sequence[LiveWorkload], what: str) -> list[LiveWorkload]:
    """Those on which Kueue has decided, once there is one."""
    return stage.answer(
        f"decide on {what}",
        lambda: [one for one in submitted if one.decided],
        lambda: submitted[0].state,
        lambda: not submitted[0].latest,  # Kueue may decline to make one for a job
    )


def admitted_after_all(stage: ReplayStage, live: LiveWorkload) -> bool:
    """A refusal that nothing explains counts only once it has stood for a while: Kueue's caches lag."""
    with suppress(Overdue):
        stage.observer.wait(
            "a refusal to be lifted", lambda: live.admitted or live.is_preempting, stage.quiet, str
        )
    return live.admitted


def refusals_of(stage: ReplayStage, trials: Sequence[Trial]) -> dict[Trial, str]:
    """Kueue's words on each, and none for one that it admits. All go at once; those that met go again alone."""
    waiting, words, again = {trial.submit(): trial for trial in trials}, {}, []
    while waiting:
        for live in wait_decided(stage, list(waiting), "a Workload in an idle cohort"):
            trial, refusal = waiting.pop(live), live.refusal
            if not refusal or (trial.doomed and not FOR_NOW.search(refusal)):
                words[trial] = refusal
            else:
                again.append(trial)
            trial.withdraw(live)
    for trial in again:
        live = trial.submit()
        wait_decided(stage, [live], "a Workload in an idle cohort")
        if live.refusal and (not trial.doomed or FOR_NOW.search(live.refusal)):
            admitted_after_all(stage, live)
        words[trial] = live.refusal
        trial.withdraw(live)
    return words

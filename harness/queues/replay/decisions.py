"""Follows Workloads, and tells "never" from "not while the others are there"."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from harness.core.support.nested import dig
from harness.core.waiting import Overdue
from harness.kube.objects import Object, condition, say_conditions, uid_of
from harness.queues.replay.stage import ReplayStage

_FOR_NOW = re.compile(r"insufficient unused quota|no longer fits|overlapping preemption|preemption of")


@dataclass(eq=False)
class Ticket:
    """One Workload, with what has ever been true of it."""

    workload: Object | None = None
    admitted: bool = False
    preempted: str = ""  # Kueue's words, which hold the preemptor's uid

    @property
    def refusal(self) -> str:
        told = None if self.admitted else condition(self.workload, "QuotaReserved", "False")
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
        return say_conditions(self.workload) if self.workload else "it has no Workload"

    def preempted_by(self, other: "Ticket") -> bool:
        return other.workload is not None and uid_of(other.workload) in self.preempted

    def update(self, workload: Object) -> None:
        self.workload = workload
        self.admitted |= bool(condition(workload, "QuotaReserved"))
        # A Workload with no pods never becomes ready, so an eviction for that is no preemption.
        self.preempted = self.preempted or dig(condition(workload, "Preempted"), "message", default="")


@dataclass(eq=False)
class Entry:
    """Something to be tried in an idle cohort. `doomed` is whether the rules expect a refusal."""

    submit: Callable[[], Ticket]
    withdraw: Callable[[Ticket], None]
    doomed: bool


def wait_decided(stage: ReplayStage, tickets: Sequence[Ticket], what: str) -> list[Ticket]:
    """Those on which Kueue has decided, once there is one."""
    return stage.answer(
        f"decide on {what}",
        lambda: [one for one in tickets if one.decided],
        lambda: tickets[0].state,
        lambda: not tickets[0].workload,  # Kueue may decline to make one for a job
    )


def admitted_after_all(stage: ReplayStage, ticket: Ticket) -> bool:
    """A refusal that nothing explains counts only once it has stood for a while: Kueue's caches lag."""
    with suppress(Overdue):
        stage.observer.wait(
            "a refusal to be lifted", lambda: ticket.admitted or ticket.is_preempting, stage.quiet, str
        )
    return ticket.admitted


def refusals_of(stage: ReplayStage, entries: Sequence[Entry]) -> dict[Entry, str]:
    """Kueue's words on each, and none for one that it admits. All go at once; those that met go again alone."""
    waiting, words, again = {entry.submit(): entry for entry in entries}, {}, []
    while waiting:
        for ticket in wait_decided(stage, list(waiting), "a Workload in an idle cohort"):
            entry, refusal = waiting.pop(ticket), ticket.refusal
            if not refusal or (entry.doomed and not _FOR_NOW.search(refusal)):
                words[entry] = refusal
            else:
                again.append(entry)
            entry.withdraw(ticket)
    for entry in again:
        ticket = entry.submit()
        wait_decided(stage, [ticket], "a Workload in an idle cohort")
        if ticket.refusal and (not entry.doomed or _FOR_NOW.search(ticket.refusal)):
            admitted_after_all(stage, ticket)
        words[entry] = ticket.refusal
        entry.withdraw(ticket)
    return words

"""Queues that admit nothing, and a Kueue that does not run."""

import re
from contextlib import suppress

from harness.core.support.documents import closest
from harness.kube.diagnosis.cause import Cause, Outlook, say_some
from harness.kube.diagnosis.work import Work, say_condition
from harness.kube.inventory.objects import KubeObject
from harness.kube.state import kinds
from harness.kube.state.state import State, Unread

_START = "will not be admitted"
_NAMES = r"\(s\): \[?([^\s\]]*\w)"
_INACTIVE = [
    (f"missing ResourceFlavor{_NAMES}", "missing-object", "names the ResourceFlavor {}, which does not exist"),
    (f"missing AdmissionCheck{_NAMES}", "admission-check", "names the AdmissionCheck {}, which does not exist"),
    (f"inactive AdmissionCheck{_NAMES}", "admission-check", "needs the AdmissionCheck {}, which is not active"),
    (r'no Topology "([^"]+)"', "topology", "has a flavor whose Topology {} does not exist"),
]  # fmt: skip
_IN_WORDS = re.compile(
    r"(LocalQueue|ClusterQueue) (\S*) (doesn't exist|not found|is stopped|is inactive|is terminating)"
)


def kueue_is_down(work: Work, workload: KubeObject | None = None, queue: str = "") -> Cause | None:
    with suppress(Unread):  # a live state asks Kueue for a LocalQueue that it has read
        if name := workload.get("spec", "queueName") if workload else queue:
            work.state.get(kinds.LOCAL_QUEUE, name, work.namespace)
    if not (words := work.state.down.get("kueue")):
        return None
    says = "cannot go on: Kueue's controller is not running"
    return Cause("dead-controller", Outlook.NEVER, says, "Bring Kueue's controller manager back.", [words])


def parent_of(node: KubeObject) -> str:
    """The cohort above a ClusterQueue or a Cohort, in any version."""
    names = (node.get("spec", key) for key in ("cohortName", "cohort", "parentName", "parent"))
    return str(next(filter(None, names), ""))


def cohorts_above(state: State, queue: KubeObject) -> list[str]:
    """The nearest first. If they form a cycle, the last is a repeat."""
    chain, name = list[str](), parent_of(queue)
    while name:
        chain.append(name)
        cohort = None if name in chain[:-1] else state.get(kinds.COHORT, name)
        name = parent_of(cohort) if cohort else ""
    return chain


def is_stopped(queue: KubeObject) -> bool:
    return queue.get("spec", "stopPolicy") not in (None, "None")


def missing_local_queue(work: Work, name: str) -> Cause:
    there: list[str] = []
    with suppress(Unread):
        there = [queue.name for queue in work.state.find(kinds.LOCAL_QUEUE, work.namespace)]
    meant = closest(name, there)
    hint = f" Did you mean {meant}?" if meant else f" There is {say_some(there, 5)}." if there else ""
    says = f"{_START}: the LocalQueue {name} does not exist in {work.namespace}"
    return Cause("missing-queue", Outlook.NEVER, says, f"Create it, or correct the job's queue label.{hint}")


def stopped(queue: KubeObject) -> Cause:
    says = (
        f"{_START}: {queue.kind.name} {queue.name} is stopped (stopPolicy: {queue.get('spec', 'stopPolicy')})"
    )
    return Cause("queue-stopped", Outlook.NEVER, says, "Set that queue's spec.stopPolicy to None.")


def of_cluster_queue(state: State, queue: KubeObject) -> Cause | None:
    if is_stopped(queue):
        return stopped(queue)
    start = f"{_START}: ClusterQueue {queue.name}"
    if inactive := queue.condition("Active", "False"):
        words = [say_condition(queue, inactive)]
        for sign, name, why in _INACTIVE:
            if found := re.search(sign, words[0]):
                remedy = "Create it or mend it, or take it out of the queue."
                return Cause(name, Outlook.NEVER, f"{start} {why.format(found[1])}", remedy, words)
        return Cause(
            "queue-inactive", Outlook.NEVER, f"{start} is not active", "Mend what Kueue names.", words
        )
    with suppress(Unread):
        if len(set(chain := cohorts_above(state, queue))) < len(chain):
            says = f"{start} is under cohorts that form a cycle: {', '.join(chain)}"
            return Cause(
                "cohort-cycle", Outlook.NEVER, says, "Change the parentName of one of those Cohorts."
            )
    return None


def in_words(message: str) -> Cause | None:
    """For a user who may not read the queue that Kueue names."""
    if not (found := _IN_WORDS.search(message)):
        return None
    kind, name, state = found.groups()
    state = state if state.startswith("is") else "does not exist"
    cause = {"is stopped": "queue-stopped", "does not exist": "missing-queue"}.get(state, "queue-inactive")
    return Cause(
        cause, Outlook.NEVER, f"{_START}: the {kind} {name} {state}", "Ask whoever keeps the queues."
    )

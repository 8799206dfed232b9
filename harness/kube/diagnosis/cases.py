"""The diagnosis in the service of cases: the cause of a failure, and the work that C25 finds stuck."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.core.errors import Failure
from harness.core.support.text import shortened
from harness.core.waiting import Overdue
from harness.kube.case.case_objects import CaseObjects
from harness.kube.case.observer import Unanswered
from harness.kube.diagnosis.cause import Outlook, say_amounts
from harness.kube.diagnosis.diagnose import Diagnosis, diagnose, diagnose_all
from harness.kube.inventory.objects import KubeObject
from harness.kube.objects import name_of
from harness.kube.pods.pod import Pod
from harness.kube.state import kinds
from harness.kube.state.live import LiveState
from harness.kube.state.state import kind_in

# A deadline has just passed, so only the last moments are too recent to judge.
_PATIENCE_SECONDS = 5
# That a job does not run is no reason why it does not stop.
_FOR_A_STOP = re.compile(r"to be evicted|to release|to go\b|to stop|to end|no quota")
_WEBHOOK = re.compile(r'failed calling webhook "([^"]+)"')
_FOR_PREEMPTION = "to be preempted"


def with_cause(cluster: CaseObjects, pods: Sequence[Pod], failure: Failure) -> Failure:
    """The same failure, beginning with its cause if that is found."""
    if isinstance(failure, Overdue) and (found := _behind(cluster, failure.what)):
        cause = found.cause
        first = f"{found.job.kind} {found.job.name} {cause.says}.".replace(cluster.prefix, "")
        if _FOR_PREEMPTION not in failure.what:
            return _led_by(first, str(failure), failure, failure.observed)
        # The job that was to give way is healthy, so its state says nothing.
        rest = "\n".join([f"Waited {failure.deadline} for {failure.what}.", *cause.words])
        return _led_by(first, rest, failure, "; ".join(cause.words) or first)
    if isinstance(failure, Unanswered) and (hook := _WEBHOOK.search(str(failure))):
        down = [f", and the controller of {name.title()} is not running" for name in _state_of(cluster).down]
        first = f"The admission webhook {hook[1]} does not answer{''.join(down)}."
        return _led_by(first, str(failure), failure, failure.observed)
    # A crash that did not end the wait may be one that the case asked for.
    for pod in () if isinstance(failure, Overdue) else pods:
        last = pod.shown_log().strip().splitlines()[-1:] if pod.crashed else []
        is_named = f"pod {pod.name} has ended" in str(failure).partition("\n")[0].lower()
        if is_named and pod.ending and last and not last[0].startswith("MLCONFORM "):
            first = f"Pod {cluster.part_of(pod.name)} exited with {pod.ending['exitCode']}: {shortened(last[0], 300)}"
            return _led_by(first, str(failure), failure, failure.observed)
    return failure


def _state_of(cluster: CaseObjects) -> LiveState:
    return LiveState(cluster.client.impatient(), cluster.case.target)


def _led_by(first: str, rest: str, failure: Failure, observed: object) -> Failure:
    return Failure(f"{first}\n{rest}", expected=failure.expected, observed=observed)


def _behind(cluster: CaseObjects, what: str) -> Diagnosis | None:
    """Of the job that the wait names, or else of the newest that should have preempted it."""
    if _FOR_A_STOP.search(what):
        return None
    state, words = _state_of(cluster), set(re.findall(r"[\w-]+", what))
    for manifest in reversed(cluster.submitted):
        kind, name = kind_in(manifest), name_of(manifest)
        is_named = bool(words & {name, cluster.part_of(name)})
        runs_pods = kind in kinds.WORK or cluster.kind_of(manifest).dependants is not None
        if (
            runs_pods
            and is_named != (_FOR_PREEMPTION in what)
            and (obj := state.get(kind, name, cluster.namespace))
        ):
            found = diagnose(state, obj, _PATIENCE_SECONDS)
            is_specific = found.waits or found.cause.says.startswith("is starting:")
            return found if is_specific and found.cause.outlook is not Outlook.UNKNOWN else None
    return None


class Stuck(NamedTuple):
    obj: KubeObject
    problem: str
    fix: str


def stuck_work(cluster: CaseObjects) -> tuple[list[Stuck], dict[str, str]]:
    """Other people's jobs that will not start or that waste quota, and each kind of work that could not be read."""
    state = LiveState(cluster.client, cluster.case.target)
    theirs = (one for one in diagnose_all(state) if not one.obj.is_of_a_run)
    stuck = [each for one in theirs for each in _stuck(one)]
    return stuck, {
        kind.name: why for kind in kinds.WORK if (why := state.header.unread.get(kinds.qualified(kind)))
    }


def _stuck(one: Diagnosis) -> Iterator[Stuck]:
    more = f"`mlconform explain {one.job.kind.lower()}/{one.job.name} -n {one.job.namespace}` says more."
    if one.cause.outlook is Outlook.NEVER and one.cause.id != "suspended":  # which somebody chose
        yield Stuck(one.obj, one.sentence, f"{one.cause.remedy} {more}".strip())
    elif one.idle and one.cause.outlook is not Outlook.WAITING:
        held = f"{say_amounts(one.idle[0].amounts)} of {one.idle[0].place}"
        yield Stuck(one.obj, f"{one.job} holds {held} with nothing running. It {one.cause.says}.", more)

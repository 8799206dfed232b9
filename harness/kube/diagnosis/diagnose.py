"""Finds the cause for one job, or for all."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from harness.kube.diagnosis.cause import Cause, Causes, Holder, Outlook, installed, worst
from harness.kube.diagnosis.pods import of_pods
from harness.kube.diagnosis.refusals import of_refusals
from harness.kube.diagnosis.standing import ending, standing
from harness.kube.diagnosis.work import (
    JobName,
    Work,
    has_ended,
    job_of,
    name_of,
    top_of,
)
from harness.kube.inventory.objects import KubeObject
from harness.kube.state import kinds
from harness.kube.state.state import State, Unread, uid


@dataclass(frozen=True)
class Diagnosis:
    """`age` is the seconds since the job was made, and `idle` the quota that it holds with nothing running."""

    obj: KubeObject
    job: JobName
    cause: Cause
    age: float | None
    idle: Sequence[Holder]

    @property
    def sentence(self) -> str:
        return f"{self.job} {self.cause.says}."

    @property
    def waits(self) -> bool:
        return self.cause.outlook.rank <= Outlook.WAITING.rank


def diagnose(state: State, obj: KubeObject, patience: float | None = None) -> Diagnosis:
    operators = state.once("causes", installed)
    obj = top_of(state, obj) if obj.kind == kinds.WORKLOAD else obj
    work = Work(state, obj, patience)
    cause = ending(obj) or _cause(work, operators)
    idle: list[Holder] = []
    # What is only starting has not had the time to use its quota.
    for one in operators if cause.outlook is not Outlook.STARTING else ():
        with suppress(Unread):
            idle += one.idle(work)
    job = job_of(state, obj) if obj.kind == kinds.WORKLOAD else name_of(obj)
    return Diagnosis(obj, job, cause, work.seconds_since(obj.get("metadata", "creationTimestamp")), idle)


def _cause(work: Work, operators: Sequence[Causes]) -> Cause:
    found: list[Cause] = []
    unread = None
    for one in operators:
        try:
            found.extend(one.find(work))
        except Unread as error:
            unread = error
    found += of_refusals(work)
    found += of_pods(
        work, {gate for one in operators for gate in one.gates}, [one.holds for one in operators]
    )
    if cause := worst(found):
        return cause
    cause = standing(work)
    if unread and cause.id in ("suspended", "unknown"):  # what could not be read may hold it
        return replace(
            cause, id="unknown", outlook=Outlook.UNKNOWN, says=f"is not running, and {unread}", remedy=""
        )
    return cause


def diagnose_all(state: State, namespace: str = "") -> Iterator[Diagnosis]:
    """Every job that has something unfinished, in one namespace or in all that may be read."""
    state.load_work(namespace)
    looked_up = (kinds.CLAIM, *(kind for one in installed() for kind in one.reads), kinds.EVENT)
    state.load(*looked_up, namespace=namespace)
    tops: dict[str, KubeObject] = {}
    for kind in kinds.WORK:
        with suppress(Unread):
            place = namespace or state.header.listed.get(kinds.qualified(kind), "")
            for obj in [obj for obj in state.find(kind, place) if not has_ended(obj)]:
                top = top_of(state, obj)
                tops[uid(top)] = top
    for one in installed():
        tops |= {uid(top): top for obj in one.podless(state, namespace) for top in [top_of(state, obj)]}
    return (diagnose(state, top) for top in tops.values())

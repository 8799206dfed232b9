"""Why the server refuses what a job's controller tries to create."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from harness.kube.diagnosis.cause import MOST_HOLDERS, Cause, Holder, Outlook, say_amounts
from harness.kube.diagnosis.work import (
    Work,
    has_ended,
    is_suspended,
    job_of,
    requests_of,
    say_condition,
    say_event,
    time_of,
)
from harness.kube.inventory.amounts import Amounts, amount_of
from harness.kube.inventory.objects import PRIORITY_CLASS, RUNTIME_CLASS, KubeObject
from harness.kube.state import kinds
from harness.kube.state.state import Unread
from harness.kube.state.times import seconds_of

_MISSING = {
    kinds.SERVICE_ACCOUNT: re.compile(r'serviceaccount "([^"]+)" not found'),
    PRIORITY_CLASS: re.compile(r"no PriorityClass with name (\S+) was found"),
    RUNTIME_CLASS: re.compile(r'RuntimeClass "([^"]+)" not found'),
}
_OVER_QUOTA = re.compile(r"exceeded quota: (\S+), requested: (\S+), used: \S+, limited: (\S+)")
_PAIR = re.compile(r"([^=,]+)=(\d+(?:\.\d+)?(?:[KMGTPE]i|[numkMGTPE])?)")
_REFUSERS = [
    (
        r"failed quota: ([^:\s]+)",
        "resource-quota",
        "the ResourceQuota {} demands requests or limits that it lacks",
    ),
    (r"(?:maximum|minimum) (\S+) usage per", "limit-range", "a LimitRange does not allow its {}"),
    (r'violates PodSecurity "([^"]+)"', "policy", "they break the namespace's Pod Security level, {}"),
    (r"ValidatingAdmissionPolicy '([^']+)'", "policy", "the ValidatingAdmissionPolicy {} refuses them"),
    (r'admission webhook "([^"]+)" denied', "policy", "the admission webhook {} refuses them"),
    (r"(security context constraint)", "policy", "no {} allows them"),
    (r'[Cc]reat.*?((?<=" )is invalid|is forbidden)', "refused", "the server says that what it makes {}"),
]
_DEAD_WEBHOOK = re.compile(r'failed calling webhook "([^"]+)"')


def pods_wanted(obj: KubeObject) -> int | None:
    """How many pods of its own it should have now, if that is known."""
    if obj.kind in (kinds.REPLICA_SET, kinds.STATEFUL_SET):
        return int(obj.get("spec", "replicas", default=1))
    if obj.kind != kinds.JOB:
        return 0 if obj.get("spec", "replicas") == 0 else None
    at_once, done = obj.get("spec", "parallelism", default=1), obj.get("status", "succeeded", default=0)
    left = obj.get("spec", "completions", default=done or at_once) - done
    return 0 if is_suspended(obj) else max(min(at_once, left), 0)


def lacks_pods(work: Work, obj: KubeObject) -> bool:
    """Whether it has made less than it should."""
    made = [child for child in work.children(obj) if not has_ended(child)]
    if (wanted := pods_wanted(obj)) is not None:
        return len(made) < wanted
    return obj.kind not in (kinds.POD, kinds.WORKLOAD) and not (made or is_suspended(obj))


def of_refusals(work: Work) -> Iterator[Cause]:
    for obj in work.current if work.is_whole else ():
        if not lacks_pods(work, obj):
            continue
        made = (seconds_of(one.get("metadata", "creationTimestamp")) or 0 for one in work.children(obj))
        last = max(made, default=0)  # a refusal before that is over
        said = [say_condition(obj, failure)] if (failure := obj.condition("ReplicaFailure")) else []
        said += [say_event(event) for event in work.events(obj) if time_of(event) >= last]
        if cause := next(filter(None, (refusal(work, words) for words in said)), None):
            yield cause


def refusal(work: Work, words: str) -> Cause | None:
    """None if these words tell of no refusal that stands."""
    cause = _refusal(work, words)
    return cause and replace(cause, words=[words])


def _refusal(work: Work, words: str) -> Cause | None:
    for kind, pattern in _MISSING.items():
        if found := pattern.search(words):
            with suppress(Unread):
                if work.state.get(kind, found[1], work.namespace):
                    return Cause(
                        "starting", Outlook.STARTING, f"is starting: the {kind.name} {found[1]} now exists"
                    )
            name = "service-account" if kind == kinds.SERVICE_ACCOUNT else "missing-object"
            says = f"gets no pods: the {kind.name} {found[1]} does not exist"
            return Cause(name, Outlook.NEVER, says, "Create it, or correct the name in the job's pods.")
    if found := _OVER_QUOTA.search(words):
        asked, limit = ({key: amount_of(n) for key, n in _PAIR.findall(found[part])} for part in (2, 3))
        return _over_quota(work, found[1], asked, limit)
    if found := _DEAD_WEBHOOK.search(words):
        says = f"gets no pods: the admission webhook {found[1]} does not answer"
        return Cause("dead-controller", Outlook.NEVER, says, "Bring back the controller that serves it.")
    for sign, name, why in _REFUSERS:
        if found := re.search(sign, words):
            remedy = "Change the job's pods as those words ask, or have the rule changed."
            return Cause(name, Outlook.NEVER, f"gets no pods: {why.format(found[1])}", remedy)
    return None


def _over_quota(work: Work, name: str, asked: Amounts, limit: Amounts) -> Cause:
    if over := {key: amount for key, amount in asked.items() if amount > limit.get(key, amount)}:
        most = say_amounts({key: limit[key] for key in over})
        says = (
            f"gets no pods: one needs {say_amounts(over)}, and the ResourceQuota {name} allows {most} in all"
        )
        return Cause("resource-quota", Outlook.NEVER, says, "Raise that ResourceQuota, or ask for less.")
    says = f"waits for the ResourceQuota {name}, which has no room for {say_amounts(asked)} more"
    remedy = f"It starts when other pods in {work.namespace} end, or when that ResourceQuota is raised."
    holders = work.state.once(("in quota", work.namespace, *asked), lambda: _holders(work, asked))
    if (
        holders
        and all(one.job == job_of(work.state, work.obj) for one in holders)
        and work.obj.kind != kinds.JOB
    ):
        says = f"cannot get all its pods: its own fill the ResourceQuota {name}"
        return Cause("resource-quota", Outlook.NEVER, says, "Raise that ResourceQuota.", holders=holders)
    return Cause("resource-quota", Outlook.WAITING, says, remedy, holders=holders)


def _holders(work: Work, asked: Amounts) -> list[Holder]:
    resources = [re.sub(r"^(requests|limits|count)[./]", "", key) for key in asked]
    holders: list[Holder] = []
    with suppress(Unread):
        for pod in (pod for pod in work.state.find(kinds.POD, work.namespace) if not has_ended(pod)):
            has = requests_of(pod, pod.get("spec", default={})) | {"pods": amount_of(1)}
            if amounts := {name: has[name] for name in resources if has.get(name)}:
                since = work.seconds_since(pod.get("metadata", "creationTimestamp"))
                holders.append(Holder(job_of(work.state, pod), f"namespace {work.namespace}", amounts, since))
            if len(holders) == MOST_HOLDERS:
                break
    return holders
